import shutil
import subprocess
from contextlib import suppress

import pytest

import vladdask
from tests.runs import Watcher, answers, assert_same, flip_bit
from vladdask.errors import DamagedError

DAMAGE = {
    "flipped": lambda path: flip_bit(path, quietly=True),
    "missing": lambda path: path.unlink(),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
}


@pytest.mark.parametrize(
    ("pattern", "damage"),
    [
        *(("encodings/*/codes/c.*", damage) for damage in DAMAGE),
        ("encodings/*/zarr.json", "missing"),
        ("descriptors/*/descriptors/c.*", "flipped"),
        ("vocabularies/*/words/c.*", "flipped"),
        ("grams/*/*/c.*", "truncated"),
        ("classifiers/*/*/c.*", "missing"),
        ("indexes/*/codes/c.*", "flipped"),
        ("releases/*/paths/c.*", "flipped"),
        ("releases/zarr.json", "truncated"),
    ],
)
def test_damage_is_named_and_the_next_run_rebuilds_it(build, built, pattern, damage):
    source, store = built
    expected = answers(store)
    DAMAGE[damage](path := min(store.glob(pattern)))
    name = str(path.relative_to(store))
    with suppress(DamagedError):
        assert_same(answers(store), expected)
    watcher = Watcher()
    build(source, store, observer=watcher)
    assert "/".join(name.split("/")[:2]) in " ".join(watcher.lines)
    assert watcher.totals.get("encode", 0) <= 8 or not pattern.startswith("encodings")
    assert_same(answers(store), expected)
    assert vladdask.verify(store)["damaged"] == []


@pytest.mark.parametrize("found_by", ["verify", "run"])
def test_rot_that_no_listing_shows_is_rebuilt_once_it_is_read(build, built, found_by):
    source, store = built
    expected = answers(store)
    flip_bit(chunk := min(store.glob("encodings/*/codes/c.*")))
    # Touching the manifest hides the change from the run's quick check.
    next(store.glob("releases/*/zarr.json")).touch()
    if found_by == "verify":
        assert vladdask.verify(store)["damaged"] == [
            f"{chunk.relative_to(store)} fails its checksum"
        ]
    else:
        for kind in ("grams", "indexes"):
            shutil.rmtree(store / kind)
    assert build(source, store)["published"]
    assert vladdask.verify(store)["damaged"] == []
    assert_same(answers(store), expected)


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=256m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small file system needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_stops_the_run_and_loses_nothing(build, trial, small_disk):
    trial.store = shutil.copytree(trial.store, small_disk / "store")

    def fill(leaving=0):
        with suppress(OSError):
            (small_disk / "filler").write_bytes(bytes(shutil.disk_usage(small_disk).free - leaving))

    with pytest.raises(vladdask.VladdaskError, match="is full"):
        build(trial.source, trial.store, observer=Watcher("encode", fill, after=0))
    assert_same(answers(trial.store), trial.before)
    (small_disk / "filler").unlink()
    fill(leaving=200_000)
    with pytest.raises(vladdask.VladdaskError, match="too full: this run writes about"):
        build(trial.source, trial.store)
    (small_disk / "filler").unlink()
    trial.assert_recovers(build)


def test_a_damaged_root_is_written_again(build, built):
    source, store = built
    sound = (store / "zarr.json").read_bytes()
    DAMAGE["truncated"](store / "zarr.json")
    assert vladdask.status(store)["release"] == 1
    build(source, store)
    assert (store / "zarr.json").read_bytes() == sound
