"""Low-rank adaptation (Hu et al., ICLR 2022).

A frozen layer's weights W gain a product of two thin matrices, which a task owns:

    y = W x + (α / r) B A x

A has r rows and starts Gaussian. B starts at zero, so a fresh network computes what its backbone
does. The paper adapts a language model's query and value matrices. Here every linear layer and
every ungrouped convolution is adapted, a convolution being a matrix on its unfolded patches. The
norm layers stay frozen, statistics included.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from timm.layers import Conv2dSame
from torch import Tensor, nn

from clr_utils.data.task import Task
from clr_utils.methods.base import Method
from clr_utils.methods.shared.probing import learn_by_size
from clr_utils.methods.slots import State
from clr_utils.models.conv import Conv
from clr_utils.models.layers import layers_of
from clr_utils.settings import Between, Strength
from clr_utils.training.loop import Fit
from clr_utils.training.settings import Training


class LowRank(nn.Module):
    """(α / r) B A x, for a linear layer or a convolution. Both matrices start at zero."""

    def __init__(self, layer: Any, rank: int, alpha: float) -> None:
        super().__init__()
        self.scale = alpha / rank
        outputs, inputs = layer.weight.shape[:2]
        self.a: nn.Linear | nn.Conv2d
        self.b: nn.Linear | nn.Conv2d
        if isinstance(layer, nn.Linear):
            self.a, self.b = nn.Linear(inputs, rank, False), nn.Linear(rank, outputs, False)
        else:
            window = layer.kernel_size, layer.stride, layer.padding, layer.dilation
            pads_itself = isinstance(layer, Conv2dSame) or getattr(layer, "same_pad", False)
            self.a = (Conv2dSame if pads_itself else Conv)(inputs, rank, *window, bias=False)
            self.b = nn.Conv2d(rank, outputs, 1, bias=False)
        for weight in self.parameters():
            nn.init.zeros_(weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.b(self.scale * self.a(x))


def _with_update(layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
    return output + layer.lora(*inputs)


@dataclass(frozen=True)
class LoRASettings(Training):
    rank: Annotated[int, Between(1, 1024)] = 4
    """r, the rank of each layer's update."""
    alpha: Strength = 4.0
    """α. The update is scaled by α / r."""


class LoRA(Method):
    Settings = LoRASettings
    untrained_defaults: ClassVar = {"lr": 1e-2}
    standalone = True
    train_norms = False

    def prepare(self) -> list[str]:
        convolutions = [conv for conv in layers_of(self.net, nn.Conv2d) if conv.groups == 1]
        for layer in (*convolutions, *layers_of(self.net, nn.Linear)):
            layer.add_module("lora", LowRank(layer, self.settings.rank, self.settings.alpha))
            layer.register_forward_hook(_with_update)
        return [name for name in self.net.state_dict() if ".lora." in f".{name}"]

    def begin(self, classes: int) -> None:
        super().begin(classes)
        for update in layers_of(self.net, LowRank):
            drawn = update.a.weight.new_empty(update.a.weight.shape, device="cpu").normal_()
            update.a.weight.data.copy_(drawn / drawn[0].numel() ** 0.5)

    def learn(self, tasks: Sequence[Task], fit: Fit) -> list[State]:
        (task,) = tasks
        return learn_by_size(self, task, fit)
