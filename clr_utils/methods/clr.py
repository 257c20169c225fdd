"""Channel-wise Lightweight Reprogramming (Ge et al., ICCV 2023).

Every convolution f of a frozen CNN, other than the 1×1 ones, is followed by one 3×3 kernel for
each output channel k:

    yₖ = CLRₖ * fₖ(x)                                                        (the paper's Eq. 1)

The kernels start as the identity, so a fresh network computes what its backbone does. A task
owns its kernels, every norm layer's parameters and statistics, and a head. Each task starts again
from the backbone, so the order of tasks does not matter.

The paper has no transformers. In one, we put a kernel on the grid of patch tokens after each
block's two projections: the attention's, and the MLP's last. That is our extension.

The paper calls training the norm layers optional; its code always does, and so do we. Our default
recipe is far shorter than the authors', on smaller images, with label smoothing and without their
norm penalty; on CIFAR-100 it also mirrors images. Theirs is `recipe=authors`, except that the head
starts at zero and the last epoch is reported, where their code reports the best on the scored
split.
"""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn

from clr_utils._util.errors import UserError
from clr_utils.data.task import Task
from clr_utils.methods.base import Method
from clr_utils.methods.shared.adapters import AdapterSettings, after_base
from clr_utils.methods.shared.probing import learn_by_size
from clr_utils.methods.slots import State
from clr_utils.models.layers import follow, layers_of
from clr_utils.models.norms import NORMS, tensor_names
from clr_utils.models.transformers import blocks_of
from clr_utils.settings import Strength
from clr_utils.training.loop import Fit


class CLRLayer(nn.Conv2d):
    """One kernel for each channel, starting as the identity."""

    def __init__(self, channels: int, side: int = 3) -> None:
        super().__init__(channels, channels, side, padding=side // 2, groups=channels, bias=False)

    def reset_parameters(self) -> None:
        nn.init.dirac_(self.weight, groups=self.groups)


class TokenKernel(CLRLayer):
    """A CLR layer on the square grid of a transformer's patch tokens. Other tokens pass by."""

    def __init__(self, channels: int, others: int) -> None:
        super().__init__(channels)
        self.others = others

    def forward(self, input: Tensor) -> Tensor:
        others, patches = input[:, : self.others], input[:, self.others :]
        grid = patches.unflatten(1, (math.isqrt(patches.shape[1]), -1)).permute(0, 3, 1, 2)
        return torch.cat([others, super().forward(grid).permute(0, 2, 3, 1).flatten(1, 2)], 1)


def add_token_kernels(net: Any, blocks: Iterable[Any]) -> None:
    for block in blocks:
        for layer in (block.attn.proj, block.mlp.fc2):
            follow(layer, "clr", TokenKernel(layer.out_features, net.num_prefix_tokens))


def clr_layer_for(conv: nn.Conv2d) -> CLRLayer | None:
    return None if conv.kernel_size == (1, 1) else CLRLayer(conv.out_channels)


def add_clr_layers(net: nn.Module, make: Callable[..., CLRLayer | None] = clr_layer_for) -> None:
    """Give each convolution larger than 1×1 a CLR layer, as its child `clr`."""
    for conv in layers_of(net, nn.Conv2d):
        if not isinstance(conv, CLRLayer) and not hasattr(conv, "clr") and (layer := make(conv)):
            follow(conv, "clr", layer.to(conv.weight))


def reprogram[Net: nn.Module](cnn: Net) -> Net:
    """A copy of any CNN, with CLR layers, for training in your own loop.

    Only the CLR layers, the norm layers and a final `nn.Linear`, if there is one, require
    gradients. Until it is trained, the copy computes what `cnn` does.
    """
    if not isinstance(cnn, nn.Module):
        raise UserError("reprogram takes a network, such as timm.create_model('resnet18').")
    net = copy.deepcopy(cnn).requires_grad_(False)
    weighted = [layer for layer in net.modules() if list(layer.parameters(recurse=False))]
    add_clr_layers(net)
    for layer in net.modules():
        is_head = isinstance(layer, nn.Linear) and layer is weighted[-1]
        if is_head or isinstance(layer, (CLRLayer, *NORMS)):
            layer.requires_grad_(True)
    return net


@dataclass(frozen=True)
class CLRSettings(AdapterSettings):
    training_only = ("norm_penalty",)

    norm_penalty: Strength = 0.0
    """Adds this times the sum of the trained tensors' unsquared norms to the loss."""
    train_norms: bool = True
    """False to train the kernels alone, with the norm layers frozen, statistics included."""
    init: Literal["identity", "random"] = "identity"
    """How the kernels start. `random` is PyTorch's default for a convolution."""
    token_kernels: bool = False
    """Put kernels on a vision transformer's grid of tokens. It is on for such a backbone."""


class CLR(Method):
    Settings = CLRSettings
    standalone = True
    layer_for = staticmethod(clr_layer_for)
    recipes: ClassVar = {
        "authors": {
            "size": 224,
            "grow": 1.0,
            "epochs": 60,
            "batch_size": 32,
            "lr": 1e-3,
            "schedule": "step",
            "warmup": 0.0,
            "label_smoothing": 0.0,
            "flip": False,
            "norm_penalty": 1e-5,
        }
    }

    def prepare(self) -> list[str]:
        add_clr_layers(self.net, self.layer_for)
        add_token_kernels(self.net, blocks_of(self.net) * self.settings.token_kernels)
        if self.settings.init == "random":
            for layer in layers_of(self.net, CLRLayer):
                nn.Conv2d.reset_parameters(layer)
        self.train_norms = self.settings.train_norms
        return tensor_names(self.net, (CLRLayer, *NORMS) if self.train_norms else (CLRLayer,))

    def learn(self, tasks: Sequence[Task], fit: Fit) -> list[State]:
        (task,) = tasks
        return learn_by_size(self, task, after_base(self, task, fit))

    def consolidate(self, task: Task) -> None:
        if self.settings.warm_start:
            self.slots.reblank()

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        loss = super().loss(inputs, labels)
        if self.settings.norm_penalty:
            norms = torch.stack([parameter.norm() for parameter in self.trainable()])
            loss = loss + self.settings.norm_penalty * norms.sum()
        return loss
