"""From one image's features to its code, in the same way for a run and for a query."""

import numpy as np

from vladdask.arrays import Array
from vladdask.config import Settings
from vladdask.encoding.codes import quantise
from vladdask.features.extractor import Features


class Coder:
    """VLAD-LLC with a `vocabulary`'s arrays. Without one, the backbone's own vector."""

    def __init__(self, settings: Settings, vocabulary: dict[str, Array] | None) -> None:
        self._vocabulary = self._encoder = None
        if vocabulary is not None:
            from vladdask.encoding.vlad import Encoder
            from vladdask.encoding.vocabulary import Vocabulary

            self._vocabulary = Vocabulary.from_arrays(vocabulary, settings)
            self._encoder = Encoder(self._vocabulary, settings)

    def code(self, features: Features) -> Array:
        """Zero for an image without features."""
        if self._encoder:
            return quantise(self._encoder.encode(features))
        return quantise(features.descriptors.sum(axis=0, dtype=np.float32))

    def usage(self, features: Features) -> Array:
        """How the image's descriptors are shared among the words, if there are any."""
        return self._vocabulary.usage(features) if self._vocabulary else np.zeros(0)
