"""Putting the difference between two runs into words."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from clr_utils.experiments.records import Record


def noise(records: Sequence[Record], metric: str = "average_accuracy") -> float:
    """The smallest difference between two single runs that we take seriously, in points.

    It is two standard deviations of such a difference. One run's deviation is taken as the spread
    of `records`, if they are seeds of one run, and never as less than the test images' own.
    """
    seeds = {record["seed"] for record in records}
    spread = stdev(record[metric] for record in records) if len(seeds) > 1 else 0
    return 2 * math.sqrt(2) * max(spread, *(record["standard_error"] for record in records))


def gap(
    first: Record,
    second: Record,
    than: str = "",
    metric: str = "average_accuracy",
    floor: float | None = None,
) -> str:
    """Such as "2.4 points higher than SGD", or "0.3 points lower (within noise)"."""
    difference = first[metric] - second[metric]
    floor = noise([first, second], metric) if floor is None else floor
    words = f"{abs(difference):.1f} points {'lower' if difference < 0 else 'higher'}"
    return words + f" than {than}" * bool(than) + " (within noise)" * (abs(difference) <= floor)


def mean_accuracy(seeds: Sequence[Record]) -> float:
    return fmean(record["average_accuracy"] for record in seeds)


def spread(seeds: Sequence[Record]) -> str:
    """Such as "80.1 ± 0.3": the mean accuracy of some seeds of one run, and its deviation."""
    return f"{mean_accuracy(seeds):.1f} ± {stdev(r['average_accuracy'] for r in seeds):.1f}"


def mean_gap(first: Sequence[Record], second: Sequence[Record], than: str = "") -> str:
    """As `gap`, for the means of two runs' seeds. They share test images, and so that noise."""
    means = [{"average_accuracy": mean_accuracy(seeds)} for seeds in (first, second)]
    return gap(means[0], means[1], than, floor=max(noise(first), noise(second)))
