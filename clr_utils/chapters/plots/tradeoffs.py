"""Accuracy against what it costs, for several methods on several backbones."""

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from clr_utils.chapters.plots.style import canvas, colour_of, styled


@styled
def against_cost(table: pd.DataFrame, cost: str, unit: str) -> Figure:
    """`table` has a row for each run, with its Method, Backbone, Accuracy and this cost."""
    figure, axes = canvas(3.6)
    palette = {method: colour_of(method) for method in table["Method"]}
    look = {"hue": "Method", "style": "Backbone", "palette": palette, "s": 110}
    sns.scatterplot(table, x=cost, y="Accuracy", ax=axes, **look)
    sns.move_legend(axes, "upper left", bbox_to_anchor=(1, 1))
    axes.set(xscale="log", ylabel="Average accuracy (%)")
    axes.xaxis.set(major_formatter=EngFormatter(unit), minor_formatter=NullFormatter())
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.grid()
    return figure
