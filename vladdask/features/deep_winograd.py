"""3 x 3 convolutions in a quarter of the multiplications: Winograd's F(4 x 4, 3 x 3).

After Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks". A 6 x 6 tile d and a
filter g give 4 x 4 outputs as A [(G g G') * (B d B')] A', where * is elementwise. Summed over the
input channels, each of the 36 elements is one matrix product. The result is exact but for rounding.
"""

import numpy as np
import torch

from vladdask.arrays import Array
from vladdask.compiled import kernel

B = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    np.float32,
)
G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
A = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32
)
# With fewer channels, transforming the tiles costs more than the products save.
MIN_CHANNELS = 32


class WinogradConvolution(torch.nn.Module):  # type: ignore[misc]
    """Stands in, on the CPU, for a `Conv2d` that `suits`. Fastest on channels-last tensors."""

    def __init__(self, convolution: torch.nn.Conv2d) -> None:
        super().__init__()
        n_out, n_in = convolution.weight.shape[:2]
        taps = convolution.weight.permute(2, 3, 1, 0).reshape(9, -1)
        self.filters = (torch.from_numpy(np.kron(G, G)).float() @ taps).reshape(36, n_in, n_out)
        bias = torch.zeros(n_out) if convolution.bias is None else convolution.bias
        self.bias = bias.numpy().copy()

    @staticmethod
    def suits(module: torch.nn.Module) -> bool:
        return (
            type(module) is torch.nn.Conv2d
            and module.kernel_size == (3, 3)
            and module.stride == module.padding == module.dilation == (1, 1)
            and module.padding_mode == "zeros"
            and module.groups == 1
            and min(module.in_channels, module.out_channels) >= MIN_CHANNELS
        )

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        maps = batch.permute(0, 2, 3, 1).contiguous().numpy()
        count, height, width, n_in = maps.shape
        n_out = len(self.bias)
        # NumPy asks for huge pages and torch does not: page faults would take a fifth of the time.
        result = np.empty((count, height, width, n_out), np.float32)
        corners = np.mgrid[:count, :height:4, :width:4].reshape(3, -1).T.copy()
        # As many tiles as channels repay reading the filters, and few enough stay in the cache.
        blocks = np.array_split(corners, max(1, len(corners) // max(n_in, 128)))
        # An odd number of rows keeps the 36 planes from falling in the same cache sets.
        tiles = np.zeros((36, len(blocks[0]) | 1, n_in), np.float32)
        products = np.empty((36, len(blocks[0]) | 1, n_out), np.float32)
        for block in blocks:
            _gather_tiles(maps, block, tiles)
            torch.bmm(torch.from_numpy(tiles), self.filters, out=torch.from_numpy(products))
            _scatter_tiles(products, block, self.bias, result)
        return torch.from_numpy(result).permute(0, 3, 1, 2)


@kernel
def _mix(weights: Array, rows: Array, out: Array) -> None:
    """out = weights @ rows, for six rows."""
    w0, w1, w2, w3, w4, w5 = weights[0], weights[1], weights[2], weights[3], weights[4], weights[5]
    for c in range(len(out)):
        first = w0 * rows[0, c] + w1 * rows[1, c] + w2 * rows[2, c]
        out[c] = first + w3 * rows[3, c] + w4 * rows[4, c] + w5 * rows[5, c]


@kernel
def _gather_tiles(maps: Array, corners: Array, tiles: Array) -> None:
    """B d B' of the zero-padded tile d around each (image, top, left) corner."""
    _, height, width, channels = maps.shape
    tile = np.empty((6, 6, channels), np.float32)
    half = np.empty((6, channels), np.float32)
    tile_rows, half_row = tile.reshape(6, -1), half.reshape(-1)
    for t in range(len(corners)):
        for i in range(6):
            for j in range(6):
                y, x = corners[t, 1] + i - 1, corners[t, 2] + j - 1
                if 0 <= y < height and 0 <= x < width:
                    pixel = maps[corners[t, 0], y, x]
                    for c in range(channels):
                        tile[i, j, c] = pixel[c]
                else:
                    tile[i, j] = 0
        for i in range(6):
            _mix(B[i], tile_rows, half_row)
            for j in range(6):
                _mix(B[j], half, tiles[6 * i + j, t])


@kernel
def _scatter_tiles(products: Array, corners: Array, bias: Array, maps: Array) -> None:
    """A m A' + bias of each tile m, less what hangs over the edge of the map."""
    _, height, width, channels = maps.shape
    tile = np.empty((6, 6, channels), np.float32)
    half = np.empty((6, channels), np.float32)
    tile_rows, half_row = tile.reshape(6, -1), half.reshape(-1)
    for t in range(len(corners)):
        image, top, left = corners[t, 0], corners[t, 1], corners[t, 2]
        for i in range(6):
            for j in range(6):
                for c in range(channels):
                    tile[i, j, c] = products[6 * i + j, t, c]
        # Column 1 of A is all ones, so this element reaches every output once.
        for c in range(channels):
            tile[1, 1, c] += bias[c]
        for i in range(min(4, height - top)):
            _mix(A[i], tile_rows, half_row)
            for j in range(min(4, width - left)):
                _mix(A[j], half, maps[image, top + i, left + j])
