"""The tables of the speed page, from the benchmarks' stored results."""

import math
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from benchmarks import stored
from clr_utils.chapters.display import markdown_table

Rows = list[dict[str, Any]]


def wait(seconds: float) -> str:
    if seconds < 0.05:
        return f"{1e3 * seconds:.1f} ms"
    return f"{seconds:.2f} s" if seconds < 10 else f"{seconds:,.0f} s"


def speed_ups(row: dict[str, Any], side: str = "ours") -> list[float]:
    """On the small task, and on the larger."""
    return [theirs / ours for ours, theirs in zip(row[side], row["theirs"], strict=True)]


def _table(index: str, rows: dict[str, dict[str, str]]) -> str:
    return markdown_table(pd.DataFrame.from_dict(rows, "index").rename_axis(index))


def _steps(measured: Rows) -> str:
    rows = {
        f"{row['job']}, against {row['peer']}": {
            "Ours": f"{row['ours']:,.0f}",
            "Theirs": f"{row['theirs']:,.0f}",
            "Ratio": f"**{row['ours'] / row['theirs']:.2f}×**",
        }
        for row in measured
    }
    return _table("Job", rows)


def _methods(measured: Rows) -> str:
    rows = {
        f"`{row['method']}`": {
            "Small": "{:.1f}×".format(*speed_ups(row)),
            "Larger": "**{1:.1f}×**".format(*speed_ups(row)),
            "Learn (s)": f"{row['ours'][-1]:.2f}",
            "Outside steps": f"{row['outside'] / row['ours'][-1]:.0%}",
        }
        for row in measured
    }
    return _table("Method", rows)


def _using(measured: Rows) -> str:
    rows = {
        f"`{row['method']}`": {
            "Score (ms)": f"{1e3 * row['evaluate']:.1f}",
            "Predict (ms)": f"{1e3 * row['predict']:.0f}",
            "Save (s)": f"{row['save']:.2f}",
            "Peak (GB)": f"{row['peak_megabytes'] / 1e3:.1f}",
        }
        for row in measured
    }
    return _table("Method", rows)


def _rivals(measured: Rows) -> str:
    rows = {
        f"`{row['method']}`": {
            "Avalanche (s)": f"{row['theirs'][-1]:.1f}",
            "Ours": "{:.1f}×, **{:.1f}×**".format(*speed_ups(row, "auto")),
            "Ours in float32": "{:.1f}×, **{:.1f}×**".format(*speed_ups(row, "float32")),
        }
        for row in measured
    }
    return _table("Method", rows)


def _first_result(measured: dict[str, Any], predicted: int) -> str:
    def each(row: dict[str, float], job: str) -> str:
        return f"{1e3 * row[job] / predicted:.0f}" if job in row else "–"

    rows = {
        f"`{name}`": {
            "Learn (s)": f"{row['learn']:.0f}",
            "Accuracy (%)": f"{row['accuracy']:.1f}",
            "Predict (ms)": each(row, "predict"),
            "With the task named": each(row, "predict_named"),
        }
        for name, row in measured.items()
    }
    return _table("With", rows)


def _waits(measured: dict[str, float]) -> str:
    return _table("Job", {job: {"Time": wait(seconds)} for job, seconds in measured.items()})


def _used(job: dict[str, float]) -> str:
    return f"{wait(job['seconds'])}, {job['peak_megabytes'] / 1e3:.1f} GB"


def _interfaces(measured: Rows) -> str:
    rows: dict[str, dict[str, str]] = {}
    for row in measured:
        cells = {name: _used(job) for name, job in row["interfaces"].items()}
        for name, read in zip(("Decoding alone", "The same again"), row["reads"], strict=True):
            cells[name] = f"{wait(read['seconds'])}, {read['decoded']:,} decoded"
        for name, cell in cells.items():
            rows.setdefault(name, {})[f"{row['photos']:,} photos"] = cell
    return _table("Through", rows)


def _building(measured: dict[str, Any]) -> str:
    titles = {"first": "From nothing", "again": "With nothing changed"}
    return _table("`make book`", {titles[k]: {"Takes": _used(job)} for k, job in measured.items()})


def _limits(measured: Rows) -> str:
    rows = {
        f"{row['job']}, {row['precision']}": {
            "Limit": f"{row['peak'] / 1e9:.0f}",
            "Reached": f"**{row['rate'] / row['peak']:.0%}**",
            **{kind.capitalize(): f"{row[kind]:.0%}" for kind in ("products", "norms", "other")},
        }
        for row in measured
    }
    return _table("Job", rows)


def _scale(measured: Rows) -> str:
    rows = {
        f"{row['photos']:,}": {
            "CPU seconds": f"{row['cpu_seconds']:,}",
            "Peak memory (MB)": f"{row['peak_megabytes']:,}",
        }
        for row in measured
    }
    return _table("Photos", rows)


def _agreement(measured: Rows) -> str:
    rows = {}
    for row in measured:
        sides = {"Ours": row["ours"]["accuracy"], "Avalanche": row["theirs"]["accuracy"]}
        ours, theirs = sides.values()
        error = math.hypot(stdev(ours), stdev(theirs)) / math.sqrt(len(ours))
        cells = {name: f"{fmean(side):.1f} ± {stdev(side):.1f}" for name, side in sides.items()}
        agree = abs(fmean(ours) - fmean(theirs)) < 2 * error
        rows[row["method"]] = cells | {"Within noise": "yes" if agree else "no"}
    return _table("Method", rows)


def speed_tables() -> dict[str, str]:
    methods, first, winograd = map(stored, ("methods", "first_result", "winograd"))
    return {
        "first_result_table": _first_result(first["rows"], first["predicted"]),
        "first_result_images": str(first["images"]),
        "steps_table": _steps(stored("steps")["rows"]),
        "winograd_table": _steps(winograd["rows"]),
        "winograd_machine": winograd["hardware"],
        "methods_table": _methods(methods["rows"]),
        "using_table": _using(methods["rows"]),
        "rivals_table": _rivals(stored("rivals")["rows"]),
        "waits_table": _waits(stored("waits")["rows"]),
        "interfaces_table": _interfaces(stored("interfaces")["rows"]),
        "building_table": _building(stored("building")["rows"]),
        "limits_table": _limits(stored("limits")["rows"]),
        "scale_table": _scale(stored("scale")["rows"]),
        "agreement_table": _agreement(stored("agreement")["rows"]),
        "speed_machine": f"{methods['hardware']}, with PyTorch {methods['versions']['torch']}",
        "speed_inputs": "{} and {} images at {size} pixels".format(*methods["images"], **methods),
    }
