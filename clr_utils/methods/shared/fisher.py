"""The diagonal of the Fisher information, from one backward pass for a whole batch.

In evaluation mode, examples do not affect each other. So one pass gives every layer each example's
input and the gradient of each example's output, and those determine that example's own gradient.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.func import functional_call, grad, vmap

from clr_utils.models.conv import Conv
from clr_utils.models.layers import watching

Squares = dict[nn.Parameter, Tensor]
_PIXELS = 2**17


def fisher(
    net: nn.Module,
    logits: Callable[..., Tensor],
    inputs: Tensor,
    shares: Callable[[Tensor, Tensor], Tensor],
) -> Squares:
    """For each of the net's parameters.

    From some inputs' rows and their p(y | x), `shares` gives the weight of each of their labels.
    """
    total = {weight: torch.zeros_like(weight) for weight in net.parameters()}
    batch = max(1, _PIXELS // inputs[0, 0].numel())
    for rows in torch.arange(len(inputs)).split(batch):
        with torch.enable_grad(), squaring_gradients(net, total):
            x = inputs[rows].requires_grad_()
            log_p = logits(x).log_softmax(1)
            # A gradient is squared, so its share goes in as a square root.
            roots, labels = shares(rows, log_p.detach().exp()).sqrt().sort(1, descending=True)
            for rank in roots.any(0).nonzero()[:, 0].tolist():
                weighed = log_p.gather(1, labels[:, rank, None])[:, 0] @ roots[:, rank]
                torch.autograd.grad(weighed, x, retain_graph=True)
    return {weight: squares.div_(len(inputs)) for weight, squares in total.items()}


def squaring_gradients(net: nn.Module, total: Squares) -> Any:
    """While this lasts, a backward pass adds each example's squared gradient to `total`."""

    def note(layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        if not busy:
            output.register_hook(lambda gradient: add(layer, inputs[0].detach(), gradient))

    def add(layer: nn.Module, x: Tensor, gradient: Tensor) -> None:
        busy.append(layer)  # `_any_layer` runs the layer again
        plain = type(layer) in (nn.Conv2d, Conv) and layer.groups == 1 and layer.bias is None
        for weight, squares in (_convolution if plain else _any_layer)(layer, x, gradient).items():
            total[weight] += squares
        busy.pop()

    busy: list[nn.Module] = []
    return watching((m for m in net.modules() if list(m.parameters(recurse=False))), note)


def _any_layer(layer: nn.Module, inputs: Tensor, gradients: Tensor) -> Squares:
    def pull(weights: dict[str, Tensor], x: Tensor, gradient: Tensor) -> Tensor:
        return (functional_call(layer, weights, x[None])[0] * gradient).sum()

    own = dict(layer.named_parameters(recurse=False))
    weights = {name: weight.detach() for name, weight in own.items()}
    each = vmap(grad(pull), in_dims=(None, 0, 0))(weights, inputs, gradients)
    return {own[name]: gradient.square().sum(0) for name, gradient in each.items()}


def _convolution(conv: Any, inputs: Tensor, gradients: Tensor) -> Squares:
    """An example's gradient is Σₚ gₚ aₚᵀ, over the positions p of output g and input patch a."""
    patches = F.unfold(inputs, conv.kernel_size, conv.dilation, conv.padding, conv.stride)
    gradients = gradients.flatten(2)  # both are (examples, channels, positions)
    if patches.shape[2] <= 4:
        # Its square is Σₚ Σ_q (gₚ g_q)(aₚ a_q)ᵀ: one product, with no example's gradient stored.
        g, a = (torch.einsum("ncp,ncq->cnpq", t, t).flatten(1) for t in (gradients, patches))
        squares = (g @ a.T).clamp_(min=0)
    else:
        squares = patches.new_zeros(gradients.shape[1], patches.shape[1])
        for g, a in zip(gradients, patches, strict=True):
            squares.addcmul_(each := g @ a.T, each)
    return {conv.weight: squares.view(conv.weight.shape)}
