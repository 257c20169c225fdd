"""The largest stored runs that can be set against each other, and whether they were long enough.

The chapters, the front page and the scorecard take their comparisons from here. A run is chosen by
its scale and its number of seeds, and never by its score.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from clr_utils.chapters.lab import Lab, MissingRecord, Stored, stored_runs
from clr_utils.experiments.comparisons import Comparison, Metric, by_task, compare
from clr_utils.experiments.published import all_domains, same_domains
from clr_utils.experiments.records import Record
from clr_utils.experiments.request import Request
from clr_utils.methods import method_class

type Seeds = list[Record]
"""Every seed of one run."""
type Entry = str | Mapping[str, Any]
"""A method, or its name under "method" with the choices that set it apart from the default
run on ResNet-18."""

DOMAINS = "domains-14"
SCALE = {"size", "grow", "epochs", "min_steps", "limit"}
TUNED = {"optimizer", "lr", "muon_lr", "momentum", "batch_size", "shift"}
TUNED |= {"strength", "keep", "warm_start"}
"""Runs that differ only in these and in scale are the same entry. Any other change is a study."""
PENALTIES = ("ewc", "online-ewc", "si", "lwf")
SHARED = (*PENALTIES, "sgd", "sgd-ll", "er", "psp", "confit")
"""The methods whose tasks train the same weights."""
CLEAR_FORGETTING = 5
"""Points. Where plain SGD may forget less, there is too little for a remedy to show."""
VRESNET_EPOCHS = 20
FEWEST_EPOCHS = 3
"""CLR's own recipe. Any fewer favour whichever method starts fastest."""
ROUTING_TARGET = 84
"""The accuracy that we aim for on `cifar100-10` without the task, on any backbone."""
RESNET50_TARGET = 86
"""And for CLR on `domains-14`, with the paper's backbone."""


def mean(seeds: Seeds, metric: Metric = "accuracy") -> float:
    return float(by_task(seeds, metric).mean())


def work(record: Record) -> tuple[float, float]:
    """Orders runs by scale: first by their share of the images, and then by pixels trained on."""
    pixels = record["tasks"] * record["epochs"] * record["size"] ** 2
    return record["settings"]["limit"] or float("inf"), pixels


def scale_of(*sides: Seeds) -> str:
    """Such as "14 tasks, 96 px, 3 epochs, 1 to 3 seeds". The first side gives the epochs."""
    record, counts = sides[0][0], sorted({len(side) for side in sides})
    limit, epochs = record["settings"]["limit"], record["epochs"]
    words = [f"{record['tasks']} tasks", f"{record['size']} px"]
    solved = method_class(record["method"]).stepless and not any(record["history"])
    words += [] if solved else [f"{epochs:g} epoch" + "s" * (epochs != 1)]
    words += [f"at most {limit} images a task"] if limit else []
    words += [f"{shots} images a class"] if (shots := record["settings"]["shots"]) else []
    seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else counts[0]
    return ", ".join([*words, f"{seeds} seed" + "s" * (counts[-1] > 1)])


def by_run(records: Iterable[Record]) -> list[Seeds]:
    """The records gathered into runs, the largest first, and then those with the most seeds."""
    runs: dict[str, Seeds] = {}
    for record in sorted(records, key=lambda record: record["seed"]):
        key = (record["backbone"], record["tasks"], sorted(record["settings"].items()))
        runs.setdefault(repr(key), []).append(record)
    return sorted(runs.values(), key=lambda run: (work(run[0]), len(run)), reverse=True)


def runs_of(benchmark: str, entry: Entry) -> list[Seeds]:
    """An entry's stored runs on the test images, at every scale, the largest first."""
    choices = {"backbone": "resnet18", **({"method": entry} if isinstance(entry, str) else entry)}
    method = choices.pop("method")
    wanted, free = Request.of(benchmark, method, **choices), (SCALE | TUNED) - choices.keys()

    def fixed(settings: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in settings.items() if name not in free}

    found = stored_runs().where(
        benchmark=benchmark,
        method=method,
        backbone=wanted.config.backbone,
        revision=method_class(method).revision,
    )
    return by_run(record for record in found if fixed(record["settings"]) == fixed(wanted.settings))


def _alike(first: Record, second: Record) -> bool:
    names = ["size", "limit"]
    # Epochs over stored features are nearly free, so such a method keeps its own number.
    if not any(method_class(record["method"]).cached for record in (first, second)):
        names += ["epochs"]
    if first["method"] == second["method"]:
        names += ["optimizer"]
    same = all(first["settings"][name] == second["settings"][name] for name in names)
    return same and first["tasks"] == second["tasks"]


