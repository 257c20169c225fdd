"""Working out which task an image belongs to, from statistics of the frozen backbone's features.

Every class of every task is a Gaussian with its own mean μ and one shared covariance Σ, which is
linear discriminant analysis. The score of features f for a class is

    μᵀ Σ⁻¹ f − ½ μᵀ Σ⁻¹ μ

A task keeps its class means and its share of Σ, and no image. The scores shortlist a few tasks,
whose own networks then add their log-probabilities; the task with the best total is chosen.
"""

from collections.abc import Callable, Mapping, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from clr_utils.data.task import Split
from clr_utils.methods.base import Method, State

SIZE = 128
"""The image size of the statistics, whatever size a task is learned at."""
IMAGES = 5000
"""The most images of a task that its statistics are measured on."""
SHRINKAGE = 0.05
TEMPERATURE = 8.0
"""Divides the Gaussians' scores, which are far too sure of themselves."""
SHORTLIST = 3


def frozen_features(method: Method, split: Split, size: int) -> Tensor:
    """The backbone's own features, square-rooted to make them more nearly Gaussian.

    This empties the method's slots.
    """
    method.fill_slots(method.blank)
    features = method.apply(method.net, torch.from_numpy(split.at(size).images), size).float().cpu()
    return features.sign() * features.abs().sqrt()


def measure(features: Tensor, labels: Tensor, classes: int) -> State:
    """A task's statistics. A class without images gets a mean of NaN, and is never chosen."""
    sums = torch.zeros(classes, features.shape[1]).index_add_(0, labels, features)
    means = sums / labels.bincount(minlength=classes)[:, None]
    centred = features - means[labels]
    return {"means": means, "scatter": centred.T @ centred, "images": torch.tensor(len(labels))}


class Router:
    def __init__(self, statistics: Sequence[Mapping[str, Tensor]]) -> None:
        """A task that came from a task file has only its means, and borrows the others' Σ."""
        means = torch.cat([task["means"] for task in statistics]).double()
        self.counts = [len(task["means"]) for task in statistics]
        identity = torch.eye(means.shape[1], dtype=means.dtype)
        scatter, images = torch.zeros_like(identity), 0
        for task in statistics:
            scatter, images = scatter + task.get("scatter", 0), images + int(task.get("images", 0))
        covariance = scatter / images if scatter.any() else identity * means.nan_to_num().var()
        # Fewer images than features leave Σ mostly unknown, so it is shrunk more.
        shrinkage = max(SHRINKAGE, len(identity) / (len(identity) + images))
        covariance = covariance.lerp(covariance.diag().mean() * identity, shrinkage)
        self.weights = torch.linalg.solve(covariance, means.nan_to_num().T)
        self.biases = -(means * self.weights.T).sum(1).nan_to_num(torch.inf) / 2

    def scores(self, features: Tensor) -> Tensor:
        """(images, the classes of all tasks)"""
        return features.double() @ self.weights + self.biases

    def choose(self, features: Tensor, logits: Callable[[int, Tensor], Tensor]) -> Tensor:
        """Each image's task. `logits(task, rows)` runs that task's network on those images."""
        scores = (self.scores(features) / TEMPERATURE).split(self.counts, dim=1)
        best = torch.stack([task.amax(1) for task in scores], dim=1)  # (images, tasks)
        top = best.topk(min(SHORTLIST, len(scores)))
        # Adding a log-probability rarely costs more than this, so a larger lead is left alone.
        close = top.values > top.values[:, :1] - torch.tensor(max(self.counts)).log() - 1
        listed = torch.zeros_like(best, dtype=torch.bool).scatter(1, top.indices, close)
        contested = listed & (listed.sum(1, keepdim=True) > 1)
        totals = best.masked_fill(~listed, -torch.inf)
        for task in contested.any(0).nonzero()[:, 0].tolist():
            (rows,) = contested[:, task].nonzero(as_tuple=True)
            totals[rows, task] = (scores[task][rows] + F.log_softmax(logits(task, rows), 1)).amax(1)
        return totals.argmax(1)
