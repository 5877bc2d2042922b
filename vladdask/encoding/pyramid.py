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
        self.n_cells = len(tops) * len(lefts)
        self.n_regions = 0
        owners = []
        for rows, columns in grids:
            within = [int(y * rows) * columns + int(x * columns) for y in tops for x in lefts]
            owners.append(np.add(within, self.n_regions))
            self.n_regions += rows * columns
        self._owners = np.array(owners)

    def cells(self, positions: Array) -> Array:
        """The cell of each (x, y). A centre on a border belongs below it, or to its right."""
        return _locate(np.array(positions.T, np.float32, order="C"), self._lefts, self._tops)

    def regions(self, sums: Array) -> Array:
        """The sums of the regions, from those of the cells."""
        regions = np.zeros((self.n_regions, *sums.shape[1:]), sums.dtype)
        for owners in self._owners:
            for cell, region in zip(sums, owners, strict=True):
                regions[region] += cell
        return regions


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
