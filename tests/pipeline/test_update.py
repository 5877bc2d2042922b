import os
import shutil

import numpy as np
import pytest
from PIL import Image

import vladdask
from tests.pictures import make_folder, picture
from tests.runs import Watcher, answers, assert_same, snapshot
from vladdask.store import Store


def test_an_unchanged_source_is_not_read_and_nothing_is_written(build, built, monkeypatch):
    source, store = built
    (source / "bars" / "broken.jpg").write_text("not a picture")
    build(source, store)
    before, watcher = snapshot(store), Watcher()
    monkeypatch.setattr("vladdask.images.reading.read_image", lambda *_: pytest.fail("read"))
    summary = build(source, store, observer=watcher)
    assert (summary["published"], summary["release"], watcher.totals) == (False, 2, {})
    assert (summary["images"]["added"], summary["images"]["skipped"]) == (0, 1)
    assert snapshot(store) == before


def test_only_new_content_is_encoded_and_the_result_is_that_of_a_fresh_run(build, built, tmp_path):
    source, store = built
    make_folder(source, 1, start=8)
    picture("bars", 70).save(source / "bars" / "bars-001.jpg")
    (source / "boxes" / "boxes-002.jpg").unlink()
    (source / "rings" / "rings-003.jpg").rename(source / "rings" / "renamed.jpg")
    (source / "rings" / "rings-004.jpg").rename(source / "boxes" / "rings-004.jpg")
    shards, watcher = snapshot(store / "encodings"), Watcher()
    counts = build(source, store, observer=watcher)["images"]
    expected = {"total": 26, "added": 3, "changed": 1, "removed": 1, "renamed": 2, "relabelled": 1}
    assert counts.items() >= expected.items()
    assert watcher.totals["encode"] == watcher.totals["extract"] == 4
    assert "sample" not in watcher.totals
    assert snapshot(store / "encodings").items() >= shards.items()

    # With the vocabulary alone, everything else is made from scratch.
    fresh = shutil.copytree(store, tmp_path / "fresh")
    for kind in ("descriptors", "encodings", "grams", "classifiers", "indexes", "scans"):
        shutil.rmtree(fresh / kind)
    watcher = Watcher()
    build(source, fresh, observer=watcher)
    assert watcher.totals["encode"] == 26
    assert_same(answers(store), answers(fresh))


def test_a_replaced_file_is_noticed_behind_its_old_size_and_time(build, tmp_path):
    source, store = make_folder(tmp_path / "photos"), tmp_path / "out"
    picture("bars", 60).save(path := source / "bars" / "same.bmp")
    build(source, store)
    before = path.stat()
    os.utime(path)
    assert not build(source, store)["published"]
    picture("bars", 61).save(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    assert build(source, store)["images"]["changed"] == 1


def test_a_changed_setting_redoes_only_what_depends_on_it(build, built):
    source, store = built
    for change, redone in (
        ({"n_components": 5}, set()),
        ({"power": 0.5}, {"encode"}),
        ({"n_words": 6}, {"vocabulary", "encode"}),
        ({"step": 6}, {"extract", "sample", "vocabulary", "encode"}),
    ):
        watcher = Watcher()
        assert build(source, store, observer=watcher, **change)["published"]
        assert watcher.totals.keys() & {"extract", "sample", "vocabulary", "encode"} == redone


def test_the_vocabulary_is_learned_again_when_outgrown_or_asked(build, built, tmp_path):
    source, store = built
    assert build(make_folder(source, 2, start=8), store)["refit"] is None
    assert build(source, store, refit=True)["refit"] == "--refit was given"
    assert "grown from 30 to 60" in build(make_folder(source, 10, start=10), store)["refit"]
    build(source, tmp_path / "fresh")
    assert_same(answers(store), answers(tmp_path / "fresh"))


def test_the_vocabulary_is_learned_again_when_the_images_drift(build, built):
    source, store = built
    for seed in range(20):
        stripes = 127 + 120 * np.sin(np.arange(96) / (1.5 + seed / 40)) * np.ones((72, 1))
        Image.fromarray(stripes.astype(np.uint8)).save(source / f"stripes-{seed}.png")
    assert "drifted" in build(source, store)["refit"]
    assert not build(source, store)["published"]


@pytest.mark.parametrize("lose", [os.unlink, lambda path: path.write_text(path.name)])
def test_losing_over_half_of_the_images_needs_permission(build, built, lose):
    source, store = built
    for path in sorted(source.glob("*/*"))[3:16]:
        lose(path)
    with pytest.raises(vladdask.VladdaskError, match=r"13 of the last release's 24.*allow-shrink"):
        build(source, store)
    assert vladdask.status(store)["release"] == 1
    assert build(source, store, allow_shrink=True)["images"]["total"] == 11


def test_many_small_runs_leave_few_objects(build, built, monkeypatch):
    source, store = built
    monkeypatch.setattr("vladdask.store.shards.SMALL_SHARDS_TOLERATED", 2)
    for day in range(7):
        build(make_folder(source, 1, ["rings"], start=100 + day), store, keep_releases=1)
    counts = {kind: len(Store(store).names(f"{kind}/")) for kind in ("encodings", "descriptors")}
    assert max(counts.values()) <= 4 + 2 + 1
    assert [len(Store(store).names(kind)) for kind in ("releases/", "scans/", "scratch/")] == [
        1,
        1,
        0,
    ]
    assert vladdask.verify(store)["damaged"] == []
    assert all(r["matches"][0]["image"] == r["image"] for r in vladdask.open(store).search(source))
