"""Dividing work among tasks."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from vladdask.store.collection import Part

T = TypeVar("T")

SMALLEST_BATCH = 8


def spans(length: int, count: int) -> list[range]:
    """`range(length)` in `count` nearly equal pieces, or in fewer if some would be empty."""
    count = min(length, count)
    edges = [length * index // max(1, count) for index in range(count + 1)]
    return [range(start, stop) for start, stop in pairwise(edges)]


def split_evenly(values: Sequence[T], most: int, workers: int = 1) -> list[list[T]]:
    """Consecutive groups of at most `most`, enough of them to keep the workers busy."""
    count = max(-(-len(values) // most), min(2 * workers, len(values) // SMALLEST_BATCH))
    return [list(values[span.start : span.stop]) for span in spans(len(values), count)]


def split_parts(parts: Sequence[Part], count: int) -> list[list[Part]]:
    """At most `count` runs of consecutive parts, of nearly equal numbers of rows."""
    sizes = np.array([len(part.rows) for part in parts])
    middles = (np.cumsum(sizes) - sizes / 2) * count / sizes.sum()
    runs: dict[int, list[Part]] = {}
    for part, middle in zip(parts, middles, strict=True):
        runs.setdefault(int(middle), []).append(part)
    return list(runs.values())
