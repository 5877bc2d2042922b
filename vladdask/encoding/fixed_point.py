"""Descriptors as int16 "points", and their exact products with a matrix.

A CPU multiplies and adds pairs of int16 at twice its float32 rate. The sums are exact, so they
are the same on every worker, and a short distance between two long vectors loses no digits.
"""

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel
from vladdask.lanes import load, pair_products, reinterpret, splat, store

UNIT = 8192
"""The length of a typical point. Squared distances between five times that still fit int32."""
RUN = 32
"""Rows are padded with zeros to a multiple of this, so that no loop needs a tail."""
CHUNK = 1024
"""Points that go through the kernels together, and stay in the cache between them."""
PANEL = 16


def padded(width: int) -> int:
    return -(-width // RUN) * RUN


def as_points(rows: Array, scale: float) -> Array:
    """Real rows, scaled, rounded and padded."""
    points = np.zeros((len(rows), padded(rows.shape[1])), np.int16)
    points[:, : rows.shape[1]] = np.rint(rows * np.float32(scale))
    return points


class Panels:
    """Vectors, laid out for products with points: 16 at a time, their values paired up."""

    def __init__(self, vectors: Array, width: int) -> None:
        """`vectors` are points, of which the first `width` values count."""
        pairs = -(-width // 2)
        whole = np.zeros((padded(len(vectors)), 2 * pairs), np.int16)
        whole[: len(vectors)] = vectors[:, : 2 * pairs]
        self._panels = whole.reshape(-1, PANEL, pairs, 2).transpose(0, 2, 1, 3).copy()

    def products(self, points: Array) -> Array:
        """Each point's dot product with each vector, as padded int32 rows."""
        return _multiply(points.view(np.int32), self._panels)


@kernel
def _multiply(pairs: Array, panels: Array) -> Array:
    count = len(pairs)
    depth, width = panels.shape[1], PANEL * len(panels)
    products = np.empty((count, width), np.int32)
    for a in range(0, count, 4):
        # Four rows by one panel fill the registers. At the end, the last row stands in for others.
        b, c, d = min(a + 1, count - 1), min(a + 2, count - 1), min(a + 3, count - 1)
        for panel in range(len(panels)):
            sum_a = sum_b = sum_c = sum_d = splat(np.int32(0), PANEL)
            for k in range(depth):
                column = load(panels, 32 * (panel * depth + k), 32)
                sum_a += pair_products(reinterpret(splat(pairs[a, k], PANEL), np.int16), column)
                sum_b += pair_products(reinterpret(splat(pairs[b, k], PANEL), np.int16), column)
                sum_c += pair_products(reinterpret(splat(pairs[c, k], PANEL), np.int16), column)
                sum_d += pair_products(reinterpret(splat(pairs[d, k], PANEL), np.int16), column)
            store(products, a * width + PANEL * panel, sum_a)
            store(products, b * width + PANEL * panel, sum_b)
            store(products, c * width + PANEL * panel, sum_c)
            store(products, d * width + PANEL * panel, sum_d)
    return products
