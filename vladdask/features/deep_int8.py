"""Linear layers in 8-bit integers, with no calibration data.

Each row x of the input is coded on its own range, x = low + step q, so that no token depends on
another. With weights W = scale V for each output, x W = scale (step q V + low sum(V)).
"""

import numpy as np
import torch

from vladdask.arrays import Array
from vladdask.compiled import kernel

# Before VNNI, x86 adds pairs of products in 16 bits, and 2 * 255 * 63 is the most that fits.
# Every processor uses this range, so that all compute the same integers.
WEIGHT_RANGE = 63


def int8_available() -> bool:
    return torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")


class Int8Linear(torch.nn.Module):  # type: ignore[misc]
    """Stands in for a `Linear` with a bias, and rescales the `LayerNorm` that feeds it, if any."""

    def __init__(self, linear: torch.nn.Linear, norm: torch.nn.LayerNorm | None = None) -> None:
        super().__init__()
        weight, bias = linear.weight, linear.bias
        if norm is not None:
            weight, bias = _balance(weight, bias, norm)
        self.scales = _peaks(weight) / WEIGHT_RANGE
        codes = (weight / self.scales[:, None]).round().to(torch.int8)
        self.packed = torch.ops.onednn.qlinear_prepack(codes, None)
        self.zero_points = torch.zeros(len(codes), dtype=torch.int64)
        self.sums = (codes.sum(1) * self.scales).numpy()
        self.bias = bias.numpy().copy()

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        rows = tokens.reshape(-1, tokens.shape[-1]).contiguous().numpy()
        codes, lows, steps = _quantise_rows(rows)
        products = torch.ops.onednn.qlinear_pointwise(
            *(torch.from_numpy(codes), 1.0, 0),
            *(self.packed, self.scales, self.zero_points, None),
            *(1.0, 0, torch.float32, "none", [], ""),
        )
        _restore_rows(products.numpy(), lows, steps, self.sums, self.bias)
        return products.reshape(*tokens.shape[:-1], -1)


def _balance(
    weight: torch.Tensor, bias: torch.Tensor, norm: torch.nn.LayerNorm
) -> tuple[torch.Tensor, torch.Tensor]:
    """Share each channel's scale evenly between the norm and the weights, keeping their product.

    A few large channels would otherwise use up the range of the one or of the other.
    """
    weight, bias = weight * norm.weight, bias + weight @ norm.bias
    share = (weight / _peaks(weight)[:, None]).square().mean(0).clamp(min=1e-12) ** 0.25
    norm.weight.copy_(share)
    norm.bias.zero_()
    return weight / share, bias


def _peaks(weight: torch.Tensor) -> torch.Tensor:
    return weight.abs().amax(1).clamp(min=1e-20)


@kernel
def _quantise_rows(rows: Array) -> tuple[Array, Array, Array]:
    codes = np.empty(rows.shape, np.uint8)
    lows, steps = np.empty(len(rows), np.float32), np.empty(len(rows), np.float32)
    bits = rows.view(np.int32)
    ends = np.empty(2, np.int32)
    for r in range(len(rows)):
        # Integer minima vectorise and float ones do not. Flipping all but the sign bit of the
        # negative floats puts their bit patterns in order, and flipping again restores them.
        least, most = np.int32(2**31 - 1), np.int32(-(2**31))
        for c in range(rows.shape[1]):
            ordered = _flip_negative(bits[r, c])
            least, most = min(least, ordered), max(most, ordered)
        ends[0], ends[1] = _flip_negative(least), _flip_negative(most)
        low, high = ends.view(np.float32)[0], ends.view(np.float32)[1]
        lows[r], steps[r] = low, max((high - low) / 255, 1e-20)
        inverse = np.float32(1) / steps[r]
        for c in range(rows.shape[1]):
            codes[r, c] = np.int32((rows[r, c] - low) * inverse + np.float32(0.5))
    return codes, lows, steps


@kernel
def _flip_negative(bits: np.int32) -> np.int32:
    return np.int32(bits ^ 0x7FFFFFFF) if bits < 0 else bits


@kernel
def _restore_rows(products: Array, lows: Array, steps: Array, sums: Array, bias: Array) -> None:
    for r in range(len(products)):
        low, step = lows[r], steps[r]
        for c in range(products.shape[1]):
            products[r, c] = step * products[r, c] + low * sums[c] + bias[c]
