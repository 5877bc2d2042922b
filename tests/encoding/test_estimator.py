import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from tests.encoding.samples import random_features
from vladdask.config.encoding import EncodingSettings
from vladdask.encoding.estimator import VladLLC
from vladdask.errors import InputError
from vladdask.features.sift import dense_sift


@pytest.fixture(scope="module")
def stripes():
    """Noisy stripes, in three directions."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:40, :40]
    labels = np.arange(18) % 3
    waves = [np.sin((x, y, x + y)[label] / 2 + rng.uniform(0, 6)) for label in labels]
    pictures = 128 + 30 * np.array(waves) + rng.normal(0, 20, (18, 40, 40))
    return [dense_sift(picture.clip(0, 255).astype(np.uint8)) for picture in pictures], labels


def test_defaults_are_the_papers(stripes):
    vectors = VladLLC().fit_transform(stripes[0])
    assert (vectors.shape, vectors.dtype) == ((18, 65_536), np.float32)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)


def test_takes_every_setting_of_the_encoding():
    assert set(EncodingSettings.model_fields) - set(VladLLC().get_params()) == {"sample_images"}


def test_works_in_a_pipeline_under_grid_search(stripes):
    grid = {"vladllc__n_neighbors": [1, 3], "vladllc__pca_components": [0, 20]}
    search = GridSearchCV(make_pipeline(VladLLC(8), LinearSVC()), grid, cv=2, error_score="raise")
    assert search.fit(*stripes).best_score_ == 1


def test_clones_and_pickles_give_the_same_vectors(stripes):
    images, _ = stripes
    fitted = VladLLC(8, pca_components=10, sample_size=500).fit(images)
    for copy in (clone(fitted).fit(images), pickle.loads(pickle.dumps(fitted))):
        assert np.array_equal(copy.transform(images), fitted.transform(images))


def test_the_sample_is_uniform_over_descriptors():
    dark, bright = random_features(900), random_features(100)
    dark.descriptors[:], bright.descriptors[:] = 0, 100
    fitted = VladLLC(1, 1, sample_size=500).fit([bright, random_features(0), dark])
    assert fitted.words_.mean() == pytest.approx(10, abs=3)


def test_transform_needs_a_fit(stripes):
    with pytest.raises(NotFittedError):
        VladLLC().transform(stripes[0])


GOOD = random_features(5)


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ([], "No image has any features"),
        ([random_features(0)], "No image has any features"),
        (GOOD, "pair for each image"),
        ([np.zeros((40, 40), np.uint8)], "pair for each image"),
        ([(GOOD.descriptors, GOOD.positions[:3])], "positions"),
        ([(GOOD.descriptors, GOOD.positions * 300)], "fractions"),
        ([(np.full((5, 8), np.nan), GOOD.positions)], "NaN"),
        ([GOOD, (GOOD.descriptors[:, :64], GOOD.positions)], "Image 1"),
    ],
)
def test_bad_input_is_named(images, message):
    with pytest.raises(InputError, match=message):
        VladLLC(4).fit(images)
