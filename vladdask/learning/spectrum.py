"""Linear algebra on a positive semi-definite matrix K, such as a Gram matrix."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from vladdask.arrays import Array

Times = Callable[[Array], Array]
"""V -> K V."""

# Eigenvalues and squared lengths under this share of the largest are float32's rounding error.
NEGLIGIBLE = 1e-6
MOST_STEPS = 40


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

    K is about `factor factor' + rest I`, which preconditions it. The iteration stops when the
    residual is `tolerance` of the targets.
    """
    shift = (alpha + rest) * np.eye(factor.shape[1], dtype=factor.dtype)
    core = np.linalg.inv(factor.T @ factor + shift)
    goal = tolerance**2 * _dots(targets, targets).sum()
    solution, residual, direction = np.zeros_like(targets), targets.copy(), np.zeros_like(targets)
    energy = np.zeros(targets.shape[1], targets.dtype)
    for _ in range(MOST_STEPS):
        if _dots(residual, residual).sum() <= goal:
            break
        smoothed = residual - factor @ (core @ (factor.T @ residual))
        before, energy = energy, _dots(residual, smoothed)
        direction = smoothed + direction * _ratio(energy, before)
        image = times(direction) + alpha * direction
        length = _ratio(energy, _dots(direction, image))
        solution += length * direction
        residual -= length * image
    return solution, targets - residual - alpha * solution


def _ratio(above: Array, below: Array) -> Array:
    ratio: Array = np.divide(above, below, out=np.zeros_like(above), where=below > 0)
    return ratio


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
