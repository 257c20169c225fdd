"""A whole network for each task, from random weights: no sharing, and no forgetting."""

from typing import Any, ClassVar

from clr_utils.methods.base import Method

FROM_SCRATCH: dict[str, Any] = {
    "epochs": 20,
    "batch_size": 128,
    "optimizer": "muon",
    "lr": 1e-2,
    "muon_lr": 0.03,
    "momentum": 0.0,
    "warmup": 0.04,
    "label_smoothing": 0.0,
    "shift": 0.125,
}
"""The VResNet paper's training, but for Muon. With `optimizer=adam` it is the paper's own."""


class Scratch(Method):
    untrained_defaults: ClassVar = FROM_SCRATCH
    backbone = "gem-resnet18"
    pretrained = False
    standalone = True

    def prepare(self) -> list[str]:
        return list(self.net.state_dict())
