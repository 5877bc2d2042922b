"""From the cells' residual sums to an image's unit vector."""

from collections.abc import Callable

import numpy as np

from vladdask.arrays import Array
from vladdask.compiled import kernel
from vladdask.encoding.fixed_point import RUN
from vladdask.lanes import convert, load, minimum, reinterpret, splat, store, total

MANTISSA = 2**23 - 1
MAGNITUDE = 2**31 - 1
ONE = 127 * 2**23
"""The bits of 1 as a float32."""


def _bend(curve: Callable[[Array], Array], terms: int) -> tuple[float, ...]:
    """The polynomial p for which t + t (1 - t) p(t) is nearest to `curve`, in mantissa units."""
    t = np.linspace(0, 1, 64)
    basis = (t * (1 - t))[:, None] * np.vander(t, terms, increasing=True)
    return tuple(np.linalg.lstsq(basis, (curve(t) - t) * 2**23)[0].tolist())


LOG, EXP = _bend(lambda t: np.log2(1 + t), 4), _bend(lambda t: 2**t - 1, 3)


def normalise(sums: Array, members: Array, width: int, power: float, word_norm: float) -> Array:
    """`sums` is (cells, words, padded width), and `members` says which cells each region has."""
    regions, squares = _powers(sums, members, width, float(power))
    gains = _inverse_root(squares) ** word_norm
    gains *= _inverse_root((squares * gains**2).sum(axis=1, keepdims=True))
    gains *= _inverse_root((squares * gains**2).sum())
    regions *= gains[:, :, None]
    return regions.ravel()


def _inverse_root(squares: Array) -> Array:
    return 1 / np.sqrt(np.where(squares > 0, squares, np.inf))


@kernel
def _powers(sums: Array, members: Array, width: int, power: float) -> tuple[Array, Array]:
    """Each region's signed powers, (regions, words, width), and each word's sum of squares."""
    _, n_words, pitch = sums.shape
    size = len(members) * n_words * width
    # A word's padding spills over the next word, which is written later.
    regions, squares = (
        np.empty(size + RUN, np.float32),
        np.empty((len(members), n_words), np.float32),
    )
    region = np.empty(n_words * pitch, np.float32)
    for r in range(len(members)):
        for i in range(len(region)):
            region[i] = 0
        for cell in range(len(sums)):
            if members[r, cell]:
                for i in range(0, len(region), RUN):
                    store(region, i, load(region, i, RUN) + load(sums, cell * len(region) + i, RUN))
        if power != 1:
            _signed_power(region, power)
        for word in range(n_words):
            energy = splat(np.float32(0), RUN)
            for k in range(0, pitch, RUN):
                values = load(region, word * pitch + k, RUN)
                store(regions, (r * n_words + word) * width + k, values)
                energy += values * values
            squares[r, word] = total(energy)
    return regions[:size].reshape(len(members), n_words, width), squares


@kernel
def _signed_power(values: Array, power: float) -> None:
    """sign(v) |v|^power in place, to five digits.

    Read as an integer, a float's bits are its base-2 logarithm drawn in straight lines between
    the powers of two. A polynomial in the mantissa t bends those into the curve, and back again.
    """
    for i in range(0, len(values), RUN):
        bits = reinterpret(load(values, i, RUN), np.int32)
        t = convert(bits & MANTISSA, np.float32) * 2.0**-23
        bend = t * (t * -1 + 1) * (((t * LOG[3] + LOG[2]) * t + LOG[1]) * t + LOG[0])
        logarithm = convert((bits & MAGNITUDE) - ONE, np.float32) + bend
        raised = convert(logarithm * power, np.int32) + ONE
        t = convert(raised & MANTISSA, np.float32) * 2.0**-23
        bend = t * (t * -1 + 1) * ((t * EXP[2] + EXP[1]) * t + EXP[0])
        raised += convert(bend, np.int32)
        # Zero has no logarithm, and must stay zero.
        raised = raised * minimum(bits & MAGNITUDE, 1) | bits & ~MAGNITUDE
        store(values, i, reinterpret(raised, np.float32))
