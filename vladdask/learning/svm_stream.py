"""The SVM of `svm_gram`, solved a window of rows at a time, against the weights themselves.

One matrix product screens a window. Dual coordinate descent then visits, for each class, only the
rows that hold a dual or are near their margin.

All rows share the intercept and a few principal axes U. A step on one row moves every score along
them, which the next window would spend its steps undoing. So within a pass the weights along U are
held near where they were, by a proximal term: the scores are v.x + b + e.Ux, with v = X'a and
b = sum(a) as usual, and e takes back a share `hold` of each step. Between passes e shrinks by that
share, so it vanishes at the optimum. A class's *state* is the vector (v, b, e).

With several *lanes*, each descends on its own rows as if every other lane took the same steps, and
their states are then averaged. That is safe whatever the rows are, and has the same optimum.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel
from vladdask.encoding.codes import quantise
from vladdask.learning.products import code_products, inverse_lengths

AXES = 8
AXES_ROWS = 256
# The eigenvalue that an axis is left with, among a class's support vectors.
STIFFNESS = 10.0
NEAR = 0.05
# In fewer dimensions, the errors of rounded weights do not cancel well enough.
ROUNDED_PAST = 8192


class Axes(NamedTuple):
    """Orthonormal axes, as a `mix` of int8 `codes` and the intercept.

    So the product that screens a window also gives its exact coordinates along them.
    """

    codes: Array
    mix: Array
    energies: Array
    """A row's mean squared coordinate along each axis."""

    @classmethod
    def fit(cls, vectors: Array) -> Self:
        """Any axes give the same optimum, so a few rows are enough."""
        rows = vectors[:: -(-len(vectors) // AXES_ROWS)].astype(np.float64)
        values, mixes = np.linalg.eigh(rows @ rows.T + 1)
        leading = np.flatnonzero(values > 1e-6 * values[-1])[::-1][:AXES]
        mixes = (mixes[:, leading] / np.sqrt(values[leading])).T
        slopes = mixes @ rows
        codes, steps = quantise(slopes), np.abs(slopes).max(axis=1) / 127
        mix = np.column_stack([np.diag(steps), mixes.sum(axis=1)])
        rounded = np.column_stack([mix[:, :-1] @ codes, mix[:, -1]])
        mix = np.linalg.solve(np.linalg.cholesky(rounded @ rounded.T), mix)
        return cls(codes, mix.astype(np.float32), (values[leading] / len(rows)).astype(np.float32))

    def start(self, shares: Array) -> Array:
        """States for zero duals, which score every row at its class's mean sign."""
        states = np.zeros((len(shares), sum(self.codes.shape) + 1), np.float32)
        states[:, -len(self.codes)] = (2 * shares - 1) * self.mix[0, -1]
        return states

    def relax(self, states: Array, supports: Array) -> Array:
        """Shrink e for a new pass, and return its holds. `supports` counts each class's duals."""
        eigenvalues = supports[:, None] * self.energies
        holds: Array = (1 - STIFFNESS / np.maximum(eigenvalues, STIFFNESS)).astype(np.float32)
        states[:, -len(self.energies) :] *= holds
        return holds

    def model(self, states: Array) -> tuple[Array, Array]:
        """The weights and the intercepts."""
        width = self.codes.shape[1]
        mixed = states[:, width + 1 :] @ self.mix
        return states[:, :width] + mixed[:, :-1] @ self.codes, states[:, width] + mixed[:, -1]


class Window(NamedTuple):
    rows: Array
    """int8 codes or float32 vectors, which `scales` multiply."""
    scales: Array
    squares: Array
    extras: Array
    """Each row's 1 for the intercept, and its coordinates along the axes."""


def screen(rows: Array, axes: Axes, states: Array) -> tuple[Window, Array]:
    """A window, and its (classes, rows) scores. Wide codes meet rounded weights, for speed."""
    coded, ones = rows.dtype == np.int8, np.ones(len(rows), np.float32)
    scales = inverse_lengths(rows) if coded else ones
    slopes, tails = np.hsplit(states, [rows.shape[1]])
    if coded and rows.shape[1] > ROUNDED_PAST:
        found = code_products(np.vstack([quantise(slopes), axes.codes]), rows).astype(np.float32)
        found[: len(states)] *= np.abs(slopes).max(axis=1, keepdims=True) / 127
    else:
        found = np.vstack([slopes, axes.codes]) @ rows.astype(np.float32, copy=False).T
    scores, along = np.vsplit(found * scales, [len(states)])
    extras = np.vstack([ones, axes.mix @ np.vstack([along, ones])])
    squares = np.sign(scales) if coded else np.vecdot(rows, rows)
    return Window(rows, scales, squares, extras.T.copy()), scores + tails @ extras


@kernel
def _descend(
    window: Window,
    active: Array,
    signs: Array,
    duals: Array,
    state: Array,
    gains: Array,
    settings: tuple[float, int, float, int],
) -> None:
    """Sweep one class's `active` rows, and drop those that settle at zero."""
    (rows, scales, squares, extras), (c, lanes, tolerance, sweeps) = window, settings
    ridge, tail = 0.5 / c, state[rows.shape[1] :]
    for _ in range(sweeps):
        np.random.shuffle(active)  # noqa: NPY002
        worst, kept = 0.0, 0
        for i in active:
            row, product = rows[i], np.float32(0)
            for j in range(len(row)):
                product += np.float32(row[j]) * state[j]
            score, square = product * scales[i], squares[i]
            for j in range(len(tail)):
                score += tail[j] * extras[i, j]
                square += gains[j] * extras[i, j] ** 2
            pull = signs[i] * (signs[i] - score - ridge * duals[i])
            distance = abs(pull) if duals[i] else pull
            worst = max(worst, distance)
            if distance > tolerance:
                size = signs[i] * duals[i] + pull / (lanes * max(square, 0) + ridge)
                step = np.float32(signs[i] * max(size, 0.0)) - duals[i]
                duals[i] += step
                factor = np.float32(lanes * step * scales[i])
                for j in range(len(row)):
                    state[j] += factor * np.float32(row[j])
                for j in range(len(tail)):
                    tail[j] += lanes * step * gains[j] * extras[i, j]
            if duals[i] or pull > -NEAR:
                active[kept] = i
                kept += 1
        active = active[:kept]
        if worst <= tolerance:
            return


@kernel
def _seed(seed: int) -> None:
    np.random.seed(seed)  # noqa: NPY002  # Compiled code has its own generator in each thread.


@dataclass(frozen=True)
class Descent:
    """Each window gets at most `sweeps`, with a step for each pull past `tolerance`."""

    c: float
    tolerance: float
    sweeps: int
    lanes: int = 1

    def improve(
        self,
        rows: Array,
        signs: Array,
        duals: Array,
        states: Array,
        *,
        axes: Axes,
        holds: Array,
        seed: int,
    ) -> Array:
        """Change (classes, rows) `duals`, and `states`, in place. Returns how far off they were."""
        window, scores = screen(rows, axes, states)
        pulls = signs * (signs - scores - duals / (2 * self.c))
        active = (duals != 0) | (pulls > -NEAR) & (signs != 0)
        distances: Array = np.where(duals != 0, np.abs(pulls), np.maximum(pulls, 0))
        gains = np.column_stack([np.ones(len(holds), np.float32), -holds])
        settings = float(self.c), self.lanes, float(self.tolerance), self.sweeps
        for k, near in enumerate(map(np.flatnonzero, active)):
            _seed(seed)
            _descend(window, near, signs[k], duals[k], states[k], gains[k], settings)
        return distances
