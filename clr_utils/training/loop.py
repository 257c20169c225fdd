"""The loop that trains every method."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import torch
from torch import Tensor, nn

from clr_utils._util.errors import UserError
from clr_utils.models.norms import set_training
from clr_utils.training.batches import Batches
from clr_utils.training.device import choose_precision
from clr_utils.training.fast.compiling import Compiler
from clr_utils.training.fast.graph import Captured
from clr_utils.training.optimizers import Optimizers
from clr_utils.training.settings import Training
from clr_utils.training.step import Hooks, Loss, Step


@dataclass(frozen=True)
class Phase:
    """A stretch of training. A method does its own work between the phases it yields."""

    until: float
    """Where the phase ends, as a share of the task's steps."""
    parameters: Sequence[nn.Parameter]
    """What is trained. The optimizer's state lasts while phases give this same list."""
    size: int
    rate: Callable[[float], float]
    """The share of the peak learning rate, from the share of the task's steps done."""
    train_norms: bool = True
    cut: Callable[[int, Tensor], Tensor] | None = None
    """If the parameters are the last phase's made smaller: cuts the i-th one's state to match."""


class Fit(Protocol):
    def __call__(
        self,
        batches: Batches,
        phases: Iterable[Phase] | None = None,
        loss: Loss | None = None,
        share: float = 1.0,
    ) -> None:
        """Train on the batches, by default through the method's own phases and on its own loss.

        This is `share` of the task's work.
        """


class Trainable(Hooks, Protocol):
    """What the loop needs of a method."""

    net: nn.Module
    settings: Any


@dataclass
class Log:
    """What happened while one task was trained.

    `history` has lists such as `epoch` and `loss`. It is empty if no step was needed.
    """

    history: dict[str, list[float]] = field(default_factory=dict)
    """A value for each epoch, by name."""
    images: int = 0
    """Images trained on at the full size."""
    seconds: float = 0.0
    """The time those took."""


class Loop:
    """Owns the optimizer, the precision and the speed of training."""

    def __init__(self, settings: Training, device: torch.device, flops: int) -> None:
        if settings.engine == "graph" and device.type != "cuda":
            raise UserError("engine=graph needs a CUDA device.")
        self.device, self.flops = device, flops
        self.precision = choose_precision(settings.precision, device)
        # Loss scaling skips a step without asking the host only for PyTorch's fused optimizers.
        asks_host = self.precision == torch.float16 and settings.optimizer == "muon"
        self.captures = device.type == "cuda" and settings.engine != "eager" and not asks_host
        self.compiler = Compiler(settings.engine, self.captures)
        self.tasks_ahead = 1
        """How many tasks like this one are left, as far as anyone has said."""

    def fit(
        self,
        method: Trainable,
        batches: Batches,
        phases: Iterable[Phase],
        loss: Loss,
        log: Log,
        advance: Callable[[float], object],
        watch: Callable[[], dict[str, float]],
    ) -> None:
        """Train the method's network through the phases.

        `advance` is told each further share of the work that is done. What `watch` returns after
        each epoch joins the history.
        """
        epoch_steps = len(batches.labels) / batches.batch_size
        settings = method.settings
        total = max(settings.min_steps, math.ceil(settings.epochs * epoch_steps))
        epochs = range(1, math.ceil(total / epoch_steps))
        epoch_ends = {min(math.ceil(epoch * epoch_steps), total) for epoch in epochs} | {total}
        images = total * batches.batch_size if batches.preprocess else 0
        loss = self.compiler(loss, self.flops * images * self.tasks_ahead)
        done, losses = 0, []
        for phase, step, run in self._steps(method, batches, phases, loss):
            end = round(phase.until * total)
            while done < end:
                stop = min(end, *(later for later in epoch_ends if later > done))
                set_training(method.net, phase.train_norms, total)
                started = time.perf_counter()
                shares = [phase.rate((index + 0.5) / total) for index in range(done, stop)]
                rates = torch.tensor(shares, dtype=torch.float32, device=self.device)
                for rows, rate in zip(batches.plan(stop - done), rates, strict=True):
                    step.rows.copy_(rows)
                    batches.send(rows)
                    step.optimizers.set_rate(rate)
                    run()
                    advance(1 / total)
                losses.append((_take_loss(step, settings), stop - done))
                if phase.size == settings.size:
                    log.images += (stop - done) * batches.batch_size
                    log.seconds += time.perf_counter() - started
                done = stop
                if done in epoch_ends:
                    loss_sum, steps = map(sum, zip(*losses, strict=True))
                    entry = {"epoch": done / epoch_steps, "loss": loss_sum / steps}
                    for name, value in (entry | watch()).items():
                        log.history.setdefault(name, []).append(round(value, 4))
                    losses = []

    def _steps(
        self, method: Trainable, batches: Batches, phases: Iterable[Phase], loss: Loss
    ) -> Iterator[tuple[Phase, Step, Callable[[], None]]]:
        """Each phase with its step and a way to run it, both reused while nothing changes shape."""
        settings = method.settings
        scaler = torch.amp.GradScaler(self.device.type, enabled=self.precision == torch.float16)
        optimizers: Optimizers | None = None
        form = None
        for phase in phases:
            if optimizers is None or optimizers.parameters is not phase.parameters:
                method.net.requires_grad_(False)
                for parameter in phase.parameters:
                    parameter.requires_grad_(True)
                earlier, optimizers = optimizers, Optimizers(phase.parameters, settings)
                if earlier and phase.cut:
                    optimizers.inherit(earlier, phase.cut)
            if form != (optimizers, phase.size, phase.train_norms):
                form = (optimizers, phase.size, phase.train_norms)
                step = Step(batches, phase.size, loss, method, optimizers, scaler, settings)
                run = Captured(step, self.device) if self.captures else step
            yield phase, step, run


def _take_loss(step: Step, settings: Training) -> float:
    loss_sum = step.loss_sum.item()
    if not math.isfinite(loss_sum):
        raise UserError(f"Training diverged. Try a learning rate below {settings.lr:g}.")
    step.loss_sum.zero_()
    return loss_sum
