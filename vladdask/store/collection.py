"""The distinct images that a release learns from and indexes, and where their codes are."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from vladdask.arrays import Array
from vladdask.store.objects import Store, Stored


class Part(NamedTuple):
    """The `rows` of one shard, ascending, which are the collection's rows `members`."""

    shard: str
    rows: Array
    members: Array


@dataclass(frozen=True, eq=False)
class Collection:
    """One row for each distinct image with features, in order of content hash.

    That order makes whatever is learned independent of paths, shards and workers.
    """

    contents: Array
    shards: list[str]
    shard_of: Array
    row_of: Array
    classes: list[str]
    labels: Array
    """An index into `classes`, or -1."""
    held_out: Array
    """True in the user's test split, whose labels enter no fit."""
    width: int
    recipe: str
    """A hash of every setting and model that made the codes."""

    def __len__(self) -> int:
        return len(self.contents)

    def subset(self, rows: Array) -> Self:
        used, shard_of = np.unique(self.shard_of[rows], return_inverse=True)
        return replace(
            self,
            contents=self.contents[rows],
            shards=[self.shards[index] for index in used],
            shard_of=shard_of.astype(np.int32),
            row_of=self.row_of[rows],
            labels=self.labels[rows],
            held_out=self.held_out[rows],
        )

    def parts(self) -> list[Part]:
        order = np.lexsort((self.row_of, self.shard_of))
        edges = np.searchsorted(self.shard_of[order], np.arange(1, len(self.shards)))
        groups = zip(self.shards, np.split(order, edges), strict=False)
        return [Part(shard, self.row_of[members], members) for shard, members in groups]


def members(parts: Sequence[Part]) -> Array:
    return np.concatenate([part.members for part in parts])


def read_codes(store: Store, parts: Sequence[Part]) -> Array:
    """The int8 codes of the parts' members, one part after another."""
    shards = list(store.each(store.read, (part.shard for part in parts)))
    ends = np.cumsum([len(part.rows) for part in parts])
    codes = np.empty((ends[-1], shards[0].attrs["width"]), np.int8)
    list(store.each(_fill, zip(shards, parts, np.split(codes, ends[:-1]), strict=True)))
    return codes


def _fill(wanted: tuple[Stored, Part, Array]) -> None:
    shard, part, out = wanted
    if len(part.rows) == len(shard.attrs["contents"]):
        shard.read_into("codes", out)
    else:
        out[:] = shard["codes"][part.rows]
