"""The VResNet paper's claims."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from book.claims.claim import HOLDS, IN_PART, Claim, at_best_scale, either, leads
from clr_utils import vresnet
from clr_utils.chapters.compare import gap, noise
from clr_utils.chapters.lab import Reference
from clr_utils.experiments.published import published
from clr_utils.models.cost import count_values

SHAPES = ("vresnet1", "vresnet2", "vresnet3", "vresnet4")


def _baseline() -> Iterator[Claim]:
    gem = Reference("08_espn", "laptop").run("espn", tasks=20, epochs=20, optimizer="adam")
    table, ours = published("vresnet_table5"), gem["average_accuracy"]
    theirs, chapter = table.loc["GemResNet-18", "avg_acc_pct"], "08_espn"
    found = f"We reach {ours:.1f}%, with a standard error of {gem['standard_error']:.1f}."
    says = f"GEM ResNet-18 reaches {theirs}% under ESPN."
    yield Claim("Table 5", says, either(ours > theirs), found, chapter, [gem])
    found = f"ESPN cannot forget, and we measure {gem['forgetting']:g}."
    says = "Its networks forget 11 to 18 points."
    yield Claim("Table 5", says, either(gem["forgetting"] > 1), found, chapter, [gem])
    with torch.device("meta"):
        counts = [count_values(vresnet(name).parameters()) / 1e6 for name in SHAPES]
    printed = table.rename(index=str.lower).loc[list(SHAPES), "params_millions"]
    yield Claim(
        "Table 5",
        f"VResNet1 to 4 have {', '.join(map('{:g}'.format, printed))} million parameters.",
        either(np.allclose(counts, printed, rtol=0.05)),
        f"Built as described, they have {', '.join(map('{:.1f}'.format, counts))} million.",
        "09_vresnets",
    )


def _architecture(lab: Reference) -> Iterator[Claim]:
    floor, width = noise(lab.seeds("espn")), lab.choices["width"]

    def better(
        source: str, says: str, chapter: str, what: str, pair: list[dict[str, Any]]
    ) -> Claim:
        first, second = (lab.run("espn", **{"backbone": "vresnet3"} | side) for side in pair)
        verdict = leads([first["average_accuracy"] - second["average_accuracy"]], floor)
        found = f"{what} scores {gap(first, second, floor=floor)}. Noise is {floor:.1f} points."
        return Claim(source, says, verdict, found, chapter, [first, second])

    shapes, pooling = "09_vresnets", "10_pooling"
    what = "At one width and equal FLOPs, VResNet4's U against VResNet1's bulge"
    pair: list[dict[str, Any]] = [{"backbone": "vresnet4"}, {"backbone": "vresnet1"}]
    yield better("Tables 1 and 2", "A U shape learns better.", shapes, what, pair)
    pair = [{"width": 2 * width}, {"width": width // 2}]
    yield better("Table 5", "Wider networks learn better.", shapes, "Four times the width", pair)
    pair = [{"width": 2 * width}, {"backbone": "vresnet2"}]
    what = "At similar FLOPs, a wide VResNet3 against a deep VResNet2"
    yield better("Table 5", "Width helps more than depth.", shapes, what, pair)
    pair = [{"pool": "max"}, {"pool": "avg"}]
    yield better("Table 3", "Max pooling beats average pooling.", pooling, "Max pooling", pair)
    pair = [{"pool": "avg"}, {"pool": "global-avg"}]
    yield better("Table 4", "Dropping global pooling helps.", pooling, "Local pooling", pair)

    runs = [lab.run("espn", backbone=name) for name in SHAPES]
    scores = np.array([record["accuracy_matrix"][-1] for record in runs])
    tasks, networks = np.ptp(scores.mean(0)), np.ptp(scores.mean(1))
    yield Claim(
        "Figures 3 to 12",
        "Curves over the task number show how each network learns and forgets.",
        HOLDS if networks > tasks else IN_PART if networks > floor else either(False),
        f"The tasks' means span {tasks:.0f} points, and the networks' {networks:.0f}. Such a curve "
        "shows mostly which tasks are hard.",
        shapes,
        runs,
    )


def claims() -> list[Claim]:
    return [*_baseline(), *at_best_scale("09_vresnets", _architecture)]
