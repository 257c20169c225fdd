"""Taking over the convolutions of any network, where a CPU has a faster way to do them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from clr_utils.training.fast import small_maps, winograd


class TakenOver(TorchFunctionMode):
    """While this lasts, `way.convolve` does each convolution for which `way.gains`."""

    def __init__(self, way: ModuleType) -> None:
        super().__init__()
        self.way = way

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        # `nn.Conv2d` gives all seven arguments by position. The last two are dilation and groups.
        if func is torch.conv2d and args[5:] == ((1, 1), 1):
            x, weight, bias, stride, padding = args[:5]
            plain = isinstance(stride, tuple) and isinstance(padding, tuple) and x.ndim == 4
            if plain and self.way.gains(x, weight, stride, padding):
                return self.way.convolve(x, weight, bias, stride, padding)
        return func(*args, **(kwargs or {}))


def where_they_gain(
    device: torch.device, precision: torch.dtype, engine: str
) -> AbstractContextManager:
    way = {torch.bfloat16: small_maps, torch.float32: winograd}.get(precision)
    return TakenOver(way) if way and (device.type, engine) == ("cpu", "auto") else nullcontext()
