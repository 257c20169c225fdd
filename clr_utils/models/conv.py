"""A convolution that is safe to train with very few channels."""

import torch.nn.functional as F
from torch import Tensor, nn

VECTOR = 16
"""The most float32 channels that a CPU works on at once."""


class Conv(nn.Conv2d):
    """A strided 1×1 convolution of few channels picks its pixels first, and then takes no stride.

    Otherwise, on a CPU with AVX2, its weights' gradient is written past the end of a buffer:
    https://github.com/uxlfoundation/oneDNN/issues/6035
    """

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        if (self.kernel_size, self.padding) != ((1, 1), (0, 0)) or self.in_channels >= VECTOR:
            return super()._conv_forward(input, weight, bias)
        down, across = self.stride
        return F.conv2d(input[..., ::down, ::across], weight, bias, groups=self.groups)
