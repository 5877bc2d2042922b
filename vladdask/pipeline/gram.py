"""The Gram matrix of a collection, in blocks across workers.

Shards are grouped into panels, and a block holds the cosines between two panels. It covers the
shards' dead rows too and is named by the shards alone, so that it outlasts changes of the
collection: new images make a new panel, and only that panel's blocks are computed.
"""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel
from vladdask.learning.products import cosines
from vladdask.pipeline import cache
from vladdask.pipeline.job import Job
from vladdask.pipeline.shares import split_parts
from vladdask.store import Store, layout
from vladdask.store.collection import Collection

PANEL_ROWS = 1024
SMALL_PANELS_TOLERATED = 8

Panel = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Gram:
    objects: list[str]
    """The blocks."""
    shards: list[str]
    shard_of: Array
    row_of: Array

    def __len__(self) -> int:
        return len(self.row_of)

    def load(self, store: Store) -> Array:
        """The float32 (n, n) cosines, in collection order. Callers share it: do not change it."""
        key = layout.digest(self.objects, self.shards, self.shard_of, self.row_of)
        return cache.cached("gram", key, lambda: self._assemble(store))

    def subset(self, rows: Array) -> "Gram":
        """The Gram matrix of these rows, in this order, from the same blocks."""
        return Gram(self.objects, self.shards, self.shard_of[rows], self.row_of[rows])

    def _assemble(self, store: Store) -> Array:
        matrix = np.empty((len(self), len(self)), np.float32)
        for name in self.objects:
            block = store.read(name)
            sides = zip(block.attrs["panels"], block.attrs["lengths"], strict=True)
            left, right = (self._places(panel, lengths) for panel, lengths in sides)
            if len(left[0]) and len(right[0]):
                _place(block["cosines"], *left, *right, matrix)
        return matrix

    def _places(self, panel: list[str], lengths: list[int]) -> tuple[Array, Array]:
        """Which of our rows a panel holds, and where in the panel."""
        starts = dict(zip(panel, np.cumsum([0, *lengths[:-1]]), strict=True))
        start_of = np.array([starts.get(shard, -1) for shard in self.shards])[self.shard_of]
        rows = np.flatnonzero(start_of >= 0)
        return rows, start_of[rows] + self.row_of[rows]


@kernel
def _place(
    block: Array, rows: Array, down: Array, columns: Array, across: Array, to: Array
) -> None:
    """Copy a block and its transpose, a few rows at a time so that both use the cache."""
    for first in range(0, len(rows), 16):
        last = min(first + 16, len(rows))
        for i in range(first, last):
            source, target = block[down[i]], to[rows[i]]
            for j in range(len(columns)):
                target[np.uint64(columns[j])] = source[np.uint64(across[j])]
        for j in range(len(columns)):
            target = to[columns[j]]
            for i in range(first, last):
                target[np.uint64(rows[i])] = block[np.uint64(down[i]), np.uint64(across[j])]


def plan_panels(collection: Collection, earlier: set[Panel]) -> list[Panel]:
    """Keep the earlier panels whose shards are all in use, and group the other shards anew."""
    parts = {part.shard: part for part in collection.parts()}

    def size(panel: Panel) -> int:
        return sum(len(parts[shard].rows) for shard in panel)

    kept: list[Panel] = []
    free = set(parts)
    for panel in sorted(filter(free.issuperset, earlier), key=lambda p: (-size(p), p)):
        if free.issuperset(panel):
            kept.append(panel)
            free -= set(panel)
    small = [panel for panel in kept if 2 * size(panel) < PANEL_ROWS]
    if len(small) >= SMALL_PANELS_TOLERATED and free:
        kept = kept[: -len(small)]
        free.update(*small)
    # In order of content, a panel's rows lie close together in the matrix.
    rest = sorted((parts[shard] for shard in free), key=lambda part: part.members.min())
    runs = split_parts(rest, -(-size(tuple(free)) // PANEL_ROWS))
    return kept + [tuple(part.shard for part in run) for run in runs]


def _read_panel(store: Store, panel: Panel) -> tuple[Array, list[int]]:
    shards = [store.read(shard)["codes"] for shard in panel]
    return np.concatenate(shards), [len(codes) for codes in shards]


def _compute_block(block: tuple[str, tuple[Panel, Panel]], store: Store) -> None:
    name, (first, second) = block
    # Consecutive tasks share their first panel.
    left, down = cache.cached("panel", first, lambda: _read_panel(store, first))
    right, across = (None, down) if first == second else _read_panel(store, second)
    attrs = {"panels": [first, second], "lengths": [down, across]}
    store.write(name, {"cosines": cosines(left, right)}, attrs)


def compute_gram(job: Job, collection: Collection) -> Gram:
    """The cost goes by the shards' whole lengths: `gather` a sparse subset first."""
    prefix = layout.shard_prefix("grams", collection.recipe)
    stored = {block.name: block.attrs["panels"] for block in job.store.find(prefix)}
    panels = plan_panels(collection, {tuple(panel) for pair in stored.values() for panel in pair})
    pairs = combinations_with_replacement(sorted(panels), 2)
    blocks = {prefix + layout.digest(pair)[:24]: pair for pair in pairs}
    missing = [(name, pair) for name, pair in blocks.items() if name not in stored]
    job.map("gram", _compute_block, missing, job.store)
    return Gram(list(blocks), collection.shards, collection.shard_of, collection.row_of)
