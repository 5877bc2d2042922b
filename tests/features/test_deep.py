"""The backbones, with real weights, against plain timm."""

import json
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

import vladdask
from tests.pictures import make_folder
from vladdask.config import load_settings
from vladdask.errors import InputError
from vladdask.features.deep import DeepExtractor
from vladdask.features.weights import fetch_weights, identify, locate_weights

timm = pytest.importorskip("timm", reason="the deep extra is not installed")
torch = pytest.importorskip("torch")


@pytest.fixture(scope="module")
def pictures():
    photographs = [Image.fromarray(image) for image in load_sample_images().images]
    views = [*photographs, photographs[0].crop((100, 50, 400, 350))]
    return [np.asarray(view.resize((224, 224))) for view in views]


def extractor_of(features, **overrides):
    settings = load_settings(overrides={"features": str(features), **overrides})
    return DeepExtractor(settings, fetch_weights(settings))


def vectors(extractor, pictures):
    return np.concatenate([found.descriptors for found in extractor.describe(pictures)])


def plain(name, pictures, **options):
    """A timm model as its documentation loads it, and the pictures as it takes them."""
    folder = locate_weights(fetch_weights(load_settings(overrides={"features": name})))
    model = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0, **options)
    mean, std = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    batch = (torch.tensor(np.stack(pictures)) / 255 - mean) / std
    return model.eval().requires_grad_(False), batch.permute(0, 3, 1, 2)


def assert_close(found, expected):
    expected = np.asarray(expected).reshape(found.shape)
    assert np.linalg.norm(found - expected) <= 1e-3 * np.linalg.norm(expected)


def test_vgg16_gives_each_of_its_layers(pictures):
    model, batch = plain("vgg16", pictures[:1])
    convolutions = model.features[:-1](batch)
    first = model.pre_logits.fc1(model.features[-1](convolutions)).relu()
    second = model.pre_logits.fc2(first).relu()
    for features, expected in (("vgg16", first), ("vgg16-fc2", second)):
        found = vectors(extractor_of(features), pictures[:1])
        assert found.shape == (1, 4096)
        assert_close(found, expected)
    patches = vectors(extractor_of("vgg16", pooling="vlad"), pictures[:1])
    assert patches.shape == (14 * 14, 512)
    assert_close(patches.astype(np.float32), convolutions.permute(0, 2, 3, 1))


def test_dinov2_equals_timm_in_float32_and_stays_near_it_in_int8(pictures):
    model, batch = plain("dinov2", pictures, img_size=224)
    tokens = model.forward_features(batch).numpy()
    assert_close(vectors(extractor_of("dinov2", precision="float32"), pictures), tokens[:, 0])

    found = vectors(extractor_of("dinov2"), pictures)
    assert torch.cosine_similarity(torch.tensor(found), torch.tensor(tokens[:, 0])).min() > 0.99

    extractor = extractor_of("dinov2", pooling="vlad", precision="float32")
    (patches,) = extractor.describe(pictures[:1])
    assert patches.descriptors.dtype == np.float16
    assert (extractor.patches(640, 480), extractor.width) == (256, 384)
    assert_close(patches.descriptors.astype(np.float32), tokens[0, 1:])
    np.testing.assert_array_equal(patches.positions[[0, 1, 16]] * 32, [[1, 1], [3, 1], [1, 3]])


def test_any_timm_model_by_name(pictures):
    model, batch = plain("resnet18", pictures)
    extractor = extractor_of("resnet18")
    assert (extractor.frame.exact, extractor.frame.colour) == ((224, 224), True)
    assert extractor.width == 512
    assert_close(vectors(extractor, pictures), model(batch))


@pytest.mark.parametrize("features", ["resnet18", "dinov2"])
def test_features_depend_on_neither_batch_mates_nor_threads(features, pictures):
    extractor = extractor_of(features)
    flat = np.full_like(pictures[0], 255)
    with ThreadPoolExecutor(2) as threads:
        alone, among = threads.map(
            lambda batch: vectors(extractor, batch), [pictures[:1], [flat, *pictures[::-1]]]
        )
    assert np.isfinite(among).all()
    assert_close(among[-1:], alone)


