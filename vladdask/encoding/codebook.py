"""The heart of VLAD-LLC: nearest words, the weights that reconstruct a point, residual sums.

For a point x with nearest words b_j, solve (C + eps tr(C) I) w = 1 with
C_jk = (x - b_j).(x - b_k), and scale w to sum 1. With y = sum w_j b_j, add w_j (x - y) to word j.
"""

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel
from vladdask.encoding.fixed_point import RUN, Panels, padded
from vladdask.lanes import (
    convert,
    least,
    load,
    minimum,
    pair_products,
    reinterpret,
    splat,
    store,
    total,
)

FARTHEST = 2**32 - 1
BATCH = 64
"""Points whose systems of equations are solved side by side."""


class Codebook:
    """Words, given as points of which `width` values count, with the tables the kernels need."""

    def __init__(self, words: Array, width: int) -> None:
        self._panels = Panels(words, width)
        self._words = words.astype(np.float32)
        products = self._panels.products(words)[:, : len(words)]
        squares = np.diagonal(products)
        self._separations = squares[:, None] + squares - 2 * products
        slots = padded(len(words))
        self._squares = np.pad(squares, (0, slots - len(words)))
        self._index_mask = (1 << (slots - 1).bit_length()) - 1
        self._tags = np.arange(slots, dtype=np.uint32)
        self._tags[len(words) :] |= FARTHEST - self._index_mask

    def nearest(self, points: Array, count: int) -> tuple[Array, Array]:
        """Each point's nearest words and its squared distances to them, both (count, points)."""
        products = self._panels.products(points)
        return _nearest(points, products, self._squares, self._tags, self._index_mask, count)

    def weights(self, neighbors: Array, distances: Array, regulariser: float) -> Array:
        """The LLC weights of those neighbours."""
        return _weights(neighbors, distances, self._separations, float(regulariser))

    def accumulate(
        self, points: Array, neighbors: Array, weights: Array, cells: Array, sums: Array
    ) -> None:
        """Adds the weighted residuals to `sums`, (cells, words, padded width), in their cells."""
        _accumulate(points, self._words, neighbors, weights, cells, sums)


@kernel
def _square(points: Array, i: int) -> int:
    pitch = points.shape[1]
    squares = splat(np.int32(0), 16)
    for k in range(i * pitch, (i + 1) * pitch, RUN):
        squares += pair_products(load(points, k, RUN), load(points, k, RUN))
    return int(total(squares))


@kernel
def _nearest(
    points: Array, products: Array, squares: Array, tags: Array, index_mask: int, count: int
) -> tuple[Array, Array]:
    """Ranks words by a key: the distance's float32 bits, with the word's index in the lowest.

    Keys are distinct and order as the distances do, to five digits at 64 words. So the next
    nearest word has the least key above the last one, and finding it takes no branch.
    """
    slots = len(tags)
    neighbors = np.empty((count, len(points)), np.int32)
    distances = np.empty((count, len(points)), np.int32)
    keys = np.empty((BATCH, slots), np.uint32)
    own, floors = np.empty(BATCH, np.int32), np.empty(BATCH, np.uint32)
    for start in range(0, len(points), BATCH):
        size = min(BATCH, len(points) - start)
        for i in range(size):
            own[i], floors[i] = _square(points, start + i), 0
        for i in range(size):
            square = own[i]
            for k in range(0, slots, RUN):
                product = load(products, (start + i) * slots + k, RUN)
                distance = convert(load(squares, k, RUN) + square - product - product, np.float32)
                key = reinterpret(distance, np.uint32) & ~index_mask | load(tags, k, RUN)
                store(keys, i * slots + k, key)
        for j in range(count):
            for i in range(size):
                # Keys under the floor wrap around, and become the largest.
                floor = floors[i]
                best = load(keys, i * slots, RUN) - floor
                for k in range(RUN, slots, RUN):
                    best = minimum(best, load(keys, i * slots + k, RUN) - floor)
                found = least(best) + floor
                word = np.int64(found) & index_mask
                floors[i] = found + 1
                neighbors[j, start + i] = word
                distances[j, start + i] = squares[word] + own[i] - 2 * products[start + i, word]
    return neighbors, distances


@kernel
def _weights(neighbors: Array, distances: Array, separations: Array, regulariser: float) -> Array:
    """2 C_jk = |x - b_j|^2 + |x - b_k|^2 - |b_j - b_k|^2, all of which are known exactly."""
    count, points = neighbors.shape
    weights = np.empty((count, points), np.float32)
    system, solution = np.ones((count, count, BATCH)), np.empty((count, BATCH))
    sums = np.empty(BATCH)
    for start in range(0, points, BATCH):
        size = min(BATCH, points - start)
        # The floor of 1, the least distance there is, serves a point that equals all its words.
        sums[:] = 1
        for j in range(count):
            near = distances[j, start:]
            for i in range(size):
                sums[i] += near[i]
        for j in range(count):
            near, word = distances[j, start:], neighbors[j, start:]
            for i in range(size):
                system[j, j, i] = near[i] + regulariser * sums[i]
            for k in range(j + 1, count):
                far, other = distances[k, start:], neighbors[k, start:]
                for i in range(size):
                    between = separations[np.uint32(word[i]), np.uint32(other[i])]
                    system[j, k, i] = 0.5 * (near[i] + far[i] - between)
        _solve_for_ones(system, solution, size)
        sums[:] = 0
        for j in range(count):
            for i in range(size):
                sums[i] += solution[j, i]
        for j in range(count):
            row = weights[j, start:]
            for i in range(size):
                row[i] = solution[j, i] / sums[i]
    return weights


@kernel
def _solve_for_ones(system: Array, solution: Array, size: int) -> None:
    """Gaussian elimination on the upper triangles. Positive definite systems need no pivoting."""
    count = len(system)
    for j in range(count):
        for i in range(size):
            solution[j, i] = 1
    for j in range(count):
        for i in range(size):
            system[j, j, i] = 1 / system[j, j, i]
        for k in range(j + 1, count):
            for m in range(k, count):
                for i in range(size):
                    system[k, m, i] -= system[j, k, i] * system[j, j, i] * system[j, m, i]
            for i in range(size):
                solution[k, i] -= system[j, k, i] * system[j, j, i] * solution[j, i]
    for j in range(count - 1, -1, -1):
        for k in range(j + 1, count):
            for i in range(size):
                solution[j, i] -= system[j, k, i] * solution[k, i]
        for i in range(size):
            solution[j, i] *= system[j, j, i]


@kernel
def _accumulate(
    points: Array, words: Array, neighbors: Array, weights: Array, cells: Array, sums: Array
) -> None:
    count, pitch = len(neighbors), points.shape[1]
    for i in range(len(points)):
        cell = cells[i] * words.size
        for k in range(0, pitch, RUN):
            residual = convert(load(points, i * pitch + k, RUN), np.float32)
            for j in range(count):
                residual -= load(words, neighbors[j, i] * pitch + k, RUN) * weights[j, i]
            for j in range(count):
                at = cell + neighbors[j, i] * pitch + k
                store(sums, at, load(sums, at, RUN) + residual * weights[j, i])
