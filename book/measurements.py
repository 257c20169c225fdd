"""The tables of the speed page, from the benchmarks' stored results."""

import json
import math
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from clr_utils.chapters.display import markdown_table

RESULTS = Path(__file__).parents[1] / "benchmarks" / "results"


def _speeds(measured: list[dict[str, Any]]) -> pd.DataFrame:
    rows = pd.DataFrame(measured).set_index("job").rename_axis("Job")
    return pd.DataFrame(
        {
            "Against": rows["peer"],
            "Ours": rows["ours"].map("{:,.0f}".format),
            "Theirs": rows["theirs"].map("{:,.0f}".format),
            "Ratio": (rows["ours"] / rows["theirs"]).map("**{:.2f}×**".format),
        }
    )


def _waits(measured: dict[str, float]) -> pd.DataFrame:
    shown = {job: f"{s:.2f} s" if s > 0.05 else f"{1e3 * s:.1f} ms" for job, s in measured.items()}
    return pd.Series(shown).to_frame("Time").rename_axis("Job")


def _scale(measured: list[dict[str, float]]) -> pd.DataFrame:
    rows = pd.DataFrame(measured).map("{:,}".format).set_index("photos").rename_axis("Photos")
    return rows.set_axis(["CPU seconds", "Peak memory (MB)"], axis="columns")


def _agreement(measured: list[dict[str, Any]]) -> pd.DataFrame:
    rows = {}
    for row in measured:
        sides = [row[side]["accuracy"] for side in ("ours", "theirs")]
        error = math.hypot(*map(stdev, sides)) / math.sqrt(len(sides[0]))
        agree = abs(fmean(sides[0]) - fmean(sides[1])) < 2 * error
        cells = [f"{fmean(side):.1f} ± {stdev(side):.1f}" for side in sides]
        rows[row["method"]] = [*cells, "yes" if agree else "no"]
    columns = ["Ours", "Avalanche", "Within noise"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("Method")


def measurements() -> dict[str, str]:
    cpu, scale, avalanche = (
        json.loads((RESULTS / f"{name}.json").read_bytes())
        for name in ("cpu", "scale", "avalanche")
    )
    return {
        "speed_machine": f"{cpu['hardware']}, with PyTorch {cpu['versions']['torch']}",
        "speed_table": markdown_table(_speeds(cpu["rows"])),
        "waits_table": markdown_table(_waits(cpu["waits"])),
        "scale_table": markdown_table(_scale(scale["rows"])),
        "avalanche_table": markdown_table(_agreement(avalanche["rows"])),
    }
