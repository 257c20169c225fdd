"""One training step, written so that it can be captured."""

from collections.abc import Callable
from typing import Protocol

import torch
from torch import Tensor

from clr_utils.training.batches import Batches
from clr_utils.training.device import choose_precision, mixed_precision
from clr_utils.training.fast.convolutions import where_they_gain
from clr_utils.training.optimizers import Optimizers
from clr_utils.training.settings import Training

Loss = Callable[[Tensor, Tensor], Tensor]
"""From a batch's inputs and labels to a scalar."""


class Hooks(Protocol):
    def before_step(self) -> None: ...
    def after_step(self) -> None: ...


class Step:
    """Makes a batch, takes the gradient and updates the parameters.

    A step's shapes are fixed and it never reads a value back to the host. What changes from one
    step to the next is written into `rows` and the optimizers' rates, in place.
    """

    def __init__(
        self,
        batches: Batches,
        size: int,
        loss: Loss,
        hooks: Hooks,
        optimizers: Optimizers,
        scaler: torch.amp.GradScaler,
        settings: Training,
    ) -> None:
        self.batches, self.size, self.loss, self.hooks = batches, size, loss, hooks
        self.optimizers, self.scaler, self.precision = optimizers, scaler, settings.precision
        device = batches.labels.device
        self.rows = torch.zeros(batches.plan(0).shape[1:], dtype=torch.int64, device=device)
        self.loss_sum = torch.zeros((), device=device)
        dtype = choose_precision(settings.precision, device)
        self.convolutions = where_they_gain(device, dtype, settings.engine)

    def __call__(self) -> None:
        inputs, labels = self.batches.make(self.rows, self.size)
        for optimizer in self.optimizers.each:
            optimizer.zero_grad()
        with mixed_precision(self.precision, inputs.device), self.convolutions:
            loss = self.loss(inputs, labels)
        self.scaler.scale(loss).backward()
        for optimizer in self.optimizers.each:
            self.scaler.unscale_(optimizer)
        self.hooks.before_step()
        for optimizer in self.optimizers.each:
            self.scaler.step(optimizer)
        self.scaler.update()
        self.hooks.after_step()
        self.loss_sum += loss.detach()
