"""Predictions and scores on one's own images."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from PIL.Image import Image

from clr_utils.chapters.plots.style import BLUE, INK, RED, canvas, plain_name, styled
from clr_utils.results import Prediction, Report


@styled
def predictions(
    images: Sequence[Image], found: Sequence[Prediction], truths: Sequence[str], columns: int = 6
) -> Figure:
    """A wrong answer is coloured, and stands above the true class."""
    rows = -(-len(images) // columns)
    figure, grid = canvas(1.7 * rows, rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    for axes, image, answer, truth in zip(grid.flat, images, found, truths, strict=False):
        axes.imshow(image)
        task, label, probability = answer
        lines = [plain_name(task), f"{plain_name(label)}, {probability:.0%}"]
        lines += [f"truly {plain_name(truth)}"] * (label != truth)
        axes.set_xlabel("\n".join(lines), fontsize=9, color=INK if label == truth else RED)
    return figure


@styled
def by_class(reports: Mapping[str, Report]) -> Figure:
    """A panel for each report: each class's accuracy, beside always guessing the commonest."""
    classes = len(next(iter(reports.values())).classes)
    figure, panels = canvas(1.2 + 0.25 * classes, 1, len(reports), sharey=True, squeeze=False)
    for axes, (title, report) in zip(panels.flat, reports.items(), strict=True):
        scores = report.classes.values()
        bars = axes.barh(range(classes), [c["accuracy"] for c in scores], 0.7, color=BLUE)
        counts = [f"{c['accuracy'] * c['images'] / 100:.0f} of {c['images']}" for c in scores]
        axes.bar_label(bars, counts, padding=3, fontsize=9)
        line = axes.axvline(report.majority_rate, color=INK, linestyle="--", linewidth=1.2)
        axes.set_yticks(range(classes), map(plain_name, report.classes))
        axes.set(title=title, xlabel="Accuracy (%)", xlim=(0, 115), ylim=(classes - 0.4, -0.6))
        axes.set_xticks(range(0, 101, 20))
    figure.legend([line], ["always guessing the commonest class"], loc="outside upper center")
    return figure
