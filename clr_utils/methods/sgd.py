"""Plain fine-tuning: every task trains the whole network, and nothing protects earlier ones.

Each task has its own head, which later tasks leave alone. BatchNorm's statistics are shared, like
the weights, and so follow the latest task.
"""

from typing import ClassVar

from torch import nn

from clr_utils.methods.base import Method
from clr_utils.methods.scratch import FROM_SCRATCH


class SGD(Method):
    defaults: ClassVar = {"optimizer": "sgd", "lr": 3e-3}
    untrained_defaults: ClassVar = FROM_SCRATCH | {"optimizer": "sgd", "lr": 0.1, "momentum": 0.9}
    isolated = False

    def trainable(self) -> list[nn.Parameter]:
        return [*self.net.parameters(), *self.head.values()]
