"""The linear SVM as a scikit-learn estimator. `svm_gram` gives the mathematics."""

import warnings
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data

from vladdask.arrays import Array
from vladdask.learning.svm_gram import TOLERANCE, GramSolver, class_signs
from vladdask.learning.svm_stream import Axes, Descent

MOST_IN_GRAM = 16_000
PASSES, SWEEPS = 100, 30


class LinearSVM(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One against the rest, with the squared hinge loss: the objective of `LinearSVC`.

    With fewer rows than dimensions, all classes share one Gram matrix. It computes in float32,
    and converges quickly on rows of about unit length. `tol` is in units of the score.

    After `fit`, `coef_` has shape (classes, d) and `intercept_` has shape (classes,). With two
    classes they have one row, for the second class.
    """

    def __init__(self, C: float = 1.0, *, tol: float = TOLERANCE) -> None:
        self.C = C
        self.tol = tol

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the rows of X, of shape (n, d), and their classes y."""
        for name, value in self.get_params().items():
            check_scalar(value, name, Real, min_val=0, max_val=np.inf, include_boundaries="neither")
        X, y = validate_data(self, X, y, dtype=np.float32, order="C")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("An SVM needs two classes, but y holds only one class.")
        positives = [1] if len(self.classes_) == 2 else range(len(self.classes_))
        signs = class_signs(labels, np.c_[positives], labels >= 0)
        solve = self._on_gram if len(X) <= min(X.shape[1], MOST_IN_GRAM) else self._on_rows
        self.coef_, self.intercept_, converged = solve(X, signs)
        if not converged:
            message = "The SVM did not converge. Scale the rows to unit length, or lower C."
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        return self

    def _on_gram(self, X: Array, signs: Array) -> tuple[Array, Array, bool]:
        solver = GramSolver(X @ X.T, float(self.tol))
        duals = np.vstack([solver.solve(row[None], float(self.C))[0] for row in signs])
        return duals @ X, duals.sum(axis=1), solver.converged

    def _on_rows(self, X: Array, signs: Array) -> tuple[Array, Array, bool]:
        axes, descent = Axes.fit(X), Descent(self.C, self.tol / 2, SWEEPS)
        duals, states = np.zeros_like(signs), axes.start((signs > 0).mean(axis=1))
        for number in range(PASSES):
            holds = axes.relax(states, np.count_nonzero(duals if number else signs, axis=1))
            pulls = descent.improve(X, signs, duals, states, axes=axes, holds=holds, seed=number)
            # Half of e's squared length is its part of the duality gap.
            held = np.square(states[:, X.shape[1] + 1 :]).sum()
            if pulls.max() <= self.tol and held <= self.tol * np.abs(duals).sum():
                return *axes.model(states), True
        return *axes.model(states), False

    def decision_function(self, X: Any) -> Array:
        """Scores of shape (m, classes), or (m,) with two classes."""
        check_is_fitted(self)
        X = validate_data(self, X, reset=False, dtype=[np.float64, np.float32])
        scores: Array = X @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.coef_) == 1 else scores

    def predict(self, X: Any) -> Array:
        scores = self.decision_function(X)
        best = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(int)
        predicted: Array = self.classes_[best]
        return predicted
