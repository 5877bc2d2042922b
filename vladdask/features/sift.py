"""Dense SIFT, as VLFeat's fast mode computes it.

For each bin size: blur; split each gradient's length linearly between two of eight orientations;
pool with a triangular kernel; weigh each of a patch's 4 x 4 bins by the mean of a Gaussian window
over it; normalise, clamp at 0.2 and normalise again; store min(512 x, 255) as a byte.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from statistics import geometric_mean

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import frozen
from vladdask.config.sift import GRADIENT_BYTES, SiftSettings
from vladdask.errors import InputError
from vladdask.features import sift_context, sift_kernels
from vladdask.features.extractor import Features
from vladdask.images.frame import Frame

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
        self.width = settings.sift_width
        self.frame = Frame(
            colour=bool(settings.colour_weight),
            max_height=settings.max_height,
            max_area=settings.max_area,
            min_area=settings.min_area,
        )

    def patches(self, width: int, height: int) -> int:
        """The most descriptors that a picture decoded to this size can have."""
        return _patches(width, height, self.settings)

    def describe(self, pictures: Iterable[Array]) -> Iterator[Features]:
        return (_describe(picture, self.settings) for picture in pictures)


def _describe(picture: Array, settings: SiftSettings) -> Features:
    picture = frozen(picture, np.uint8)
    gray, colours = picture, None
    if settings.colour_weight:
        gray = frozen(sift_context.to_gray(picture), np.uint8)
        colours = sift_context.integrate(picture)
    room, count = _patches(gray.shape[1], gray.shape[0], settings), 0
    descriptors = np.empty((room, settings.sift_width), np.uint8)
    positions = np.empty((room, 2), np.float32)
    for size in settings.bin_sizes:
        out = Features(descriptors[count:], positions[count:])
        contrasts = _describe_scale(gray, size, settings, out)
        if weight := settings.context_weight:
            scale = math.log2(size / geometric_mean(settings.bin_sizes)) / 3
            sift_context.write_shape(scale, contrasts, float(weight), out[0], GRADIENT_BYTES)
        if colours is not None:
            centres, weight = out.positions[: len(contrasts)], float(settings.colour_weight)
            sift_context.write_colour(colours, centres, 3 * size + 1, weight, out.descriptors)
        count += len(contrasts)
    return Features(descriptors[:count], positions[:count])


def _describe_scale(gray: Array, size: int, settings: SiftSettings, out: Features) -> Array:
    """Writes the patches that are kept to the start of `out`, and returns their contrasts."""
    height, width = gray.shape
    xs, ys = _centres(width, size, settings.step), _centres(height, size, settings.step)
    contrasts = np.empty(len(xs) * len(ys), np.float32)
    if not len(contrasts):
        return contrasts
    spacing = math.gcd(size, settings.step)
    bins, step, threshold = size // spacing, settings.step // spacing, settings.contrast_threshold
    image = sift_kernels.smooth(gray, _gaussian(size * settings.smoothing))
    nodes = sift_kernels.pool(image, width, size, spacing, _orientations(), _triangle(bins))
    count = sift_kernels.describe(
        nodes, bins, step, _window(size), float(threshold), xs, ys, *out, contrasts
    )
    return contrasts[:count]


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
    """The weights of the 16 bins, scaled so that a patch's sum is VLFeat's mean gradient."""
    offsets = np.arange(1 - size, size) / size - (np.arange(4)[:, None] - 1.5)
    means = np.exp(-0.5 * (offsets / WINDOW) ** 2).mean(axis=1)
    return np.asarray(np.outer(means, means).ravel() / (255 * (3 * size + 1) ** 2), np.float32)


@cache
def _orientations() -> Array:
    """The share of each orientation in each direction that the kernels tell apart."""
    rise = np.linspace(-1, 1, 2 * sift_kernels.QUADRANT + 1)
    run = 1 - np.abs(rise)
    eighths = np.arctan2(np.tile(rise, 2), np.concatenate([run, -run])) * 4 / np.pi
    distances = np.abs((eighths[:, None] - np.arange(8) + 4) % 8 - 4)
    return np.asarray(np.maximum(0, 1 - distances), np.float32)
