import shutil

import numpy as np
import pytest
from PIL import Image

import vladdask
from tests.pictures import CLASSES, make_folder, picture
from tests.runs import SMALL, Watcher, answers, assert_same, snapshot
from vladdask.store import Store


def test_a_run_publishes_a_classifier_and_an_index(build, tmp_path):
    source = make_folder(tmp_path / "photos", 12)
    summary = build(source, tmp_path / "out")
    assert (summary["release"], summary["classes"]) == (1, list(CLASSES))
    assert summary["images"]["total"] == summary["images"]["added"] == 36
    assert summary["accuracy"] > 85
    model = vladdask.open(tmp_path / "out")
    assert [r["label"] for r in model.predict([picture(k, 500) for k in CLASSES])] == list(CLASSES)
    assert all(r["matches"][0]["image"] == r["image"] for r in model.search(source, top=1))


def test_workers_shards_and_storage_do_not_change_the_result(build, built, tmp_path):
    source, store = built
    alone = SMALL | {"shard_size": 100, "descriptors": "stream", "workers": 1}
    vladdask.run(source, tmp_path / "alone", **alone)
    build(source, tmp_path / "small", shard_size=3, descriptors="keep")
    assert not Store(tmp_path / "alone").names("descriptors/")
    assert len(Store(tmp_path / "small").names("descriptors/")) == 8
    for other in ("alone", "small"):
        assert_same(answers(tmp_path / other), answers(store))


@pytest.mark.parametrize("folder", ["", "only"])
def test_without_two_classes_there_is_an_index_and_no_classifier(build, tmp_path, folder):
    source = make_folder(tmp_path / "photos", 3, ["rings"]) / "rings"
    if folder:
        source = source.rename(source.with_name(folder)).parent
    summary = build(source, tmp_path / "out")
    assert summary["accuracy"] is None
    assert any("no classifier" in note for note in summary["notes"])
    model = vladdask.open(tmp_path / "out")
    assert len(model.search(picture("rings", 9), top=50)[0]["matches"]) == 3
    with pytest.raises(vladdask.InputError, match="no classifier"):
        model.predict(picture("rings", 9))


def test_one_image_is_a_collection(build, tmp_path):
    source = make_folder(tmp_path / "photos", 1, ["rings"])
    build(source, tmp_path / "out")
    [found] = vladdask.open(tmp_path / "out").search(source)
    assert [match["path"] for match in found["matches"]] == ["rings/rings-000.jpg"]


def test_odd_images_are_skipped_listed_or_left_unlabelled(build, tmp_path):
    source = make_folder(tmp_path / "photos")
    (source / "bars" / "page.jpg").write_text("<html>404</html>")
    (source / "junk").mkdir()
    (source / "junk" / "empty.png").touch()
    Image.new("L", (64, 64), 9).save(source / "bars" / "flat.png")
    picture("rings", 77).save(source / "loose.png")
    shutil.copy(source / "bars" / "bars-000.jpg", source / "bars" / "copy.jpg")
    summary = build(source, source / "inside.zarr")
    assert [summary["images"][key] for key in ("total", "skipped", "featureless")] == [27, 2, 1]
    assert summary["classes"] == list(CLASSES)
    assert [item["path"] for item in summary["skipped"]] == ["bars/page.jpg", "junk/empty.png"]

    model = vladdask.open(source / "inside.zarr")
    flat, page = model.predict([source / "bars" / "flat.png", source / "bars" / "page.jpg"])
    assert (flat["label"], page["label"]) == (None, None)
    assert "no features" in flat["note"]
    assert page["error"] == summary["skipped"][0]["reason"]
    loose, copy = model.search([source / "loose.png", source / "bars" / "copy.jpg"], top=2)
    assert (loose["matches"][0]["path"], loose["matches"][0]["label"]) == ("loose.png", None)
    assert [match["path"] for match in copy["matches"]] == ["bars/copy.jpg", "bars/bars-000.jpg"]
    assert not build(source, source / "inside.zarr")["published"]


def test_a_test_split_is_scored_and_teaches_nothing(build, tmp_path):
    source = tmp_path / "photos"
    make_folder(source / "train")
    build(source / "train", tmp_path / "train-only")
    make_folder(source / "test", 2, start=50)
    # Two of three classes carry each other's label, so a score over 34% has not come from them.
    for old, new in (("bars", "x"), ("rings", "bars"), ("x", "rings")):
        (source / "test" / old).rename(source / "test" / new)
    assert build(source, tmp_path / "out")["accuracy"] < 34
    with_test, without = answers(tmp_path / "out"), answers(tmp_path / "train-only")
    np.testing.assert_array_equal(with_test["encodings"], without["encodings"])
    np.testing.assert_allclose(with_test["probabilities"], without["probabilities"], atol=5e-3)


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_text("no picture"), r"No image in .* can be read\. a\.png"),
        (lambda path: Image.new("L", (50, 50)).save(path), "flat"),
    ],
)
def test_a_source_with_nothing_usable_says_why(build, tmp_path, write, message):
    (tmp_path / "photos").mkdir()
    write(tmp_path / "photos" / "a.png")
    with pytest.raises(vladdask.InputError, match=message):
        build(tmp_path / "photos", tmp_path / "out")


def test_a_dry_run_foretells_the_work_and_writes_nothing(build, tmp_path):
    source, store = make_folder(tmp_path / "photos", 20), tmp_path / "out"
    plan = build(source, store, dry_run=True)["plan"]
    assert not store.exists()
    written = sum(build(source, store)["disk"].values())
    assert plan["encode"] == 60
    assert 0.5 < plan["disk_bytes"] / written < 2

    before = snapshot(store)
    assert build(source, store, dry_run=True)["plan"] is None
    preview = build(make_folder(source, 1, start=20), store, dry_run=True)
    assert (preview["images"]["added"], preview["plan"]["encode"]) == (3, 3)
    assert snapshot(store) == before


def test_auto_streams_descriptors_past_its_budget(build, tmp_path, monkeypatch):
    monkeypatch.setattr("vladdask.pipeline.plan.KEPT_BYTES", 100_000)
    watcher = Watcher()
    summary = build(make_folder(tmp_path / "photos"), tmp_path / "out", observer=watcher)
    assert "descriptors" not in summary["disk"]
    assert "streaming descriptors" in watcher.lines[0]


def test_past_the_gram_limit_a_run_streams_and_answers_alike(build, built, tmp_path):
    source, store = built
    assert "gram" not in build(source, tmp_path / "streamed", gram_limit=12)["seconds"]
    streamed, exact = answers(tmp_path / "streamed"), answers(store)
    np.testing.assert_allclose(streamed["probabilities"], exact["probabilities"], atol=0.05)
    found = vladdask.open(tmp_path / "streamed").search(source, top=1)
    assert all(result["matches"][0]["image"] == result["image"] for result in found)
