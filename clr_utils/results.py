"""What a learner returns."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clr_utils.errors import printable
from clr_utils.layout import aligned


class Score(NamedTuple):
    accuracy: float
    """In percent."""
    loss: float
    """Mean cross-entropy, without label smoothing."""


class Prediction(NamedTuple):
    task: str
    label: str
    probability: float
    """Among the task's own classes."""


@dataclass(frozen=True)
class Report:
    """A task's accuracy, in percent, and what it takes to judge it."""

    task: str
    accuracy: float
    images: int
    majority_rate: float
    """The accuracy of always answering with the commonest class."""
    classes: dict[str, dict[str, float]]
    """The `images` and `accuracy` of each class that has any."""

    @classmethod
    def of(
        cls, task: str, names: tuple[str, ...], labels: np.ndarray, right: np.ndarray
    ) -> "Report":
        counts, hits = np.bincount(labels).tolist(), np.bincount(labels, right).tolist()
        classes = {
            name: {"images": count, "accuracy": 100 * hit / count}
            for name, count, hit in zip(names, counts, hits, strict=False)
            if count
        }
        total = len(labels)
        return cls(task, 100 * sum(hits) / total, total, 100 * max(counts) / total, classes)

    def __str__(self) -> str:
        rows = [[n, f"{c['images']}", f"{c['accuracy']:.1f}"] for n, c in self.classes.items()]
        return (
            f"{printable(self.task)}: {self.accuracy:.1f}% of {self.images} images right. "
            f"Always answering with the commonest class gets {self.majority_rate:.1f}%.\n"
            + aligned([["class", "images", "accuracy"], *rows])
        )
