"""Finding a network's normalisation layers and their tensors."""

from torch import nn

# timm's fused and channels-first layers are subclasses of these.
NORMS = (nn.modules.batchnorm._NormBase, nn.GroupNorm, nn.LayerNorm, nn.RMSNorm)


def tensor_names(net: nn.Module, kinds: tuple[type[nn.Module], ...]) -> list[str]:
    """The state-dict keys of every layer of the given kinds: parameters and statistics."""
    layers = {name for name, layer in net.named_modules() if isinstance(layer, kinds)}
    return [key for key in net.state_dict() if key.rpartition(".")[0] in layers]


def statistics_names(net: nn.Module) -> list[str]:
    """The state-dict keys of the norm layers' running statistics."""
    parameters = dict(net.named_parameters())
    return [name for name in tensor_names(net, NORMS) if name not in parameters]


def set_training(net: nn.Module, norms: bool, steps: int) -> None:
    """Put the norm layers in training mode or not. Dropout and the like stay off.

    A layer marked `frozen` stays in evaluation mode.

    Running statistics average the last ten steps, or the last tenth of a run shorter than a
    hundred, which would otherwise end with the statistics of a network long since changed.
    """
    for layer in net.modules():
        layer.training = norms and isinstance(layer, NORMS) and not getattr(layer, "frozen", False)
        if isinstance(layer, nn.modules.batchnorm._NormBase):
            layer.momentum = min(1, max(0.1, 10 / steps))
