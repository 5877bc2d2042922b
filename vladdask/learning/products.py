"""Matrix products with int8 codes, which never hold a float copy of more than a slice of them.

`code_products` is exact. In the other functions a row stands for its vector, `codes / |codes|`.
"""

import numpy as np

from vladdask.arrays import Array
from vladdask.learning.products_kernel import (
    BAND,
    add_dense_sums,
    add_sparse_sums,
    squared_lengths,
    tiled_products,
)

# The most dimensions whose products are sure to fit int32.
SPAN = 2**31 // 128**2 - 1024
SLICE_BYTES = 2**21
# With fewer non-zero coefficients than this share, skipping the zeros pays.
SPARSE = 0.2
# The most rows whose products with int16 factors are sure to fit int32.
SUMMED_ROWS = 512


def _plain(codes: Array) -> Array:
    """The one array type that the kernels are compiled for."""
    return np.require(codes, np.int8, ("C", "W"))


def code_products(left: Array, right: Array | None = None) -> Array:
    """Exactly left @ right.T, or left @ left.T: int32, or int64 past `SPAN` dimensions."""
    if right is not None and left.shape[1] != right.shape[1]:
        raise ValueError(f"Codes of widths {left.shape[1]} and {right.shape[1]} have no product.")
    if right is not None and len(left) < len(right):
        # The right-hand codes are transposed, which costs more than widening the left-hand ones.
        return code_products(right, left).T
    left, width = _plain(left), left.shape[1]
    other = left if right is None else _plain(right)
    spans = (
        tiled_products(left, other, start, min(start + SPAN, width), right is None)
        for start in range(0, width, SPAN)
    )
    return next(spans) if width <= SPAN else sum(spans, np.zeros((len(left), len(other)), np.int64))


def inverse_lengths(codes: Array) -> Array:
    """The float32 factors that make unit vectors of codes, and 0 for a row of zeros."""
    lengths = np.sqrt(squared_lengths(_plain(codes)))
    inverse: Array = np.divide(lengths > 0, np.maximum(lengths, 1), dtype=np.float32)
    return inverse


def cosines(left: Array, right: Array | None = None) -> Array:
    """The float32 products of the rows' vectors, each the same however the rows are grouped."""
    scales = inverse_lengths(left)
    found = np.multiply.outer(scales, scales if right is None else inverse_lengths(right))
    np.multiply(found, code_products(left, right), out=found, dtype=np.float32)
    return found


def project(codes: Array, directions: Array) -> Array:
    """X @ directions.T, of shape (n, k), for float32 directions of shape (k, width)."""
    found = np.zeros((len(codes), len(directions)), np.float32)
    step = max(256, SLICE_BYTES // (4 * max(1, len(codes))))
    for start in range(0, codes.shape[1], step):
        columns = slice(start, start + step)
        found += codes[:, columns].astype(np.float32) @ directions[:, columns].T
    found *= inverse_lengths(codes)[:, None]
    return found


def add_weighted_sums(codes: Array, coefficients: Array, sums: Array) -> None:
    """Add coefficients.T @ X to the float32 (k, width) `sums`. Coefficients are (n, k).

    Dense coefficients are rounded to 16 bits.
    """
    codes = _plain(codes)
    factors = np.ascontiguousarray(coefficients.T * inverse_lengths(codes), np.float32)
    if np.count_nonzero(factors) < SPARSE * factors.size:
        owners, rows = np.nonzero(factors)
        starts = np.searchsorted(owners, np.arange(len(factors) + 1))
        add_sparse_sums(codes, starts, rows.copy(), factors[owners, rows], sums)
        return
    for start in range(0, len(codes), SUMMED_ROWS):
        some = factors[:, start : start + SUMMED_ROWS]
        steps = np.maximum(np.abs(some).max(axis=1) / 32_767, np.finfo(np.float32).tiny)
        rounded = np.rint(some / steps[:, None]).astype(np.int16)
        pairs = np.pad(rounded, ((0, -len(some) % BAND), (0, some.shape[1] % 2))).view(np.int32)
        add_dense_sums(codes[start : start + SUMMED_ROWS], pairs, steps, sums)
