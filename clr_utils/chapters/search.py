"""Reading the searches that chose each method's settings."""

from collections.abc import Sequence

import pandas as pd

from clr_utils.experiments.records import Record


def searches(records: Sequence[Record]) -> dict[str, tuple[str, dict[float, float]]]:
    """For each method: the one number that its records vary, and the accuracy at each value."""
    groups: dict[str, list[Record]] = {}
    for record in sorted(records, key=lambda record: record["method"]):
        label, statistics = record["method"], record["settings"].get("statistics")
        label += f", statistics={statistics}" if label == "sgd" and statistics else ""
        groups.setdefault(label, []).append(record)
    found = {}
    for label, group in sorted(groups.items()):
        first = group[0]["settings"]
        (name,) = {
            key for record in group for key in first if record["settings"][key] != first[key]
        }
        scores = {record["settings"][name]: record["average_accuracy"] for record in group}
        found[label] = name, dict(sorted(scores.items()))
    return found


def search_table(records: Sequence[Record]) -> pd.DataFrame:
    rows = {}
    for label, (name, scores) in searches(records).items():
        best = max(scores.values())
        cells = [f"**{s:.1f}**" if s == best else f"{s:.1f}" for s in scores.values()]
        rows[label] = [f"`{name}` " + ", ".join(f"{value:g}" for value in scores), *cells]
    columns = ["Values", "First", "Second", "Third"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("Method")
