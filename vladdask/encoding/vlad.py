"""An image's descriptors as one vector: VLAD-LLC in each region of a spatial pyramid.

Each region's sums v become sign(v) |v|^power. Each word's part is divided by its length to the
power word_norm, and the region is brought to unit length; an empty one is zero. The regions are
concatenated and normalised again.
"""

import numpy as np

from vladdask.arrays import Array
from vladdask.config.encoding import EncodingSettings
from vladdask.encoding.fixed_point import CHUNK, padded
from vladdask.encoding.normalisation import normalise
from vladdask.encoding.pyramid import Pyramid
from vladdask.encoding.vocabulary import Vocabulary
from vladdask.errors import InputError
from vladdask.features.extractor import Features


class Encoder:
    """Thread-safe. It uses no BLAS, so an image gives the same bits in any process."""

    def __init__(self, vocabulary: Vocabulary, settings: EncodingSettings) -> None:
        if len(vocabulary.words) != settings.n_words:
            raise InputError(
                f"The vocabulary has {len(vocabulary.words)} words, not {settings.n_words}."
            )
        self.vocabulary, self.settings = vocabulary, settings
        projection = vocabulary.projection
        self.width = settings.encoded_width(projection.descriptor_width, projection.sift)
        self._pyramid = Pyramid(settings.grids)

    def encode(self, features: Features) -> Array:
        """A unit float32 vector, (regions x words x projected width,); zero without descriptors."""
        sums, width = self._cell_sums(features), self.vocabulary.projection.width
        settings = self.settings
        return normalise(sums, self._pyramid.members, width, settings.power, settings.word_norm)

    def _cell_sums(self, features: Features) -> Array:
        projection, codebook = self.vocabulary.projection, self.vocabulary.codebook
        descriptors, positions = features
        if len(descriptors) != len(positions):
            raise InputError(f"{len(descriptors)} descriptors have {len(positions)} positions.")
        shape = (self._pyramid.members.shape[1], self.settings.n_words, padded(projection.width))
        sums, cells = np.zeros(shape, np.float32), self._pyramid.cells(positions)
        for start in range(0, len(cells), CHUNK):
            rows = slice(start, start + CHUNK)
            points = projection.points(descriptors[rows], positions[rows])
            neighbors, distances = codebook.nearest(points, self.settings.n_neighbors)
            weights = codebook.weights(neighbors, distances, self.settings.llc_regulariser)
            codebook.accumulate(points, neighbors, weights, cells[rows], sums)
        return sums
