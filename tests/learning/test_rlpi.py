"""RLPI and the baselines against plain, dense statements of their formulas."""

import numpy as np
import pytest
from scipy import linalg
from scipy.sparse.csgraph import connected_components
from sklearn.preprocessing import normalize

from tests.learning.class_vectors import clusters
from vladdask.learning.embeddings import LGE, PCA
from vladdask.learning.hashes import ITQ, LSH, SKLSH, PCARandomRotation
from vladdask.learning.rlpi import RLPI


def plain_graph(X):
    unit = normalize(X - X.mean(axis=0))
    cosines = unit @ unit.T
    np.fill_diagonal(cosines, -np.inf)
    near = cosines >= np.sort(cosines)[:, [-5]]
    return np.where(near | near.T, cosines, 0)


def plain_ridge(X, Y):
    X = X - X.mean(axis=0)
    return np.linalg.solve(X.T @ X + 0.1 * np.eye(X.shape[1]), X.T @ Y)


def plain_rlpi(X, count):
    """Centred X takes no notice of the constant solution, so it needs no removing."""
    W = plain_graph(X)
    Y = linalg.eigh(W, np.diag(W.sum(axis=1)))[1][:, -count - 1 :]
    return linalg.orth(plain_ridge(X, Y), rcond=1e-8)


def assert_within(directions, space):
    assert np.linalg.matrix_rank(directions) == len(directions)
    assert linalg.subspace_angles(directions.T, space).max() < 1e-3


@pytest.mark.parametrize(
    ("n_classes", "per_class", "width", "noise", "n_parts"),
    [(3, 30, 200, 9, 1), (3, 200, 30, 3, 1), (4, 20, 200, 0.5, 4), (4, 40, 30, 0.5, 4)],
)
def test_rlpi_spans_the_dense_solution(n_classes, per_class, width, noise, n_parts):
    X, _ = clusters(n_classes, per_class, width, noise)
    assert connected_components(plain_graph(X))[0] == n_parts
    found, expected = RLPI(8).fit(X).components_, plain_rlpi(X, 8)
    assert found.shape == expected.T.shape == (8, width)
    assert_within(found, expected)
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), 1)


def test_more_parts_than_dimensions_stay_apart_and_repeat():
    X, y = clusters(12, 8, 150, noise=0.2)
    assert connected_components(plain_graph(X))[0] == 12
    model = RLPI(5).fit(X)
    assert_within(model.components_, plain_rlpi(X, 11))
    np.testing.assert_array_equal(model.components_, RLPI(5).fit(X).components_)
    unit = normalize(model.transform(X))
    assert (y[np.argsort(-unit @ unit.T)[:, :8]] == y[:, None]).all()


@pytest.mark.parametrize("width", [10, 100])
def test_labels_give_the_span_of_the_class_indicators(width):
    X, y = clusters(5, 8, width, noise=2)
    found = RLPI().fit(X, np.array(list("abcde"))[y]).components_
    assert len(found) == 4
    assert_within(found, linalg.orth(plain_ridge(X, np.eye(5)[y]), rcond=1e-8))


@pytest.mark.parametrize("missing", [-1, None, np.nan])
def test_some_labels_give_class_dimensions_then_graph_dimensions(missing):
    X, y = clusters(3, 20, 100, noise=6)
    found = RLPI(6).fit(X, [*y[:30], *[missing] * 30]).components_
    assert_within(found[:2], RLPI().fit(X[:30], y[:30]).components_.T)
    assert_within(found[2:], plain_rlpi(X, 4))


def test_one_class_is_no_supervision():
    X, _ = clusters(3, 10, 50)
    np.testing.assert_array_equal(RLPI(4).fit_transform(X, ["a"] * 30), RLPI(4).fit_transform(X))


@pytest.mark.parametrize("width", [30, 200])
def test_pca_and_lge_span_the_dense_solutions(width):
    X, _ = clusters(7, 14, width)
    centred, W = X - X.mean(axis=0), plain_graph(X)
    assert_within(PCA(6).fit(X).components_, np.linalg.svd(centred)[2][:6].T)
    spread = centred.T @ np.diag(W.sum(axis=1)) @ centred + 0.1 * np.eye(width)
    expected = linalg.eigh(centred.T @ W @ centred, spread)[1][:, -9:]
    assert_within(LGE(9).fit(X).components_, expected)


def test_itq_quantises_better_than_the_rotation_it_starts_from():
    X, _ = clusters(10, 20, 40)
    start, end = (
        np.abs((X - X.mean(axis=0)) @ method(8).fit(X).components_.T).mean()
        for method in (PCARandomRotation, ITQ)
    )
    assert end > 1.05 * start


def test_lsh_bits_differ_in_proportion_to_the_angle():
    X, _ = clusters(3, 4, 20)
    unit, bits = normalize(X - X.mean(axis=0)), LSH(4000).fit_transform(X)
    angles = np.arccos(np.clip(unit @ unit.T, -1, 1))
    np.testing.assert_allclose((1 - bits @ bits.T / 4000) / 2, angles / np.pi, atol=0.03)


def test_sklsh_bits_differ_as_the_gaussian_kernel_predicts():
    X, _ = clusters(2, 40, 20)
    distances = np.linalg.norm(X[:, None] - X, axis=2)
    scaled = distances / np.sort(distances)[:, 50].mean()
    m = np.arange(1, 300)[:, None, None]
    expected = 8 / np.pi**2 * ((1 - np.exp(-((m * scaled) ** 2) / 2)) / (4 * m**2 - 1)).sum(axis=0)
    bits = SKLSH(8000).fit_transform(X)
    np.testing.assert_allclose((1 - bits @ bits.T / 8000) / 2, expected, atol=0.03)
