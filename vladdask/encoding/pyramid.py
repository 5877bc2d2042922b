"""The spatial pyramid, as disjoint cells that its regions are sums of."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel


class Pyramid:
    """Regions run by level, then row, then column. Each descriptor is added to one cell only."""

    def __init__(self, grids: Sequence[Sequence[int]]) -> None:
        tops = sorted({Fraction(i, rows) for rows, _ in grids for i in range(rows)})
        lefts = sorted({Fraction(i, columns) for _, columns in grids for i in range(columns)})
        self._tops, self._lefts = np.array(tops[1:], float), np.array(lefts[1:], float)
        levels = []
        for rows, columns in grids:
            owners = [int(y * rows) * columns + int(x * columns) for y in tops for x in lefts]
            levels.append(np.arange(rows * columns)[:, None] == owners)
        self.members = np.concatenate(levels)
        """(regions, cells): whether the region holds the cell."""

    def cells(self, positions: Array) -> Array:
        """The cell of each (x, y). A centre on a border belongs below it, or to its right."""
        return _locate(np.array(positions.T, np.float32, order="C"), self._lefts, self._tops)


@kernel
def _locate(centres: Array, lefts: Array, tops: Array) -> Array:
    cells = np.zeros(centres.shape[1], np.int32)
    for left in lefts:
        for i in range(len(cells)):
            cells[i] += centres[0, i] >= left
    for top in tops:
        for i in range(len(cells)):
            cells[i] += (len(lefts) + 1) * (centres[1, i] >= top)
    return cells
