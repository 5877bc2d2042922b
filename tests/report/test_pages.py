import shutil
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from markupsafe import Markup
from PIL import Image

from tests.pictures import make_folder, picture
from tests.report.stores import HOSTILE
from vladdask.config import Limits
from vladdask.errors import TransientError
from vladdask.model import Model
from vladdask.pipeline.report import make_thumbnails
from vladdask.report import copies, neighbours, thumbnails
from vladdask.report.accuracy import Accuracy
from vladdask.report.contact_sheet import contact_sheet
from vladdask.report.markdown import escape, release_markdown
from vladdask.report.page import Report
from vladdask.store import Store
from vladdask.store.layout import content_hash
from vladdask.store.release import Images, Skipped

MARKDOWN = MarkdownIt().enable(["table", "strikethrough"])


def page_of(store):
    model = Model(store, parts=())
    return model.store.read(model.release.report)["html"].tobytes().decode()


def report_of(store, release, previous):
    rows = neighbours.choose_queries(release.collection.labels)
    found = neighbours.find_neighbours(rows, store, release.index, len(release.collection))
    return Report(store, release, previous, found)


def test_the_report_shows_what_to_fix(untidy, view):
    page = view(page_of(untidy / "store"))
    summary = Model(untidy / "store").release.summary
    assert f"{summary['accuracy']:.1f}%" in page.inner_text("#quality")
    assert summary["estimate"] in page.inner_text("#quality")
    assert HOSTILE in page.inner_text("#classes")
    identical = page.inner_text("#identical")
    assert all(text in identical for text in ("bars-000.jpg", "boxes/copy.jpg", "labels differ"))
    assert "boxes/resaved.jpg" in page.inner_text("#near")
    assert "bars/flat.png" in page.inner_text("#featureless")
    assert "bars/<b>error.jpg\tan HTML page" in page.inner_text("#reasons")
    assert "encodings" in page.inner_text("#changes")
    assert page.locator("#search img").count() == 48
    assert page.locator(".absent").count() == 0


def test_the_reports_figures_are_the_classifiers_and_the_indexs(untidy, monkeypatch):
    monkeypatch.setattr(neighbours, "BLOCK_ROWS", 16)
    model = Model(untidy / "store")
    report, paths = report_of(model.store, model.release, None), model.release.images.paths
    mean = np.mean([score.accuracy for score in report.accuracy.ranked])
    assert 100 * mean == pytest.approx(model.release.summary["accuracy"], abs=0.06)
    for row, nearest in report.neighbours.items():
        [found] = model.search(untidy / "photos" / paths[report.file_of_row[row]], top=12)
        scores = {match["path"]: match["score"] for match in found["matches"]}
        for other, score in nearest:
            assert scores[paths[report.file_of_row[other]]] == pytest.approx(score, abs=0.02)


def test_one_image_then_a_growing_collection(build, tmp_path, view):
    source, store = tmp_path / "photos", tmp_path / "store"
    build(make_folder(source, 1, ["bars"]), store)
    page = view(page_of(store))
    assert "no classifier" in page.inner_text("#quality")
    assert "first release" in page.inner_text("#changes")

    make_folder(source, 6, ["bars", "boxes"])
    picture("bars", 77).save(source / "bars/bars-000.jpg")
    build(make_folder(source, 2, ["rings"]), store)
    page = view(page_of(store))
    assert page.inner_text("#unestimated").endswith("rings.")
    changes = page.inner_text("#changes")
    assert "13\nadded" in changes and "New classes: boxes, rings." in changes
    assert "replaced: bars/bars-000.jpg." in changes
    assert page.locator(".absent").count() == 0


