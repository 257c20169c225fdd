"""Finding, replacing and hooking the layers of any network."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from torch import Tensor, nn


def layers_of[Layer: nn.Module](net: nn.Module, kind: type[Layer]) -> list[Layer]:
    return [layer for layer in net.modules() if isinstance(layer, kind)]


def replace_layers[Layer: nn.Module](
    net: nn.Module, kind: type[Layer], make: Callable[[Layer], nn.Module]
) -> None:
    """Put `make(layer)` in the place of each layer of this kind."""
    for name, layer in list(net.named_modules()):
        if isinstance(layer, kind):
            net.set_submodule(name, make(layer))


def follow(layer: nn.Module, name: str, adapter: nn.Module) -> None:
    """Pass the layer's output through `adapter`, which becomes its child `name`.

    A hook does this, so the network's own code and the names of its weights are untouched.
    """
    layer.add_module(name, adapter)
    layer.register_forward_hook(partial(_through, name))


def _through(name: str, layer: nn.Module, _: object, output: Tensor) -> Tensor:
    return getattr(layer, name)(output)


@contextmanager
def watching(layers: Iterable[nn.Module], hook: Callable[..., Tensor | None]) -> Iterator[None]:
    """Call `hook(layer, inputs, output)` whenever one of these layers runs."""
    with ExitStack() as hooks:
        for layer in layers:
            hooks.enter_context(layer.register_forward_hook(hook))
        yield
