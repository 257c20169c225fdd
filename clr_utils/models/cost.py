"""What a network costs: parameters, bytes and arithmetic."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from clr_utils.models.layers import watching
from clr_utils.models.transformers import is_attention


def count_values(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.numel() for tensor in tensors)


def count_bytes(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.nbytes for tensor in tensors)


def layer_flops(net: nn.Module, size: int) -> dict[nn.Module, int]:
    """Multiply-accumulates of each convolution and linear layer, for one image."""
    counts: dict[nn.Module, int] = {}

    def count(layer: nn.Module, _: object, output: Tensor) -> None:
        assert isinstance(layer.weight, Tensor)
        counts[layer] = counts.get(layer, 0) + output.numel() * layer.weight[0].numel()

    layers = [layer for layer in net.modules() if isinstance(layer, nn.Conv2d | nn.Linear)]
    with watching(layers, count):
        probe(net, size)
    return counts


def count_flops(net: nn.Module, size: int) -> int:
    """A forward pass's FLOPs as both papers mean them: multiply-accumulates.

    Normalisation, which folds into a convolution, and pooling are left out. Attention's two
    products, of queries with keys and of weights with values, are counted.
    """
    attention: list[int] = []

    def count(_: nn.Module, __: object, tokens: Tensor) -> None:
        attention.append(2 * tokens.numel() * tokens.shape[-2] * (tokens.ndim == 3))

    with watching(filter(is_attention, net.modules()), count):
        return sum(layer_flops(net, size).values()) + sum(attention)


@torch.no_grad()
def probe(net: nn.Module, size: int) -> Tensor:
    """The output for one blank image. The network is left as it was."""
    modes = {layer: layer.training for layer in net.modules()}
    try:
        return net.eval()(torch.zeros(1, 3, size, size, device=next(net.parameters()).device))
    finally:
        for layer, training in modes.items():
            layer.training = training
