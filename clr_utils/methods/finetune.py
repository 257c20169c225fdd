"""A whole fine-tuned copy of the backbone for each task: the most that a task could own."""

from typing import ClassVar

from clr_utils.methods.base import Method


class FineTune(Method):
    defaults: ClassVar = {"lr": 3e-4}
    standalone = True

    def prepare(self) -> list[str]:
        return list(self.net.state_dict())
