"""The best few columns of each row of a score matrix that arrives in blocks."""

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel


class Ranking:
    """Keeps `top` columns for each of `n_rows` rows. Of equal scores, the first column wins."""

    def __init__(self, n_rows: int, top: int) -> None:
        self._scores = np.full((n_rows, top), -np.inf, np.float32)
        self._columns = np.full((n_rows, top), -1, np.int64)

    def add(self, block: Array, columns: Array) -> "Ranking":
        """Consider these `columns` of the matrix, which ascend, and follow any earlier ones."""
        if self._scores.size:
            _push(np.ascontiguousarray(block, np.float32), columns, self._scores, self._columns)
        return self

    def floors(self) -> Array:
        """The score that a column has to beat in each row."""
        return self._scores[:, 0].copy()

    def best(self) -> tuple[Array, Array]:
        """Scores and columns, best first."""
        return in_order(self._scores, self._columns)


def in_order(scores: Array, columns: Array) -> tuple[Array, Array]:
    """Sort each row by falling score, then by rising column."""
    order = np.lexsort((columns, -scores))
    return np.take_along_axis(scores, order, 1), np.take_along_axis(columns, order, 1)


@kernel
def _push(block: Array, numbers: Array, scores: Array, columns: Array) -> None:
    """Each row of `scores` and `columns` is a heap with its worst entry at the root."""
    top = scores.shape[1]
    for row in range(block.shape[0]):
        line, heap, kept = block[row], scores[row], columns[row]
        worst = heap[0]
        for offset in range(len(line)):
            score = line[offset]
            if score <= worst:
                continue
            at = 0
            while 2 * at + 1 < top:
                child, other = 2 * at + 1, 2 * at + 2
                if other < top and (heap[other], -kept[other]) < (heap[child], -kept[child]):
                    child = other
                if heap[child] >= score:
                    break
                heap[at], kept[at] = heap[child], kept[child]
                at = child
            heap[at], kept[at] = score, numbers[offset]
            worst = heap[0]
