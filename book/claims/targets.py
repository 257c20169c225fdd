"""What we aim for at the papers' scale, beside what has been run."""

from typing import Any

from book.claims.claim import NOT_RUN, stored_run
from clr_utils.experiments.published import published
from clr_utils.experiments.request import Request

CIFAR: dict[str, Any] = {"size": 224, "epochs": 5, "batch_size": 64}
RANPAC = 75.5
"""McDonnell et al. (NeurIPS 2023), for ResNet-50."""


def targets() -> dict[str, tuple[Request, float]]:
    """By name: a run of the `paper` suite, and the accuracy that it should pass."""

    def cifar(**choices: Any) -> Request:
        return Request.of("cifar100-10", "clr", **CIFAR, **choices)

    def espn(backbone: str, **choices: Any) -> Request:
        return Request.of("cifar100-20", "espn", backbone=backbone, **choices)

    domains = Request.of("domains-14", "clr", backbone="resnet50", size=224, epochs=10)
    best = published("vresnet_table3")["max_pool_acc_pct"]
    return {
        "CLR, `cifar100-10`, ResNet-18": (cifar(), 95.2),
        "The same, ConvNeXt-Tiny": (cifar(backbone="convnext_tiny.fb_in22k"), 97.1),
        "CLR, `domains-14`, ResNet-50": (domains, 88.5),
        **{
            f"{name}, Adam and max pooling": (espn(name.lower(), optimizer="adam", pool="max"), top)
            for name, top in best.items()
        },
        "VResNet3, Muon for 60 epochs": (espn("vresnet3", epochs=60), 82),
        "No oracle, `cifar100-10`, ResNet-50": (cifar(backbone="resnet50", route=True), RANPAC),
    }


def targets_table() -> str:
    rows = ["| Average accuracy | Target | Ours |", "|---|--:|--:|"]
    for name, (request, target) in targets().items():
        ours = NOT_RUN.lower()
        if record := stored_run(request):
            score = record["average_accuracy"]
            ours = f"{score:.1f}, {'met' if score >= target else '**missed**'}"
        rows.append(f"| {name} | {target:.1f} | {ours} |")
    return "\n".join(rows)
