"""Probabilities from one-against-rest scores s, of k classes:

    p = (1 - noise) softmax(sharpness s) + noise / k.

The two numbers are fitted to scores of images that the model was not trained on. They never change
which class comes first. `noise` is the share of labels that the scores say nothing about, so a few
wrong labels do not flatten all other probabilities.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from vladdask.arrays import Array

SHARPNESS_RANGE = (0.05, 500.0)
# Past this the likelihood cannot tell noise from bluntness.
MOST_NOISE = 0.5
MOST_BETA = 0.25


def softmax(scores: Array, sharpness: float) -> Array:
    gaps = (scores - scores.max(axis=1, keepdims=True)) * sharpness
    # The floor keeps the exponentials from being denormal, which is slow.
    chances: Array = np.exp(np.maximum(gaps, -60, out=gaps), out=gaps)
    chances /= chances.sum(axis=1, keepdims=True)
    return chances


class Calibration(NamedTuple):
    sharpness: float
    noise: float

    def probabilities(self, scores: Array) -> Array:
        chances = softmax(scores, self.sharpness)
        chances *= 1 - self.noise
        chances += self.noise / scores.shape[1]
        return chances

    @classmethod
    def fit(cls, scores: Array, labels: Array) -> Self:
        """Maximise the likelihood of the labels, under a prior that is doubtful.

        As in Platt's scaling, m right answers in a row are not taken for certainty: `noise` is at
        least 1 / (m + 2), and one imagined mistake of the usual margin keeps `sharpness` finite.
        """
        count, classes = scores.shape
        if not count:
            # A score of +1 against the rest at -1 wins two to one before the noise.
            return cls(float(np.log(2 * (classes - 1)) / 2), MOST_NOISE)
        margin = np.median(np.ptp(np.partition(scores, -2, axis=1)[:, -2:], axis=1))
        noises = np.geomspace(1 / (count + 2), MOST_NOISE, 64)[:, None]

        def losses(log_sharpness: float) -> Array:
            sharpness = float(np.exp(log_sharpness))
            own = softmax(scores, sharpness)[np.arange(count), labels]
            chances = (1 - noises) * own + noises / classes
            found: Array = np.logaddexp(0, sharpness * margin) - np.log(chances).sum(axis=1)
            return found

        best = _minimum(lambda value: losses(value).min(), *np.log(SHARPNESS_RANGE))
        return cls(float(np.exp(best)), float(noises[losses(best).argmin(), 0]))


def rarity_offsets(scores: Array, labels: Array, sizes: Array) -> Array:
    """What to add to each class's score, given the classes' `sizes`: -beta log(size), centred.

    An SVM for one class against the rest scores rare classes too low. beta maximises the likelihood
    of the unseen `scores`, under a prior that keeps it near zero when they are few.
    """
    rarity: Array = (np.log(sizes).mean() - np.log(sizes)).astype(np.float32)
    if not len(scores) or sizes.min() == sizes.max():
        return np.zeros_like(rarity)
    calibration = Calibration.fit(scores, labels)

    def loss(beta: float) -> float:
        chances = calibration.probabilities(scores + beta * rarity)[np.arange(len(labels)), labels]
        return float(2 * (calibration.sharpness * beta) ** 2 - np.log(chances).sum(dtype=float))

    offsets: Array = _minimum(loss, 0, MOST_BETA) * rarity
    return offsets


def _minimum(function: Callable[[float], float], low: float, high: float) -> float:
    """Golden-section search, since SciPy takes longer to import than this takes to run."""
    best, close = float(low + high) / 2, (high - low) / 1000
    least = function(best)
    while high - low > close:
        other = best + 0.382 * float((high if high - best > best - low else low) - best)
        if (value := function(other)) < least:
            best, other, least = other, best, value
        low, high = (other, high) if other < best else (low, other)
    return float(best)
