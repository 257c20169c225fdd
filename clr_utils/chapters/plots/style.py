"""One look for every figure, and one colour for each method.

The named colours are Okabe and Ito's, safe for colour-blind readers.
"""

import io
from collections.abc import Callable
from functools import wraps
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, GREY, INK = "#CC79A7", "#56B4E9", "#9A9A9A", "#222222"
SERIES = (BLUE, ORANGE, GREEN, PINK, SKY, RED, INK)
MARKERS = "os^Dv<>"
METHOD_COLOURS = {
    "clr": BLUE,
    "bn-only": SKY,
    "linear": "#B8A800",
    "sgd": RED,
    "espn": GREEN,
    "packnet": ORANGE,
    "scratch": PINK,
    "joint": INK,
    "finetune": "#882255",
    "lora": ORANGE,
    "clr-ridge": "#332288",
    "ranpac": GREEN,
    "head2toe": "#44AA99",
    **dict.fromkeys(("clr-full", "clr-reduced", "clr-mixed"), "#332288"),
    # There are more methods than safe colours. Two that share one are always named on the plot.
    **{"sgd-ll": "#666666", "er": GREEN, "icarl": "#332288", "rps": "#882255"},
    **{"ewc": ORANGE, "online-ewc": "#8C510A", "si": PINK, "lwf": "#332288"},
    **{"supsup": "#882255", "psp": "#44AA99", "ccll": ORANGE, "eft": GREEN, "confit": PINK},
}
WIDTH = 7.2
"""Inches. At this width the text of a figure is as large as the page's."""

_STYLE: Any = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "axes.axisbelow": True,
    "figure.constrained_layout.use": True,
    "font.size": 10,
    "grid.color": "#E6E6E6",
    "legend.frameon": False,
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
    # Task and class names are the user's text, whatever dollar signs they hold.
    "text.parse_math": False,
}


def styled[**Arguments](draw: Callable[Arguments, Figure]) -> Callable[Arguments, Figure]:
    """Draw in the book's style, leaving the reader's own Matplotlib settings alone."""

    @wraps(draw)
    def wrapped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Figure:
        with mpl.rc_context(_STYLE):
            return draw(*args, **kwargs)

    return wrapped


def canvas(height: float, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(WIDTH, height))
    return figure, figure.subplots(rows, columns, **options)


def as_png(figure: Figure, dpi: int = 160, **options: Any) -> bytes:
    with mpl.rc_context(_STYLE):
        figure.savefig(buffer := io.BytesIO(), format="png", dpi=dpi, facecolor="white", **options)
    return buffer.getvalue()


def colour_of(label: str, index: int = -1) -> str:
    """A method's own colour, or for anything else the index-th of the series."""
    return METHOD_COLOURS.get(label, SERIES[index % len(SERIES)])


def plain_name(task: str) -> str:
    return task.replace("_", " ")
