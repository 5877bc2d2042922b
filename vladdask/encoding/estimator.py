"""VLAD-LLC as a scikit-learn transformer."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from vladdask.arrays import Array
from vladdask.config.encoding import EncodingSettings
from vladdask.encoding.kmeans import WordLearner
from vladdask.encoding.projection import Projection
from vladdask.encoding.vlad import Encoder
from vladdask.encoding.vocabulary import Vocabulary
from vladdask.errors import InputError
from vladdask.features.extractor import Features

PAPER = EncodingSettings.model_validate({})


class VladLLC(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns each image's `Features`, as `dense_sift` gives them, into one unit vector.

    The parameters are the settings of the same names, and default to the paper's. Descriptors
    other than SIFT's bytes are brought to unit length first.

    Fitting sets `words_`, (n_words, projected width), and `encoder_`.
    """

    def __init__(
        self,
        n_words: int = PAPER.n_words,
        n_neighbors: int = PAPER.n_neighbors,
        *,
        llc_regulariser: float = PAPER.llc_regulariser,
        pyramid: Sequence[str] = PAPER.pyramid,
        power: float = PAPER.power,
        word_norm: float = PAPER.word_norm,
        root_sift: bool = PAPER.root_sift,
        pca_components: int = PAPER.pca_components,
        whitening: float = PAPER.whitening,
        position_weight: float = PAPER.position_weight,
        sample_size: int = PAPER.sample_size,
        random_state: int | None = 0,
    ) -> None:
        self.n_words = n_words
        self.n_neighbors = n_neighbors
        self.llc_regulariser = llc_regulariser
        self.pyramid = pyramid
        self.power = power
        self.word_norm = word_norm
        self.root_sift = root_sift
        self.pca_components = pca_components
        self.whitening = whitening
        self.position_weight = position_weight
        self.sample_size = sample_size
        self.random_state = random_state

    def fit(self, X: Iterable[Features], y: Any = None) -> Self:
        """Learns the vocabulary from descriptors drawn uniformly from these images."""
        given = self.get_params()
        rng = np.random.default_rng(given.pop("random_state"))
        settings = EncodingSettings.model_validate(given)
        images = _checked(X)
        if not any(len(image.descriptors) for image in images):
            raise InputError("No image has any features, so there is nothing to learn words from.")
        settings.encoded_width(images[0].descriptors.shape[1])
        sample = _draw(images, settings.sample_size, rng)
        projection = Projection.fit(sample, settings)
        learner = WordLearner(settings.n_words, int(rng.integers(2**32)))
        learner.fit(projection.apply(sample))
        self.encoder_ = Encoder(Vocabulary(projection, learner.cluster_centers_), settings)
        self.words_ = self.encoder_.vocabulary.words
        return self

    def transform(self, X: Iterable[Features]) -> Array:
        """(n_images, regions x n_words x projected width) float32. No descriptors give zeros."""
        check_is_fitted(self)
        images = _checked(X)
        vectors = np.empty((len(images), self.encoder_.width), np.float32)
        for vector, image in zip(vectors, images, strict=True):
            vector[:] = self.encoder_.encode(image)
        return vectors


def _checked(given: Iterable[Features]) -> list[Features]:
    images = list(given)
    if not all(isinstance(image, tuple) and len(image) == 2 for image in images):
        raise InputError("Expected a list with one (descriptors, positions) pair for each image.")
    images = [Features(*map(np.asarray, image)) for image in images]
    for index, (descriptors, positions) in enumerate(images):
        first = images[0].descriptors
        if descriptors.ndim != 2 or positions.shape != (len(descriptors), 2):
            raise InputError(f"Image {index} needs (n, width) descriptors and (n, 2) positions.")
        if (descriptors.shape[1], descriptors.dtype) != (first.shape[1], first.dtype):
            raise InputError(f"Image {index}'s descriptors differ in width or type from image 0's.")
        if descriptors.dtype.kind == "f" and not np.isfinite(descriptors).all():
            raise InputError(f"Image {index}'s descriptors hold NaN or infinite values.")
        if not ((positions >= 0) & (positions <= 1)).all():
            raise InputError(f"Image {index}'s positions must be fractions of its sides, 0 to 1.")
    return images


def _draw(images: Sequence[Features], size: int, rng: np.random.Generator) -> Features:
    """A shuffled sample, without replacement, that copies only the descriptors drawn."""
    starts = np.cumsum([0, *(len(image.descriptors) for image in images)])
    drawn = np.sort(rng.choice(starts[-1], min(size, starts[-1]), replace=False))
    shares = np.split(drawn, np.searchsorted(drawn, starts[1:-1]))
    parts = [
        (image.descriptors[rows - start], image.positions[rows - start])
        for image, rows, start in zip(images, shares, starts[:-1], strict=True)
    ]
    order = rng.permutation(len(drawn))
    return Features(*(np.concatenate(arrays)[order] for arrays in zip(*parts, strict=True)))
