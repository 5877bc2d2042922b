"""Dense SIFT, as VLFeat's fast mode computes it.

For each bin size: blur; split each gradient's length linearly between two of eight orientations;
pool with a triangular kernel; weigh each of a patch's 4 x 4 bins by the mean of a Gaussian window
over it; normalise, clamp at 0.2 and normalise again; store min(512 x, 255) as a byte.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache

import numpy as np

from vladdask.arrays import Array
from vladdask.config.sift import SiftSettings
from vladdask.errors import InputError
from vladdask.features import sift_kernels
from vladdask.features.extractor import Features
from vladdask.images.frame import Frame

WIDTH = 128
WINDOW = 1.5
"""The deviation of the Gaussian window, in bins."""


def dense_sift(
    gray: Array,
    *,
    bin_sizes: Sequence[int] | None = None,
    step: int | None = None,
    smoothing: float | None = None,
    contrast_threshold: float | None = None,
) -> Features:
    """Describes a (height, width) uint8 picture at its own size, by default as the paper does.

    Returns `.descriptors`, (n, 128) uint8, and `.positions`, their centres (x, y) as fractions
    of the picture. They run by bin size, then row, then column. A flat picture has none.
    """
    gray = np.asarray(gray)
    if gray.ndim != 2 or gray.dtype != np.uint8:
        raise InputError(
            f"dense_sift takes a grey (height, width) uint8 array, not {gray.shape} {gray.dtype}."
        )
    given = {
        "bin_sizes": bin_sizes,
        "step": step,
        "smoothing": smoothing,
        "contrast_threshold": contrast_threshold,
    }
    chosen = {name: value for name, value in given.items() if value is not None}
    return _describe(gray, SiftSettings.model_validate(chosen))


class SiftExtractor:
    """The `Extractor` of dense SIFT."""

    def __init__(self, settings: SiftSettings) -> None:
        self.settings = settings
        self.width = WIDTH
        self.frame = Frame(
            max_height=settings.max_height, max_area=settings.max_area, min_area=settings.min_area
        )

    def patches(self, width: int, height: int) -> int:
        """The most descriptors that a picture decoded to this size can have."""
        return _patches(width, height, self.settings)

    def describe(self, pictures: Iterable[Array]) -> Iterator[Features]:
        return (_describe(picture, self.settings) for picture in pictures)


def _describe(gray: Array, settings: SiftSettings) -> Features:
    # Numba compiles apart for read-only arrays, which is what Pillow gives.
    gray = np.ascontiguousarray(gray).view()
    gray.flags.writeable = False
    height, width = gray.shape
    room, count = _patches(width, height, settings), 0
    descriptors, positions = np.empty((room, WIDTH), np.uint8), np.empty((room, 2), np.float32)
    for size in settings.bin_sizes:
        xs, ys = _centres(width, size, settings.step), _centres(height, size, settings.step)
        if not (len(xs) and len(ys)):
            continue
        spacing = math.gcd(size, settings.step)
        image = sift_kernels.smooth(gray, _gaussian(size * settings.smoothing))
        triangle = _triangle(size // spacing)
        nodes = sift_kernels.pool(image, width, size, spacing, _orientations(), triangle)
        count += sift_kernels.describe(
            nodes,
            size // spacing,
            settings.step // spacing,
            _window(size),
            255.0 * settings.contrast_threshold * (3 * size + 1) ** 2,
            xs,
            ys,
            descriptors[count:],
            positions[count:],
        )
    return Features(descriptors[:count], positions[:count])


def _corners(side: int, size: int, step: int) -> range:
    """Where the first bins of the patches are centred, along one side."""
    return range(0, side - 3 * size, step)


@lru_cache(maxsize=1024)
def _centres(side: int, size: int, step: int) -> Array:
    corners = step * np.arange(len(_corners(side, size, step)))
    return ((corners + 1.5 * size + 0.5) / side).astype(np.float32)


def _patches(width: int, height: int, settings: SiftSettings) -> int:
    return sum(
        len(_corners(width, size, settings.step)) * len(_corners(height, size, settings.step))
        for size in settings.bin_sizes
    )


@cache
def _gaussian(sigma: float) -> Array:
    radius = math.ceil(3 * sigma)
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / (sigma or 1)) ** 2)
    return np.asarray(taps / taps.sum(), np.float32)


@cache
def _triangle(half_width: int) -> Array:
    return (1 - np.abs(np.arange(1 - half_width, half_width)) / half_width).astype(np.float32)


@cache
def _window(size: int) -> Array:
    """The weights of the 16 bins."""
    offsets = np.arange(1 - size, size) / size - (np.arange(4)[:, None] - 1.5)
    means = np.exp(-0.5 * (offsets / WINDOW) ** 2).mean(axis=1)
    return np.outer(means, means).astype(np.float32).ravel()


@cache
def _orientations() -> Array:
    """The share of each orientation in each direction that the kernels tell apart."""
    rise = np.linspace(-1, 1, 2 * sift_kernels.QUADRANT + 1)
    run = 1 - np.abs(rise)
    eighths = np.arctan2(np.tile(rise, 2), np.concatenate([run, -run])) * 4 / np.pi
    distances = np.abs((eighths[:, None] - np.arange(8) + 4) % 8 - 4)
    return np.asarray(np.maximum(0, 1 - distances), np.float32)
