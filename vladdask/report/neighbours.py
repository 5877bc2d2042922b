"""Sample queries, and what the index finds for them."""

from typing import TypeAlias

import numpy as np

from vladdask.arrays import Array
from vladdask.learning.nearest import nearest
from vladdask.store import Store

QUERIES = 6
NEIGHBOURS = 7
BLOCK_ROWS = 1 << 16

Neighbours: TypeAlias = dict[int, list[tuple[int, float]]]


def choose_queries(labels: Array) -> list[int]:
    """Rows of different classes where there are any.

    Rows are in order of content hash, so the first are a random sample that changes slowly.
    """
    firsts = np.sort(np.unique(labels, return_index=True)[1]).tolist()
    return list(dict.fromkeys([*firsts, *range(min(QUERIES, len(labels)))]))[:QUERIES]


def find_neighbours(rows: list[int], store: Store, index: str, size: int) -> Neighbours:
    """Each row's nearest other rows, with their scores. The index is read a block at a time."""
    stored = store.read(index)
    queries = np.concatenate([stored.rows("codes", row, row + 1) for row in rows])
    found: Neighbours = {row: [] for row in rows}
    for start in range(0, size, BLOCK_ROWS):
        block = stored.rows("codes", start, min(size, start + BLOCK_ROWS))
        scores, places = nearest(queries, block, NEIGHBOURS + 1)
        for row, others, cosines in zip(rows, (places + start).tolist(), scores, strict=True):
            found[row] += [(o, float(c)) for o, c in zip(others, cosines, strict=True) if o != row]
    return {
        row: sorted(near, key=lambda pair: -pair[1])[:NEIGHBOURS] for row, near in found.items()
    }
