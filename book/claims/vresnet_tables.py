"""The VResNet paper's tables, against our runs under its own protocol."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from book.claims.claim import Claim, judged, judged_against_each
from book.claims.verdicts import (
    FAILS,
    NOT_RUN,
    UNDECIDED,
    WORST_FIRST,
    either,
    every,
    reaches,
    same,
)
from clr_utils import vresnet
from clr_utils.chapters.display import markdown_table
from clr_utils.chapters.races import VRESNET_EPOCHS, Duel, Seeds, mean, runs_of, scale_of
from clr_utils.experiments.comparisons import by_task, compare, compare_to_mean
from clr_utils.experiments.published import published
from clr_utils.experiments.request import Request
from clr_utils.models.cost import count_values

BENCHMARK, ESPN, SHAPES, POOLING = "cifar100-20", "08_espn", "09_vresnets", "10_pooling"
GEM, VRESNETS = "GemResNet-18", ("VResNet1", "VResNet2", "VResNet3", "VResNet4")


def _backbone(name: str) -> str:
    """Our name for one of Table 5's networks."""
    return "gem-resnet18" if name == GEM else name.replace("ResNet-", "cifar-resnet").lower()


def _protocol(name: str, **changes: Any) -> dict[str, Any]:
    """The paper's settings for one of its networks. Table 1's VResNets average locally."""
    pool = "avg" if name in VRESNETS else "global-avg"
    settings = {"epochs": VRESNET_EPOCHS, "optimizer": "adam", "pool": pool}
    return {"backbone": _backbone(name), **settings, **changes}


def protocol_run(name: str, **changes: Any) -> Seeds:
    """The run with the most tasks, or nothing. ESPN's tasks do not depend on later ones."""
    return next(iter(runs_of(BENCHMARK, {"method": "espn", **_protocol(name, **changes)})), [])


def _request(name: str, **changes: Any) -> Request:
    return Request.of(BENCHMARK, "espn", **_protocol(name, **changes))


def _baseline() -> Claim:
    gem, theirs = protocol_run(GEM), published("vresnet_table5").loc[GEM, "avg_acc_pct"]
    gap, says = compare_to_mean(gem, theirs), "GEM ResNet-18 reaches its score under ESPN."
    ours = f"{mean(gem):.1f}%: {gap}"
    detail = "The paper does not say outright that its baseline was trained by ESPN. We assume so."
    scale = scale_of(gem)
    return Claim("Table 5", says, reaches(gap), f"{theirs}%", ours, scale, detail, ESPN, [gem])


def _forgetting() -> Claim:
    """The paper does not say whose BatchNorm a task uses, so either reading may bear it out."""
    own, shared = protocol_run(GEM), protocol_run(GEM, method="espn-shared")
    theirs = published("vresnet_table5").loc[GEM, "avg_forgetting"]
    gaps = [compare(run, [theirs] * run[0]["tasks"], "forgetting") for run in (own, shared)]
    return Claim(
        "Table 5, Section 5",
        "Under ESPN, GEM ResNet-18 loses about the accuracy stated on old tasks.",
        max(map(same, gaps), key=WORST_FIRST.index),
        f"{theirs} points",
        f"{mean(own, 'forgetting'):g} with a BatchNorm for each task, "
        f"and {mean(shared, 'forgetting'):.1f} with one for all",
        scale_of(own, shared),
        "The paper does not say whether its tasks share BatchNorm, so we try both, and take the "
        "better verdict. Its Equation 4 is about losses, so it may have measured something else. "
        f"Less the paper's, our forgetting with one for all is {gaps[1]}.",
        ESPN,
        [own, shared],
    )


def _table1(name: str) -> Claim:
    run, rows = protocol_run(name), published("vresnet_table1")[name]
    says = f"{name} reaches its scores."
    if not run:
        paper = f"{rows.mean():.1f}%"
        return Claim("Table 1", says, NOT_RUN, paper, chapter=SHAPES, to_run=[_request(name)])
    gap = compare(run, rows)
    both = rows.head(gap.tasks).to_frame("Paper").assign(Ours=by_task(run).mean(0))
    return Claim(
        "Table 1",
        says,
        reaches(gap),
        f"{both['Paper'].mean():.1f}%" + f" on the first {gap.tasks}" * (gap.tasks < len(rows)),
        f"{mean(run):.1f}%: {gap}",
        scale_of(run),
        f"We are higher on {gap.wins} of {gap.tasks} tasks. The paper only numbers them, and we "
        f"take them to be the superclasses in order.\n\n{markdown_table(both.rename_axis('Task'))}",
        SHAPES,
        [run],
    )


