"""Convolutions of small feature maps, as matrix products.

On a CPU, PyTorch's convolution rearranges its weights on every call, and their gradient on the way
back. In a network's last layers that takes longer than the arithmetic. A channels-last weight is
already a matrix with a row for each filter, so it is cheaper to rearrange the input into patches.
This pays in bfloat16, for weights that train and are no smaller than their patches.
"""

from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor


def gains(x: Tensor, weight: Tensor, stride: Any, padding: Any) -> bool:
    return weight.requires_grad and x[:, 0, :: stride[0], :: stride[1]].numel() <= len(weight)


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, stride: Any, padding: Any) -> Tensor:
    """`F.conv2d` without dilation or groups."""
    padded = F.pad(x.permute(0, 2, 3, 1), (0, 0, padding[1], padding[1], padding[0], padding[0]))
    tall, wide = weight.shape[2:]
    down, across = padded.shape[1] - tall + 1, padded.shape[2] - wide + 1
    taps = [
        padded[:, row : row + down : stride[0], column : column + across : stride[1]]
        for row, column in product(range(tall), range(wide))
    ]
    filters = weight.permute(0, 2, 3, 1).flatten(1)
    return F.linear(torch.cat(taps, dim=3), filters, bias).permute(0, 3, 1, 2)
