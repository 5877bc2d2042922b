"""What SIFT is blind to by design, as bytes to append: a patch's scale, contrast and colour.

A byte b stands for (b - 128) / 128, in units of a normalised descriptor's length.
"""

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel

SOFTENING = 0.02
"""Chroma well above this is replaced by its root, so that pale and vivid colours both count."""


@kernel
def to_gray(picture: Array) -> Array:
    """Luma from RGB, rounded as Pillow rounds it."""
    height, width, _ = picture.shape
    values, gray = picture.reshape(-1), np.empty(height * width, np.uint8)
    for i in range(len(gray)):
        red, green, blue = values[3 * i], values[3 * i + 1], values[3 * i + 2]
        gray[i] = np.uint32(19595 * red + 38470 * green + 7471 * blue + 32768) >> 16
    return gray.reshape(height, width)


@kernel
def integrate(picture: Array) -> Array:
    """[y, x] is the sum of the pixels above and to the left. Differences survive its overflow."""
    height, width, _ = picture.shape
    sums = np.zeros((height + 1, width + 1, 3), np.uint32)
    for y in range(height):
        red = green = blue = 0
        for x in range(width):
            red, green = red + picture[y, x, 0], green + picture[y, x, 1]
            blue += picture[y, x, 2]
            sums[y + 1, x + 1, 0] = sums[y, x + 1, 0] + red
            sums[y + 1, x + 1, 1] = sums[y, x + 1, 1] + green
            sums[y + 1, x + 1, 2] = sums[y, x + 1, 2] + blue
    return sums


@kernel
def _byte(value: float) -> np.uint8:
    return np.uint8(min(max(128.5 + 128 * value, 0), 255))


@kernel
def write_shape(scale: float, contrasts: Array, weight: float, out: Array, column: int) -> None:
    """Two bytes for each patch: its scale, and the root of its mean gradient."""
    for i in range(len(contrasts)):
        out[i, column] = _byte(weight * scale)
        out[i, column + 1] = _byte(weight * 3 * np.sqrt(contrasts[i]))


@kernel
def write_colour(sums: Array, positions: Array, side: int, weight: float, out: Array) -> None:
    """The last three bytes of each patch: its mean brightness and two opponent colours."""
    height, width = sums.shape[0] - 1, sums.shape[1] - 1
    means, column, share = np.empty(3), out.shape[1] - 3, 1 / (255 * side**2)
    for i in range(len(positions)):
        left = np.uint32(positions[i, 0] * width - side / 2 + 0.5)
        top = np.uint32(positions[i, 1] * height - side / 2 + 0.5)
        right, bottom = np.uint32(left + side), np.uint32(top + side)
        for c in range(3):
            box = sums[bottom, right, c] - sums[bottom, left, c] - sums[top, right, c]
            means[c] = np.uint32(box + sums[top, left, c]) * share
        red, green, blue = means[0], means[1], means[2]
        red_green, yellow_blue = (red - green) * 2**-0.5, (red + green - 2 * blue) * 6**-0.5
        gain = weight / np.sqrt(np.sqrt(red_green**2 + yellow_blue**2) + SOFTENING)
        out[i, column] = _byte(weight * 0.7 * ((red + green + blue) / 3 - 0.5))
        out[i, column + 1], out[i, column + 2] = _byte(gain * red_green), _byte(gain * yellow_blue)
