import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from tests.learning.clusters import make_clusters, objectives
from vladdask.learning.folds import training_masks
from vladdask.learning.svm import LinearSVM
from vladdask.learning.svm_gram import GramSolver, class_signs


@given(
    sizes=st.lists(st.integers(1, 40), min_size=2, max_size=5),
    width=st.sampled_from([8, 300]),
    c=st.sampled_from([0.05, 1, 20]),
)
def test_the_objective_and_the_scores_are_linear_svcs(sizes, width, c):
    rows, labels = make_clusters(sizes, width)
    ours = LinearSVM(c).fit(rows, labels)
    theirs = LinearSVC(C=c, tol=1e-8, dual=False).fit(rows, labels)
    found, best = (objectives(m.coef_, m.intercept_, rows, labels, c) for m in (ours, theirs))
    assert np.allclose(found, best, rtol=1e-3)
    assert np.allclose(ours.decision_function(rows), theirs.decision_function(rows), atol=0.01)


@pytest.mark.parametrize("count", [60, 1000])
def test_it_predicts_digits_as_linear_svc_does(count):
    rows, labels = load_digits(return_X_y=True)
    ours, theirs = (
        make_pipeline(Normalizer(), svm).fit(rows[:count], labels[:count].astype(str))
        for svm in (LinearSVM(10), LinearSVC(C=10, tol=1e-6))
    )
    assert np.mean(ours.predict(rows[count:]) == theirs.predict(rows[count:])) > 0.995


@pytest.mark.filterwarnings("ignore")
def test_it_follows_scikit_learns_conventions():
    check_estimator(LinearSVM())
    rows, labels = make_clusters([60, 15, 15], 100)
    search = GridSearchCV(LinearSVM(), {"C": [1e-3, 10]}, cv=3).fit(rows, labels)
    assert search.best_params_ == {"C": 10}


def test_bad_input_is_refused_and_slow_convergence_is_reported(monkeypatch):
    rows, labels = make_clusters([20, 20], 3)
    with pytest.raises(ValueError, match="C == 0"):
        LinearSVM(0).fit(rows, labels)
    with pytest.raises(ValueError, match="two classes"):
        LinearSVM().fit(rows, labels * 0)
    monkeypatch.setattr("vladdask.learning.svm.PASSES", 1)
    with pytest.warns(ConvergenceWarning, match="unit length"):
        LinearSVM().fit(rows, labels)


@pytest.mark.parametrize("start", ["none", "another c", "wrong"])
def test_each_fold_forgets_its_rows_from_any_start(start):
    rows, labels = make_clusters([30, 200, 170], 60, spread=1.5)
    masks = training_masks(labels, np.arange(400) % 3, 3)
    signs, solver = class_signs(labels, 0, masks), GramSolver(rows @ rows.T)
    starts = {
        "none": None,
        "another c": solver.solve(signs, 0.1)[0],
        "wrong": np.random.default_rng(0).normal(size=signs.shape),
    }
    duals, scores = solver.solve(signs, 4.0, starts[start])
    assert not duals[~masks].any()
    for mask, found in zip(masks, scores, strict=True):
        alone = LinearSVC(C=4, tol=1e-8, dual=False).fit(rows[mask], labels[mask] == 0)
        assert np.allclose(found, alone.decision_function(rows), atol=0.01)
