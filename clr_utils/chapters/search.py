"""Reading the searches that chose each method's settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from clr_utils.chapters.lab import Lab, MissingRecord, stored_runs
from clr_utils.experiments.records import Record
from clr_utils.experiments.tables import spelling

SEARCHED = ("lr", "strength", "keep", "boost")
RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3)
HELD_OUT = {"tasks": 4, "holdout": 0.2}


@dataclass(frozen=True)
class Search:
    """Held-out runs of one method, which differ in one number."""

    setting: str
    records: Sequence[Record]

    @property
    def tried(self) -> list[float]:
        return sorted(record["settings"][self.setting] for record in self.records)

    @property
    def winner(self) -> Record:
        return max(self.records, key=lambda record: record["average_accuracy"])

    @property
    def best(self) -> float:
        return self.winner["settings"][self.setting]

    @property
    def score(self) -> float:
        return self.winner["average_accuracy"]

    @property
    def at_edge(self) -> bool:
        """Whether the best value is the lowest or highest tried, so a better one may lie beyond."""
        return self.best not in self.tried[1:-1]


def searches(records: Sequence[Record]) -> dict[str, Search]:
    """Each is named by its method, and by what sets it apart from that method's others."""
    groups: dict[str, list[Record]] = {}
    for record in records:
        twins = [other["settings"] for other in records if other["method"] == record["method"]]
        apart = (
            f"{name}={spelling(value)}"
            for name, value in record["settings"].items()
            if name not in SEARCHED and any(twin[name] != value for twin in twins)
        )
        groups.setdefault(", ".join([record["method"], *apart]), []).append(record)
    found = {}
    for label, group in sorted(groups.items()):
        (name,) = (key for key in SEARCHED if len({r["settings"].get(key) for r in group}) > 1)
        found[label] = Search(name, group)
    return found


def best_rate(lab: Lab, method: str, **choices: Any) -> float:
    """The winner of the stored search at the lab's scale, which must lie inside its grid."""
    requests = (lab.request(method, **choices, **HELD_OUT, lr=rate) for rate in RATES)
    search = Search("lr", [*filter(None, map(stored_runs().find, requests))])
    if not search.records or search.at_edge:
        raise MissingRecord(f"There is no finished search for {method} with {choices}.")
    return search.best


def had_best_rate(lab: Lab, record: Record) -> bool:
    """Whether a run took its rate from the stored search for its method and backbone."""
    best = best_rate(lab, record["method"], backbone=record["backbone"])
    return record["settings"]["lr"] == best


def search_table(records: Sequence[Record]) -> pd.DataFrame:
    """Each search's range, its best value, in bold if at an edge, and the accuracy there."""
    rows = {}
    for label, search in searches(records).items():
        tried = f"`{search.setting}` {search.tried[0]:g} to {search.tried[-1]:g}"
        value = f"**{search.best:g}**" if search.at_edge else f"{search.best:g}"
        rows[label.replace("statistics=", "")] = [tried, value, search.score]
    columns = ["Tried", "Best", "Score"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("Method")
