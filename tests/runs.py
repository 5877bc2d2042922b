"""Small runs, and ways of comparing what they publish."""

import os
import time

import numpy as np
import psutil

import vladdask
from tests.pictures import CLASSES, picture
from vladdask.pipeline.observer import Observer

SMALL = {"preset": "paper", "n_words": 8, "sample_size": 2000, "shard_size": 8, "prefect": False}
SMALL_FLAGS = "--preset paper --n-words 8 --sample-size 2000 --shard-size 8 --no-prefect".split()  # noqa: SIM905


class Watcher(Observer):
    """Records what a run does, and calls `act()` once, part-way through the fan-out `during`."""

    def __init__(self, during=None, act=None, after=1):
        self.totals, self.lines = {}, []
        self._during, self._act, self._after = during, act, after

    def progress(self, title, done, total):
        if not done:
            self.totals[title] = self.totals.get(title, 0) + total
        if title == self._during and done >= self._after:
            self._during = None
            self._act()

    def say(self, text):
        self.lines.append(text)


def answers(store):
    """What a release says about pictures that it has not seen."""
    model = vladdask.open(store)
    queries = [picture(kind, 900 + seed) for kind in CLASSES for seed in range(2)]
    ranked = [sorted(r["top"], key=lambda item: item["label"]) for r in model.predict(queries, 99)]
    found = [sorted(r["matches"], key=lambda m: m["path"]) for r in model.search(queries, 9999)]
    return {
        "paths": model.release.images.paths,
        "encodings": model.encode(queries),
        "probabilities": np.array([[item["probability"] for item in row] for row in ranked]),
        "scores": np.array([[match["score"] for match in row] for row in found]),
        "accuracy": model.release.summary["accuracy"],
    }


def assert_same(found, expected):
    assert found["paths"] == expected["paths"]
    assert found["accuracy"] == expected["accuracy"]
    np.testing.assert_array_equal(found["encodings"], expected["encodings"])
    np.testing.assert_allclose(found["probabilities"], expected["probabilities"], atol=5e-3)
    # The index holds int8, and float rounding can move a value by one step of about 0.002.
    np.testing.assert_allclose(found["scores"], expected["scores"], atol=5e-3)


def snapshot(folder):
    """Each file's identity, which any rewrite changes."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(p.relative_to(folder)): (p.stat().st_ino, p.stat().st_mtime_ns) for p in files}


def flip_bit(path, quietly=False):
    """Damage a file in place. `quietly` restores its modification time."""
    before, data = path.stat(), bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    if quietly:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} was never true"
        time.sleep(0.1)
    return result


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
