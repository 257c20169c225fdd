"""A linear probe: a task owns a head, and the backbone is frozen, statistics included.

The features never change, so they are computed once and the loop trains on them.
"""

from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from clr_utils.data.batches import Batches
from clr_utils.data.task import Task
from clr_utils.methods.base import Fit, Method, State
from clr_utils.training.device import choose_precision
from clr_utils.training.step import autocast


class LinearProbe(Method):
    defaults: ClassVar = {"epochs": 10, "batch_size": 64, "lr": 1e-3}
    fixed: ClassVar = {"shift": 0.0, "grow": 1.0}

    def learn(self, tasks: Sequence[Task], fit: Fit) -> list[State]:
        (task,) = tasks
        images, labels = torch.from_numpy(task.train.images), torch.from_numpy(task.train.labels)
        views = [images, images.flip(2)] if self.settings.flip else [images]
        with autocast(self.device, choose_precision(self.settings.precision, self.device)):
            features = torch.cat([self.apply(self.net, view) for view in views]).float()
        self.begin(len(task.classes))
        fit(Batches(features, labels.repeat(len(views)).to(self.device), self.settings.batch_size))
        return [self.snapshot()]

    @classmethod
    def passes(cls, settings: Any) -> float:
        return 1 + settings.flip

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return self.cross_entropy(self.classify(inputs), labels)
