"""What happens to a descriptor before it meets the words.

SIFT is taken as it is, or as RootSIFT; a backbone's features are brought to unit length. Then,
if asked: PCA, whitening and unit length again. The bytes that follow SIFT proper pass through
as they are, and the patch's centred position may be appended.
"""

from typing import Self

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import frozen, kernel
from vladdask.config.encoding import VocabularySettings
from vladdask.config.sift import GRADIENT_BYTES, SIFT_WIDTHS
from vladdask.encoding.fixed_point import CHUNK, RUN, UNIT, Panels, as_points, padded
from vladdask.errors import InputError
from vladdask.features.extractor import Features
from vladdask.lanes import convert, load, splat, sqrt, store, total

SIFT_SCALE = UNIT // 512
PCA_ROWS = 100_000
"""Descriptors that the principal components are learned from."""
NO_PCA = np.empty(0, np.float32)


class Projection:
    """`mean`, (width,), and `axes`, (components, width), are the PCA, or else empty."""

    def __init__(
        self,
        descriptor_width: int,
        sift: bool,
        mean: Array,
        axes: Array,
        settings: VocabularySettings,
    ) -> None:
        self.mean, self.axes, self.sift, self.settings = mean, axes, sift, settings
        self.descriptor_width = descriptor_width
        self.width = settings.projected_width(descriptor_width, sift)
        untouched = sift and not settings.root_sift and not len(axes)
        self.scale = SIFT_SCALE if untouched else UNIT
        """Points are projected descriptors times this."""
        if len(axes):
            whole = as_points(axes, 32767 / np.linalg.norm(axes, axis=1).max())
            self._panels = Panels(whole, len(mean))
            centre = as_points(mean[None], UNIT)
            self._offsets = self._panels.products(centre)[0]

    @classmethod
    def fit(cls, sample: Features, settings: VocabularySettings) -> Self:
        rows = sample.descriptors[:: -(-len(sample.descriptors) // PCA_ROWS) or 1]
        width, sift = rows.shape[1], _is_sift(rows)
        settings.projected_width(width, sift)
        if not settings.pca_components:
            return cls(width, sift, NO_PCA, NO_PCA, settings)
        reduced = GRADIENT_BYTES if sift else width
        points = _normalised(rows, sift, settings.root_sift, padded(reduced))[:, :reduced]
        return cls(width, sift, *_principal_axes(points / np.float32(UNIT), settings), settings)

    def points(self, descriptors: Array, positions: Array) -> Array:
        """The projected descriptors in fixed point. Best given a `CHUNK` at a time."""
        if descriptors.shape[1] != self.descriptor_width or _is_sift(descriptors) != self.sift:
            raise InputError(
                f"The vocabulary is for descriptors of {self.descriptor_width} "
                f"{'bytes' if self.sift else 'real values'}, "
                f"not of {descriptors.shape[1]} {descriptors.dtype} values."
            )
        pitch, root = padded(self.width), self.settings.root_sift
        if len(self.axes):
            points = _normalised(descriptors, self.sift, root, padded(len(self.mean)))
            points = _unit_length(self._panels.products(points), self._offsets, pitch)
        else:
            points = _normalised(descriptors, self.sift, root, pitch)
        if self.sift and self.descriptor_width > GRADIENT_BYTES:
            _pass_on(frozen(descriptors, np.uint8), points, len(self.axes) or GRADIENT_BYTES)
        if weight := self.settings.position_weight:
            _place(frozen(positions, np.float32), weight * UNIT, points, self.width - 2)
        return points

    def apply(self, features: Features) -> Array:
        """The projected descriptors, (n, width) float32."""
        projected = np.empty((len(features.descriptors), self.width), np.float32)
        for start in range(0, len(projected), CHUNK):
            rows = slice(start, start + CHUNK)
            points = self.points(features.descriptors[rows], features.positions[rows])
            np.multiply(points[:, : self.width], np.float32(1 / self.scale), out=projected[rows])
        return projected


def _is_sift(descriptors: Array) -> bool:
    return bool(descriptors.dtype == np.uint8 and descriptors.shape[1] in SIFT_WIDTHS)


def _principal_axes(rows: Array, settings: VocabularySettings) -> tuple[Array, Array]:
    count = max(len(rows), 1)
    mean = rows.sum(axis=0, dtype=np.float64) / count
    centred = rows - mean
    variances, vectors = np.linalg.eigh(centred.T @ centred / count)
    variances = variances[::-1][: settings.pca_components].clip(min=0)
    axes = vectors.T[::-1][: settings.pca_components]
    # An eigenvector's sign is arbitrary, and directions that the sample lacks must not explode.
    signs = np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])
    gains = (variances + 1e-4 * variances[0] + 1e-12) ** (-settings.whitening / 2)
    return mean.astype(np.float32), (axes * (signs * gains)[:, None]).astype(np.float32)


def _normalised(descriptors: Array, sift: bool, root: bool, pitch: int) -> Array:
    """Points of length `UNIT`."""
    points = np.empty((len(descriptors), pitch), np.int16)
    if sift:
        points[:, GRADIENT_BYTES:] = 0
        _from_sift(frozen(descriptors, np.uint8), root, points)
        return points
    rows = descriptors.astype(np.float32)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    points[:, rows.shape[1] :] = 0
    points[:, : rows.shape[1]] = np.rint(rows * (UNIT / lengths.clip(min=1e-20))[:, None])
    return points


@kernel
def _from_sift(descriptors: Array, root: bool, points: Array) -> None:
    width, pitch = descriptors.shape[1], points.shape[1]
    for i in range(len(descriptors)):
        source, target = descriptors[i], points[i]
        if not root:
            for k in range(GRADIENT_BYTES):
                target[k] = source[k] * SIFT_SCALE
            continue
        mass = total(convert(load(descriptors, i * width, GRADIENT_BYTES), np.float32))
        factor = np.float32(UNIT * UNIT) / max(mass, np.float32(1))
        for k in range(0, GRADIENT_BYTES, RUN):
            shares = convert(load(descriptors, i * width + k, RUN), np.float32) * factor
            store(points, i * pitch + k, convert(sqrt(shares) + 0.5, np.int16))


@kernel
def _unit_length(products: Array, offsets: Array, pitch: int) -> Array:
    """The centred products as points of length `UNIT`. Two passes hide the square roots' delay."""
    count, width = products.shape
    points, factors = np.zeros((count, pitch), np.int16), np.empty(count, np.float32)
    for i in range(count):
        squares = splat(np.float32(0), RUN)
        for k in range(0, width, RUN):
            value = convert(load(products, i * width + k, RUN) - load(offsets, k, RUN), np.float32)
            squares += value * value
        factors[i] = np.float32(UNIT) / np.sqrt(total(squares) + np.float32(1))
    for i in range(count):
        for k in range(0, width, RUN):
            value = convert(load(products, i * width + k, RUN) - load(offsets, k, RUN), np.float32)
            store(points, i * pitch + k, convert(value * factors[i], np.int16))
    return points


@kernel
def _pass_on(descriptors: Array, points: Array, column: int) -> None:
    for k in range(descriptors.shape[1] - GRADIENT_BYTES):
        for i in range(len(points)):
            points[i, column + k] = (descriptors[i, GRADIENT_BYTES + k] - 128) * (UNIT // 128)


@kernel
def _place(positions: Array, scale: float, points: Array, column: int) -> None:
    for i in range(len(points)):
        for axis in range(2):
            points[i, column + axis] = np.int16((positions[i, axis] - 0.5) * scale)
