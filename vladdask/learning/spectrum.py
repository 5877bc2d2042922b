"""Linear algebra on a positive semi-definite matrix K, such as a Gram matrix."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from vladdask.arrays import Array

Times = Callable[[Array], Array]
"""V -> K V."""

# Eigenvalues and squared lengths under this share of the largest are float32's rounding error.
NEGLIGIBLE = 1e-6
MOST_STEPS = 60


def leading(times: Times, start: Array, passes: int) -> tuple[Array, Array]:
    """Approximate leading eigenvalues, and eigenvectors as columns, by subspace iteration.

    `start` is a random block; the answer is exact when it has as many columns as K's rank.
    Directions in K's null space are left out.
    """
    basis = orthonormal(start)
    for _ in range(passes - 1):
        basis = orthonormal(times(basis))
    image = times(basis)
    # The Nystrom form K Q (Q'K Q)^-1 Q'K is half a pass more accurate than Q'K Q itself.
    values, vectors = _significant(basis.T @ image)
    factor = image @ (vectors / np.sqrt(values))
    values, vectors = _significant(factor.T @ factor)
    return values, factor @ (vectors / np.sqrt(values))


def orthonormal(columns: Array) -> Array:
    basis: Array = linalg.qr(columns, mode="economic", check_finite=False)[0]
    return basis


def _significant(matrix: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > NEGLIGIBLE * values.max(initial=1))[::-1]
    return values[kept], vectors[:, kept]


def solve_shifted(
    times: Times, targets: Array, alpha: float, factor: Array, rest: float, tolerance: float
) -> tuple[Array, Array]:
    """C with (K + alpha I) C = targets, and K C, by conjugate gradients on each column.

    K is about `factor factor' + rest I`, which preconditions it. A column stops on its own when
    its residual is `tolerance` of its target, so it does not depend on the columns beside it.
    """
    shift = (alpha + rest) * np.eye(factor.shape[1], dtype=factor.dtype)
    core = np.linalg.inv(factor.T @ factor + shift)
    goal = tolerance**2 * _dots(targets, targets)
    solution, residual, direction = np.zeros_like(targets), targets.copy(), np.zeros_like(targets)
    energy = np.ones_like(goal)
    for _ in range(MOST_STEPS):
        live = np.flatnonzero(_dots(residual, residual) > goal)
        if not len(live):
            break
        left = residual[:, live]
        smoothed = left - factor @ (core @ (factor.T @ left))
        now = _dots(left, smoothed)
        step = smoothed + direction[:, live] * (now / energy[live])
        image = times(step) + alpha * step
        length = now / _dots(step, image)
        solution[:, live] += length * step
        residual[:, live] = left - length * image
        direction[:, live], energy[live] = step, now
    return solution, targets - residual - alpha * solution


def _dots(left: Array, right: Array) -> Array:
    dots: Array = np.einsum("ij,ij->j", left, right)
    return dots


def coordinates(gram: Array) -> tuple[Array, Array]:
    """Z, of shape (n, rank), with Z Z' = `gram`, and the rows at which Z is lower triangular."""
    (factorise,) = linalg.get_lapack_funcs(("pstrf",), (gram,))
    floor = 10 * NEGLIGIBLE * max(float(gram.diagonal().max()), NEGLIGIBLE)
    lower, pivots, rank, _ = factorise(gram.T, tol=floor, lower=True)
    result = np.empty((len(gram), rank), gram.dtype)
    result[pivots - 1] = np.tril(lower[:, :rank])
    return result, pivots[:rank] - 1
