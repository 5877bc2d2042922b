"""The linear SVM on a Gram matrix K, by dual coordinate descent.

For labels y of +1 and -1 it minimises scikit-learn's `LinearSVC` objective,

    (|w|^2 + b^2) / 2 + C sum_i max(0, 1 - y_i (w.x_i + b))^2.

The optimum is w = X'a and b = sum(a), where the duals a_i have the sign of y_i, so the scores are
f = (K + 1) a. Row i's *pull*, 1 - y_i (f_i + a_i / 2C), is zero where a_i is not, and never
positive. The solver stops when no row is further than a tolerance from that.

Moving a dual costs a row of K, and most duals stay zero. So each class is solved on a copy of its
working rows, small enough for the cache, which its cross-validation folds share.
"""

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel

TOLERANCE = 1e-3
# A first rough solution on the whole matrix shows which rows matter.
ROUGH = 0.1
# Rows this near their margin join the working set, since the next few steps may reach them.
NEAR = 0.03
MAX_SWEEPS = 20_000


@kernel
def _descend(
    gram: Array, signs: Array, c: float, tolerance: float, duals: Array, scores: Array
) -> bool:
    """Improve `duals` and their `scores` in place. Rows whose sign is 0 take no part."""
    ridge, order, state = np.float32(0.5 / c), np.arange(len(signs)), np.uint64(1)
    worst = np.float32(np.inf)
    for _ in range(MAX_SWEEPS):
        # A look at a row is free and a step is not, so only the worse rows take one.
        least, worst = max(tolerance, 0.25 * worst), np.float32(0)
        for place in range(len(order)):
            # In a fixed order, descent on rows that all resemble each other is very slow.
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = place + np.int64(((state >> 32) * np.uint64(len(order) - place)) >> 32)
            i = order[other]
            order[other], order[place] = order[place], i
            pull = signs[i] * (signs[i] - scores[i] - ridge * duals[i])
            distance = abs(pull) if duals[i] else pull
            worst = max(worst, distance)
            if distance > least:
                row = gram[i]
                size = signs[i] * duals[i] + pull / (row[i] + np.float32(1) + ridge)
                step = signs[i] * max(size, np.float32(0)) - duals[i]
                duals[i] += step
                for j in range(len(row)):
                    scores[j] += step * row[j] + step
        if worst <= tolerance:
            return True
    return False


@kernel
def _scores(gram: Array, duals: Array) -> Array:
    """(K + 1) a for each row a of `duals`, reading each row of K at most once."""
    scores = np.zeros(duals.shape, np.float32)
    for i in range(len(gram)):
        row = gram[i]
        for problem in range(len(duals)):
            dual, sums = duals[problem, i], scores[problem]
            if dual:
                for j in range(len(row)):
                    sums[j] += dual * row[j] + dual
    return scores


@kernel
def _submatrix(gram: Array, rows: Array, spare: Array) -> Array:
    inner = spare[: len(rows) ** 2].reshape(len(rows), len(rows))
    for i in range(len(rows)):
        source, target = gram[rows[i]], inner[i]
        for j in range(len(rows)):
            target[j] = source[np.uint64(rows[j])]
    return inner


def class_signs(labels: Array, label: int | Array, trains: Array) -> Array:
    """+1 for the class and -1 for the rest, or 0 where the boolean `trains` is false.

    A column of classes gives a row for each.
    """
    signs: Array = np.where(labels == label, np.float32(1), np.float32(-1)) * trains
    return signs


class GramSolver:
    """Solves binary problems on one float32 Gram matrix. `converged` turns false if one fails."""

    def __init__(self, gram: Array, tolerance: float = TOLERANCE) -> None:
        self.gram, self.tolerance, self.converged = gram, tolerance, True
        # Its pages are touched only as needed, and then serve every class.
        self._spare = np.empty(gram.size // 2, np.float32)

    def solve(self, signs: Array, c: float, start: Array | None = None) -> tuple[Array, Array]:
        """The duals and scores of related problems, the rows of `signs`, such as a class's folds.

        `start` holds any earlier duals of the same shape. Both results are (problems, n).
        """
        if start is None:
            duals, working = self._rough(signs, c)
        else:
            duals = np.where(start * signs > 0, start, 0).astype(np.float32)
            # A dropped dual shifts every score, so scores say little until the rest make up for it.
            working = np.count_nonzero(duals, axis=0) > 0
            positives = (signs > 0).any(axis=0)
            if positives.sum() <= working.sum():
                working |= positives
        while True:
            self._refine(np.flatnonzero(working), signs, c, duals)
            scores = _scores(self.gram, duals)
            missed = (signs * (signs - scores) > self.tolerance).any(axis=0) & ~working
            if not missed.any():
                return duals, scores
            working |= self._near(signs, scores, duals)

    def _rough(self, signs: Array, c: float) -> tuple[Array, Array]:
        whole = np.sign(signs.sum(axis=0))
        duals, scores = np.zeros_like(whole), np.zeros_like(whole)
        _descend(self.gram, whole, c, ROUGH, duals, scores)
        return duals * np.abs(signs), self._near(whole[None], scores[None], duals[None])

    @staticmethod
    def _near(signs: Array, scores: Array, duals: Array) -> Array:
        near: Array = ((signs != 0) & (signs * scores < 1 + NEAR) | (duals != 0)).any(axis=0)
        return near

    def _refine(self, rows: Array, signs: Array, c: float, duals: Array) -> None:
        if len(rows) ** 2 <= len(self._spare):
            inner = _submatrix(self.gram, rows, self._spare)
        else:
            inner, rows = self.gram, np.arange(len(self.gram))
        found, signs = duals.take(rows, axis=1), signs.take(rows, axis=1)
        for problem, scores in enumerate(_scores(inner, found)):
            done = _descend(inner, signs[problem], c, self.tolerance, found[problem], scores)
            self.converged &= done
        duals[:, rows] = found
