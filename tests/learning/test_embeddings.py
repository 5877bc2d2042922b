"""One suite over every retrieval method."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import check_estimator

from tests.learning.class_vectors import clusters
from vladdask.learning.embeddings import Raw
from vladdask.learning.hashes import Hash
from vladdask.learning.methods import METHODS

every_method = pytest.mark.parametrize("method", list(dict.fromkeys(METHODS.values())))


def make(method, n_components):
    return Raw() if method is Raw else method(n_components)


@every_method
def test_follows_scikit_learn_conventions(method):
    check_estimator(make(method, 2), on_skip=None)


@every_method
@pytest.mark.parametrize("width", [20, 200])
def test_keeps_classes_together_in_a_grid_search(method, width):
    X, y = clusters(4, 20, width, noise=0.3)
    pipeline = make_pipeline(method(), KNeighborsClassifier(3, metric="cosine"))
    name = f"{pipeline.steps[0][0]}__n_components"
    search = GridSearchCV(pipeline, {} if method is Raw else {name: [3, 128]}, cv=2)
    assert search.fit(X, y).best_score_ > 0.9


@every_method
@settings(max_examples=12)
@given(n=st.integers(1, 12), width=st.integers(1, 12), count=st.integers(1, 15), data=st.data())
def test_any_small_input_gives_finite_bounded_output(method, n, width, count, data):
    random = np.random.default_rng(data.draw(st.integers(0, 99)))
    X = random.integers(-1, 2, (n, width)).astype(np.float32)
    y = data.draw(st.none() | st.just(random.integers(-1, 3, n)))
    embedded = make(method, count).fit(X, y).transform(X)
    assert np.isfinite(embedded).all()
    assert len(embedded) == n
    assert 1 <= embedded.shape[1] <= (width if method is Raw else count)
    if issubclass(method, Hash):
        assert set(np.unique(embedded)) <= {-1, 1}


@every_method
@pytest.mark.parametrize("n", [1, 2, 3])
@pytest.mark.parametrize("alike", [False, True])
def test_tiny_collections(method, n, alike):
    X = np.ones((n, 8)) if alike else clusters(n, 1, 8)[0]
    embedded = method().fit_transform(X)
    assert np.isfinite(embedded).all()
    assert len(np.unique(embedded.round(6), axis=0)) == (1 if alike else n)


@every_method
def test_ignores_the_length_of_rows_and_leaves_them_unchanged(method):
    X, _ = clusters(3, 10, 40)
    scaled = X * 2.0 ** np.arange(-15, 15)[:, None]
    before = scaled.copy()
    expected = normalize(make(method, 8).fit_transform(X))
    np.testing.assert_allclose(
        normalize(make(method, 8).fit_transform(scaled)), expected, atol=1e-6
    )
    np.testing.assert_array_equal(scaled, before)


@pytest.mark.parametrize("bad", [{"n_components": 0}, {"alpha": 0}, {"n_neighbors": 2.5}])
def test_bad_parameters_are_named(bad):
    with pytest.raises((ValueError, TypeError), match=next(iter(bad))):
        METHODS["rlpi"](**bad).fit(np.eye(4))
