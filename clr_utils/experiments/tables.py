"""Records as plain-text tables."""

import shlex
from collections.abc import Sequence
from itertools import pairwise

from clr_utils.experiments.records import Record

_HEADER = ("benchmark", "method", "backbone", "size", "epochs", "tasks", "seed", "split")


def results_table(records: Sequence[Record]) -> str:
    """One aligned row for each record, with any other settings that its command gave."""
    rows = [[*_HEADER, "accuracy", "forgetting", "FLOPs", "seconds", "device", "settings"]]
    for record in records:
        forgetting = record["forgetting"]
        words = shlex.split(record["command"])
        rows.append(
            [
                *(f"{record[key]:g}" if key == "epochs" else str(record[key]) for key in _HEADER),
                f"{record['average_accuracy']:.2f}",
                "-" if forgetting is None else f"{forgetting:.2f}",
                f"{record['flops_ratio']:.3f}x",
                f"{record['seconds']:.0f}",
                record["device"],
                " ".join(value for option, value in pairwise(words) if option == "--set"),
            ]
        )
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
