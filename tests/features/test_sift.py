import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.datasets import load_sample_image

from benchmarks import vlfeat
from vladdask.config import load_settings
from vladdask.errors import InputError
from vladdask.features.sift import SiftExtractor, dense_sift

needs_vlfeat = pytest.mark.skipif(not vlfeat.available(), reason="libvlfeat-dev is not installed")


def photograph(name="china.jpg", size=(301, 203)):
    return np.asarray(Image.fromarray(load_sample_image(name)).convert("L").resize(size))


def noise(height, width, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width), np.uint8)


def assert_agrees_with_vlfeat(gray, size, step):
    ours = dense_sift(gray, bin_sizes=[size], step=step)
    descriptors, positions = vlfeat.dense_sift(gray, [size], step)
    _, mine, theirs = np.intersect1d(
        ours.positions.view(np.int64), positions.view(np.int64), return_indices=True
    )
    # A patch right at the contrast threshold may fall on either side.
    assert len(mine) >= 0.995 * max(len(positions), len(ours.positions)) > 0
    a, b = ours.descriptors[mine].astype(float), descriptors[theirs].astype(float)
    cosines = (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    assert cosines.mean() >= 0.9999
    assert cosines.min() >= 0.998
    assert np.abs(a - b).mean() < 0.5


@needs_vlfeat
@pytest.mark.parametrize("name", ["china.jpg", "flower.jpg"])
@pytest.mark.parametrize(
    ("size", "step"), [(4, 4), (6, 4), (8, 4), (2, 4), (16, 4), (5, 3), (3, 9), (1, 5), (12, 8)]
)
def test_agrees_with_vlfeat(name, size, step):
    assert_agrees_with_vlfeat(photograph(name), size, step)


@needs_vlfeat
def test_agrees_with_vlfeat_on_caltech(shared_data):
    for path in sorted((shared_data / "caltech101").glob("*/image_0001.jpg"))[::10]:
        for size in (4, 6, 8):
            assert_agrees_with_vlfeat(np.asarray(Image.open(path).convert("L")), size, 4)


@needs_vlfeat
@given(st.integers(2, 9), st.integers(1, 9), st.integers(1, 30), st.integers(1, 30))
def test_agrees_with_vlfeat_at_the_edges(size, step, spare_rows, spare_columns):
    gray = photograph()[100:, 50:][: 3 * size + spare_rows, : 3 * size + spare_columns]
    assert_agrees_with_vlfeat(gray, size, step)


def test_defaults_are_the_paper_preset():
    (extracted,) = SiftExtractor(load_settings("paper")).describe([photograph()])
    scales = [dense_sift(photograph(), bin_sizes=[size], step=4) for size in (4, 6, 8)]
    assert np.array_equal(extracted.descriptors, dense_sift(photograph()).descriptors)
    assert np.array_equal(extracted.descriptors, np.concatenate([s.descriptors for s in scales]))


@pytest.mark.parametrize(
    "gray",
    [np.full((90, 70), 131, np.uint8), noise(12, 200), noise(200, 12), noise(1, 1), noise(0, 0)],
    ids=["flat", "low", "narrow", "one pixel", "empty"],
)
def test_flat_and_tiny_pictures_have_no_descriptors(gray):
    found = dense_sift(gray, contrast_threshold=0)
    assert (found.descriptors.shape, found.positions.shape) == ((0, 128), (0, 2))


def test_only_patches_with_contrast_are_kept():
    gray = np.zeros((100, 200), np.uint8)
    gray[:, 150:] = noise(100, 50)
    assert 0.6 < dense_sift(gray).positions[:, 0].min() < 0.75


def test_an_edge_fills_the_orientation_that_points_up_its_slope():
    ramp = np.tile(np.arange(0, 240, 4, dtype=np.uint8), (60, 1))
    for gray, orientation in [(ramp, 0), (ramp.T, 2), (ramp[:, ::-1], 4), (ramp.T[::-1], 6)]:
        histogram = dense_sift(gray).descriptors.reshape(-1, 8).sum(axis=0)
        assert np.flatnonzero(histogram).tolist() == [orientation]


@given(st.integers(1, 80), st.integers(1, 80), st.integers(1, 9), st.integers(1, 9))
def test_noise_gives_every_patch_at_length_512(height, width, size, step):
    settings = load_settings("paper", overrides={"bin_sizes": [size, 4], "step": step})
    extractor = SiftExtractor(settings)
    (found,) = extractor.describe([noise(height, width)])
    assert len(found.descriptors) == len(found.positions) == extractor.patches(width, height)
    assert np.allclose(np.linalg.norm(found.descriptors.astype(float), axis=1), 508, atol=6)
    assert ((found.positions > 0) & (found.positions < 1)).all()


@given(st.integers(0, 100), st.sampled_from([1, 2]))
def test_brightness_and_contrast_do_not_matter(offset, gain):
    gray = noise(40, 50) // 4
    plain, changed = (
        dense_sift(picture, contrast_threshold=0).descriptors.astype(int)
        for picture in (gray, gray * gain + offset)
    )
    assert np.abs(plain - changed).max() <= 1


def test_memory_layout_does_not_matter():
    gray = noise(90, 120)[::2, ::-1]
    assert np.array_equal(dense_sift(gray).descriptors, dense_sift(gray.copy()).descriptors)


@pytest.mark.parametrize("wrong", [np.zeros((40, 40, 3), np.uint8), np.zeros((40, 40))])
def test_other_arrays_are_refused(wrong):
    with pytest.raises(InputError, match="uint8"):
        dense_sift(wrong)


def test_a_bad_argument_is_named():
    with pytest.raises(ValueError, match="step"):
        dense_sift(noise(40, 40), step=0)


def describe(picture, **overrides):
    return next(SiftExtractor(load_settings("paper", overrides=overrides)).describe([picture]))


def test_colour_and_context_leave_sift_proper_as_it_is():
    picture = Image.fromarray(load_sample_image("flower.jpg")).resize((150, 99))
    found = describe(np.asarray(picture), colour_weight=1, context_weight=1)
    plain = dense_sift(np.asarray(picture.convert("L")))
    assert found.descriptors.shape[1] == 133
    assert np.array_equal(found.descriptors[:, :128], plain.descriptors)


@pytest.mark.parametrize("size", [3, 4])
def test_colour_is_the_mean_over_the_patch(size):
    picture = np.asarray(Image.fromarray(load_sample_image("flower.jpg")).resize((64, 43)))
    found, side = describe(picture, colour_weight=0.8, bin_sizes=[size]), 3 * size + 1
    corners = np.rint(found.positions * (64, 43) - side / 2).astype(int)
    means = [picture[y : y + side, x : x + side].mean(axis=(0, 1)) / 255 for x, y in corners]
    red, green, blue = np.transpose(means)
    chroma = np.array([(red - green) / 2**0.5, (red + green - 2 * blue) / 6**0.5])
    expected = [0.7 * ((red + green + blue) / 3 - 0.5), *chroma / np.sqrt(np.hypot(*chroma) + 0.02)]
    assert (
        np.abs(found.descriptors[:, 128:].T - (128 + 128 * 0.8 * np.array(expected))).max() < 0.51
    )


def test_context_is_the_scale_and_the_root_of_the_contrast():
    strong, weak = (
        describe(gray, context_weight=0.5, bin_sizes=[2, 16], contrast_threshold=0).descriptors
        for gray in (noise(60, 60) // 4 * 4, noise(60, 60) // 4)
    )
    assert (strong[0, 128], strong[-1, 128]) == (128 - 32, 128 + 32)
    assert weak[:, 129].min() > 128
    np.testing.assert_allclose(strong[:, 129] - 128, 2 * (weak[:, 129] - 128), atol=1.5)