def _pooling(source: str, says: str, theirs: pd.Series, *pools: str) -> Iterator[Claim]:
    """A row for each network that has run with both poolings, and one for all the rest."""
    missing = []
    for name in VRESNETS:
        first, second = (protocol_run(name, pool=pool) for pool in pools)
        if first and second:
            paper = f"{theirs[name]:+.1f}"
            yield judged(source, f"On {name}: {says}", paper, Duel(first, second), POOLING)
        else:
            missing.append(name)
    if missing:
        yield Claim(
            source,
            f"On VResNet{', '.join(name[-1] for name in missing)}: {says}",
            NOT_RUN,
            ", ".join(f"{theirs[name]:+.1f}" for name in missing),
            chapter=POOLING,
            to_run=[_request(name, pool=pool) for name in missing for pool in pools],
        )


def _ranking(source: str, says: str, best: str, rivals: list[str]) -> Claim:
    """One counterexample is enough, however many of the networks have yet to run."""
    theirs = published("vresnet_table5")["avg_acc_pct"]
    runs = {name: protocol_run(name) for name in (best, *rivals)}
    to_run = [_request(name) for name, run in runs.items() if not run]
    duels = {name: Duel(runs[best], runs[name]) for name in rivals if runs[best] and runs[name]}
    if not duels:
        rival = theirs[rivals].idxmax()
        paper = f"{theirs[best] - theirs[rival]:+.1f} against `{rival}`"
        return Claim(source, says, NOT_RUN, paper, chapter=SHAPES, to_run=to_run)
    claim = judged_against_each(
        source, says, lambda name: f"{theirs[best] - theirs[name]:+.1f}", duels, SHAPES
    )
    return replace(claim, verdict=every([claim.verdict, *[NOT_RUN] * len(to_run)]), to_run=to_run)


def _sizes() -> Claim:
    names = [GEM, *VRESNETS]
    with torch.device("meta"):
        counts = [count_values(vresnet(_backbone(name)).parameters()) / 1e6 for name in names]
    printed = published("vresnet_table5").loc[names, "params_millions"]
    return Claim(
        "Table 5",
        "GEM ResNet-18 and VResNet1 to 4 have the sizes given.",
        either(np.allclose(counts, printed, rtol=0.05)),
        f"{', '.join(map('{:g}'.format, printed))} million parameters",
        f"{', '.join(map('{:.1f}'.format, counts))} million",
        detail="We build them as described, and allow 5%.",
        chapter=SHAPES,
    )


def _curves() -> Iterator[Claim]:
    table, gem = published("vresnet_table1"), protocol_run(GEM)
    alike = table.corrwith(pd.Series(by_task(gem).mean(0), table.index))
    explained = alike.clip(lower=0) ** 2
    yield Claim(
        "Figures 3 to 6",
        "The rise and fall of accuracy over the task number shows learning and forgetting.",
        FAILS if explained.min() > 0.5 else UNDECIDED,
        "curves only",
        f"the tasks' difficulty explains {explained.min():.0%} to {explained.max():.0%} of each",
        scale_of(gem),
        "We measure difficulty with GEM ResNet-18, which cannot forget, and set it against each of "
        "Table 1's columns. The claim would fail if it explained over half the variance of each.",
        SHAPES,
        [gem],
    )
    spreads = table.std()
    yield Claim(
        "Figure 11",
        "VResNet4's accuracy is the most stable.",
        either(spreads.idxmin() == "VResNet4"),
        "no number",
        f"in the paper's own rows it deviates by {spreads['VResNet4']:.1f} points, "
        f"and {spreads.idxmin()} by {spreads.min():.1f}",
        chapter=SHAPES,
    )


def claims() -> list[Claim]:
    table3, table4 = published("vresnet_table3"), published("vresnet_table4")
    over_average = table3["max_pool_acc_pct"] - table3["avg_pool_acc_pct"]
    over_global = table4["without_global_pool_acc_pct"] - table4["with_global_pool_acc_pct"]
    others = [*published("vresnet_table5").index.drop("VResNet4")]
    return [
        _baseline(),
        _forgetting(),
        *map(_table1, VRESNETS),
        *_pooling("Table 3", "max pooling beats average pooling.", over_average, "max", "avg"),
        *_pooling("Table 4", "local pooling beats global.", over_global, "avg", "global-avg"),
        _ranking("Section 4.1", "VResNet3 beats GEM ResNet-18.", "VResNet3", [GEM]),
        _ranking("Table 5", "VResNet4 beats every other network.", "VResNet4", others),
        _sizes(),
        *_curves(),
    ]
