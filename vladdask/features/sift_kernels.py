"""The inner loops of dense SIFT at one scale.

Images are flat float32 arrays with `SLACK` spare values at the end, so that no loop needs a tail.
The eight orientations of a bin lie side by side and make one vector.
"""

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel
from vladdask.lanes import convert, load, minimum, splat, store, total

SLACK = 64
QUADRANT = 128
"""Gradient directions that are told apart in each quarter turn."""
CLAMP = 0.2


@kernel
def _convolve(source: Array, stride: int, taps: Array, out: Array, count: int) -> None:
    """out[i] = sum of taps[k] source[i + k stride]. It only looks ahead, so it works in place."""
    for i in range(0, count, SLACK):
        value = load(source, i, SLACK) * taps[0]
        for k in range(1, len(taps)):
            value += load(source, i + k * stride, SLACK) * taps[k]
        store(out, i, value)


@kernel
def smooth(gray: Array, taps: Array) -> Array:
    """The blurred picture, its edges repeated outwards. Rows are len(taps) - 1 values longer."""
    height, width = gray.shape
    radius = len(taps) // 2
    pitch = width + 2 * radius
    image = np.empty((height + 2 * radius) * pitch + SLACK, np.float32)
    for y in range(height + 2 * radius):
        source, row = gray[min(max(y - radius, 0), height - 1)], image[y * pitch :]
        inside = row[radius:]
        for x in range(width):
            inside[x] = source[x]
        for x in range(radius):
            row[x], inside[width + x] = source[0], source[width - 1]
    for i in range(1, SLACK + 1):
        image[-i] = 0
    _convolve(image, pitch, taps, image, height * pitch)
    _convolve(image, 1, taps, image, height * pitch)
    return image[: height * pitch].reshape(height, pitch)


@kernel
def _polar(dx: float, dy: float) -> tuple[float, np.int32]:
    """A gradient's length, and its direction as a row of the orientation table.

    dy / (|dx| + |dy|) grows with the angle on each side of the vertical, and needs no arctangent.
    """
    rise = dy / (abs(dx) + abs(dy) + np.float32(1e-20))
    side = np.float32(3 * QUADRANT + 1.5) if dx < 0 else np.float32(QUADRANT + 0.5)
    return np.sqrt(dx * dx + dy * dy), np.int32(rise * np.float32(QUADRANT) + side)


@kernel
def _gradients(image: Array, y: int, width: int, pad: int, lengths: Array, angles: Array) -> None:
    """Row `y`'s gradients, one-sided at the picture's edges, and repeated `pad` times beyond."""
    above, below = max(y - 1, 0), min(y + 1, len(image) - 1)
    up, row, down = image[above], image[y], image[below]
    half, vertical = np.float32(0.5), np.float32(1 / (below - above))
    inner_lengths, inner_angles = lengths[pad + 1 :], angles[pad + 1 :]
    for x in range(width - 2):
        dx, dy = (row[x + 2] - row[x]) * half, (down[x + 1] - up[x + 1]) * vertical
        inner_lengths[x], inner_angles[x] = _polar(dx, dy)
    last = width - 1
    left = _polar(row[1] - row[0], (down[0] - up[0]) * vertical)
    right = _polar(row[last] - row[last - 1], (down[last] - up[last]) * vertical)
    for x in range(pad + 1):
        lengths[x], angles[x] = left
        lengths[pad + last + x], angles[pad + last + x] = right


@kernel
def pool(
    image: Array, width: int, size: int, spacing: int, orientations: Array, triangle: Array
) -> Array:
    """Orientation histograms, (rows, columns, 8), pooled by a triangle of half-width `size`.

    Entry [1 + i, 1 + j] is centred on pixel (i spacing, j spacing). Each gradient is shared
    bilinearly between four nodes of that grid. A triangle over the nodes then gives exactly the
    wider triangle over the pixels, because `spacing` divides `size`.
    """
    height = len(image)
    rows, columns = (height - 1 + 2 * size) // spacing, (width - 1 + 2 * size) // spacing
    pitch = 8 * columns
    nodes = np.zeros((rows + 1) * pitch + 2 * SLACK, np.float32)
    lengths, angles = np.empty(width + 2 * size, np.float32), np.empty(width + 2 * size, np.int32)
    zero, share = splat(np.float32(0), 8), np.float32(1 / spacing)
    for y in range(rows * spacing):
        if y == 0 or size < y < height + size:
            _gradients(image, max(y - size, 0), width, size, lengths, angles)
        lower = np.float32(y % spacing) * share
        upper = np.float32(1) - lower
        at, carried, x = y // spacing * pitch, zero, np.uint64(0)
        for _ in range(columns):
            # The running total of running totals weighs each pixel by its nearness to the node.
            run = ramp = zero
            for _ in range(spacing):
                run += load(orientations, 8 * angles[x], 8) * lengths[x]
                ramp += run
                x += np.uint64(1)
            node = carried + ramp * share
            carried = run - ramp * share
            store(nodes, at, load(nodes, at, 8) + node * upper)
            store(nodes, at + pitch, load(nodes, at + pitch, 8) + node * lower)
            at += 8
    if len(triangle) > 1:
        count = (rows + 2 - len(triangle)) * pitch
        _convolve(nodes, pitch, triangle, nodes, count)
        _convolve(nodes, 8, triangle, nodes, count)
    return nodes[: rows * pitch].reshape(rows, columns, 8)


@kernel
def _gather(
    nodes: Array, corner: int, down: int, across: int, window: Array, patch: Array
) -> tuple[float, float]:
    """Fills `patch` with its 16 weighted bins. Returns their sum and the sum of their squares."""
    mass = energy = splat(np.float32(0), 8)
    for i in range(4):
        for j in range(4):
            value = load(nodes, corner + i * down + j * across, 8) * window[4 * i + j]
            store(patch, 32 * i + 8 * j, value)
            mass += value
            energy += value * value
    return total(mass), total(energy)


@kernel
def describe(
    nodes: Array,
    size: int,
    step: int,
    window: Array,
    threshold: float,
    xs: Array,
    ys: Array,
    descriptors: Array,
    positions: Array,
    contrasts: Array,
) -> int:
    """Writes the patches whose contrast passes `threshold`, row by row, and returns their number.

    `size` and `step` count nodes. `xs` and `ys` are the centres of the columns and rows of
    patches. A row takes three passes, so that no patch waits for its own square roots.
    """
    pitch, width = 8 * nodes.shape[1], descriptors.shape[1]
    patches, factors = np.empty((len(xs), 128), np.float32), np.empty(len(xs), np.float32)
    count = 0
    for i in range(len(ys)):
        kept = 0
        for j in range(len(xs)):
            corner = (1 + i * step) * pitch + 8 * (1 + j * step)
            mass, energy = _gather(nodes, corner, size * pitch, 8 * size, window, patches[kept])
            factors[kept] = np.float32(CLAMP) * np.sqrt(energy)
            positions[count + kept, 0], positions[count + kept, 1] = xs[j], ys[i]
            contrasts[count + kept] = mass
            kept += mass > threshold
        for j in range(kept):
            clamped = minimum(load(patches, 128 * j, 128), factors[j])
            store(patches, 128 * j, clamped)
            factors[j] = np.float32(512) / np.sqrt(total(clamped * clamped))
        for j in range(kept):
            for k in range(0, 128, 32):
                scaled = load(patches, 128 * j + k, 32) * factors[j]
                store(descriptors, width * (count + j) + k, convert(scaled, np.uint8))
        count += kept
    return count
