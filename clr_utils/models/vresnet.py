"""The networks of Gaur and Pandey (2024): small ResNets for 32-pixel images, of any shape.

Every network is made of `nn.Sequential`, `Residual` and standard layers alone, so that pruning
can follow its channels by walking it. Counts are those of the networks as the paper describes
them; its printed counts differ (chapter 9).
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

from torch import Tensor, nn

from clr_utils._util.errors import UserError, check_name
from clr_utils.models.conv import Conv
from clr_utils.settings import Between, Checked

Pool = Literal["global-avg", "global-max", "avg", "max", "none"]
POOLS: dict[str, Callable[[], nn.Module]] = {
    "global-avg": lambda: nn.AdaptiveAvgPool2d(1),
    "global-max": lambda: nn.AdaptiveMaxPool2d(1),
    "avg": lambda: nn.AvgPool2d(2),
    "max": lambda: nn.MaxPool2d(2),
    "none": nn.Identity,
}


@dataclass(frozen=True)
class Shape(Checked):
    """The dimensions of a network. Those left out are the named network's own."""

    width: Annotated[int, Between(1, 256)] | None = None
    """Channels in the first stage. Each later stage doubles them."""
    blocks: tuple[Annotated[int, Between(1, 36)], ...] | None = None
    """Residual blocks in each stage, as in `2,1,1,2`."""
    pool: Pool = "global-avg"
    """Pooling before the head. `avg` and `max` use a 2×2 window."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.blocks is not None and not 1 <= len(self.blocks) <= 5:
            raise UserError(f"blocks must list one to five stages, not {len(self.blocks)}.")


class Residual(nn.Module):
    """The sum of two branches."""

    def __init__(self, branch: nn.Module, shortcut: nn.Module) -> None:
        super().__init__()
        self.branch, self.shortcut = branch, shortcut

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x) + self.shortcut(x)


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    conv = Conv(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out", nonlinearity="relu")
    return conv


def _conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1) -> list[nn.Module]:
    return [_conv(inputs, outputs, kernel, stride), nn.BatchNorm2d(outputs)]


def _close(branch: list[nn.Module], inputs: int, outputs: int, stride: int) -> nn.Sequential:
    projects = stride != 1 or inputs != outputs
    shortcut = _conv_norm(inputs, outputs, 1, stride) if projects else []
    return nn.Sequential(Residual(nn.Sequential(*branch), nn.Sequential(*shortcut)), nn.ReLU(True))


def _basic(inputs: int, width: int, stride: int) -> tuple[nn.Module, int]:
    branch = [*_conv_norm(inputs, width, 3, stride), nn.ReLU(True), *_conv_norm(width, width, 3)]
    return _close(branch, inputs, width, stride), width


def _bottleneck(inputs: int, width: int, stride: int) -> tuple[nn.Module, int]:
    branch = [*_conv_norm(inputs, width, 1), nn.ReLU(True)]
    branch += [*_conv_norm(width, width, 3, stride), nn.ReLU(True)]
    branch += _conv_norm(width, 4 * width, 1)
    return _close(branch, inputs, 4 * width, stride), 4 * width


def _preactivated(inputs: int, width: int, stride: int) -> tuple[nn.Module, int]:
    entry = [nn.BatchNorm2d(inputs), nn.ReLU(True)]
    branch = [*_conv_norm(inputs, width, 3, stride), nn.ReLU(True), _conv(width, width, 3)]
    if stride == 1 and inputs == width:
        return Residual(nn.Sequential(*entry, *branch), nn.Sequential()), width
    shortcut = nn.Sequential(_conv(inputs, width, 1, stride))
    return nn.Sequential(*entry, Residual(nn.Sequential(*branch), shortcut)), width


Block = Callable[[int, int, int], tuple[nn.Module, int]]
NETWORKS: dict[str, tuple[Block, int, tuple[int, ...]]] = {
    "gem-resnet18": (_basic, 20, (2, 2, 2, 2)),
    "vresnet1": (_basic, 20, (1, 4, 4, 1)),
    "vresnet2": (_basic, 80, (2, 8, 8, 2)),
    "vresnet3": (_basic, 80, (2, 1, 1, 2)),
    "vresnet4": (_basic, 80, (4, 1, 1, 4)),
    "cifar-resnet34": (_basic, 64, (3, 4, 6, 3)),
    "cifar-resnet50": (_bottleneck, 64, (3, 4, 6, 3)),
    "cifar-resnet101": (_bottleneck, 64, (3, 4, 23, 3)),
}
NAMES = [*NETWORKS, "wrn-D-K"]


def is_vresnet(name: str) -> bool:
    return name in NETWORKS or bool(re.fullmatch(r"wrn-\d+-\d+", name))


def _plan(name: str) -> tuple[Block, int, tuple[int, ...]]:
    if match := re.fullmatch(r"wrn-(\d+)-(\d+)", name):
        depth, widening = map(int, match.groups())
        if depth < 10 or depth % 6 != 4:
            raise UserError(f"A WRN's depth is 10, 16, 22, 28 and so on, not {depth}.")
        return _preactivated, 16 * widening, ((depth - 4) // 6,) * 3
    if name not in NETWORKS:
        check_name("network", name.lower() if name == "wrn-D-K" else name, NAMES)
    return NETWORKS[name]


def full_shape(name: str, shape: Shape) -> Shape:
    """`shape`, with the named network's own width and blocks where it gives none."""
    _, width, blocks = _plan(name)
    return replace(shape, width=shape.width or width, blocks=shape.blocks or blocks)


def vresnet(name: str = "gem-resnet18", **dimensions: Any) -> nn.Sequential:
    """An untrained feature extractor, without a head. `dimensions` are the fields of `Shape`."""
    for dimension in dimensions:
        check_name("dimension", dimension, Shape.names())
    block, shape = _plan(name)[0], full_shape(name, Shape(**dimensions))
    assert shape.width and shape.blocks
    wide = block is _preactivated
    channels = 16 if wide else shape.width
    layers: list[nn.Module]
    layers = [_conv(3, channels, 3)] if wide else [*_conv_norm(3, channels, 3), nn.ReLU(True)]
    for stage, count in enumerate(shape.blocks):
        for index in range(count):
            stride = 2 if stage > 0 and index == 0 else 1
            layer, channels = block(channels, shape.width * 2**stage, stride)
            layers.append(layer)
    if wide:
        layers += [nn.BatchNorm2d(channels), nn.ReLU(True)]
    return nn.Sequential(*layers, POOLS[shape.pool](), nn.Flatten())
