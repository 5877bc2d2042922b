"""Regularised locality preserving indexing, after Cai, He, Zhang and Han (2007).

With X the centred unit rows:

1. W holds the cosines between neighbours, and D its row sums.
2. Y holds the leading solutions of W y = lambda D y, less the constant one. With labels, Y spans
   the centred class indicators instead.
3. A minimises |X A - Y|^2 + alpha |A|^2, and its columns are scaled to unit length.
4. x is embedded as (x - mean) A.
"""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_consistent_length, column_or_1d

from vladdask.arrays import Array
from vladdask.learning.embeddings import Embedding
from vladdask.learning.graph import class_targets, graph_targets
from vladdask.learning.sample import Sample


class RLPI(Embedding):
    """An embedding in at most `n_components` dimensions that keeps neighbours together.

    `fit(X)` learns from the neighbour graph. `fit(X, y)` learns from the classes, which give one
    dimension less than their number. Where y holds -1, None or NaN for some rows, the labelled rows
    give the first dimensions, and the graph of all rows gives the rest.
    """

    def __init__(
        self,
        n_components: int = 100,
        *,
        n_neighbors: int = 5,
        alpha: float = 0.1,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.alpha = alpha
        self.random_state = random_state

    def _directions(self, sample: Sample, y: Any) -> Array:
        labels = np.full(len(sample.rows), -1) if y is None else _class_numbers(y)
        check_consistent_length(sample.rows, labels)
        known = labels >= 0
        if labels.max() < 1:
            return self._from_graph(sample, self.n_components)
        targets = class_targets(labels[known], self.n_components, self.random_state)
        if known.all():
            return sample.ridge(targets, self.alpha)
        labelled = sample.rows[known]
        supervised = Sample(labelled - labelled.mean(axis=0)).ridge(targets, self.alpha)
        spare = self.n_components - len(supervised)
        return np.vstack([supervised, self._from_graph(sample, spare)]) if spare else supervised

    def _from_graph(self, sample: Sample, count: int) -> Array:
        targets = graph_targets(sample.graph(self.n_neighbors), count, self.random_state)
        return sample.ridge(targets, self.alpha)


def _class_numbers(y: Any) -> Array:
    """Classes numbered in order of appearance, and -1 for no label."""
    numbers: dict[Any, int] = {}
    return np.array(
        [
            -1 if _is_missing(label) else numbers.setdefault(label, len(numbers))
            for label in column_or_1d(np.asarray(y, dtype=object))
        ]
    )


def _is_missing(label: Any) -> bool:
    return bool(label is None or label != label or label == -1)
