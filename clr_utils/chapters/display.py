"""Showing computed sentences, figures and tables in a notebook."""

import inspect
from collections.abc import Mapping
from typing import Any

import pandas as pd
from IPython.display import HTML, Image, Markdown, display
from matplotlib.figure import Figure

from clr_utils._util.tables import markdown
from clr_utils.chapters.plots.flipbook import flipbook
from clr_utils.chapters.plots.style import as_png
from clr_utils.experiments.records import Record

type Shown = Figure | pd.DataFrame


def say(text: str) -> None:
    """Display Markdown, so that a sentence can hold the numbers just computed."""
    display(Markdown(inspect.cleandoc(text)))


def show(item: Shown, caption: str, source: str) -> None:
    """Display a figure or a table. `source` says whether it is live, stored or published."""
    if isinstance(item, Figure):
        display(Image(as_png(item), metadata={"alt": caption}))
    else:
        say(markdown_table(item))
    say(f"**{source}.** *{caption}*")


def show_frames(frames: Mapping[str, Figure], name: str, caption: str, source: str) -> None:
    """Display figures of one size under a slider. The keys are the values of what `name` names."""
    display(HTML(flipbook(frames, name, caption)))
    say(f"**{source}.** *{caption}*")


def show_commands(*records: Record) -> None:
    """Display the commands that make these records again, folded away."""
    commands = "\n".join(dict.fromkeys(record["command"] for record in records))
    summary = "<summary>Commands that rerun this</summary>"
    display(Markdown(f"<details>{summary}\n\n```text\n{commands}\n```\n\n</details>"))


def markdown_table(table: pd.DataFrame) -> str:
    def cell(value: Any) -> str:
        return "–" if pd.isna(value) else f"{value:.1f}" if isinstance(value, float) else str(value)

    rows = ([*map(cell, row)] for row in table.itertuples(name=None))
    return markdown([cell(table.index.name or " "), *map(cell, table.columns)], rows, numbers=True)


COLUMNS = {
    "average_accuracy": ("Average accuracy", "{:.1f}"),
    "learning_accuracy": ("Learning accuracy", "{:.1f}"),
    "forgetting": ("Forgetting", "{:.1f}"),
    "backward_transfer": ("Backward transfer", "{:.1f}"),
    "average_loss": ("Average loss", "{:.2f}"),
    "loss_forgetting": ("Equation 4", "{:.2f}"),
    "parameters_per_task": ("Parameters a task", "{:,.0f}"),
    "bytes_per_task": ("Bytes a task", "{:,.0f}"),
    "flops_ratio": ("FLOP ratio", "{:.3f}"),
    "task_accuracy": ("Right task", "{:.1f}"),
    "oracle_free_accuracy": ("Without the task", "{:.1f}"),
}


def metric_table(records: Mapping[str, Record], *metrics: str) -> pd.DataFrame:
    """A row for each named record, and a column for each metric."""
    table = pd.DataFrame(index=list(records))
    for metric in metrics:
        title, form = COLUMNS[metric]
        values = (record[metric] for record in records.values())
        table[title] = [None if value is None else form.format(value) for value in values]
    return table


def cost_table(records: Mapping[str, Record], seconds: Mapping[str, float]) -> pd.DataFrame:
    """What each method costs, the smallest first. Time is relative to that of `sgd`."""
    rows = {
        name: {
            "kB a task": f"{record['growth_per_task'] / 1e3:,.0f}",
            "FLOPs": f"{record['flops_ratio']:.3f}",
            "Time": f"{seconds[name] / seconds['sgd']:.2f}" if name in seconds else None,
        }
        for name, record in sorted(records.items(), key=lambda item: item[1]["growth_per_task"])
    }
    return pd.DataFrame.from_dict(rows, "index").rename_axis("Method")
