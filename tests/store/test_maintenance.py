import shutil

import pytest

import vladdask
from tests.pictures import make_folder, picture
from tests.runs import answers, assert_same, snapshot
from vladdask.store import Store
from vladdask.store.lock import Lock


def test_rollback_returns_to_the_same_answers_and_numbers_go_on(build, built):
    source, store = built
    first = answers(store)
    with pytest.raises(vladdask.InputError, match="no earlier release"):
        vladdask.rollback(store)
    build(make_folder(source, 1, start=8), store, refit=True)
    assert vladdask.rollback(store)["release"] == 1
    assert_same(answers(store), first)
    assert vladdask.verify(store)["damaged"] == []
    assert vladdask.rollback(store, 2)["images"]["total"] == 27
    vladdask.rollback(store, 1)
    assert build(source, store)["release"] == 3
    assert [item["release"] for item in vladdask.status(store)["history"]] == [1, 2, 3]


def test_prune_frees_old_releases_beside_a_reader_but_not_beside_a_run(build, built):
    source, store = built
    reader = vladdask.open(store)
    build(make_folder(source, 1, start=8), store, refit=True)
    current, before = answers(store), snapshot(store)
    with Lock(Store(store), "run"):
        assert vladdask.prune(store, 1)["writing"]
    assert snapshot(store) == before

    assert vladdask.prune(store, 1)["freed_bytes"] > 0
    assert [item["kept"] for item in vladdask.status(store)["history"]] == [False, True]
    assert vladdask.verify(store)["damaged"] == []
    assert_same(answers(store), current)
    assert len(reader.search(picture("bars", 0), top=99)[0]["matches"]) == 24
    with pytest.raises(vladdask.InputError, match="no release 1"):
        vladdask.rollback(store, 1)


def test_a_moved_store_answers_and_carries_on(build, built, tmp_path):
    source, store = built
    expected = answers(store)
    moved = shutil.move(store, tmp_path / "elsewhere" / "moved.zarr")
    assert_same(answers(moved), expected)
    assert not build(source, moved)["published"]
