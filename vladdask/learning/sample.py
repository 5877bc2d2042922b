"""Centred rows X in memory. Their problems are solved on X X' or X'X, whichever is smaller."""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from vladdask.arrays import Array
from vladdask.learning.graph import neighbour_graph
from vladdask.learning.spectrum import leading

PASSES = 8


class Sample:
    """Directions are returned as the rows of a (count, d) array, of any length."""

    def __init__(self, rows: Array) -> None:
        self.rows = rows
        self.dual = rows.shape[0] < rows.shape[1]

    @cached_property
    def gram(self) -> Array:
        smaller = self.rows if self.dual else self.rows.T
        gram: Array = smaller @ smaller.T
        return gram

    def graph(self, n_neighbors: int) -> sparse.csr_array:
        return neighbour_graph(self._products, np.linalg.norm(self.rows, axis=1), n_neighbors)

    def _products(self, some: slice) -> Array:
        return self.gram[some] if self.dual else self.rows[some] @ self.rows.T

    def principal(self, count: int, seed: int) -> Array:
        """The leading principal directions; fewer than `count` if X has a lower rank."""
        size = min(self.rows.shape)
        shape = (size, min(size, count + count // 4 + 24))
        start = np.random.default_rng(seed).standard_normal(shape).astype(self.rows.dtype)
        vectors = leading(self.gram.dot, start, PASSES)[1][:, :count].T
        return vectors @ self.rows if self.dual else vectors

    def ridge(self, targets: Array, alpha: float) -> Array:
        """A' for the A that minimises |X A - targets|^2 + alpha |A|^2."""
        shifted = self.gram.copy()
        shifted[np.diag_indices_from(shifted)] += alpha
        factor = linalg.cho_factor(shifted.T, overwrite_a=True, check_finite=False)
        targets = (targets - targets.mean(axis=0)).astype(self.rows.dtype)
        solved: Array = linalg.cho_solve(factor, targets if self.dual else self.rows.T @ targets).T
        return solved @ self.rows if self.dual else solved
