"""Layers that several tasks share through masks."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from clr_utils.models.conv import Conv


def pack(mask: Tensor) -> Tensor:
    return torch.from_numpy(np.packbits(mask.cpu().numpy()))


def unpack(packed: Tensor, shape: Sequence[int]) -> Tensor:
    bits = np.unpackbits(packed.cpu().numpy(), count=math.prod(shape))
    return torch.from_numpy(bits).view(*shape).bool()


class MaskedConv(Conv):
    """A convolution whose weights are each either free, and trained, or fixed by an earlier task.

    `fixed` is a buffer that no optimizer sees, so momentum and weight decay cannot move it.
    `mask` holds the weights that the active task uses.
    """

    fixed: Tensor
    free: Tensor
    mask: Tensor

    def __init__(self, like: nn.Conv2d, inputs: int | None = None, outputs: int | None = None):
        inputs, outputs = inputs or like.in_channels, outputs or like.out_channels
        geometry: tuple = (like.kernel_size, like.stride, like.padding)
        super().__init__(inputs, outputs, *geometry, bias=False)  # type: ignore[misc]
        self.register_buffer("fixed", torch.zeros_like(self.weight))
        self.register_buffer("free", torch.ones_like(self.weight, dtype=torch.bool))
        self.register_buffer("mask", torch.ones_like(self.free), persistent=False)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)

    def values(self) -> Tensor:
        """Every weight, used or not."""
        return torch.where(self.free, self.weight, self.fixed)

    def used(self) -> Tensor:
        """The weights of the active task, with zeros for the rest."""
        return torch.where(self.mask, self.values(), 0)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.used(), None)

    @torch.no_grad()
    def redraw(self) -> None:
        """Start a task: new values for the free weights, and every weight in use."""
        fresh = nn.init.kaiming_normal_(torch.empty(self.weight.shape), mode="fan_out")
        self.weight.copy_(fresh)
        self.mask.fill_(True)

    @torch.no_grad()
    def prune(self, share: float) -> None:
        """Of the free weights in use, keep the largest: at most `share` of all the free ones."""
        candidates = self.mask & self.free
        quota = math.ceil(round(share * int(self.free.count_nonzero()), 6))
        if quota < candidates.count_nonzero():
            sizes = torch.where(candidates, self.weight.abs(), -1).cpu().numpy().ravel()
            kept = np.zeros(len(sizes), bool)
            kept[np.argpartition(sizes, -quota)[-quota:]] = True
            self.mask &= ~self.free | torch.from_numpy(kept).view(self.mask.shape).to(
                self.mask.device
            )

    @torch.no_grad()
    def claim(self) -> float:
        """End a task: fix the free weights that it uses. Returns their share of the layer."""
        claimed = self.mask & self.free
        self.fixed.copy_(torch.where(claimed, self.weight, self.fixed))
        self.free &= ~claimed
        return int(claimed.sum()) / claimed.numel()

    def packed_mask(self) -> Tensor:
        """The mask at one bit a weight."""
        return pack(self.mask)

    def unpack_mask(self, packed: Tensor) -> None:
        self.mask.copy_(unpack(packed, self.mask.shape))


class GatedNorm(nn.BatchNorm2d):
    """BatchNorm whose dead channels give exactly zero."""

    alive: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.register_buffer("alive", torch.ones(channels, dtype=torch.bool))

    def forward(self, input: Tensor) -> Tensor:
        assert self.momentum is not None
        scale, shift = self.weight * self.alive, self.bias * self.alive
        statistics = (self.running_mean, self.running_var)
        return F.batch_norm(
            input, *statistics, scale, shift, self.training, self.momentum, self.eps
        )
