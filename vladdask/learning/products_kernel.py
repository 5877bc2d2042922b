"""The compiled loops behind `learning.products`."""

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel
from vladdask.lanes import REGISTER, convert, load, pair_products, reinterpret, splat, store

# A tile's twelve registers of sums hide a product's latency, and leave room for its operands.
BAND = 6
STRIP = 2 * REGISTER
# Dimensions widened to int16 at a time, so that the operands stay in the cache.
DEPTH = 1024
# Dimensions of a weighted sum that stay in registers.
RUN = 64


@kernel
def _aligned(size: int) -> Array:
    """Zero bytes that start on a cache line, so that no vector load straddles two."""
    spare = np.zeros(size + 64, np.uint8)
    start = -np.int64(spare.ctypes.data) % 64
    return spare[start : start + size]


@kernel
def _widen(codes: Array, first: int, start: int, depth: int, rows: Array) -> None:
    for row in range(min(len(rows), len(codes) - first)):
        source, target = codes[first + row, start : start + depth], rows[row]
        for place in range(depth):
            target[place] = source[place]
        target[depth : depth + depth % 2] = 0


@kernel
def _interleave(pairs: Array, count: int, strip: Array) -> None:
    for pair in range(count):
        for column in range(STRIP):
            strip[pair, column] = pairs[column, pair]


@kernel
def _multiply(lefts: Array, strip: Array, count: int, first: int, sums: Array) -> None:
    """Add to `sums` the products of a strip with the rows from `first` on, a pair at a time."""
    for row in range(first, len(lefts), BAND):
        a = b = c = d = e = f = splat(np.int32(0), STRIP)
        for pair in range(count):
            column = reinterpret(load(strip, pair * STRIP, STRIP), np.int16)
            a += pair_products(reinterpret(splat(lefts[row, pair], STRIP), np.int16), column)
            b += pair_products(reinterpret(splat(lefts[row + 1, pair], STRIP), np.int16), column)
            c += pair_products(reinterpret(splat(lefts[row + 2, pair], STRIP), np.int16), column)
            d += pair_products(reinterpret(splat(lefts[row + 3, pair], STRIP), np.int16), column)
            e += pair_products(reinterpret(splat(lefts[row + 4, pair], STRIP), np.int16), column)
            f += pair_products(reinterpret(splat(lefts[row + 5, pair], STRIP), np.int16), column)
        place = row * STRIP
        for found in (a, b, c, d, e, f):
            store(sums, place, load(sums, place, STRIP) + found)
            place += STRIP


@kernel
def tiled_products(left: Array, right: Array, start: int, stop: int, same: bool) -> Array:
    """int32 left @ right.T over some dimensions. If the two are the `same`, half is mirrored."""
    rows, strips = -(-len(left) // BAND) * BAND, -(-len(right) // STRIP)
    pitch = min(DEPTH, stop - start + (stop - start) % 2)
    sums = np.zeros((strips, rows, STRIP), np.int32)
    lefts = _aligned(rows * pitch * 2).view(np.int16).reshape(rows, pitch)
    rights = _aligned(STRIP * pitch * 2).view(np.int16).reshape(STRIP, pitch)
    strip = _aligned(STRIP * pitch * 2).view(np.int32).reshape(pitch // 2, STRIP)
    for low in range(start, stop, DEPTH):
        depth = min(DEPTH, stop - low)
        _widen(left, 0, low, depth, lefts)
        for s in range(strips):
            _widen(right, s * STRIP, low, depth, rights)
            _interleave(rights.view(np.int32), (depth + 1) // 2, strip)
            first = s * STRIP // BAND * BAND if same else 0
            _multiply(lefts.view(np.int32), strip, (depth + 1) // 2, first, sums[s])
    products = np.empty((len(left), len(right)), np.int32)
    for s in range(strips):
        low, columns = s * STRIP, min(STRIP, len(right) - s * STRIP)
        for row in range(low if same else 0, len(left)):
            if columns == STRIP:
                store(products, row * len(right) + low, load(sums[s], row * STRIP, STRIP))
            else:
                for column in range(columns):
                    products[row, low + column] = sums[s, row, column]
            if same:
                for column in range(columns):
                    products[low + column, row] = sums[s, row, column]
    return products


@kernel
def squared_lengths(codes: Array) -> Array:
    squares = np.zeros(len(codes), np.int64)
    for row in range(len(codes)):
        for low in range(0, codes.shape[1], 64 * DEPTH):
            values, found = codes[row, low : low + 64 * DEPTH], np.int32(0)
            for place in range(len(values)):
                found = np.int32(found + values[place] * values[place])
            squares[row] += found
    return squares


@kernel
def add_dense_sums(codes: Array, pairs: Array, steps: Array, sums: Array) -> None:
    """Add to sum k the rows times the int16 factors in pairs[k], and times steps[k]."""
    count, strips = pairs.shape[1], 4 * RUN // STRIP
    packed = _aligned(strips * count * STRIP * 4).view(np.int32).reshape(strips, count, STRIP)
    found = np.empty((strips, len(pairs), STRIP), np.int32)
    line, floats = np.zeros(4 * RUN, np.int32), np.empty(4 * RUN, np.float32)
    for low in range(0, codes.shape[1], 4 * RUN):
        high = min(low + 4 * RUN, codes.shape[1])
        for pair in range(count):
            even, odd = (
                codes[2 * pair, low:high],
                codes[min(2 * pair + 1, len(codes) - 1), low:high],
            )
            for place in range(len(even)):
                line[place] = even[place] & 0xFFFF | odd[place] << 16
            for s in range(strips):
                store(packed, (s * count + pair) * STRIP, load(line, s * STRIP, STRIP))
        found[:] = 0
        for s in range(-(-(high - low) // STRIP)):
            _multiply(pairs, packed[s], count, 0, found[s])
        for k in range(len(sums)):
            for s in range(strips):
                values = convert(load(found, (s * len(pairs) + k) * STRIP, STRIP), np.float32)
                store(floats, s * STRIP, values * steps[k])
            target = sums[k, low:high]
            for place in range(len(target)):
                target[place] += floats[place]


@kernel
def add_sparse_sums(codes: Array, starts: Array, rows: Array, factors: Array, sums: Array) -> None:
    """Add to sum k the `rows` from starts[k] to starts[k + 1], times their `factors`."""
    width = codes.shape[1]
    whole = width - width % RUN
    floats = _aligned(len(codes) * DEPTH).view(np.float32).reshape(len(codes), DEPTH // 4)
    for low in range(0, whole, DEPTH // 4):
        depth = min(DEPTH // 4, whole - low)
        for row in range(len(codes)):
            for run in range(0, depth, RUN):
                values = convert(load(codes, row * width + low + run, RUN), np.float32)
                store(floats, run * len(codes) + row * RUN, values)
        for k in range(len(sums)):
            for run in range(0, depth if starts[k] < starts[k + 1] else 0, RUN):
                found = load(sums, k * width + low + run, RUN)
                for entry in range(starts[k], starts[k + 1]):
                    values = load(floats, run * len(codes) + rows[entry] * RUN, RUN)
                    found += values * factors[entry]
                store(sums, k * width + low + run, found)
    for k in range(len(sums)):
        for entry in range(starts[k], starts[k + 1]):
            for place in range(whole, width):
                sums[k, place] += factors[entry] * codes[rows[entry], place]