def _beside(record: Record, runs: Sequence[Seeds]) -> Seeds:
    """The first of these runs that has the record's scale, or nothing."""
    return next((run for run in runs if _alike(record, run[0])), [])


def largest(benchmark: str, *entries: Entry) -> list[Seeds]:
    """A run of each entry, at the largest scale that all of them have."""
    first, *others = (runs_of(benchmark, entry) for entry in entries)
    for run in first:
        if all(rivals := [_beside(run[0], runs) for runs in others]):
            return [run, *rivals]
    raise MissingRecord(f"No scale of {benchmark} has a stored run of each of {list(entries)}.")


def too_short(run: Seeds) -> str:
    """Why a stored run cannot test a claim about its accuracy, or "" if it can."""
    record = run[0]
    benchmark, method, limit = record["benchmark"], record["method"], record["settings"]["limit"]
    if limit:
        return f"it saw at most {limit} images a task"
    if benchmark.startswith("cifar100-20"):
        short = record["epochs"] < VRESNET_EPOCHS
        return f"it had {record['epochs']:g} of the paper's {VRESNET_EPOCHS} epochs" * short
    if record["epochs"] < FEWEST_EPOCHS:
        return f"it had under {FEWEST_EPOCHS} epochs a task"
    if method in SHARED:
        if not (sgd := _beside(record, runs_of(benchmark, "sgd"))):
            return "plain SGD has not been run at this scale"
        if (lost := forgetting(sgd)).low <= CLEAR_FORGETTING:
            return f"plain SGD does not clearly forget: it loses {lost}"
    if method in PENALTIES:
        if not (probe := _beside(record, runs_of(benchmark, "linear"))):
            return "a linear probe has not been run at this scale"
        if (gain := compare(run, probe, "learning_accuracy")).verdict != "higher":
            return f"it does not clearly outlearn a linear probe: {gain}"
    return ""


def forgetting(run: Seeds) -> Comparison:
    return compare(run, [0] * run[0]["tasks"], "forgetting")


@dataclass(frozen=True)
class Duel:
    """Two runs at one scale."""

    first: Seeds
    second: Seeds

    def gap(self, metric: Metric = "accuracy") -> Comparison:
        return compare(self.first, self.second, metric)

    @property
    def scale(self) -> str:
        return scale_of(self.first, self.second)

    @property
    def too_short(self) -> str:
        return too_short(self.first) or too_short(self.second)


def duel(benchmark: str, first: Entry, second: Entry) -> Duel:
    return Duel(*largest(benchmark, first, second))


def against_clr(lab: Lab, methods: Iterable[str]) -> dict[str, Duel]:
    """CLR against each method: the largest such runs that are stored, or else a live lab's own."""
    methods = [method for method in methods if method != "clr"]
    if isinstance(lab, Stored):
        return {method: duel(lab.scale.benchmark, "clr", method) for method in methods}
    return {method: Duel(lab.seeds("clr"), lab.seeds(method)) for method in methods}


def published_lead(method: str) -> Comparison | None:
    """CLR's lead in the paper's rows for our 14 datasets, if it has rows for this method."""
    rows = same_domains(all_domains())
    return compare(rows["clr"], rows[method]) if method in rows else None


def on_resnet50(rival: str = "linear") -> Duel:
    """CLR against a rival, on the paper's own backbone."""
    return duel(DOMAINS, *({"method": name, "backbone": "resnet50"} for name in ("clr", rival)))


def gains_over_probe(ours: Duel) -> pd.DataFrame:
    """What CLR adds to a linear probe on each of the 14 domains, in our runs and in the paper."""
    paper = same_domains(all_domains())
    gains = by_task(ours.first).mean(0) - by_task(ours.second).mean(0)
    named = pd.Series(gains, ours.first[0]["task_names"])
    return pd.DataFrame({"Ours": named, "Paper": paper["clr"] - paper["linear"]})


def correlation(gains: pd.DataFrame) -> float:
    return gains["Ours"].corr(gains["Paper"])


def gains_alike(ours: Duel) -> str:
    """The correlation of those gains, with and without the domain that outweighs the rest."""
    gains = gains_over_probe(ours)
    whole, rest = correlation(gains), correlation(gains.drop("blood_cells"))
    return f"{whole:.2f}, or {rest:.2f} without the blood cells"
