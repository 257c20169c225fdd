"""Many methods on one sequence of tasks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter

from clr_utils.chapters.plots.style import BLUE, GREY, INK, canvas, colour_of, plain_name, styled
from clr_utils.experiments.comparisons import Comparison
from clr_utils.experiments.metrics import Matrix, bootstrap, running_average
from clr_utils.experiments.records import Record

FAMILIES = {
    "Unprotected, or with replay": ("sgd", "sgd-ll", "er"),
    "Penalties": ("ewc", "online-ewc", "si", "lwf"),
    "Masks and keys": ("supsup", "psp"),
    "Adapters": ("clr", "ccll", "eft", "confit"),
}
SOURCES = {"Ours": BLUE, "Paper": GREY}

Runs = Mapping[str, Sequence[Record]]
"""Each method's seeds."""


def _legend_above(axes: Any) -> None:
    sns.move_legend(axes, "lower center", bbox_to_anchor=(0.5, 1), ncols=2, title=None)


def _by_family(runs: Runs, line: Callable[[Matrix], list[float]], label: str) -> Figure:
    """A panel for each family of methods, with all the others behind it in grey."""
    table = pd.DataFrame(
        {"method": method, "x": record["tasks"] - back, "y": value}
        for method, seeds in runs.items()
        for record in seeds
        for back, value in enumerate(reversed(line(record["accuracy_matrix"])))
    )
    figure, grid = canvas(6.2, 2, 2, sharex=True, sharey=True)
    faint: Any = {"palette": dict.fromkeys(runs, "#E0E0E0"), "lw": 1, "legend": False}
    for axes, (family, members) in zip(grid.flat, FAMILIES.items(), strict=True):
        lines: Any = {"x": "x", "y": "y", "hue": "method", "ax": axes}
        sns.lineplot(table, errorbar=None, **lines, **faint)
        look: Any = {"style": "method", "markers": True, "dashes": False, "mew": 0, "ms": 4}
        own, palette = table[table["method"].isin(members)], {m: colour_of(m) for m in members}
        behind = len(axes.lines)
        sns.lineplot(own, palette=palette, errorbar=("pi", 100), **lines, **look)
        axes.lines[behind].set_zorder(3)  # where lines coincide, the first method stays in view
        axes.legend(loc="lower left", ncols=2, fontsize=9, columnspacing=0.8, handlelength=1.4)
        axes.set(title=family, xlabel="Tasks learned", ylabel=label, ylim=(-12, 100))
        axes.set_yticks(range(0, 101, 20))
        axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    return figure


@styled
def one_task(runs: Runs, task: int = 0) -> Figure:
    name = plain_name(next(iter(runs.values()))[0]["task_names"][task])
    label = f"Accuracy on {name} (%)"
    return _by_family(runs, lambda rows: [row[task] for row in rows[task:]], label)


@styled
def averages(runs: Runs) -> Figure:
    return _by_family(runs, running_average, "Average accuracy so far (%)")


@styled
def learned_and_kept(records: Mapping[str, Record]) -> Figure:
    """For each method, a line from what it learned to what was left at the end."""
    ends = {"learning_accuracy": "just after learning each task", "average_accuracy": "at the end"}
    table = pd.DataFrame(records.values(), index=pd.Index(records, name="name"))[[*ends]]
    table = table.sort_values("average_accuracy", ascending=False)
    tidy = table.rename(columns=ends).reset_index().melt("name", var_name="when")
    figure, axes = canvas(1.1 + 0.27 * len(table))
    look: Any = {"palette": [GREY, BLUE], "s": 60, "zorder": 3}
    sns.scatterplot(tidy, x="value", y="name", hue="when", ax=axes, **look)
    beside: Any = {"textcoords": "offset points", "ha": "right", "va": "center", "fontsize": 9}
    for place, (learned, kept) in enumerate(table.to_numpy()):
        axes.plot((learned, kept), (place, place), color=GREY)
        axes.annotate(f"{kept:.1f}", (min(learned, kept), place), (-7, 0), **beside)
    axes.set(xlabel="Average accuracy (%)", ylabel=None, ylim=(len(table) - 0.4, -0.6))
    axes.margins(x=0.1)
    axes.grid(axis="x")
    _legend_above(axes)
    return figure


