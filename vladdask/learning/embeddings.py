"""The scikit-learn contract of every retrieval method, and the baselines that are not hashes.

A method scales each row x to unit length, subtracts the mean of the rows that it was fitted on,
and multiplies by its own matrix. The results are ranked by cosine.
"""

from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import linalg
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted, check_scalar, validate_data

from vladdask.arrays import Array
from vladdask.learning.sample import Sample
from vladdask.learning.spectrum import coordinates


class Embedding(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Owns validation and `transform`. A method supplies `_directions`.

    After `fit`, `mean_` has shape (d,) and `components_` has shape (dimensions, d).
    """

    BOUNDS: ClassVar[dict[str, dict[str, Any]]] = {
        "n_components": {"target_type": Integral, "min_val": 1},
        "n_neighbors": {"target_type": Integral, "min_val": 1},
        "alpha": {"target_type": Real, "min_val": 0, "include_boundaries": "neither"},
        "random_state": {"target_type": Integral, "min_val": 0},
    }

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the rows of X, of shape (n, d)."""
        for name, value in self.get_params().items():
            check_scalar(value, name, **self.BOUNDS[name])
        rows = self._unit_rows(X, reset=True)
        self.mean_ = rows.mean(axis=0, dtype=np.float64).astype(rows.dtype)
        rows -= self.mean_
        self._learn(Sample(rows), y)
        return self

    def transform(self, X: Any) -> Array:
        """Embed the rows of X, of shape (m, d), as an array of shape (m, dimensions)."""
        check_is_fitted(self)
        rows = self._unit_rows(X, reset=False)
        rows -= self.mean_
        return self._embed(rows).astype(rows.dtype, copy=False)

    def _unit_rows(self, X: Any, reset: bool) -> Array:
        rows: Array = normalize(validate_data(self, X, reset=reset, dtype=[np.float64, np.float32]))
        return rows

    def _learn(self, sample: Sample, y: Any) -> None:
        directions = self._directions(sample, y).astype(sample.rows.dtype, copy=False)
        # Rows that are all alike give no direction, and later steps of a pipeline need a column.
        self.components_ = normalize(directions) if len(directions) else 0 * self.mean_[None]

    def _directions(self, sample: Sample, y: Any) -> Array:
        raise NotImplementedError

    def _embed(self, centred: Array) -> Array:
        embedded: Array = centred @ self.components_.T
        return embedded

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class Raw(Embedding):
    """The centred vector itself."""

    def _learn(self, sample: Sample, y: Any) -> None:
        """The mean is all that there is to learn."""

    def _embed(self, centred: Array) -> Array:
        return centred

    @property
    def _n_features_out(self) -> int:
        return len(self.mean_)


class PCA(Embedding):
    """x P, with P the leading principal directions."""

    def __init__(self, n_components: int = 100, *, random_state: int = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def _directions(self, sample: Sample, y: Any) -> Array:
        return sample.principal(self.n_components, self.random_state)


class LGE(Embedding):
    """Linear graph embedding: the leading solutions of X'W X a = lambda (X'D X + alpha I) a.

    W is RLPI's neighbour graph, and D holds its row sums.
    """

    def __init__(
        self, n_components: int = 100, *, n_neighbors: int = 5, alpha: float = 0.1
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.alpha = alpha

    def _directions(self, sample: Sample, y: Any) -> Array:
        graph = sample.graph(self.n_neighbors).astype(sample.rows.dtype)
        if not sample.dual:
            return self._solve(sample.rows, graph).T
        # The solutions lie in the span of the rows, which has fewer dimensions than they have.
        reduced, spanning = coordinates(sample.gram)
        solutions = self._solve(reduced, graph)
        weights = linalg.solve_triangular(reduced[spanning], solutions, lower=True, trans="T")
        directions: Array = weights.T @ sample.rows[spanning]
        return directions

    def _solve(self, rows: Array, graph: Any) -> Array:
        width = rows.shape[1]
        if not width:
            return np.zeros((0, 0))
        weighted = rows * np.sqrt(graph.sum(axis=1))[:, None]
        spread = weighted.T @ weighted
        spread[np.diag_indices(width)] += self.alpha
        del weighted
        _, solutions = linalg.eigh(
            (rows.T @ (graph @ rows)).T,
            spread.T,
            subset_by_index=(max(0, width - self.n_components), width - 1),
            overwrite_a=True,
            overwrite_b=True,
        )
        return np.asarray(solutions)[:, ::-1]
