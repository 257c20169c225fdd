"""The scores that we aim for, each beside the largest run that exists."""

from dataclasses import dataclass
from statistics import fmean
from typing import Any

import pandas as pd

from clr_utils.chapters.display import markdown_table
from clr_utils.chapters.lab import stored_runs
from clr_utils.chapters.races import RESNET50_TARGET, ROUTING_TARGET, Seeds, by_run, scale_of, work


@dataclass(frozen=True)
class Target:
    name: str
    score: float
    wanted: dict[str, Any]
    """What a record must have. Any recipe counts."""
    backbone: str = ""
    """The architecture, with any weights. If empty, any network."""
    metric: str = "average_accuracy"

    def of(self, run: Seeds) -> float:
        return fmean(record[self.metric] for record in run)

    def run(self, backbone: str) -> Seeds:
        """The largest run. Of equals, the most seeds, and then the best recipe."""
        runs = by_run(
            record
            for record in stored_runs().where(split="test", **self.wanted)
            if record[self.metric] is not None
            and backbone in ("", record["backbone"].split(".")[0])
        )
        return max(runs, key=lambda run: (work(run[0]), len(run), self.of(run)), default=[])

    def ours(self) -> str:
        if run := self.run(self.backbone):
            outcome = "**Met.**" if self.of(run) >= self.score else "**Not met.**"
        elif run := self.run("resnet18"):
            outcome = "**Not run.** Nearest:"
        else:
            return "**Not run.**"
        network = run[0]["backbone"].split(".")[0]
        return f"{outcome} {self.of(run):.1f} with `{network}`, on {scale_of(run)}"


_ROUTED = {"benchmark": "cifar100-10", "tasks": 10}
_CIFAR = _ROUTED | {"method": "clr"}
_DOMAINS = {"benchmark": "domains-14", "method": "clr", "tasks": 14}
_ESPN = {"benchmark": "cifar100-20", "method": "espn", "tasks": 20, "budget": 0.2}
TARGETS = (
    Target("CLR on CIFAR-100, ResNet-18", 95.0, _CIFAR, "resnet18"),
    Target("The same, ConvNeXt-Tiny", 97.1, _CIFAR, "convnext_tiny"),
    Target("ESPN-0.2, our best recipe", 80, _ESPN),
    Target("CLR on 14 domains, ResNet-50", RESNET50_TARGET, _DOMAINS, "resnet50"),
    Target(
        "No oracle on CIFAR-100, any backbone",
        ROUTING_TARGET,
        _ROUTED,
        metric="accuracy_without_task",
    ),
)


def targets_table() -> str:
    rows = {t.name: {"Target": f"{t.score:.1f}", "Our largest run": t.ours()} for t in TARGETS}
    table = markdown_table(pd.DataFrame.from_dict(rows, "index").rename_axis("Accuracy (%)"))
    # Cells that are aligned right do not wrap, and the last column is prose.
    return table.replace("--: | --: |", "--: | :-- |")