@styled
def leads(ours: Mapping[str, Comparison], paper: Mapping[str, Comparison | None]) -> Figure:
    """CLR's lead over each method, with its interval."""
    table = pd.DataFrame(
        {"method": method, "source": source, "lead": value}
        for source, gaps in zip(SOURCES, (ours, paper), strict=True)
        for method, gap in gaps.items()
        if gap
        for value in (gap.low, gap.difference, gap.high)
    )
    figure, axes = canvas(1.1 + 0.48 * len(ours))
    axes.axvline(0, color=INK, linewidth=1)
    # The median of those three values is the difference, and their range is its interval.
    look: Any = {"estimator": "median", "errorbar": ("pi", 100), "linestyle": "none"}
    look |= {"palette": SOURCES, "dodge": 0.3 if any(paper.values()) else False}
    sns.pointplot(table, x="lead", y="method", hue="source", ax=axes, **look)
    axes.set(xlabel="CLR's lead (points)", ylabel=None)
    axes.grid(axis="x")
    _legend_above(axes)
    return figure


@styled
def gains(table: pd.DataFrame) -> Figure:
    """What CLR adds to a probe: a row for each task, and the columns Ours and Paper."""
    ranked = table.sort_values("Ours", ascending=False).rename(plain_name).rename_axis("task")
    tidy = ranked.reset_index().melt("task", var_name="source")
    figure, axes = canvas(1.1 + 0.27 * len(table))
    sns.barplot(tidy, x="value", y="task", hue="source", palette=SOURCES, saturation=1, ax=axes)
    axes.axvline(0, color=INK, linewidth=1)
    axes.set(xlabel="CLR less a linear probe (points)", ylabel=None)
    axes.grid(axis="x")
    _legend_above(axes)
    return figure


@styled
def storage(sizes: Mapping[str, float], scores: Mapping[str, float]) -> Figure:
    """Average accuracy against the bytes by which the model grows with each task."""
    table = pd.DataFrame({"x": sizes, "y": scores}).dropna().rename_axis("method")
    figure, axes = canvas(3.4)
    palette = {method: colour_of(method) for method in table.index}
    sns.scatterplot(table, x="x", y="y", hue="method", palette=palette, s=80, legend=False, ax=axes)
    for method, x, y in table.itertuples():
        axes.annotate(method, (x, y), (0, 8), textcoords="offset points", ha="center")
    axes.set(xscale="log", xlabel="Growth for each task", ylabel="Average accuracy (%)")
    axes.xaxis.set(major_formatter=EngFormatter("B"), minor_formatter=NullFormatter())
    axes.margins(0.08, 0.15)
    axes.grid()
    return figure


@styled
def resampled(scores: Sequence[float]) -> Figure:
    """The average of t of these tasks, drawn with replacement: its spread, and its extremes."""
    means = bootstrap(scores)
    x, centre, spread = np.arange(1, len(scores) + 1), means.mean(0), means.std(0)
    figure, axes = canvas(3.3)
    band: Any = {"color": BLUE, "lw": 0}
    axes.fill_between(x, means.min(0), means.max(0), alpha=0.12, label="all draws", **band)
    axes.fill_between(x, centre - spread, centre + spread, alpha=0.3, label="± deviation", **band)
    axes.plot(x, centre, color=BLUE, label="mean")
    axes.plot(x, np.cumsum(scores) / x, "--", color=INK, label="the real order")
    axes.set(xlabel="Tasks drawn", ylabel="Average accuracy (%)")
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))
    figure.legend(loc="outside upper center", ncols=4)
    return figure


@styled
def routing(names: Sequence[str], chosen: Sequence[Sequence[int]]) -> Figure:
    """Where each task's test images were sent, in percent. Cells under a half are left blank."""
    shares = 100 * np.array(chosen) / np.sum(chosen, axis=1, keepdims=True)
    figure, axes = canvas(1.9 + 0.28 * len(names))
    axes.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=10, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        if share >= 0.5:
            colour = "white" if share > 40 else INK
            axes.text(column, row, f"{share:.0f}", ha="center", va="center", c=colour, fontsize=9)
    labels = [plain_name(name) for name in names]
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if len(names) > 5 else {}
    axes.set_xticks(range(len(names)), labels, **slant)
    axes.set_yticks(range(len(names)), labels)
    axes.set(xlabel="Task chosen", ylabel="True task")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)
    return figure
