"""The CLR paper's claims about cost, which need no runs."""

from collections.abc import Iterator
from typing import Any

import timm
import torch

from book.claims.claim import Claim
from book.claims.verdicts import either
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
    whole, chapter = share + 100 * head / count_values(backbone.parameters()), "02_clr_layer"
    yield Claim(
        "Section 3.1, Table 2",
        "A task's layers add under 0.6% to ResNet-50.",
        either(share < 0.6),
        "0.59%",
        f"{share:.3f}%, or {whole:.2f}% with the task's head",
        detail="We count the kernels and the task's own BatchNorm. The head is for the mean "
        "number of classes among the paper's 53 tasks.",
        chapter=chapter,
    )
    ratio = count_flops(net, 224) / count_flops(backbone, 224)
    yield Claim(
        "Table 2",
        "CLR adds little computation.",
        either(ratio < 1.01),
        "1.003 times",
        f"{ratio:.3f} times",
        detail="The paper does not say what it counted. We count one forward pass of ResNet-50, "
        "and take little to mean under 1%.",
        chapter=chapter,
    )
    added = {name: _added(name)[0] for name in CNNS}
    most = max(added, key=added.__getitem__)
    listed = ", ".join(f"`{name}` {share:.3f}%" for name, share in added.items())
    yield Claim(
        "Abstract",
        "For CNNs in general, a task adds under 0.6%.",
        either(added[most] < 0.6),
        "under 0.6%",
        f"{added[most]:.1f}% on `{most}`",
        detail=f"Without the head: {listed}.",
        chapter=chapter,
    )
