"""Reading the searches that chose each method's settings."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from clr_utils.chapters.lab import Lab, MissingRecord, stored_runs
from clr_utils.experiments.records import Record
from clr_utils.experiments.tables import spelling

SEARCHED = ("lr", "strength", "keep", "boost")
RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1)
HELD_OUT = {"tasks": 4, "holdout": 0.2}


def searches(records: Sequence[Record]) -> dict[str, tuple[str, dict[float, float]]]:
    """For each search: the one number that its records vary, and the accuracy at each value.

    A search is named by its method, and by what sets it apart from that method's others.
    """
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
        found[label] = name, _scores(group, name)
    return found


def _scores(records: Iterable[Record], setting: str) -> dict[float, float]:
    return dict(sorted((r["settings"][setting], r["average_accuracy"]) for r in records))


def at_edge(scores: Mapping[float, float]) -> bool:
    """Whether the best value is the lowest or highest tried, so a better one may lie beyond."""
    return max(scores, key=scores.__getitem__) in (min(scores), max(scores))


def best_rate(lab: Lab, method: str, **choices: Any) -> float:
    """The winner of the stored search at the lab's scale, which must lie inside its grid."""
    requests = (lab.request(method, **choices, **HELD_OUT, lr=rate) for rate in RATES)
    scores = _scores(filter(None, map(stored_runs().find, requests)), "lr")
    if not scores or at_edge(scores):
        raise MissingRecord(f"There is no finished search for {method} with {choices}.")
    return max(scores, key=scores.__getitem__)


def search_table(records: Sequence[Record]) -> pd.DataFrame:
    """Each search's range, its best value, in bold if at an edge, and the accuracy there."""
    rows = {}
    for label, (name, scores) in searches(records).items():
        best = max(scores, key=scores.__getitem__)
        tried = f"`{name}` {min(scores):g} to {max(scores):g}"
        value = f"**{best:g}**" if at_edge(scores) else f"{best:g}"
        rows[label.replace("statistics=", "")] = [tried, value, scores[best]]
    columns = ["Tried", "Best", "Score"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("Method")
