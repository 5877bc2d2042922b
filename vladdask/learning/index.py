"""The index that `search` answers from. It needs only NumPy and the compiled kernels.

An image's place in it has up to three kinds of dimensions, in this order:

- class: supervised RLPI, which brings a class together but cannot rank within it;
- graph: unsupervised RLPI, where many images have no label;
- principal: half-whitened principal components, which tell one image from another.

The last two are brought to unit length together. The class dimensions keep their length, which is
short for an image unlike every class, so that they have little say about it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from vladdask.arrays import Array
from vladdask.encoding.codes import quantise, unit_rows
from vladdask.learning.nearest import Table, usable_cores
from vladdask.learning.products import cosines


@dataclass(frozen=True)
class Embedder:
    """x -> (x . directions - offsets) * gains. `directions` are int8 codes, one per dimension."""

    directions: Array
    offsets: Array
    gains: Array
    class_dimensions: int
    graph_dimensions: int
    gate: float
    """RLPI dimensions shorter than a fitted image's shrink by this power of the ratio."""
    fitted_length: float
    """That of a typical fitted image's class dimensions. Its graph dimensions have length 1."""

    ARRAYS = ("directions", "offsets", "gains")
    ATTRS = ("class_dimensions", "graph_dimensions", "gate", "fitted_length")

    @classmethod
    def from_stored(cls, arrays: Mapping[str, Array], attrs: Mapping[str, Any]) -> Self:
        directions, offsets, gains = (arrays[name] for name in cls.ARRAYS)
        return cls(directions, offsets, gains, *(attrs[name] for name in cls.ATTRS))

    def arrays(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in self.ARRAYS}

    def attrs(self) -> dict[str, float]:
        principal = len(self.gains) - self.class_dimensions - self.graph_dimensions
        return {"principal_dimensions": principal} | {n: getattr(self, n) for n in self.ATTRS}

    def embed(self, codes: Array) -> Array:
        """From the codes of encodings to codes in the index."""
        return self.place(cosines(codes, self.directions))

    def place(self, along_directions: Array) -> Array:
        """The same, from the encodings' cosines with the directions."""
        places = (along_directions - self.offsets) * self.gains
        classes, unsupervised = np.hsplit(places, [self.class_dimensions])
        graph = unsupervised[:, : self.graph_dimensions]
        for kind, usual in ((classes, self.fitted_length), (graph, 1)):
            kind *= np.minimum(np.linalg.norm(kind, axis=1, keepdims=True) / usual, 1) ** self.gate
        unsupervised /= np.maximum(np.linalg.norm(unsupervised, axis=1, keepdims=True), 1e-12)
        return quantise(places)


class Index:
    """`codes` holds each indexed image's place, in collection order."""

    ARRAYS = (*Embedder.ARRAYS, "codes")

    def __init__(self, embedder: Embedder, codes: Array) -> None:
        self.embedder, self._table = embedder, Table(codes)

    @classmethod
    def from_stored(cls, arrays: Mapping[str, Array], attrs: Mapping[str, Any]) -> Self:
        return cls(Embedder.from_stored(arrays, attrs), arrays["codes"])

    @property
    def vectors(self) -> Array:
        """The indexed images' places as unit float32 rows, four times the size of their codes."""
        return unit_rows(self._table.codes)

    def embed(self, unit_vectors: Array) -> Array:
        """The places of encodings, as unit float32 rows."""
        return unit_rows(self.embedder.embed(quantise(unit_vectors)))

    def search(self, unit_vectors: Array, top: int) -> tuple[Array, Array]:
        """Cosines and rows of the `top` nearest images, or of all, for each encoding."""
        return self._table.nearest(self.embedder.embed(quantise(unit_vectors)), top, usable_cores())
