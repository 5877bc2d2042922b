"""Which images the shards of one recipe hold, read from their completion records."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from vladdask.store.layout import shard_prefix
from vladdask.store.objects import Store, Stored

SMALL_SHARDS_TOLERATED = 16


class Place(NamedTuple):
    """An image is `row` of `shard`. Its descriptors begin at `start`, where they are kept."""

    shard: str
    row: int
    start: int
    descriptors: int


def mean_usage(usages: Iterable[Any], weights: list[int] | None = None) -> list[float]:
    """The mean of some images' shares of descriptors by word, as a record holds it."""
    rows = np.array(list(usages))
    return np.average(rows, axis=0, weights=weights).round(5).tolist() if rows.size else []


class Holdings:
    """Where two shards hold an image, the `preferred` one is used, or else the larger."""

    def __init__(self, store: Store, kind: str, recipe: str, preferred: Iterable[str] = ()) -> None:
        self.recipe = recipe
        self.places: dict[str, Place] = {}
        self.width = 0
        self._store = store
        self._lengths: dict[str, int] = {}
        self._usages: dict[str, list[float]] = {}
        chosen = set(preferred)
        shards = list(store.find(shard_prefix(kind, recipe)))
        for shard in sorted(shards, key=lambda s: (s.name in chosen, len(s.attrs["contents"]))):
            self._take(shard)

    def add(self, names: Iterable[str]) -> None:
        """Use these new shards for the images that they hold."""
        for shard in self._store.each(self._store.read, names):
            self._take(shard)

    def _take(self, shard: Stored) -> None:
        attrs, start = shard.attrs, 0
        self.width = attrs["width"]
        self._lengths[shard.name] = len(attrs["contents"])
        self._usages[shard.name] = attrs.get("usage", [])
        for row, (content, count) in enumerate(
            zip(attrs["contents"], attrs["counts"], strict=True)
        ):
            self.places[content] = Place(shard.name, row, start, count)
            start += count

    def missing(self, contents: Iterable[str]) -> list[str]:
        return [content for content in contents if content not in self.places]

    def shards(self, contents: Iterable[str]) -> Counter[str]:
        """How many of these images each shard supplies."""
        return Counter(self.places[c].shard for c in contents if c in self.places)

    def usage(self, contents: Iterable[str]) -> list[float]:
        """How these images use the words, taking each to be typical of its shard."""
        live = self.shards(contents)
        return mean_usage(map(self._usages.__getitem__, live), list(live.values()))

    def scattered(self, contents: list[str], shard_size: int) -> list[str]:
        """The images worth copying to new shards: theirs are mostly dead, or small and many."""
        live = self.shards(contents)
        wasteful = {shard for shard, used in live.items() if 2 * used < self._lengths[shard]}
        small = {shard for shard, used in live.items() if 4 * used < shard_size}
        if len(small) > SMALL_SHARDS_TOLERATED:
            wasteful |= small
        return [c for c in contents if c in self.places and self.places[c].shard in wasteful]
