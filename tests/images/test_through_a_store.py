"""What decoding and listing promise, seen from a run and from its model."""

import os

import numpy as np
import pytest
from PIL import Image

import vladdask
from tests.images.files import png16, saved
from tests.pictures import make_folder, picture
from vladdask.export import export


def test_an_untidy_archive_with_splits(build, tmp_path):
    source, store = tmp_path / "photos", tmp_path / "photos/store"
    train = make_folder(source / "archive/train", 4)
    make_folder(source / "archive/val", 2, start=4)
    twelve_bits = np.array(picture("bars", 20)).astype(np.uint16) * 16
    (train / "bars/deep.JPG").write_bytes(png16(twelve_bits))
    (train / os.fsdecode(b"boxes/caf\xe9")).write_bytes(saved(picture("boxes", 20), "WEBP"))
    (train / "rings/cut.jpg").write_bytes(saved(picture("rings", 20), "JPEG")[:900])
    (train / "rings/link.jpg").symlink_to("nowhere")
    summary = build(source, store)
    assert summary["classes"] == ["bars", "boxes", "rings"]
    assert summary["estimate"] == "6 held-out images"
    assert (summary["images"]["total"], summary["images"]["skipped"]) == (20, 2)
    assert not build(source, store)["published"]

    model = vladdask.open(store)
    [deep] = model.search(picture("bars", 20), top=1)
    assert deep["matches"][0]["path"].endswith("deep.JPG") and deep["matches"][0]["score"] > 0.98
    [odd] = model.search(train / os.fsdecode(b"boxes/caf\xe9"), top=1)
    assert odd["matches"][0]["path"].endswith("caf\\xe9")

    export(store, tmp_path / "labels.parquet")
    assert not build(source, store, labels=tmp_path / "labels.parquet")["published"]


def test_every_orientation_and_form_of_a_photograph_encodes_alike(built, shared_data):
    model, folder = vladdask.open(built[1]), shared_data / "formats/exif-orientation"
    upright = Image.open(folder / "Landscape_1.jpg")
    encodings = model.encode([upright, np.asarray(upright), folder])
    assert encodings[1:] @ encodings[0] == pytest.approx(np.ones(10), abs=0.03)
    assert model.encode(upright.rotate(180))[0] @ encodings[0] < 0.7
