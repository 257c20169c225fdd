"""CLR without its kernels: a task owns the norm layers and a head.

This is the control that shows how much of CLR's accuracy the kernels supply.
"""

from collections.abc import Sequence

from clr_utils.data.task import Task
from clr_utils.methods.base import Method
from clr_utils.methods.shared.probing import learn_by_size
from clr_utils.methods.slots import State
from clr_utils.models.norms import NORMS, tensor_names
from clr_utils.training.loop import Fit


class BatchNormOnly(Method):
    standalone = True

    def prepare(self) -> list[str]:
        return tensor_names(self.net, NORMS)

    def learn(self, tasks: Sequence[Task], fit: Fit) -> list[State]:
        (task,) = tasks
        return learn_by_size(self, task, fit)
