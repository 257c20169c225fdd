"""Joint training: one network sees every task at once, so there is nothing to forget.

It is not continual learning, but the usual yardstick for it. Each image is scored only against
the classes of its own task, as under the other methods, and each task ends with its own head.
"""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from clr_utils.data.task import Split, Task
from clr_utils.methods.base import Fit, State
from clr_utils.methods.scratch import FROM_SCRATCH
from clr_utils.methods.sgd import SGD


class Joint(SGD):
    untrained_defaults: ClassVar = FROM_SCRATCH
    fixed: ClassVar = {"track": False}
    protocol = "joint"

    def learn(self, tasks: Sequence[Task], fit: Fit) -> list[State]:
        counts = [len(task.classes) for task in tasks]
        self.task_of_class = torch.repeat_interleave(torch.tensor(counts)).to(self.device)
        self.begin(sum(counts))
        fit(self.batches(_pooled(tasks)))
        heads = {name: tensor.split(counts) for name, tensor in self.snapshot().items()}
        return [{name: rows[i].clone() for name, rows in heads.items()} for i in range(len(tasks))]

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        others = self.task_of_class != self.task_of_class[labels, None]  # (images, all classes)
        log_p = self.logits(inputs).float().masked_fill(others, -torch.inf).log_softmax(1)
        log_p = log_p.masked_fill(others, 0)
        uniform = -(log_p.sum(1) / (~others).sum(1)).mean()
        return F.nll_loss(log_p, labels).lerp(uniform, self.settings.label_smoothing)


def _pooled(tasks: Sequence[Task]) -> Split:
    """All the training images, at the largest of their sizes, with classes numbered throughout."""
    shape = np.max([task.train.images.shape[1:3] for task in tasks], axis=0).tolist()
    images, labels, first = [], [], 0
    for task in tasks:
        pixels = torch.from_numpy(task.train.images).permute(0, 3, 1, 2)
        images.append(F.interpolate(pixels, shape, mode="bilinear").permute(0, 2, 3, 1).numpy())
        labels.append(task.train.labels + first)
        first += len(task.classes)
    return Split(np.concatenate(images), np.concatenate(labels))
