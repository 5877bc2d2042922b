"""How good a ranking is. An image is relevant to a query when it has the same class."""

from typing import Any, NamedTuple

import numpy as np

from vladdask.arrays import Array

BLOCK = 256
CURVE_POINTS = 40


class Quality(NamedTuple):
    """Means over the queries. Entry k - 1 of each curve is its value with k images returned."""

    map: float
    precision: Array
    recall: Array

    def at(self, returned: int) -> dict[str, float]:
        """Precision and recall with this many returned, or with all of a smaller gallery."""
        last = min(returned, len(self.precision)) - 1
        return {
            f"precision_at_{returned}": round(float(self.precision[last]), 4),
            f"recall_at_{returned}": round(float(self.recall[last]), 4),
        }


def rank_by_cosine(queries: Array, gallery: Array, seed: int) -> Array:
    """The gallery's rows for each query, best first.

    Hashes tie often and galleries tend to be sorted by class, so ties fall in a random order.
    """
    shuffled = np.random.default_rng(seed).permutation(len(gallery))
    lengths = np.sqrt(np.vecdot(gallery, gallery))
    scores = (queries @ gallery.T) / np.where(lengths > 0, lengths, 1)
    return shuffled[np.argsort(-scores[:, shuffled], axis=1, kind="stable")]


def judge(ranked: Array, query_labels: Array, gallery_labels: Array) -> Quality:
    """Score rankings of the whole gallery, one row for each query."""
    n, size = ranked.shape
    average, precision, recall = 0.0, np.zeros(size), np.zeros(size)
    for start in range(0, n, BLOCK):
        block = slice(start, start + BLOCK)
        relevant = gallery_labels[ranked[block]] == query_labels[block, None]
        found = relevant.cumsum(axis=1)
        shares, totals = found / np.arange(1, size + 1), np.maximum(found[:, -1], 1)
        average += ((shares * relevant).sum(axis=1) / totals).sum()
        precision += shares.sum(axis=0)
        recall += (found / totals[:, None]).sum(axis=0)
    return Quality(float(average / n), precision / n, recall / n)


def summarise(method: str, dimensions: int, quality: Quality, labels: Array) -> dict[str, Any]:
    """A row of results. Its curves reach well past the size of a typical class in the gallery."""
    reach = min(len(labels), max(100, int(3 * np.median(np.bincount(labels)))))
    returned = np.unique(np.geomspace(1, reach, CURVE_POINTS).round().astype(int))
    return {
        "method": method,
        "dimensions": dimensions,
        "map": round(quality.map, 4),
        **quality.at(1),
        **quality.at(10),
        **quality.at(100),
        "returned": returned.tolist(),
        "precision": quality.precision[returned - 1].round(4).tolist(),
        "recall": quality.recall[returned - 1].round(4).tolist(),
    }
