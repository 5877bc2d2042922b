import signal
import subprocess
import sys
import threading

import psutil
import pytest

import vladdask
from tests.pictures import make_folder, picture
from tests.runs import SMALL_FLAGS, Watcher, has_ended, snapshot, wait_until
from vladdask.store import Store

STAGES = [
    "scan",
    "extract",
    "sample",
    "vocabulary",
    "encode",
    "gram",
    "classifier",
    "index",
    "report",
]


@pytest.mark.parametrize("when", [*STAGES, "before-swap", "after-swap"])
def test_a_killed_driver_loses_only_unfinished_work(build, client, trial, when):
    with trial.start_driver("kill", when, scheduler=client.scheduler.address) as driver:
        assert driver.wait() == -signal.SIGKILL
    kinds = ("descriptors/", "samples/", "vocabularies/", "encodings/", "grams/", "indexes/")
    finished = [stored.name for kind in kinds for stored in Store(trial.store).find(kind)]
    before = {name: snapshot(trial.store / name) for name in finished}
    watcher = Watcher()
    trial.assert_recovers(build, swapped=when == "after-swap", observer=watcher)
    assert all(snapshot(trial.store / name) in (before[name], {}) for name in finished)
    done = [*STAGES, when].index(when)
    assert watcher.totals.keys().isdisjoint(STAGES[:done])
    if when in ("extract", "encode"):
        assert watcher.totals.get(when, 0) < {"extract": 24, "encode": 48}[when]


def test_a_second_run_is_refused_until_the_first_dies_with_its_workers(build, trial):
    with trial.start_driver("wait", "extract", workers=1) as driver:
        try:
            assert driver.stdout.readline() == "waiting\n"
            children = psutil.Process(driver.pid).children(recursive=True)
            with pytest.raises(vladdask.VladdaskError, match=f"process {driver.pid} on"):
                build(trial.source, trial.store)
            listening = [
                connection.laddr.ip
                for process in (psutil.Process(driver.pid), *children)
                for connection in process.net_connections()
                if connection.status == psutil.CONN_LISTEN
            ]
            assert set(listening) == {"127.0.0.1"}
        finally:
            driver.kill()
    wait_until(lambda: all(map(has_ended, children)), 20)
    trial.assert_recovers(build)


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_no_process_and_no_lock(build, trial, interrupt):
    command = [sys.executable, "-m", "vladdask", "run", trial.source, "--out", trial.store]
    with subprocess.Popen(
        [*command, *SMALL_FLAGS, "--workers", "1"],
        stderr=subprocess.PIPE,
        text=True,
    ) as driver:
        assert any("to encode" in line for line in driver.stderr)
        children = psutil.Process(driver.pid).children(recursive=True)
        driver.send_signal(interrupt)
        assert driver.wait(60) == 130
        assert "Traceback" not in driver.stderr.read()
    assert children
    wait_until(lambda: all(map(has_ended, children)), 20)
    assert not (trial.store / "lock" / "zarr.json").exists()
    trial.assert_recovers(build)


def test_a_search_during_publishing_sees_one_whole_release(build, built):
    source, store = built
    seen, done = [], threading.Event()

    def search():
        while not done.is_set():
            try:
                model = vladdask.open(store)
                seen.append(
                    (model.release.number, len(model.search(picture("bars", 1), 99)[0]["matches"]))
                )
            except Exception as error:
                seen.append(error)

    reader = threading.Thread(target=search)
    reader.start()
    try:
        for day in range(3):
            build(make_folder(source, 1, start=8 + day), store, keep_releases=1, refit=True)
    finally:
        done.set()
        reader.join()
    assert {(1, 24), (2, 27), (3, 30)} <= set(seen) <= {(1, 24), (2, 27), (3, 30), (4, 33)}
