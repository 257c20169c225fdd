"""ESPN: pruning as it happens, and who owns which weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from clr_utils.chapters.plots.style import BLUE, GREEN, GREY, canvas, styled
from clr_utils.experiments.records import Record


@styled
def stage(mask: np.ndarray, free: np.ndarray, scales: Sequence[np.ndarray], title: str) -> Figure:
    """One layer's weights in use, above each layer's |γ|, which is zero for a dead channel."""
    figure, (above, below) = canvas(4, 2, height_ratios=(3, 2))
    picture = (mask * (1 + free)).reshape(len(mask), -1)
    colours = ListedColormap(["#F3F3F3", GREY, GREEN])
    above.imshow(picture, cmap=colours, vmin=0, vmax=2, aspect="auto", interpolation="nearest")
    above.set(title=title, xlabel="Weight within a filter", ylabel="Filter")
    start, ticks = 0, {}
    for layer, scale in enumerate(scales, 1):
        edges = start + np.arange(len(scale) + 1)
        below.axvspan(edges[0], edges[-1], color="#F3F3F3")
        below.stairs(scale, edges, fill=True, color=BLUE)
        ticks[edges.mean()] = f"Layer {layer}\n{np.count_nonzero(scale)} of {len(scale)}"
        start += len(scale) + 6
    below.set_xticks(list(ticks), ticks.values())
    below.set(ylabel="|γ| of each channel", ylim=(0, 2), xlim=(0, start - 6))
    return figure


def _task_colours(tasks: int) -> np.ndarray:
    return colormaps["viridis"](np.linspace(0, 0.95, tasks))


def _task_bar(figure: Figure, axes: Any, tasks: int) -> Any:
    colours = ListedColormap(_task_colours(tasks))
    scale = ScalarMappable(BoundaryNorm(np.arange(tasks + 1) + 0.5, tasks), colours)
    bar = figure.colorbar(scale, ax=axes, label="Owner (task)", aspect=15)
    bar.locator, bar.minorlocator = MaxNLocator(5, integer=True), NullLocator()
    return scale


@styled
def owners(owner: np.ndarray, tasks: int) -> Figure:
    """One layer's weights, (outputs, inputs, k, k), coloured by owner. Zero is free."""
    figure, axes = canvas(2.4)
    scale = _task_bar(figure, axes, tasks)
    picture = np.ma.masked_equal(owner.reshape(len(owner), -1), 0)
    axes.imshow(picture, cmap=scale.cmap, norm=scale.norm, aspect="auto", interpolation="nearest")
    axes.set(xlabel="Weight within a filter", ylabel="Filter")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True))
    return figure


@styled
def claims(record: Record) -> Figure:
    """The share of each layer that each task claimed."""
    shares = 100 * np.array([task["claimed"] for task in record["extras"]])
    figure, axes = canvas(3)
    layers, below = np.arange(1, shares.shape[1] + 1), shares.cumsum(0) - shares
    for share, bottom, colour in zip(shares, below, _task_colours(len(shares)), strict=True):
        axes.bar(layers, share, 0.85, bottom, color=colour)
    axes.set(xlabel="Convolution, from input to output", ylabel="Weights claimed (%)")
    axes.set(ylim=(0, 100), xticks=layers)
    _task_bar(figure, axes, len(shares))
    return figure
