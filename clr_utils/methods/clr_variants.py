"""The three variants in the CLR paper's appendix. Each also reprograms the 1×1 convolutions."""

import torch
from torch import Tensor, nn

from clr_utils.methods.clr import CLR, CLRLayer


class Blend(CLRLayer):
    """A·K(x) + (1 − A)·x, the paper's Equation 2, with one A for each channel.

    K starts as the identity and A at one half. With A at zero too, neither would ever get a
    gradient. The authors' code avoids that differently: it computes x + A·K(x), from a random K.
    """

    def __init__(self, channels: int) -> None:
        super().__init__(channels)
        self.share = nn.Parameter(torch.full((channels,), 0.5))
        self.register_buffer("identity", self.weight[:1].detach().clone(), persistent=False)

    def forward(self, input: Tensor) -> Tensor:
        # The blend is linear, so blending the kernels gives the same for far less arithmetic.
        kernels = torch.lerp(self.get_buffer("identity"), self.weight, self.share.view(-1, 1, 1, 1))
        return self._conv_forward(input, kernels, None)


class Full(CLR):
    """A 3×3 kernel after every convolution."""

    @staticmethod
    def layer_for(conv: nn.Conv2d) -> CLRLayer:
        return CLRLayer(conv.out_channels)


class Reduced(CLR):
    """As CLR, with one scale for each channel after a 1×1 convolution."""

    @staticmethod
    def layer_for(conv: nn.Conv2d) -> CLRLayer:
        return CLRLayer(conv.out_channels, 1 if conv.kernel_size == (1, 1) else 3)


class Mixed(CLR):
    """After every convolution, a learned blend of the reprogrammed map and the original."""

    @staticmethod
    def layer_for(conv: nn.Conv2d) -> CLRLayer:
        return Blend(conv.out_channels)
