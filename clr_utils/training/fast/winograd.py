"""3×3 convolutions with up to a quarter of the multiplications (Lavin and Gray, 2016).

Convolving is multiplying polynomials, which can be done by multiplying their values at a few
points. A tile of m×m outputs then takes (m + 2)² products for each pair of channels, in place of
9m². Moving tiles to those points and back costs the same for each channel, so wide layers gain
most. On a CPU, PyTorch's own convolution does every multiplication.
"""

import math
from functools import cache
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

POINTS = (0, 1, -1, 2, -0.5)
"""With infinity. These keep float32's error to a few parts in a million; more points would not."""
SIDES = (2, 3, 4)
# Measured costs, in multiplications. They choose the layers to take over, and their tiles' side.
# A layer that trains moves each value twice for three products, and a frozen one for two.
MOVING_A_VALUE = {"trained": 70, "frozen": 105}
MOVING_A_WEIGHT = 20
TILES_IN_CACHE = 256
"""How many tiles a thread works on at once, unless the weights are larger than those."""


def gains(x: Tensor, weight: Tensor, stride: Any, padding: Any) -> bool:
    if (weight.shape[2:], stride, padding, x.dtype) != ((3, 3), (1, 1), (1, 1), torch.float32):
        return False
    return min(_cost(x, weight, side) for side in SIDES) < x[:, 0].numel() * weight.numel()


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, *_: Any) -> Tensor:
    """`F.conv2d` of a 3×3 kernel, with a stride and a padding of one."""
    side = min(SIDES, key=lambda side: _cost(x, weight, side))
    of_inputs, of_weights, to_outputs = _transforms(side)
    (outputs, inputs), (tall, wide) = weight.shape[:2], x.shape[2:]
    filters = _mix(of_weights, weight.permute(0, 2, 3, 1).flatten(1, 2))
    at_once = max(TILES_IN_CACHE * torch.get_num_threads(), 2 * inputs)
    parts = []
    for images in x.permute(0, 2, 3, 1).chunk(math.ceil(len(x) * _tiles(x, side) / at_once)):
        to_tiles, to_pixels = _places(len(images), tall, wide, side)
        pixels = F.pad(images.flatten(0, 2), (0, 0, 1, 0))  # row 0 is the padding
        tiles = pixels.index_select(0, to_tiles).view(-1, len(of_inputs), inputs)
        products = _Products.apply(_mix(of_inputs, tiles).transpose(0, 1), filters.transpose(0, 1))
        done = _mix(to_outputs, products.transpose(0, 1))
        parts.append(done.flatten(0, 1).index_select(0, to_pixels))
    y = torch.cat(parts).view(len(x), tall, wide, outputs)
    return (y if bias is None else y + bias).permute(0, 3, 1, 2)


class _Products(torch.autograd.Function):
    """`tiles @ filters.mT`. Autograd's own gradient for the filters has to be transposed."""

    generate_vmap_rule = True

    @staticmethod
    def forward(tiles: Tensor, filters: Tensor) -> Tensor:
        return tiles @ filters.mT

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, Tensor], output: Tensor) -> None:
        tiles, filters = inputs
        ctx.save_for_backward(tiles if filters.requires_grad else None, filters)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor | None]:
        tiles, filters = ctx.saved_tensors
        return grad @ filters, None if tiles is None else grad.mT @ tiles


def _tiles(x: Tensor, side: int) -> int:
    return math.ceil(x.shape[2] / side) * math.ceil(x.shape[3] / side)


def _cost(x: Tensor, weight: Tensor, side: int) -> int:
    outputs, inputs = weight.shape[:2]
    moving = MOVING_A_VALUE["trained" if weight.requires_grad else "frozen"]
    a_tile = inputs * outputs + moving * (inputs + outputs)
    a_point = len(x) * _tiles(x, side) * a_tile + MOVING_A_WEIGHT * inputs * outputs
    return (side + 2) ** 2 * a_point


def _mix(matrix: Tensor, stack: Tensor) -> Tensor:
    """`matrix @ stack`, a slice at a time. As one thin product, it gains little from threads."""
    return torch.bmm(matrix.expand(len(stack), -1, -1), stack)


@cache
def _transforms(side: int) -> tuple[Tensor, ...]:
    """The matrices that take a flat tile, and a flat kernel, to the points; and the one back."""
    points = torch.tensor(POINTS[: side + 1], dtype=torch.float64)

    def values(terms: int) -> Tensor:
        """From a polynomial's coefficients to its values. The one at infinity is the last term."""
        return torch.cat([points[:, None] ** torch.arange(terms), torch.eye(terms)[-1:]])

    along_a_row = (values(side + 2).inverse().T, values(3), values(side).T)
    return tuple(torch.kron(m, m).float() for m in map(Tensor.contiguous, along_a_row))


def _places(images: int, tall: int, wide: int, side: int) -> tuple[Tensor, Tensor]:
    """The pixel at each place of each input tile, and each pixel's place among the output tiles."""
    pixels = torch.arange(1, images * tall * wide + 1).view(images, tall, wide)
    padded = F.pad(pixels, (1, 1 + -wide % side, 1, 1 + -tall % side))
    tiles = padded.unfold(1, side + 2, side).unfold(2, side + 2, side)
    grid = tiles.shape[:3]
    places = torch.arange(side * side * grid.numel()).view(*grid, side, side)
    laid_out = places.transpose(2, 3).reshape(images, grid[1] * side, grid[2] * side)
    return tiles.flatten(), laid_out[:, :tall, :wide].flatten()
