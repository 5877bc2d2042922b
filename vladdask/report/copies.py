"""Files that are the same, byte for byte or nearly."""

from typing import NamedTuple

import numpy as np

from vladdask.arrays import Array
from vladdask.store.release import Images


class Copies(NamedTuple):
    """Files, by their places in the release, that show one picture."""

    files: list[int]
    labels_differ: bool
    across_splits: bool
    score: float | None = None


def identical(images: Images) -> list[Copies]:
    """Each set of byte-identical files, those that do harm first."""
    order = np.argsort(images.contents, kind="stable")
    _, starts, counts = np.unique(images.contents[order], return_index=True, return_counts=True)
    spans = zip(starts[counts > 1], counts[counts > 1], strict=True)
    groups = [_describe(images, order[start : start + count].tolist()) for start, count in spans]
    return sorted(groups, key=lambda group: (_harm(group), -len(group.files), group.files))


def near(images: Images, file_of_row: Array, pairs: Array, scores: Array) -> list[Copies]:
    """The index's pairs of rows as pairs of files, those that do harm first."""
    files = np.sort(file_of_row[pairs], axis=1).tolist()
    found = [_describe(images, *pair) for pair in zip(files, scores.tolist(), strict=True)]
    found.sort(key=lambda pair: (_harm(pair), -(pair.score or 0), pair.files))
    # A picture saved ten times makes 45 pairs, which must not crowd out the other pictures.
    seen: set[int] = set()
    fresh: list[Copies] = []
    repeats: list[Copies] = []
    for pair in found:
        (fresh if seen.isdisjoint(pair.files) else repeats).append(pair)
        seen.update(pair.files)
    return sorted(fresh + repeats, key=_harm)


def _describe(images: Images, files: list[int], score: float | None = None) -> Copies:
    labels = {images.labels[file] for file in files} - {None}
    splits = {bool(images.held_out[file]) for file in files}
    return Copies(files, len(labels) > 1, len(splits) > 1, score)


def _harm(copies: Copies) -> tuple[bool, bool]:
    return not copies.labels_differ, not copies.across_splits
