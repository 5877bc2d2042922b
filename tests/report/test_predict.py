import os

import pyarrow.parquet as pq
import pytest

from tests.pictures import make_folder
from tests.report.stores import HOSTILE, read_csv
from vladdask.errors import InputError
from vladdask.model import Model
from vladdask.pipeline import predict as stage
from vladdask.pipeline.observer import Observer


def predict(cluster, store, images, out, observer=None, top=2):
    keywords = {"store": str(store), "images": [str(images)], "out": str(out), "top": top}
    return stage.predict(cluster, observer or Observer(), **keywords)


def test_the_table_holds_the_models_answers_in_order(cluster, untidy, tmp_path, monkeypatch):
    monkeypatch.setattr(stage, "WINDOW", 2)
    summary = predict(cluster, untidy / "store", untidy / "photos", tmp_path / "a.parquet", top=9)
    assert (summary["images"], summary["failed"], summary["featureless"]) == (41, 1, 1)
    rows = pq.read_table(tmp_path / "a.parquet").to_pylist()
    assert list(rows[0])[-1] == "probability_3"
    for row, answer in zip(rows, Model(untidy / "store").predict(untidy / "photos"), strict=True):
        assert (row["image"], row["label"]) == (answer["image"], answer["label"])
        assert row["problem"] == (answer.get("error") or answer.get("note"))
        if answer["top"]:
            second = answer["top"][1]["probability"]
            assert row["probability_2"] == pytest.approx(second, abs=1e-4)


def test_csv_is_replaced_only_if_it_is_ours(cluster, untidy, tmp_path):
    for top in (1, 2):
        predict(cluster, untidy / "store", untidy / "photos" / HOSTILE, tmp_path / "a.csv", top=top)
    assert f"'{HOSTILE}" in {row["label"] for row in read_csv(tmp_path / "a.csv")}
    (tmp_path / "b.csv").write_text("image,label\n")
    with pytest.raises(InputError, match="did not write it"):
        predict(cluster, untidy / "store", untidy / "photos", tmp_path / "b.csv")


def test_an_image_that_kills_its_worker_costs_its_row(cluster, untidy, tmp_path, monkeypatch):
    real = stage.predict_batch

    def fatal(queries, *shared):
        if any(query.name.endswith("bars-003.jpg") for query in queries):
            os._exit(1)
        return real(queries, *shared)

    monkeypatch.setattr(stage, "predict_batch", fatal)
    monkeypatch.setattr(stage, "BATCH", 2)
    make_folder(tmp_path / "new", 16, ["bars"])
    predict(cluster, untidy / "store", tmp_path / "new", tmp_path / "a.csv")
    problems = [row["problem"] for row in read_csv(tmp_path / "a.csv")]
    assert problems == [""] * 3 + [stage.KILLED] + [""] * 12
    cluster.client.wait_for_workers(2)


def test_one_release_answers_for_the_whole_batch(cluster, build, tmp_path):
    source, store = make_folder(tmp_path / "photos", 4, ["bars", "boxes"]), tmp_path / "store"
    build(source, store)

    class Publishing(Observer):
        def stage(self, name, work):
            build(make_folder(source, 4, ["rings"]), store)
            return work()

    rings = make_folder(tmp_path / "new", 4, ["rings"])
    assert predict(cluster, store, rings, tmp_path / "a.csv", Publishing())["release"] == 1
    assert "rings" in Model(store).classes
    assert {row["label"] for row in read_csv(tmp_path / "a.csv")} <= {"bars", "boxes"}
