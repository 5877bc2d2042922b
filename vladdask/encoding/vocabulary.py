"""A projection and the words learned behind it: all that an encoder needs to have seen."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from vladdask.arrays import Array
from vladdask.config.encoding import VocabularySettings
from vladdask.encoding.codebook import Codebook
from vladdask.encoding.fixed_point import as_points
from vladdask.encoding.projection import NO_PCA, Projection
from vladdask.features.extractor import Features

PROBES = 256
"""Descriptors of an image that its usage of the words is measured on."""


class Vocabulary:
    """`words`, (n_words, projection.width), are rounded to the grid that points lie on."""

    def __init__(self, projection: Projection, words: Array) -> None:
        points = as_points(words, projection.scale)
        self.projection = projection
        self.words = points[:, : projection.width] / np.float32(projection.scale)
        self.codebook = Codebook(points, projection.width)

    def arrays(self) -> dict[str, Array]:
        """What `from_arrays` needs. None is empty."""
        projection = self.projection
        kind = np.array([projection.descriptor_width, projection.sift], np.int32)
        arrays: dict[str, Array] = {"words": self.words, "descriptor_kind": kind}
        if len(projection.axes):
            arrays |= {"pca_mean": projection.mean, "pca_axes": projection.axes}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array], settings: VocabularySettings) -> Self:
        width, sift = arrays["descriptor_kind"].tolist()
        mean, axes = arrays.get("pca_mean", NO_PCA), arrays.get("pca_axes", NO_PCA)
        return cls(Projection(width, bool(sift), mean, axes, settings), arrays["words"])

    def usage(self, features: Features) -> Array:
        """The share of an image's descriptors that each word is nearest to; zeros with none."""
        count = len(features.descriptors)
        if not count:
            return np.zeros(len(self.words))
        rows = np.arange(min(count, PROBES)) * count // min(count, PROBES)
        points = self.projection.points(features.descriptors[rows], features.positions[rows])
        nearest = self.codebook.nearest(points, 1)[0][0]
        return np.bincount(nearest, minlength=len(self.words)) / len(rows)
