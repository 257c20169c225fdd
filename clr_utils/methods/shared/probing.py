"""Training a head on features that are computed once."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from clr_utils.data.task import Split, Task
from clr_utils.methods.base import Method
from clr_utils.methods.slots import State
from clr_utils.training.batches import Batches
from clr_utils.training.device import mixed_precision
from clr_utils.training.loop import Fit, Phase


def feature_table(
    method: Method, split: Split, of: Callable[[Tensor], Tensor]
) -> tuple[Tensor, Tensor]:
    """The features and labels of each image and, under `flip`, of its mirror image."""
    images, labels = torch.from_numpy(split.images), torch.from_numpy(split.labels)
    views = [images, images.flip(2)] if method.settings.flip else [images]
    with mixed_precision(method.settings.precision, method.device):
        features = torch.cat([method.apply(of, view) for view in views]).float()
    return features, labels.repeat(len(views)).to(method.device)


def feature_batches(method: Method, features: Tensor, labels: Tensor) -> Batches:
    return Batches(features, labels, method.settings.batch_size, balance=method.settings.balance)


def learn_by_size(method: Method, task: Task, fit: Fit) -> list[State]:
    """`Method.learn`, for a method that adapts a frozen backbone to a task of any size."""
    method.begin(len(task.classes))
    _fit_by_size(method, task.train, fit)
    method.consolidate(task)
    return [method.snapshot()]


def _fit_by_size(method: Method, split: Split, fit: Fit) -> None:
    """Train as usual or, with fewer than `few_images`, head first.

    On so little data, measuring BatchNorm's statistics afresh does the features more harm than
    training can repair. So the task starts as a linear probe, keeps the backbone's statistics, and
    goes on from there at a third of the rate.
    """
    rate = method.settings.rate
    if len(split) >= method.settings.few_images:
        return fit(method.batches(split))

    def head_loss(features: Tensor, labels: Tensor) -> Tensor:
        return method.cross_entropy(method.classify(features), labels)

    # Size 0 keeps these steps out of the count of images trained on.
    head = Phase(1, [*method.head.values()], 0, rate, train_norms=False)
    fit(
        feature_batches(method, *feature_table(method, split, method.net)),
        [head],
        head_loss,
        share=0.1,
    )
    gentle = (replace(p, rate=lambda at: rate(at) / 3, train_norms=False) for p in method.phases())
    fit(method.batches(split), gentle, share=0.9)
