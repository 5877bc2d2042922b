import numpy as np

from tests.learning.class_vectors import clusters
from vladdask.encoding.codes import quantise
from vladdask.learning import duplicates


def find(vectors, gram=None):
    codes = quantise(vectors - vectors.mean(axis=0))
    found = [duplicates.find_candidates(codes, each, 0) for each in duplicates.branches(len(codes))]
    return {tuple(pair) for pair in duplicates.near_duplicates(found, len(codes), gram)[0].tolist()}


def with_copies(vectors, originals, noise):
    draws = np.random.default_rng(1).standard_normal((len(originals), vectors.shape[1]))
    return np.vstack([vectors, vectors[originals] + noise * draws / vectors.shape[1] ** 0.5])


def test_trees_find_copies_in_a_large_collection_however_they_are_shared_out(monkeypatch):
    n = duplicates.ALL_PAIRS + 100
    vectors = with_copies(clusters(n // 4, 4, 96)[0], range(200), 0.12)
    found = find(vectors)
    assert found <= {(row, n + row) for row in range(200)}
    assert len(found) >= 196
    monkeypatch.setattr(duplicates, "BRANCH", 5000)
    assert len(duplicates.branches(len(vectors))) == 4 * duplicates.TREES
    assert find(vectors) == found


def test_a_tight_class_is_not_a_set_of_copies():
    vectors = clusters(4, 60, 96, noise=0.22)[0]
    assert (vectors[0] @ vectors[4::4].T).min() > 0.96
    assert find(with_copies(vectors, [5], 0.01)) == {(5, 240)}


def test_a_crowd_of_copies_does_not_hide_itself():
    found = find(with_copies(clusters(10, 20, 96)[0], [0] * 30, 0.03))
    assert {row for pair in found for row in pair} == {0, *range(200, 230)}


def test_the_whole_encodings_overrule_a_chance_meeting():
    whole = clusters(12, 1, 500)[0]
    assert find(whole[:, :2])
    assert not find(whole[:, :2], whole @ whole.T)
