"""The CLR paper's claims about cost, which need no runs."""

from collections.abc import Iterator
from typing import Any

import timm
import torch

from book.claims.claim import (
    HOLDS,
    IN_PART,
    Claim,
    each,
    either,
)
from clr_utils import reprogram
from clr_utils.experiments.published import published
from clr_utils.methods.clr import CLRLayer
from clr_utils.models.cost import count_flops, count_values
from clr_utils.models.norms import NORMS, tensor_names

CNNS = ("resnet18", "resnet50", "convnext_tiny", "efficientnet_b0", "mobilenetv3_large_100")


def _added(name: str) -> tuple[float, Any, Any]:
    """What a task adds to this backbone, in percent; the backbone; and its reprogrammed copy."""
    with torch.device("meta"):
        backbone = timm.create_model(name, num_classes=0)
        net = reprogram(backbone)
    tensors = net.state_dict()
    own = count_values(tensors[name] for name in tensor_names(net, (CLRLayer, *NORMS)))
    return 100 * own / count_values(backbone.parameters()), backbone, net


def costs() -> Iterator[Claim]:
    share, backbone, net = _added("resnet50")
    head = published("clr_fig7_per_task")["classes"].mean() * (backbone.num_features + 1)
    shares = [share, share + 100 * head / count_values(backbone.parameters())]
    yield Claim(
        "Section 3.1, Table 2",
        "A task adds 0.59% to ResNet-50.",
        HOLDS if shares[1] < 0.6 else IN_PART,
        f"We count {shares[0]:.2f}% without the task's head, and {shares[1]:.2f}% with it.",
        "02_clr_layer",
    )
    ratio = count_flops(net, 224) / count_flops(backbone, 224)
    found = f"A forward pass takes {ratio:.4f} times the FLOPs. Training is not counted."
    says = "CLR costs 1.003 times the computation."
    yield Claim("Table 2", says, either(ratio < 1.01), found, "02_clr_layer")
    added = {name: _added(name)[0] for name in CNNS}
    under = [share < 0.6 for share in added.values()]
    yield Claim(
        "Abstract",
        "For CNNs in general, a task adds under 0.6%.",
        each(under),
        f"Without the head: {', '.join(f'`{name}` {s:.2f}%' for name, s in added.items())}.",
        "02_clr_layer",
    )
