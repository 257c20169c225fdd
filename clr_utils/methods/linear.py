"""A linear probe: a task owns a head, and the backbone is frozen, statistics included.

The features never change, so they are computed once and the loop trains on them.
"""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from clr_utils.data.batches import Batches
from clr_utils.data.task import Split, Task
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

    def feature_table(self, split: Split, of: Callable[[Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        """The features and labels of each image and, under `flip`, of its mirror image."""
        images, labels = torch.from_numpy(split.images), torch.from_numpy(split.labels)
        views = [images, images.flip(2)] if self.settings.flip else [images]
        with self.mixed_precision():
            features = torch.cat([self.apply(of, view) for view in views]).float()
        return features, labels.repeat(len(views)).to(self.device)

    def feature_batches(self, features: Tensor, labels: Tensor) -> Batches:
        return Batches(features, labels, self.settings.batch_size, balance=self.settings.balance)

    @classmethod
    def passes(cls, settings: Any) -> float:
        return 1 + settings.flip

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return self.cross_entropy(self.classify(inputs), labels)
