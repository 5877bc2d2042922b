import numpy as np
import pytest
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin_min

from tests.encoding.samples import photograph_features
from vladdask.encoding import kmeans
from vladdask.encoding.kmeans import WordLearner
from vladdask.errors import InputError


def error(rows, words):
    return (pairwise_distances_argmin_min(rows, words)[1] ** 2).mean()


@pytest.fixture(scope="module")
def rows():
    parts = [photograph_features("paper", name).descriptors for name in ("china.jpg", "flower.jpg")]
    return np.random.default_rng(0).permutation(np.concatenate(parts)).astype(np.float32)


def test_is_as_good_as_lloyds_algorithm(rows):
    exact = KMeans(32, n_init=1, random_state=0).fit(rows).cluster_centers_
    assert error(rows, WordLearner(32).fit(rows).cluster_centers_) < 1.01 * error(rows, exact)


def test_later_blocks_improve_the_words(rows):
    learner = WordLearner(32).partial_fit(rows[:500])
    before = error(rows, learner.cluster_centers_)
    for block in np.array_split(rows[500:], 5):
        learner.partial_fit(block)
    assert error(rows, learner.cluster_centers_) < 0.96 * before


def test_fit_is_partial_fit_over_blocks_and_starts_afresh():
    rows = np.random.default_rng(0).normal(size=(kmeans.BLOCK + 9000, 5)).astype(np.float32)
    stepped = WordLearner(7, 3).partial_fit(rows[: kmeans.BLOCK]).partial_fit(rows[kmeans.BLOCK :])
    refitted = WordLearner(7, 3).fit(rows[:100]).fit(rows)
    assert np.array_equal(stepped.cluster_centers_, refitted.cluster_centers_)
    assert not np.allclose(stepped.cluster_centers_, WordLearner(7, 4).fit(rows).cluster_centers_)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_finds_separate_clusters_at_any_scale(scale):
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(6, 11))
    rows = centres[rng.integers(6, size=3000)] + rng.normal(0, 0.02, (3000, 11))
    assert error(centres, WordLearner(6).fit(rows * scale).cluster_centers_ / scale) < 1e-4


@pytest.mark.parametrize("rows", [np.eye(3), np.tile(np.eye(3), (50, 1)), np.zeros((9, 3))])
def test_too_few_distinct_rows_repeat_words(rows):
    words = WordLearner(8).fit(rows).cluster_centers_
    assert words.shape == (8, 3)
    assert np.array_equal(np.unique(words, axis=0), np.unique(rows, axis=0))


def test_nothing_to_learn_from_is_an_error():
    with pytest.raises(InputError, match="features"):
        WordLearner().fit(np.empty((0, 128)))
