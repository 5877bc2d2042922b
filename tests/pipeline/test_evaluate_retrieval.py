import json

import pytest
from PIL import Image

from tests.pictures import make_folder, picture
from vladdask.config import load_settings
from vladdask.errors import InputError
from vladdask.evaluation.retrieval import draw_split
from vladdask.pipeline.evaluate_retrieval import evaluate
from vladdask.pipeline.observer import Observer
from vladdask.store import Store

SETTINGS = load_settings("paper", None, {"n_words": 8, "sample_size": 4000})


def run(cluster, source, **options):
    return evaluate(cluster, Observer(), source=str(source), settings=SETTINGS, **options)


def test_every_method_is_scored_and_drawn(cluster, tmp_path):
    result = run(cluster, make_folder(tmp_path / "photos", 10), out=str(tmp_path / "out"))
    scores = {row["method"]: row["map"] for row in result["results"]}
    assert " ".join(scores) == "raw pca lge rlpi rlpi-supervised lsh pcah pca-rr itq sklsh index"
    assert (result["queries"], result["gallery"]) == (6, 24)
    assert min(scores["raw"], scores["rlpi-supervised"], scores["index"]) > 0.8
    assert all(row["recall"][-1] == 1 >= row["precision_at_10"] > 0 for row in result["results"])
    assert [row["dimensions"] for row in result["sweep"] if row["method"] == "pca"] == [10, 23]
    assert json.loads((tmp_path / "out/retrieval.json").read_text()) == result
    for figure in ("hashes", "dimensions", "embeddings"):
        with Image.open(tmp_path / f"out/retrieval-{figure}.png") as drawn:
            assert drawn.width > 800


def test_queries_enter_no_fit(cluster, tmp_path):
    """With other pictures as the queries, neither the vocabulary nor the index is made anew."""
    source, store = make_folder(tmp_path / "photos", 5), tmp_path / "work"
    options = {"gallery": 3, "methods": ["index"], "store": str(store)}
    run(cluster, source, **options)
    paths = sorted(path.relative_to(source).as_posix() for path in source.glob("*/*"))
    for row in draw_split(paths, [path.partition("/")[0] for path in paths], gallery=3).queries:
        picture("rings", 100 + row).save(source / paths[row])
    assert run(cluster, source, **options)["results"][0]["map"] < 0.8
    assert [len(Store(store).names(f"{kind}/")) for kind in ("vocabularies", "indexes")] == [1, 1]


def test_unusable_images_are_left_out_and_counted(cluster, tmp_path):
    source = make_folder(tmp_path / "photos", 4, ("bars", "rings"))
    (source / "bars/broken.jpg").write_bytes(b"<html>")
    Image.new("L", (64, 64), 128).save(source / "rings/flat.png")
    result = run(cluster, source, gallery=3, methods=["pca"])
    assert result["queries"] + result["gallery"] == 8
    assert any("2 of the images drawn" in note for note in result["notes"])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"methods": ["pac"]}, "no method 'pac'"), ({"protocol": "x"}, "no protocol 'x'")],
)
def test_bad_options_are_refused_before_the_source_is_read(cluster, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run(cluster, tmp_path / "missing", **options)
