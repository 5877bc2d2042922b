"""The layout, and a store of each released format. Never make one of those again: add the next."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

import vladdask
from tests.pictures import make_folder
from tests.runs import Watcher
from vladdask.store import Store, layout


@pytest.fixture
def format_1(tmp_path):
    """`photos`, a store of them, and the probabilities that it gave them when it was made."""
    shutil.unpack_archive(Path(__file__).with_name("format-1.zip"), tmp_path)
    return tmp_path / "photos", tmp_path / "store", np.load(tmp_path / "probabilities.npy")


def test_a_store_of_format_1_opens_whole(format_1):
    source, store, probabilities = format_1
    assert vladdask.verify(store)["damaged"] == []
    assert vladdask.status(store)["images"]["total"] == 12
    model = vladdask.open(store)
    found = [result["top"][0]["probability"] for result in model.predict(source)]
    np.testing.assert_allclose(found, probabilities, atol=0.01)
    assert all(r["image"].endswith(r["matches"][0]["path"]) for r in model.search(source))
    paths, encodings = model.encodings()
    again = model.encode([source / path for path in paths])
    assert np.vecdot(encodings.compute(scheduler="synchronous"), again).min() > 0.99


def test_a_store_of_format_1_is_updated_without_encoding_again(format_1, client):
    source, store, _ = format_1
    settings, watcher = vladdask.open(store).release.settings.model_dump(), Watcher()
    make_folder(source, 1, ["rings"], start=40)
    summary = vladdask.run(
        source, store, client=client, prefect=False, observer=watcher, **settings
    )
    assert (summary["release"], summary["images"]["added"], watcher.totals["encode"]) == (2, 1, 1)


def test_every_stored_array_is_declared_and_opens_in_plain_zarr(build, tmp_path):
    build(make_folder(tmp_path / "photos"), tmp_path / "out", pca_components=16)
    root, seen = zarr.open(tmp_path / "out", mode="r"), set()
    for kind, declared in layout.KINDS.items():
        for stored in Store(tmp_path / "out").find(f"{kind}/"):
            for name, array in stored.arrays().items():
                assert array.dtype.str[1:] in declared[name].dtypes.split("|"), (kind, name)
                assert array.ndim == len(declared[name].dimensions), (kind, name)
                assert root[stored.name][name][:].tobytes() == array.tobytes()
                seen.add((kind, name))
    assert seen == {(kind, name) for kind, arrays in layout.KINDS.items() for name in arrays}
