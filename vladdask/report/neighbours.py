"""Sample queries, and what the index finds for them."""

import numpy as np

from vladdask.arrays import Array
from vladdask.encoding.codes import unit_rows
from vladdask.store import Stored

QUERIES = 6
NEIGHBOURS = 6
BLOCK_ROWS = 1 << 14


def choose_queries(labels: Array) -> list[int]:
    """Rows of different classes where there are any.

    Rows are in order of content hash, so the first are a random sample that changes slowly.
    """
    firsts = np.sort(np.unique(labels, return_index=True)[1]).tolist()
    return list(dict.fromkeys([*firsts, *range(min(QUERIES, len(labels)))]))[:QUERIES]


def find_neighbours(
    index: Stored, size: int, rows: list[int]
) -> dict[int, list[tuple[int, float]]]:
    """Each row's nearest other rows, with their scores. The index is read a block at a time."""
    queries = unit_rows(np.concatenate([index.rows("codes", row, row + 1) for row in rows]))
    scores = np.concatenate(
        [
            unit_rows(index.rows("codes", start, min(size, start + BLOCK_ROWS))) @ queries.T
            for start in range(0, size, BLOCK_ROWS)
        ]
    )
    found = {}
    for row, column in zip(rows, scores.T, strict=True):
        best = np.argsort(-column, kind="stable")[: NEIGHBOURS + 1].tolist()
        found[row] = [(other, float(column[other])) for other in best if other != row][:NEIGHBOURS]
    return found
