"""Mini-batch k-means, in one pass over a shuffled sample.

The first block gives a k-means++ start and some full Lloyd steps. After that each mini-batch
moves a word towards the mean of its points, as far as their share of the word's recent points.
"""

import math
from typing import Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.cluster import kmeans_plusplus

from vladdask.arrays import Array
from vladdask.encoding.codebook import Codebook
from vladdask.encoding.fixed_point import CHUNK, UNIT, as_points
from vladdask.errors import InputError

BLOCK = 65_536
"""Rows that `fit` hands to each `partial_fit`."""
BATCH = 8192
LLOYD_ROWS = 20 * BLOCK
"""The work given to Lloyd steps, so a small first block gets more of them."""
MEMORY = 0.9
"""The share of its count that a word keeps after a batch, so that stale assignments fade."""


class WordLearner(BaseEstimator):  # type: ignore[misc]
    """Learns `cluster_centers_`, (n_words, width) float32. Too few distinct rows repeat words."""

    def __init__(self, n_words: int = 64, seed: int = 0) -> None:
        self.n_words = n_words
        self.seed = seed

    def fit(self, X: Array, y: None = None) -> Self:
        self._start(np.asarray(X[:BLOCK], np.float32))
        for start in range(BLOCK, len(X), BLOCK):
            self.partial_fit(X[start : start + BLOCK])
        return self

    def partial_fit(self, X: Array, y: None = None) -> Self:
        rows = np.asarray(X, np.float32)
        if not hasattr(self, "cluster_centers_"):
            self._start(rows)
            return self
        for start in range(0, len(rows), BATCH):
            self._step(*self._points(rows[start : start + BATCH]), MEMORY)
        return self

    def _start(self, rows: Array) -> None:
        if not len(rows):
            raise InputError("No image has any features, so there is nothing to learn words from.")
        self.cluster_centers_ = _spread(rows[:BATCH], self.n_words, self.seed)
        self.counts_ = np.zeros(self.n_words)
        points, scale = self._points(rows)
        for _ in range(min(100, max(1, LLOYD_ROWS // len(rows)))):
            self._step(points, scale, 0)

    def _points(self, rows: Array) -> tuple[Array, float]:
        longest = max(_squares(rows).max(), _squares(self.cluster_centers_).max())
        if not np.isfinite(longest):
            raise InputError("The descriptors hold NaN or infinite values.")
        scale = 2.0 ** math.floor(math.log2(2 * UNIT / math.sqrt(longest or 1)))
        return as_points(rows, scale), scale

    def _step(self, points: Array, scale: float, memory: float) -> None:
        """A word's summed residuals, which are plain VLAD, point to the mean of its rows."""
        width = self.cluster_centers_.shape[1]
        words = as_points(self.cluster_centers_, scale)
        codebook = Codebook(words, width)
        sums = np.zeros((1, *words.shape), np.float32)
        self.counts_ = memory * self.counts_
        for start in range(0, len(points), CHUNK):
            chunk = points[start : start + CHUNK]
            nearest, _ = codebook.nearest(chunk, 1)
            weights, cells = np.ones(nearest.shape, np.float32), np.zeros(len(chunk), np.int32)
            codebook.accumulate(chunk, nearest, weights, cells, sums)
            self.counts_ += np.bincount(nearest[0], minlength=self.n_words)
        moved = words + sums[0] / self.counts_.clip(min=1)[:, None]
        self.cluster_centers_ = (moved[:, :width] / scale).astype(np.float32)


def _squares(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def _spread(rows: Array, count: int, seed: int) -> Array:
    """k-means++. In float64, so that no BLAS rounds its way to another choice."""
    centres, _ = kmeans_plusplus(rows.astype(float), min(count, len(rows)), random_state=seed)
    return np.resize(centres, (count, rows.shape[1])).astype(np.float32)
