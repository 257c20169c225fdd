"""RanPAC (McDonnell et al., NeurIPS 2023), which is never told the task.

A frozen backbone's features f are spread over M random directions, h = ReLU(f W), with W Gaussian
and fixed. Two sums run over every image of every task, with y its one-hot label:

    G = Σ hᵀ h,    C = Σ hᵀ y,    head = (G + λ I)⁻¹ C

That is ridge regression on all the data so far, so no image is kept and the order of tasks cannot
matter to the sums. After each task, λ is the power of ten from 10⁻⁸ to 10⁸ with the least squared
error on a fifth of that task's images, when fitted to the rest of them.

This is the paper's second phase. We leave out its optional first, which adapts the backbone to the
first task. The paper gives no probabilities. For those we scale the head, which changes no answer.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from clr_utils.data.task import Task
from clr_utils.methods.shared.among_all import AmongAll
from clr_utils.methods.shared.probing import feature_table
from clr_utils.methods.shared.ridge import Spectrum, best_scale
from clr_utils.methods.slots import State
from clr_utils.settings import Between
from clr_utils.training.loop import Fit
from clr_utils.training.settings import Training

STRENGTHS = [10.0**power for power in range(-8, 9)]


@dataclass(frozen=True)
class RanPACSettings(Training):
    projections: Annotated[int, Between(1, 20_000)] = 10_000
    """M, the number of random directions. The model holds 4 M² bytes for G."""


def tuned(features: Tensor, targets: Tensor) -> tuple[float, float]:
    """λ, and the scale that turns outputs into logits, both from a held-out fifth."""
    order = torch.randperm(len(features))
    held, kept = order.tensor_split([max(1, len(order) // 5)])
    spectrum = Spectrum(features[kept], targets[kept])

    def error(strength: float) -> float:
        return float((features[held] @ spectrum.weights(strength) - targets[held]).square().sum())

    strength = min(STRENGTHS, key=error)
    outputs = features[held] @ spectrum.weights(strength)
    return strength, best_scale(outputs, targets[held].argmax(1))[1]


class RanPAC(AmongAll):
    Settings = RanPACSettings
    fixed: ClassVar = {"shift": 0.0, "grow": 1.0, "track": False}
    cached = True
    stepless = True

    def prepare(self) -> list[str]:
        self.features = self.settings.projections
        return []

    def classify_all(self, features: Tensor) -> Tensor:
        return super().classify_all(self.projected(features))

    def projected(self, features: Tensor) -> Tensor:
        return F.relu(features @ self.memory["directions"].to(features.device))

    def learn(self, tasks: Sequence[Task], fit: Fit) -> list[State]:
        (task,) = tasks
        wide = torch.device("cpu") if self.device.type == "mps" else self.device  # has float64
        features, labels = (each.to(wide) for each in feature_table(self, task.train, self.net))
        count = self.settings.projections
        if not self.memory:
            self.memory = {"directions": torch.randn(features.shape[1], count)}
            self.memory |= {"gram": torch.zeros(count, count), "sums": torch.zeros(count, 0)}
        self.memory |= {name: self.memory[name].to(wide) for name in ("gram", "sums")}
        self.begin(len(task.classes))
        h, y = self.projected(features).double(), F.one_hot(labels, len(task.classes)).double()
        gram = self.memory["gram"].double().addmm_(h.T, h)
        self.memory["gram"] = gram.float()
        self.memory["sums"] = torch.cat([self.memory["sums"], (h.T @ y).float()], 1)
        strength, self.scale = tuned(h, y)
        # G is kept in float32, and a strength below its rounding would amplify that.
        self.strength = max(strength, 1e-7 * float(gram.trace()) / count**0.5, 1e-8)
        gram.diagonal().add_(self.strength)
        weight = self.scale * torch.linalg.solve(gram, self.memory["sums"].double()).T.float()
        self.fill_head({"head.weight": weight, "head.bias": torch.zeros(len(weight))})
        return [self.snapshot()]

    def extras(self) -> dict[str, float]:
        return {"strength": self.strength}

    def task_parameters(self) -> int:
        return (self.rows.stop - self.rows.start) * self.settings.projections
