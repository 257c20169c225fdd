"""A task's answers on labelled images that it was not trained on."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from clr_utils._util.errors import UserError
from clr_utils.data.task import Split
from clr_utils.methods.base import Method
from clr_utils.methods.shared.among_all import contest, contest_head
from clr_utils.results import Change, Report, Score
from clr_utils.store.learned import Learned

_AT_ONCE = 1024
"""Images scored together. Choosing rows copies their pixels, and many classes make many logits."""


@dataclass(frozen=True, eq=False)
class Answers:
    """For some `rows` of a split: the label, the task's answer and that answer's probability.

    Labels and answers index `classes`. An answer of -1 is another task's class.
    """

    task: str
    classes: tuple[str, ...]
    split: Split
    rows: np.ndarray
    labels: np.ndarray
    answers: np.ndarray
    probabilities: np.ndarray
    loss: float
    left_out: int | None

    @property
    def right(self) -> np.ndarray:
        return self.labels == self.answers

    def score(self) -> Score:
        return Score(100 * int(self.right.sum()) / len(self.rows), self.loss)

    def report(self) -> Report:
        return Report.of(self.task, self.classes, self.labels, self.answers, self.left_out)


def score(method: Method, split: Split) -> Score:
    """The task that is in the network, on the whole split."""
    return _judge(method, _logits(method, split), split)


class Rescorer:
    """`score`, for splits that come back after every task.

    Where tasks share only a head, each image goes through the frozen backbone once.
    """

    def __init__(self, method: Method) -> None:
        self.method, self.features = method, dict[Split, Tensor]()

    @torch.no_grad()
    def __call__(self, split: Split) -> Score:
        method, head = self.method, contest_head(self.method)
        if method.isolated or not (method.cached and head):
            return score(method, split)
        if split not in self.features:
            self.features[split] = method.apply(method.net, _pixels(method, split))
        logits = torch.cat([*map(head, self.features[split].split(_AT_ONCE))])
        return _judge(method, logits.cpu(), split)


def _judge(method: Method, logits: Tensor, split: Split) -> Score:
    labels = torch.from_numpy(split.labels) + contest(method)[1]
    correct = int((logits.argmax(1) == labels).sum())
    return Score(100 * correct / len(labels), F.cross_entropy(logits, labels).item())


def answer(
    method: Method, task: str, learned: Learned, split: Split, classes: tuple[str, ...]
) -> Answers:
    """The task that is in the network, on the images that are new to it and of a class it knows.

    The split's labels index `classes`, which are matched with the task's own by name.
    """
    numbers = {name: number for number, name in enumerate(learned.classes)}
    labels = np.array([numbers.get(name, -1) for name in classes], np.int64)[split.labels]
    split, known = split.at(learned.size, learned.white), labels >= 0
    if not known.any():
        raise UserError(f"Task {task!r} knows none of these images' classes.")
    seen = np.zeros(len(split), bool)
    if learned.seen is not None:
        seen = np.isin(split.digests(), learned.seen.numpy())
    if not len(rows := np.flatnonzero(known & ~seen)):
        raise UserError(f"Task {task!r} was trained on all of these images. Score it on others.")

    first, best, loss = contest(method)[1], [], 0.0
    whole = Split(split.images, split.labels)
    step = _AT_ONCE if method.batch_free else len(rows)
    for part in np.split(rows, range(step, len(rows), step)):
        logits = _logits(method, whole[part])
        loss += len(part) * F.cross_entropy(logits, torch.from_numpy(labels[part]) + first).item()
        best.append((logits.argmax(1) - first, logits.softmax(1).amax(1)))
    answers, probabilities = (torch.cat(each).numpy() for each in zip(*best, strict=True))
    answers[(answers < 0) | (answers >= len(numbers))] = -1
    left_out = None if learned.seen is None else int(seen.sum())
    found = labels[rows], answers, probabilities, loss / len(rows)
    return Answers(task, learned.classes, split, rows, *found, left_out)


def change(before: Answers, after: Answers) -> Change | None:
    """Two versions of a task, on the rows of one split that both answered, if there are any."""
    rows, in_old, in_new = np.intersect1d(before.rows, after.rows, return_indices=True)
    if not len(rows):
        return None
    old, new = before.right[in_old], after.right[in_new]
    was, now = (100 * int(right.sum()) / len(rows) for right in (old, new))
    return Change(len(rows), was, now, int((new & ~old).sum()), int((old & ~new).sum()))


def likeliest(logits: Tensor, k: int) -> list[list[tuple[int, float]]]:
    """Each row's `k` likeliest classes, with their probabilities. The earlier class wins a tie."""
    every = logits.softmax(1)
    ranked = every.max(1, True) if k == 1 else every.sort(dim=1, descending=True, stable=True)
    probabilities, labels = (each[:, :k].tolist() for each in ranked)
    return [[*zip(*row, strict=True)] for row in zip(labels, probabilities, strict=True)]


def _logits(method: Method, split: Split) -> Tensor:
    return method.apply(contest(method)[0], _pixels(method, split)).cpu()


def _pixels(method: Method, split: Split) -> Tensor:
    return torch.from_numpy(split.at(method.settings.size).images)
