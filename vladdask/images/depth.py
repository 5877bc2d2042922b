"""Samples of any depth, brought to eight bits without clipping or crushing the picture."""

import math

import numpy as np
from PIL import Image

from vladdask.arrays import Array
from vladdask.errors import UnreadableImageError

# Files seldom say how many of their bits are in use, so white is read from the data.
WHITES = (1, 255, 1023, 4095, 16383, 65535)
BAND_PIXELS = 1 << 20


def from_samples(samples: Array, *, premultiplied: bool = False) -> Image.Image:
    """The picture in an array of (height, width) or (height, width, 1 to 4 channels)."""
    shaped = samples.ndim == 2 or (samples.ndim == 3 and samples.shape[2] <= 4)
    if not shaped or not samples.size or samples.dtype.kind not in "buif":
        raise UnreadableImageError(
            f"an array of {samples.dtype} with shape {samples.shape} is not a picture: "
            "give numbers as (height, width) or (height, width, 1 to 4 channels)"
        )
    samples = np.atleast_3d(samples)
    height, width, channels = samples.shape
    if samples.dtype != np.uint8:
        colours = 3 if channels >= 3 else 1
        narrow = np.empty(samples.shape, np.uint8)
        _rescale(samples[..., :colours], *_levels(samples[..., :colours]), narrow[..., :colours])
        if channels > colours:
            alpha = samples[..., colours:]
            _rescale(alpha, 0, _white(float(alpha.max()), alpha), narrow[..., colours:])
        samples = narrow
    mode = ("L", "LA", "RGB", "RGBA")[channels - 1]
    if premultiplied:
        mode = mode.replace("A", "a")
    return Image.frombytes(mode, (width, height), np.ascontiguousarray(samples).data)


def _levels(samples: Array) -> tuple[float, float]:
    """The values shown as black and white: a usual range if the data fills it, else their own."""
    stride = math.isqrt(samples.size // BAND_PIXELS) + 1
    values = samples[::stride, ::stride].astype(np.float64).ravel()
    values = values[np.isfinite(values)]
    if not values.size:
        return 0, 1
    # A few hot or dead pixels must not set the scale.
    low, high = np.quantile(values, (0.001, 0.999), method="nearest")
    if low == high:
        low, high = values.min(), values.max()
    white = _white(high, samples)
    if low == high or (low >= -0.05 * white and high - low >= white / 4):
        return 0, white
    return low, high


def _white(high: float, samples: Array) -> float:
    # Filters leave floating-point pictures a little past their white.
    slack = 1.05 if samples.dtype.kind == "f" else 1
    return next((white for white in WHITES if high <= white * slack), high)


def _rescale(samples: Array, black: float, white: float, out: Array) -> None:
    rows = max(1, BAND_PIXELS // samples.shape[1])
    for top in range(0, len(samples), rows):
        with np.errstate(all="ignore"):
            band = (samples[top : top + rows].astype(np.float64) - black) * (255 / (white - black))
        out[top : top + rows] = np.rint(np.nan_to_num(band).clip(0, 255))
