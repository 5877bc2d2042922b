"""Stratified folds and samples, fixed by the images' contents. A label of -1 means none."""

import numpy as np

from vladdask.arrays import Array

FEWEST_TO_VALIDATE = 3
SAMPLE_ROWS = 2000
SAMPLE_PER_CLASS = 10


def _shuffled_keys(contents: Array, seed: int) -> Array:
    """A 64-bit hash of each byte string and the seed, by SplitMix64's mixing step."""
    keys = np.full(len(contents), seed, np.uint64)
    for word in contents.astype("S32").view("<u8").reshape(-1, 4).T:
        keys += word
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys


def _ranks(labels: Array, keys: Array) -> tuple[Array, Array]:
    """Each row's place in its class, by its key, and the size of that class."""
    order = np.lexsort((keys, labels))
    sizes = np.bincount(labels + 1)
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - (np.cumsum(sizes) - sizes)[labels[order] + 1]
    return ranks, sizes[labels + 1]


def assign_folds(contents: Array, labels: Array, count: int, seed: int) -> Array:
    """Each row's fold, or -1 where it has no label or its class is too small to spare it.

    A class is shuffled and cut into consecutive runs, so a new image moves few others.
    """
    ranks, sizes = _ranks(labels, _shuffled_keys(contents, seed))
    validated = (labels >= 0) & (sizes >= FEWEST_TO_VALIDATE)
    return np.where(validated, ranks * count // sizes, -1).astype(np.int8)


def training_masks(labels: Array, folds: Array, count: int) -> Array:
    """(count + 1, n) booleans: the rows that train each fold's model, and last the final one."""
    masks: Array = (labels >= 0) & (folds != np.arange(count + 1)[:, None])
    return masks


def sample_rows(labels: Array) -> Array:
    """About `SAMPLE_ROWS` labelled rows, in the classes' proportions but with enough of each.

    With too many classes for that, it holds some of them, large and small. Rows are in order of
    content hash, so the first of a class are as good as any, and they lie in few shards.
    """
    sizes = np.bincount(labels[labels >= 0])
    if sizes.sum() <= SAMPLE_ROWS:
        return np.flatnonzero(labels >= 0)
    by_size = np.argsort(-sizes, kind="stable")
    by_size = by_size[: max(2, np.count_nonzero(sizes >= FEWEST_TO_VALIDATE))]
    count = min(len(by_size), SAMPLE_ROWS // SAMPLE_PER_CLASS)
    classes = by_size[np.arange(count) * len(by_size) // count]
    ranks, own = _ranks(labels, np.arange(len(labels)))
    share = np.maximum(SAMPLE_PER_CLASS, own * SAMPLE_ROWS // sizes[classes].sum())
    return np.flatnonzero(np.isin(labels, classes) & (ranks < share))
