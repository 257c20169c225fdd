"""The class-incremental protocol: no task is named, so an answer is among every task's classes."""

from collections.abc import Callable
from functools import cache

from torch import Tensor

from clr_utils.methods.base import Method
from clr_utils.methods.shared.heads import OneHead


class AmongAll(OneHead):
    protocol = "class-incremental"

    def all_logits(self, inputs: Tensor) -> Tensor:
        return self.classify_all(self.net(inputs))

    def logits(self, inputs: Tensor) -> Tensor:
        return self.all_logits(inputs)[:, self.rows]


class GrowingHead(AmongAll):
    """What a shared-weight baseline gains under this protocol: one softmax, in training too."""

    def begin(self, classes: int) -> None:
        super().begin(classes)
        self.task_of_class.zero_()

    def loss(self, inputs: Tensor, labels: Tensor) -> Tensor:
        return self.task_loss(self.all_logits(inputs), labels)

    def task_loss(self, scores: Tensor, labels: Tensor) -> Tensor:
        return self.cross_entropy(scores, labels + self.rows.start)


@cache
def with_growing_head(kind: type[Method]) -> type[Method]:
    """The method's own operations come first, and reach `GrowingHead`'s through `super()`."""
    return type(kind.__name__, (kind, GrowingHead), {"__module__": kind.__module__})


def contest(method: Method) -> tuple[Callable[[Tensor], Tensor], int]:
    """What scores every class that an answer may be, and where the active task's classes start."""
    if isinstance(method, AmongAll):
        return method.all_logits, method.rows.start
    return method.logits, 0


def contest_head(method: Method) -> Callable[[Tensor], Tensor] | None:
    """What `contest` does to the backbone's features, unless the method has logits of its own."""
    if isinstance(method, AmongAll):
        return method.classify_all if type(method).all_logits is AmongAll.all_logits else None
    return method.classify if type(method).logits is Method.logits else None
