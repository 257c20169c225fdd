"""A linear probe: a task owns a head, and the backbone is frozen, statistics included.

The features never change, so they are computed once and the loop trains on them.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

from torch import Tensor

from clr_utils.data.task import Task
from clr_utils.methods.base import Fit, Method, State


class LinearProbe(Method):
    defaults: ClassVar[dict[str, Any]] = {"epochs": 10, "batch_size": 64, "lr": 1e-3}
    fixed: ClassVar = {"shift": 0.0, "grow": 1.0}
    standalone = cached = True

    def learn(self, tasks: Sequence[Task], fit: Fit) -> list[State]:
        (task,) = tasks
        features, labels = self.feature_table(task.train, self.net)
        self.begin(len(task.classes))
        fit(self.feature_batches(features, labels))
        return [self.snapshot()]

    @classmethod
    def passes(cls, settings: Any) -> float:
        return 1 + settings.flip

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return self.cross_entropy(self.classify(inputs), labels)
