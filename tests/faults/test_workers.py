import os
import signal
import sys

import cloudpickle
from distributed import WorkerPlugin

import vladdask
from tests.pictures import picture
from tests.runs import SMALL, Watcher
from vladdask.pipeline.cluster import Cluster


class Poison(WorkerPlugin):
    """Makes each worker die at the sight of one file."""

    def setup(self, worker):
        from vladdask.pipeline import corpus

        decode = corpus.decode_isolated
        corpus.decode_isolated = lambda data, *rest: (
            os._exit(1) if data.endswith(b"POISON") else decode(data, *rest)
        )


def test_a_killed_worker_costs_nothing(trial):
    with Cluster(workers=2) as cluster:
        client = cluster.client
        client.wait_for_workers(2)
        victim = min(client.run(os.getpid).values())
        watcher = Watcher("extract", lambda: os.kill(victim, signal.SIGKILL))
        summary = vladdask.run(trial.source, trial.store, client=client, observer=watcher, **SMALL)
        assert victim not in client.run(os.getpid).values()
    assert summary["images"]["skipped"] == 0
    trial.assert_finished()


def test_an_image_that_kills_its_worker_is_set_aside_alone(build, trial):
    picture("bars", 99).save(poison := trial.source / "bars" / "poison.jpg")
    poison.write_bytes(poison.read_bytes() + b"POISON")
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with Cluster(workers=2) as cluster:
        cluster.client.register_plugin(Poison())
        summary = vladdask.run(trial.source, trial.store, client=cluster.client, **SMALL)
    assert summary["skipped"] == [{"path": "bars/poison.jpg", "reason": "it kills the worker"}]
    trial.assert_finished()
    assert build(trial.source, trial.store)["images"]["added"] == 1


def test_an_image_that_hangs_the_decoder_is_set_aside_alone(trial, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import time, PIL.Image as I\n"
        "opened = I.open\n"
        "def hang(*given, **named):\n"
        "    image = opened(*given, **named)\n"
        "    return time.sleep(600) if image.size == (77, 77) else image\n"
        "I.open = hang\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    picture("bars", 99, (77, 77)).save(trial.source / "bars" / "hangs.jpg")
    summary = vladdask.run(trial.source, trial.store, workers=1, image_timeout=3, **SMALL)
    assert [item["path"] for item in summary["skipped"]] == ["bars/hangs.jpg"]
    trial.assert_finished()


def test_a_file_that_changes_or_vanishes_is_never_stored_under_its_old_hash(build, trial):
    changing, vanishing = (trial.source / kind / f"{kind}-012.jpg" for kind in ("bars", "rings"))
    originals = {path: path.read_bytes() for path in (changing, vanishing)}

    def meddle():
        picture("boxes", 99).save(changing)
        vanishing.unlink()

    summary = build(trial.source, trial.store, observer=Watcher("plan", meddle, after=0))
    assert [item["path"] for item in summary["skipped"]] == [
        "bars/bars-012.jpg",
        "rings/rings-012.jpg",
    ]
    for path, data in originals.items():
        path.write_bytes(data)
    assert build(trial.source, trial.store, refit=True)["images"]["added"] == 2
    trial.assert_finished()
