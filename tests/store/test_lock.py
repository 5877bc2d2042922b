import os
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from vladdask.errors import TransientError
from vladdask.store import Store, layout
from vladdask.store.lock import LEASE_SECONDS, Lock, LockedError, holder
from vladdask.store.records import seal, unseal


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    return Store.create(request.getfixturevalue("s3") if request.param == "s3" else tmp_path / "s")


def move_elsewhere(store, age):
    lease = unseal(store.files.read(layout.LOCK))
    moved = lease | {"machine": "other", "host": "other", "renewed": time.time() - age}
    store.files.write(layout.LOCK, seal(moved))


def test_a_second_run_is_refused_naming_the_first(store):
    with Lock(store, "run"), pytest.raises(LockedError, match=f"process {os.getpid()} on"):
        Lock(store, "run").__enter__()
    assert holder(store) is None


def test_another_machine_holds_the_lock_until_its_lease_lapses(store):
    with Lock(store, "run") as first:
        move_elsewhere(store, LEASE_SECONDS - 30)
        with pytest.raises(LockedError, match="on other"):
            Lock(store, "run").__enter__()
        move_elsewhere(store, LEASE_SECONDS + 1)
        with Lock(store, "run"), pytest.raises(TransientError, match="Lost the lock"):
            first.renew()


def test_a_run_waits_for_a_prune(store):
    def run():
        with Lock(store, "run"):
            return holder(store)

    with ThreadPoolExecutor() as pool:
        with Lock(store, "prune"):
            waiting = pool.submit(run)
            time.sleep(0.3)
            assert not waiting.done()
        assert "vladdask run" in waiting.result()


def test_one_of_many_racers_wins(tmp_path):
    store = Store.create(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda n: store.files.swap(layout.LOCK, None, bytes([n])), range(8)))
    assert sum(won) == 1
    assert store.files.read(layout.LOCK) == bytes([won.index(True)])