def invented(untidy, folder, classes, name):
    """A release with ten images a class and as much as can be wrong with it."""
    rng, size, store = np.random.default_rng(0), 10 * classes, Store.create(folder)
    release = Model(untidy / "store").release
    names, labels = [f"{name}{index}" for index in range(classes)], np.arange(size) % classes
    contents = np.array([f"{row:032x}" for row in range(size)], "S32")
    arrays = {key: rng.random(size) for key in ("confidence", "own_probability")}
    arrays |= {"predicted": rng.integers(0, classes, size), "suspect": np.ones(size, bool)}
    index = {
        "codes": rng.integers(-127, 127, (size, 8), np.int8),
        "near_duplicates": np.arange(size).reshape(-1, 2),
        "duplicate_scores": rng.random(size // 2),
    }
    rows = np.concatenate([np.tile(np.arange(size), 2), np.full(50, -1)])
    paths = [f"{name}/{file}.jpg" for file in range(len(rows))]
    kept = np.zeros(len(rows), bool)
    return store, replace(
        release,
        images=Images(paths, [names[labels[row]] for row in rows], kept, contents[rows], rows),
        collection=replace(
            release.collection,
            contents=contents,
            classes=names,
            labels=labels,
            held_out=kept[:size],
        ),
        classifier=store.write("classifiers/a", arrays),
        index=store.write("indexes/a", index, {"near_duplicates": size // 2}),
        skipped=[Skipped(path, name) for path in paths],
        notes=[name * 10] * 100,
    )


@pytest.mark.parametrize(
    ("classes", "name"), [(2, "c"), (10, "W" * 60), (1000, '"' * 300)], ids=["2", "10", "1000"]
)
def test_the_page_is_bounded_and_fits_a_phone(untidy, tmp_path, view, classes, name):
    store, release = invented(untidy, tmp_path / "store", classes, name)
    report = report_of(store, release, Model(untidy / "store").release)
    noise = np.random.default_rng(0).integers(0, 2, (144, 160, 3), np.uint8) * 255
    Image.fromarray(noise).save(tmp_path / "noise.png")
    jpeg = thumbnails.thumbnail(str(tmp_path / "noise.png"), Limits())
    assert len(jpeg) <= thumbnails.MAX_BYTES
    largest = jpeg.ljust(thumbnails.MAX_BYTES, b"\0")
    page = view(report.html({bytes(release.images.contents[f]): largest for f in report.wanted()}))
    assert page.locator("#classes tbody tr").count() == classes
    assert page.locator(".matrix").count() == (classes <= 10)
    assert page.locator("#weakest .card").count() == min(classes, 8)
    assert page.locator(".absent").count() == 0


def test_one_picture_saved_often_does_not_crowd_out_the_others():
    rows, labels = np.arange(7), ["a"] * 6 + ["b"]
    images = Images(list("0123456"), labels, np.zeros(7, bool), rows.astype("S32"), rows)
    pairs = np.array([[0, 1], [0, 2], [1, 2], [3, 4], [5, 6]])
    found = copies.near(images, rows, pairs, np.array([1, 1, 1, 0.9, 0.8]))
    assert [pair.files for pair in found] == [[5, 6], [0, 1], [3, 4], [0, 2], [1, 2]]


def test_a_test_split_alone_is_scored(untidy):
    collection = replace(
        Model(untidy / "store").release.collection,
        classes=["a", "b", "c"],
        labels=np.array([0, 1, 2, 0, 0, 1, -1]),
        held_out=np.array([0, 0, 0, 1, 1, 1, 1], bool),
    )
    chances = np.full(7, 0.5)
    arrays = {"confidence": chances, "own_probability": chances}
    accuracy = Accuracy(collection, arrays | {"predicted": np.array([1, 0, 0, 0, 2, 1, 1])})
    assert [score.accuracy for score in accuracy.classes] == [0.5, 1, None]
    assert [(c.label, c.predicted, c.count) for c in accuracy.confusions()] == [("a", "c", 1)]


def test_a_file_that_has_changed_or_gone_gets_no_thumbnail(tmp_path):
    picture("bars", 0).save(tmp_path / "a.png")
    content = content_hash((tmp_path / "a.png").read_bytes()).encode()
    files = [(b"other", "a.png"), (b"gone", "b.png"), (content, "a.png")]
    assert list(make_thumbnails(files, str(tmp_path), Limits(), 60)) == [content]
    assert make_thumbnails(files, str(tmp_path), Limits(), 0) == {}


def test_the_contact_sheet_with_and_without_the_originals(untidy, tmp_path, view):
    model = Model(untidy / "store")
    query = shutil.copy(untidy / "photos" / HOSTILE / "rings-000.jpg", tmp_path)
    queries = [query, untidy / "photos/bars/<b>error.jpg", picture("bars", 9)]
    page = view(contact_sheet(model, model.search(queries, top=4)))
    assert page.locator("img").count() == 9
    assert f"{HOSTILE}/rings-000.jpg" in page.inner_text("main")
    assert "an HTML page" in page.inner_text("main")

    model.release = replace(model.release, source=str(tmp_path / "unmounted"))
    page = view(contact_sheet(model, model.search(query, top=4)))
    assert (page.locator("img").count(), page.locator(".absent").count()) == (1, 4)
    assert f"{HOSTILE}/rings-000.jpg" in page.inner_text("main")


def test_a_bucket_that_is_down_is_tried_once(untidy, monkeypatch):
    tried = []

    def unreachable(location, limits):
        tried.append(location)
        raise TransientError("Cannot reach it.")

    model = Model(untidy / "store")
    model.release = replace(model.release, source="s3://down")
    results = model.search(picture("bars", 9))
    monkeypatch.setattr(thumbnails, "read_location", unreachable)
    assert contact_sheet(model, results).count("no preview") == 11
    assert make_thumbnails([(b"a", "a"), (b"b", "b")], "s3://down", Limits(), 60) == {}
    assert sum(location.startswith("s3:") for location in tried) == 2


def test_the_markdown_summary(untidy):
    html = MARKDOWN.render(release_markdown(untidy / "store"))
    assert "<td>bars/&lt;b&gt;error.jpg</td>" in html
    assert "1 duplicate set" in html and "Mean per-class accuracy" in html


@given(st.text("ab \\`*_[]()<>|&~#!$@:/.;-+=é", min_size=1).map(str.strip).filter(bool))
def test_escaped_text_reads_as_itself(text):
    html = MARKDOWN.render(f"| h |\n| - |\n| {escape(text)} |")
    cell = html.partition("<td>")[2].partition("</td>")[0]
    assert "<" not in cell and Markup(cell).unescape() == text