def test_decoding_runs_ahead_in_another_thread_and_its_errors_arrive(pictures):
    extractor = extractor_of("dinov2")
    failed = threading.Event()

    def decode():
        yield from [pictures[0]] * extractor._backbone.batch_size
        failed.set()
        raise OSError("the disk has gone")

    described = extractor.describe(decode())
    next(described)
    assert failed.wait(10)
    with pytest.raises(OSError, match="the disk has gone"):
        list(described)


@pytest.fixture
def model_folder(tmp_path):
    record = fetch_weights(load_settings(overrides={"features": "resnet18"}))
    return shutil.copytree(locate_weights(record), tmp_path / "my model")


def test_a_folder_gives_the_same_features_as_its_name(model_folder, pictures):
    by_name = vectors(extractor_of("timm/resnet18.a1_in1k"), pictures[:1])
    np.testing.assert_array_equal(vectors(extractor_of(model_folder), pictures[:1]), by_name)


def untrained(architecture, folder):
    timm.models._hub.save_for_hf(timm.create_model(architecture), folder, safe_serialization=True)
    return folder


def test_patches_come_from_a_model_that_keeps_its_channels_last(tmp_path):
    extractor = extractor_of(untrained("swin_tiny_patch4_window7_224", tmp_path), pooling="vlad")
    assert (extractor.patches(224, 224), extractor.width) == (49, 768)


def test_a_model_without_patch_features_says_so(tmp_path, pictures):
    with pytest.raises(InputError, match="no grid of patch features"):
        vectors(extractor_of(untrained("pit_ti_224", tmp_path), pooling="vlad"), pictures)


def test_the_identity_of_features_is_their_layer_and_weights_but_not_their_folder(model_folder):
    def identity(features):
        settings = load_settings(overrides={"features": str(features)})
        return identify(settings, fetch_weights(settings))

    assert identity("resnet18") == identity(model_folder) != identity("dinov2")
    assert identity("vgg16") != identity("vgg16-fc2")


@pytest.mark.parametrize("file", ["model.safetensors", "config.json"])
def test_other_weights_than_the_recorded_are_refused(model_folder, file):
    settings = load_settings(overrides={"features": str(model_folder)})
    record = fetch_weights(settings)
    content = (model_folder / file).read_bytes()
    (model_folder / file).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(InputError, match="not the recorded ones"):
        DeepExtractor(settings, record)


def test_a_broken_model_folder_is_explained(model_folder):
    (model_folder / "model.safetensors").write_bytes(b"<html>")
    with pytest.raises(InputError, match="timm cannot load"):
        extractor_of(model_folder)
    (model_folder / "config.json").write_text(json.dumps({"model_type": "bert"}))
    with pytest.raises(InputError, match="timm cannot load"):
        extractor_of(model_folder)
    (model_folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"Cannot read .*model\.safetensors"):
        extractor_of(model_folder)


@pytest.mark.parametrize("name", ["vgg61", "resnet18.no_such_tag", "./no/such/folder"])
def test_an_unknown_model_is_explained(name):
    with pytest.raises(InputError, match="There are no features"):
        extractor_of(name)


def test_fetching_known_weights_imports_no_torch():
    script = """
import sys
from vladdask.config import load_settings
from vladdask.features import deep, weights
weights.fetch_weights(load_settings(overrides={"features": "dinov2"}))
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("pooling", ["global", "vlad"])
def test_a_release_answers_with_its_own_weights_only(model_folder, tmp_path, client, pooling):
    images = make_folder(tmp_path / "images", per_class=4)
    options = {"features": str(model_folder), "pooling": pooling, "n_words": 4}
    vladdask.run(images, tmp_path / "store", client=client, prefect=False, **options)
    query = images / "rings/rings-002.jpg"
    [found] = vladdask.open(tmp_path / "store").search(query, top=1)
    assert found["matches"][0]["path"] == "rings/rings-002.jpg"

    # A process keeps the weights that it has checked, and only the last of them.
    extractor_of("dinov2")
    (model_folder / "config.json").write_text("{}")
    with pytest.raises(InputError, match="not the recorded ones"):
        vladdask.open(tmp_path / "store").search(query)
