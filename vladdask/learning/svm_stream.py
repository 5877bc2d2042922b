"""The SVM of `svm_gram`, solved a window of rows at a time, against the weights themselves.

One matrix product screens a window. Dual coordinate descent then visits, for each class, only the
rows that hold a dual or are near their margin. A row of `weights` ends with its intercept.

With several *lanes*, each descends on its own rows as if every other lane took the same steps, and
their weights are then averaged. That is safe whatever the rows are, and has the same optimum.
"""

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel
from vladdask.encoding.codes import quantise
from vladdask.learning.products import code_products, inverse_lengths

NEAR = 0.05


@kernel
def _descend(
    window: tuple[Array, Array, Array],
    active: Array,
    signs: Array,
    duals: Array,
    weights: Array,
    c: float,
    lanes: int,
    tolerance: float,
    sweeps: int,
) -> None:
    """Sweep one class's `active` rows, and drop those that settle at zero."""
    (rows, scales, squares), ridge = window, 0.5 / c
    for sweep in range(sweeps):
        np.random.seed(sweep)
        np.random.shuffle(active)
        worst, kept = 0.0, 0
        for i in active:
            row, product = rows[i], np.float32(0)
            for j in range(len(row)):
                product += np.float32(row[j]) * weights[j]
            pull = signs[i] * (signs[i] - product * scales[i] - weights[-1] - ridge * duals[i])
            distance = abs(pull) if duals[i] else pull
            worst = max(worst, distance)
            if distance > tolerance:
                size = signs[i] * duals[i] + pull / (lanes * (squares[i] + 1) + ridge)
                step = np.float32(signs[i] * max(size, 0.0)) - duals[i]
                duals[i] += step
                factor = np.float32(lanes * step * scales[i])
                for j in range(len(row)):
                    weights[j] += factor * np.float32(row[j])
                weights[-1] += lanes * step
            if duals[i] or pull > -NEAR:
                active[kept] = i
                kept += 1
        active = active[:kept]
        if worst <= tolerance:
            return


class Window:
    """Rows in memory: int8 codes, which stand for unit vectors, or float32 vectors."""

    def __init__(self, rows: Array) -> None:
        self.rows, self._coded = rows, rows.dtype == np.int8
        self.scales = inverse_lengths(rows) if self._coded else np.ones(len(rows), np.float32)
        self.squares = np.sign(self.scales) if self._coded else np.vecdot(rows, rows)

    def scores(self, weights: Array) -> Array:
        """(classes, rows). Codes meet rounded weights, which is twice as fast and close enough."""
        slopes = weights[:, :-1]
        if self._coded:
            steps = np.abs(slopes).max(axis=1, keepdims=True) / 127
            found = code_products(quantise(slopes), self.rows).astype(np.float32)
            found *= steps * self.scales
        else:
            found = slopes @ self.rows.T
        scores: Array = found + weights[:, -1:]
        return scores

    def descend(
        self,
        signs: Array,
        duals: Array,
        weights: Array,
        *,
        c: float,
        lanes: int = 1,
        tolerance: float,
        sweeps: int,
    ) -> Array:
        """Improve (classes, rows) `duals` and `weights` in place. Returns the pulls before."""
        pulls: Array = signs * (signs - self.scores(weights) - duals / (2 * c))
        active = (duals != 0) | (pulls > -NEAR) & (signs != 0)
        pulls = np.where(duals != 0, np.abs(pulls), np.maximum(pulls, 0))
        window = self.rows, self.scales, self.squares
        for k in range(len(signs)):
            rows = np.flatnonzero(active[k])
            _descend(window, rows, signs[k], duals[k], weights[k], c, lanes, tolerance, sweeps)
        return pulls
