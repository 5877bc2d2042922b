import shutil

import boto3
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.pictures import make_folder, picture
from tests.report.stores import HOSTILE, read_csv
from vladdask import tables
from vladdask.errors import DamagedError, InputError
from vladdask.export import bundle, export
from vladdask.model import Model
from vladdask.store.maintenance import verify

SCHEMA = pa.schema([("text", pa.string())])


def test_parquet_agrees_with_the_model(untidy, tmp_path):
    model = Model(untidy / "store")
    assert export(untidy / "store", tmp_path / "new/all.parquet")["images"] == 40
    rows = {row["path"]: row for row in pq.read_table(tmp_path / "new/all.parquet").to_pylist()}
    assert list(rows) == model.release.images.paths
    for path in ("loose.png", "boxes/copy.jpg", f"{HOSTILE}/rings-003.jpg"):
        [answer], row = model.predict(untidy / "photos" / path), rows[path]
        assert row["predicted"] == answer["label"]
        assert row["probability"] == pytest.approx(answer["top"][0]["probability"], abs=1e-4)
        [embedding] = model.index.embed(model.encode(untidy / "photos" / path))
        assert embedding @ row["embedding"] > 0.99
    assert rows[f"{HOSTILE}/rings-003.jpg"]["label"] == HOSTILE
    assert rows["loose.png"]["label"] is None
    flat = rows["bars/flat.png"]
    assert (flat["indexed"], flat["predicted"], any(flat["embedding"])) == (False, None, False)


def test_npy_has_its_table_beside_it(untidy, tmp_path):
    for name in ("all.parquet", "all.npy", "all.npy", "all.parquet"):
        export(untidy / "store", tmp_path / name)
    table = pq.read_table(tmp_path / "all.parquet").to_pydict()
    assert np.array_equal(np.load(tmp_path / "all.npy"), table["embedding"])
    paths = [row["path"] for row in read_csv(tmp_path / "all.csv")]
    assert paths == [f"'{path}" if path.startswith("=") else path for path in table["path"]]
    assert len(list(tmp_path.iterdir())) == 3


def test_an_unlabelled_store_exports_embeddings(build, tmp_path):
    build(make_folder(tmp_path, 3, ["bars"]) / "bars", tmp_path / "store")
    export(tmp_path / "store", tmp_path / "all.parquet")
    table = pq.read_table(tmp_path / "all.parquet").to_pydict()
    assert table["predicted"] == [None] * 3
    assert np.linalg.norm(table["embedding"], axis=1) == pytest.approx(1, abs=1e-3)


@pytest.mark.parametrize(
    ("theirs", "out"),
    [("a.csv", "a.csv"), ("a.parquet", "a.parquet"), ("a.npy", "a.npy"), ("a.csv", "a.npy")],
)
def test_other_files_are_not_overwritten(untidy, tmp_path, theirs, out):
    (tmp_path / theirs).write_text("\ufeffpath,label,split\n", encoding="utf-8")
    with pytest.raises(InputError, match="did not write it"):
        export(untidy / "store", tmp_path / out)
    assert [file.stat().st_size for file in tmp_path.iterdir()] == [20]


def test_the_format_must_be_named(untidy, tmp_path):
    with pytest.raises(InputError, match=r"\.parquet, \.csv or \.npy"):
        export(untidy / "store", tmp_path / "all.xlsx")


def test_csv_holds_no_formulas(tmp_path):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1"]
    plain = ["007", "-1", "é猫", 'a,"b"\nc', "a=b"]
    with tables.open_table(str(tmp_path / "a.csv"), SCHEMA) as append:
        append({"text": risky})
        append({"text": plain})
    assert [row["text"] for row in read_csv(tmp_path / "a.csv")] == [f"'{t}" for t in risky] + plain
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")


def test_a_failed_write_leaves_the_last_table(tmp_path):
    out = str(tmp_path / "a.parquet")
    with tables.open_table(out, SCHEMA) as append:
        append({"text": ["old"]})
    with pytest.raises(KeyboardInterrupt), tables.open_table(out, SCHEMA) as append:
        append({"text": ["new"]})
        raise KeyboardInterrupt
    assert pq.read_table(out).to_pydict() == {"text": ["old"]}
    assert len(list(tmp_path.iterdir())) == 1


def test_export_to_a_bucket(untidy, s3):
    client, name = boto3.client("s3"), s3.removeprefix("s3://")
    for out in ("all.parquet", "all.parquet", "all.npy", "all.npy"):
        export(untidy / "store", f"{s3}/{out}")
    data = client.get_object(Bucket=name, Key="all.parquet")["Body"].read()
    assert pq.read_table(pa.BufferReader(data)).num_rows == 40
    client.put_object(Bucket=name, Key="theirs.csv", Body=b"theirs")
    with pytest.raises(InputError, match="did not write it"):
        export(untidy / "store", f"{s3}/theirs.csv")


def test_a_bundle_answers_alone(untidy, tmp_path):
    original, query = Model(untidy / "store"), picture("boxes", 99)
    shutil.copytree(untidy / "store", tmp_path / "copy")
    for _ in range(2):
        bundle(tmp_path / "copy", tmp_path / "bundle")
    shutil.rmtree(tmp_path / "copy")
    moved = (tmp_path / "bundle").rename(tmp_path / "moved")
    assert Model(moved).predict(query) == original.predict(query)
    assert Model(moved).search(query) == original.search(query)
    assert verify(moved)["damaged"] == []
    kinds = {file.relative_to(moved).parts[0] for file in moved.glob("*/*/zarr.json")}
    assert kinds == {"vocabularies", "classifiers", "indexes", "releases"}
    with pytest.raises(InputError, match="bundle"):
        export(moved, tmp_path / "all.csv")


def test_a_bundle_replaces_no_store_or_folder_and_copies_no_damage(untidy, tmp_path):
    copy = shutil.copytree(untidy / "store", tmp_path / "copy")
    for out in (copy, untidy / "store", untidy / "photos"):
        with pytest.raises(InputError, match="folder"):
            bundle(untidy / "store", out)
    next(copy.glob("indexes/*/codes/c*")).write_bytes(b"damaged")
    with pytest.raises(DamagedError):
        bundle(copy, tmp_path / "bundle")
