import numpy as np
import pytest

from tests.encoding.reference import unit
from tests.encoding.samples import photograph_features, random_features, settings_of
from vladdask.encoding.projection import Projection
from vladdask.errors import InputError
from vladdask.features.extractor import Features


def fit(features, **overrides):
    return Projection.fit(features, settings_of("paper", **overrides))


@pytest.fixture(scope="module")
def features():
    return photograph_features("paper", "china.jpg")


def test_the_papers_projection_is_the_identity(features):
    projected = fit(features).apply(features)
    assert projected.dtype == np.float32
    assert np.array_equal(projected, features.descriptors)


def test_root_sift(features):
    expected = np.sqrt(features.descriptors / features.descriptors.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(fit(features, root_sift=True).apply(features), expected, atol=1e-4)


@pytest.mark.parametrize("components", [0, 30, 31, 32])
def test_the_centred_position_is_appended(features, components):
    plain = fit(features, root_sift=True, pca_components=components).apply(features)
    placed = fit(features, root_sift=True, pca_components=components, position_weight=1.5)
    expected = np.hstack([plain, 1.5 * (features.positions - 0.5)])
    np.testing.assert_allclose(placed.apply(features), expected, atol=2e-4)


@pytest.mark.parametrize("whitening", [0, 0.5, 1])
def test_pca_matches_a_float64_statement(features, whitening):
    roots = np.sqrt(features.descriptors / features.descriptors.sum(axis=1, keepdims=True))
    left, singular, _ = np.linalg.svd(roots - roots.mean(axis=0), full_matrices=False)
    expected = unit(left[:, :40] * singular[:40] ** (1 - whitening), axis=1)
    projected = fit(features, root_sift=True, pca_components=40, whitening=whitening).apply(
        features
    )
    signs = np.sign((expected * projected).sum(axis=0))
    np.testing.assert_allclose(projected, expected * signs, atol=0.01)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_backbones_features_are_brought_to_unit_length(dtype):
    rows = np.random.default_rng(0).normal(0, 500, (50, 77)).astype(dtype)
    rows[0] = 0
    features = Features(rows, np.zeros((50, 2), np.float32))
    projected = fit(features, root_sift=True).apply(features)
    np.testing.assert_allclose(projected, unit(rows.astype(float), axis=1), atol=1e-4)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_a_sample_of_low_rank_gives_finite_values(count):
    projection = fit(random_features(count), root_sift=True, pca_components=64)
    projected = projection.apply(random_features(20, seed=1))
    np.testing.assert_allclose(np.linalg.norm(projected, axis=1), 1, atol=2e-3)


def test_more_components_than_values_is_an_error():
    with pytest.raises(InputError, match="pca_components = 20 is more than the 10"):
        fit(Features(np.ones((5, 10), np.float32), np.zeros((5, 2))), pca_components=20)


@pytest.mark.parametrize("components", [0, 20])
def test_bytes_after_sift_proper_pass_the_pca_by(features, components):
    extra = np.random.default_rng(0).integers(0, 256, (len(features.positions), 5), np.uint8)
    longer = features._replace(descriptors=np.hstack([features.descriptors, extra]))
    plain, passed = (
        fit(given, root_sift=True, pca_components=components, position_weight=1).apply(given)
        for given in (features, longer)
    )
    assert np.array_equal(passed, np.hstack([plain[:, :-2], extra / 128 - 1, plain[:, -2:]]))
