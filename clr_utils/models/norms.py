"""Finding a network's normalisation layers and their tensors."""

from torch import nn

# timm's fused and channels-first layers are subclasses of these.
NORMS = (nn.modules.batchnorm._NormBase, nn.GroupNorm, nn.LayerNorm, nn.RMSNorm)


def tensor_names(net: nn.Module, kinds: tuple[type[nn.Module], ...]) -> list[str]:
    """The state-dict keys of every layer of the given kinds: parameters and statistics."""
    layers = {name for name, layer in net.named_modules() if isinstance(layer, kinds)}
    return [key for key in net.state_dict() if key.rpartition(".")[0] in layers]


def set_training(net: nn.Module, norms: bool) -> None:
    """Put the norm layers in training mode or not. Dropout and the like stay off."""
    for layer in net.modules():
        layer.training = norms and isinstance(layer, NORMS)
