"""Binary hashes. `n_components` counts bits, written -1 and 1 so that cosine ranks like Hamming."""

from typing import Any

import numpy as np
from sklearn.metrics import euclidean_distances

from vladdask.arrays import Array
from vladdask.learning.embeddings import Embedding
from vladdask.learning.sample import Sample
from vladdask.learning.spectrum import orthonormal

ITQ_ROUNDS = 50
SKLSH_NEIGHBOUR = 50
SKLSH_PROBES = 500


def _signs(values: Array) -> Array:
    return np.where(values >= 0, 1, -1).astype(values.dtype)


class Hash(Embedding):
    def __init__(self, n_components: int = 128, *, random_state: int = 0) -> None:
        self.n_components = n_components
        self.random_state = random_state

    def _embed(self, centred: Array) -> Array:
        return _signs(super()._embed(centred))


class LSH(Hash):
    """Signs of x G, with G Gaussian."""

    def _directions(self, sample: Sample, y: Any) -> Array:
        shape = (self.n_components, sample.rows.shape[1])
        return np.random.default_rng(self.random_state).standard_normal(shape)


class PCAHash(Hash):
    """Signs of x P, with P the leading principal directions."""

    def _directions(self, sample: Sample, y: Any) -> Array:
        return sample.principal(self.n_components, self.random_state)


class PCARandomRotation(PCAHash):
    """Signs of x P R, with R a random rotation, which evens out the bits' variances."""

    def _learn(self, sample: Sample, y: Any) -> None:
        super()._learn(sample, y)
        rotation = self._rotation(sample.rows @ self.components_.T)
        self.components_ = rotation.T @ self.components_

    def _rotation(self, projected: Array) -> Array:
        bits = projected.shape[1]
        draws = np.random.default_rng(self.random_state).standard_normal((bits, bits))
        return orthonormal(draws).astype(projected.dtype)


class ITQ(PCARandomRotation):
    """Iterative quantisation: R alternates with the codes B to minimise |B - X P R|."""

    def _rotation(self, projected: Array) -> Array:
        rotation = super()._rotation(projected)
        for _ in range(ITQ_ROUNDS):
            left, _, right = np.linalg.svd(projected.T @ _signs(projected @ rotation))
            rotation = left @ right
        return rotation


class SKLSH(Hash):
    """Signs of cos(x Omega + phi) + t, a hash for the Gaussian kernel.

    The data is scaled so that the mean distance to the 50th neighbour is 1.
    """

    def _learn(self, sample: Sample, y: Any) -> None:
        random = np.random.default_rng(self.random_state)
        rows, bits = sample.rows, self.n_components
        probes = rows[random.permutation(len(rows))[:SKLSH_PROBES]]
        rank = min(SKLSH_NEIGHBOUR, len(rows) - 1)
        self.radius_ = np.partition(euclidean_distances(probes, rows), rank)[:, rank].mean()
        draws = random.standard_normal((bits, rows.shape[1]))
        self.components_ = (draws / max(self.radius_, 1e-6)).astype(rows.dtype)
        self.phases_ = random.uniform(0, 2 * np.pi, bits)
        self.thresholds_ = random.uniform(-1, 1, bits)

    def _embed(self, centred: Array) -> Array:
        return _signs(np.cos(centred @ self.components_.T + self.phases_) + self.thresholds_)
