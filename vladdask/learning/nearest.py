"""Exact search by cosine among int8 codes.

The products are integers, so a score does not depend on the batch, the blocks or the threads.
"""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel
from vladdask.learning.products import code_products, inverse_lengths
from vladdask.learning.ranking import Ranking, in_order

# Fewer queries than this are limited by memory, and gain nothing from a matrix product.
FEW = 8
QUERIES = 512
ROWS = 1024
BYTES_PER_THREAD = 2**24


class Table:
    """Codes to search among, of shape (n, width)."""

    def __init__(self, codes: Array) -> None:
        self.codes = np.require(codes, np.int8, ("C", "W"))
        self._inverse = inverse_lengths(self.codes)

    def nearest(self, queries: Array, top: int, threads: int = 1) -> tuple[Array, Array]:
        """Each query's `top` cosines and their rows, best first; of equals, the first row."""
        top = min(top, len(self.codes))
        queries = np.require(queries, np.int8, ("C", "W"))
        if not len(queries) or not top:
            return Ranking(len(queries), top).best()
        threads = max(1, min(threads, self.codes.nbytes * len(queries) // BYTES_PER_THREAD))
        edges = np.linspace(0, len(self.codes), threads + 1).astype(int)
        with ThreadPoolExecutor(threads) as pool:
            found = list(pool.map(lambda a, b: self._scan(queries, top, a, b), edges, edges[1:]))
        scores, rows = in_order(*(np.hstack(side) for side in zip(*found, strict=True)))
        return np.clip(scores[:, :top] * inverse_lengths(queries)[:, None], -1, 1), rows[:, :top]

    def _scan(self, queries: Array, top: int, start: int, stop: int) -> tuple[Array, Array]:
        found = []
        for first in range(0, len(queries), QUERIES):
            some = queries[first : first + QUERIES]
            multiply, step = (_dots, 16 * ROWS) if len(some) < FEW else (code_products, ROWS)
            ranking = Ranking(len(some), top)
            for low in range(start, stop, step):
                block = slice(low, min(stop, low + step))
                products = np.ascontiguousarray(multiply(self.codes[block], some))
                rows, scores = _promising(products, self._inverse[block], ranking.floors())
                ranking.add(scores, low + rows)
            found.append(ranking.best())
        scores, rows = (np.vstack(side) for side in zip(*found, strict=True))
        return scores, rows


def nearest(queries: Array, codes: Array, top: int) -> tuple[Array, Array]:
    return Table(codes).nearest(queries, top)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@kernel
def _dots(codes: Array, queries: Array) -> Array:
    products = np.empty((len(codes), len(queries)), np.int32)
    wide = queries.astype(np.int16)
    for row in range(len(codes)):
        code = codes[row]
        for number in range(len(wide)):
            query, total = wide[number], np.int32(0)
            for place in range(len(code)):
                total = np.int32(total + query[place] * code[place])
            products[row, number] = total
    return products


@kernel
def _promising(products: Array, inverse: Array, floors: Array) -> tuple[Array, Array]:
    """The rows that beat some query's floor, which are few, and their (queries, rows) scores."""
    rows, count = np.empty(len(products), np.int64), 0
    for row in range(len(products)):
        line, scale, beaten = products[row], inverse[row], False
        for query in range(len(line)):
            beaten |= np.float32(line[query]) * scale > floors[query]
        rows[count] = row
        count += beaten
    scores = np.empty((len(floors), count), np.float32)
    for query in range(len(floors)):
        for place, row in enumerate(rows[:count]):
            scores[query, place] = np.float32(products[row, query]) * inverse[row]
    return rows[:count], scores
