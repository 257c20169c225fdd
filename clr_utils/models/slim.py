"""Cutting dead channels out of a masked network, so that they cost nothing."""

import copy
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from clr_utils.models.channels import Flow, Live, alive_in, trace
from clr_utils.models.conv import Conv
from clr_utils.models.layers import layers_of, replace_layers
from clr_utils.models.masked import GatedNorm, MaskedConv
from clr_utils.models.vresnet import Residual


class Rechannel(nn.Module):
    """Goes from one set of live channels to another. Channels that the input lacks are zero.

    It is a 1×1 convolution of zeros and ones, which trains several times faster than indexing.
    """

    moves: Tensor

    def __init__(self, inputs: Live, outputs: Live) -> None:
        super().__init__()
        moves = np.flatnonzero(outputs)[:, None] == np.flatnonzero(inputs)
        self.register_buffer("moves", torch.from_numpy(moves).float()[..., None, None])

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.moves)


class Pick(nn.Module):
    """`Rechannel` by indexing, for inference: it costs no FLOPs."""

    source: Tensor
    present: Tensor

    def __init__(self, rechannel: Rechannel) -> None:
        super().__init__()
        present, source = rechannel.moves.flatten(1).max(1)
        self.register_buffer("source", source)
        self.register_buffer("present", present)

    def forward(self, x: Tensor) -> Tensor:
        pixels = x.permute(0, 2, 3, 1)
        picked = pixels.flatten(0, 2).index_select(1, self.source).mul_(self.present)
        return picked.view(*pixels.shape[:3], len(self.source)).permute(0, 3, 1, 2)


def cut(tensor: Tensor, kept: Sequence[Live]) -> Tensor:
    """The part of a tensor that lies in the kept channels of its leading axes."""
    for axis, live in enumerate(kept[: tensor.ndim]):
        tensor = tensor.index_select(axis, torch.from_numpy(np.flatnonzero(live)).to(tensor.device))
    return tensor


def _index(kept: Sequence[Live]) -> tuple[Tensor, ...]:
    return tuple(map(torch.from_numpy, np.ix_(*kept)))


class Narrowed:
    """A trainable copy of a masked network with only its live channels, and the same outputs."""

    def __init__(self, full: nn.Module) -> None:
        self.flow: Flow = trace(full, alive_in(full))
        self.pairs: list[tuple[nn.Module, nn.Module, list[Live]]] = []
        """Each layer with weights, its copy, and the channels kept along each axis."""
        self.net = self._copy(full).to(memory_format=torch.channels_last)

    def _copy(self, layer: nn.Module) -> nn.Module:
        inputs, outputs = self.flow[layer]
        if isinstance(layer, nn.Sequential):
            return nn.Sequential(*map(self._copy, layer))
        if isinstance(layer, Residual):
            sides = (layer.branch, layer.shortcut)
            return Residual(*(_then(self._copy(s), self.flow[s][1], outputs) for s in sides))
        if isinstance(layer, MaskedConv):
            conv = MaskedConv(layer, int(inputs.sum()), int(outputs.sum()))
            return self._fill(layer, conv, [outputs, inputs])
        if isinstance(layer, GatedNorm):
            norm = self._fill(layer, GatedNorm(int(outputs.sum())), [outputs])
            return (
                norm
                if (inputs == outputs).all()
                else nn.Sequential(Rechannel(inputs, outputs), norm)
            )
        if isinstance(layer, nn.Flatten):
            return nn.Sequential(Rechannel(inputs, np.ones_like(inputs)), nn.Flatten())
        return copy.deepcopy(layer)

    @torch.no_grad()
    def _fill(self, layer: nn.Module, small: nn.Module, kept: list[Live]) -> nn.Module:
        for name, tensor in (*small.named_parameters(), *small.named_buffers()):
            tensor.copy_(cut(getattr(layer, name), kept))
        self.pairs.append((layer, small, kept))
        return small

    @torch.no_grad()
    def write_back(self) -> None:
        """Copy what training has changed into the full network."""
        for layer, small, kept in self.pairs:
            statistics = ["running_mean", "running_var"] * isinstance(small, GatedNorm)
            for name in [*dict(small.named_parameters()), *statistics]:
                getattr(layer, name)[_index(kept)] = getattr(small, name)

    def cut_from(self, earlier: "Narrowed | None") -> Callable[[int, Tensor], Tensor]:
        """Cuts a tensor shaped like the i-th parameter of an earlier copy, or of the full network.

        Parameters past the network's own, such as a head's, keep their shape.
        """
        kept = self._kept()
        for index, before in enumerate(earlier._kept() if earlier else ()):
            kept[index] = [now[then] for now, then in zip(kept[index], before, strict=True)]
        return lambda index, tensor: cut(tensor, kept[index]) if index < len(kept) else tensor

    def _kept(self) -> list[list[Live]]:
        return [kept for _, small, kept in self.pairs for _ in small.parameters()]


def _then(layer: nn.Module, inputs: Live, outputs: Live) -> nn.Module:
    return layer if (inputs == outputs).all() else nn.Sequential(layer, Rechannel(inputs, outputs))


@torch.no_grad()
def slim(masked: nn.Module) -> nn.Module:
    """The active task's network in plain layers, on the CPU, with BatchNorm folded in."""
    net = Narrowed(masked).net.eval()

    def plain_conv(conv: MaskedConv) -> nn.Module:
        geometry: tuple = (conv.kernel_size, conv.stride, conv.padding)
        plain = Conv(conv.in_channels, conv.out_channels, *geometry, bias=False, device="meta")  # type: ignore[misc]
        plain.weight = nn.Parameter(conv.used())
        return plain

    def plain_norm(norm: GatedNorm) -> nn.Module:
        plain = nn.BatchNorm2d(norm.num_features)
        plain.load_state_dict({k: v for k, v in norm.state_dict().items() if k != "alive"})
        return plain

    replace_layers(net, MaskedConv, plain_conv)
    replace_layers(net, GatedNorm, plain_norm)
    replace_layers(net, Rechannel, Pick)
    return fold_norms(net)


def fold_norms(net: nn.Module) -> nn.Module:
    """Merge each BatchNorm that directly follows a convolution into it, for inference."""
    for chain in layers_of(net.eval(), nn.Sequential):
        for index, (conv, norm) in reversed(list(enumerate(pairwise(chain)))):
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                chain[index] = fuse_conv_bn_eval(conv, norm)
                del chain[index + 1]
    return net.to(memory_format=torch.channels_last)
