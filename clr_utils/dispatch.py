"""Sending images to their tasks, when none is named.

An image goes to the task of the router's best class. But if the router finds several tasks close,
and their networks were trained, those are asked too. A class then scores

    the router's score / DOUBT + its task's logit, less that task's mean logit

A network is most decided about images like its own, which frozen features cannot show. One that
sees fewer pixels than the router does more harm than good, and then none is asked.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from clr_utils._util.errors import UserError, some
from clr_utils.config import Config, can_route
from clr_utils.data.task import Split
from clr_utils.methods.base import Method
from clr_utils.methods.shared.among_all import AmongAll, contest
from clr_utils.router import Router, descriptions, size_for
from clr_utils.store.learned import Learned
from clr_utils.unfamiliar import Familiarity

CLOSE, DOUBT = 20, 8
"""A task is asked if the router scores it this near the best. Both are from held-out images."""

Judge = Callable[[Split], tuple[Tensor, Tensor]]
"""From images to a score for every class, and whatever those were computed from."""


Ask = Callable[[Split, str], Tensor]
"""From images and a task's name to that task's logits."""


class Sent(NamedTuple):
    """The images of one task."""

    task: str
    rows: Tensor
    unfamiliar: Tensor
    logits: Tensor


class Dispatcher:
    """It holds for one set of tasks, and leaves the network's slots in no particular state."""

    def __init__(self, config: Config, method: Method, tasks: Mapping[str, Learned]) -> None:
        if not tasks:
            raise UserError("No task has been learned yet.")
        self.config, self.method, self.tasks = config, method, tasks

    @cached_property
    def router(self) -> Router:
        config, tasks = self.config, self.tasks
        if not can_route(config.kind, config.settings):
            raise UserError(f"{config.method} must be told the task: {some([*tasks])}.")
        if lacking := [name for name, task in tasks.items() if not task.statistics]:
            raise UserError(
                f"Name the task: {some(lacking)} did not keep statistics "
                f"(route=true, at route_size={size_for(config)})."
            )
        return Router([task.statistics for task in tasks.values()])

    @cached_property
    def familiarity(self) -> Familiarity:
        return Familiarity(self.router)

    def send(self, split: Split, ask: Ask) -> list[Sent]:
        names, tasks, size = [*self.tasks], [*self.tasks.values()], size_for(self.config)
        chosen, described = torch.zeros(len(split), dtype=torch.int64), None
        unfamiliar, asked = chosen.bool(), dict[int, Tensor]()
        if len(split) and len(tasks) > 1 and isinstance(self.method, AmongAll):
            chosen = _best_task(self._judged(split, tasks[-1].size, self._among_all)[0])
        elif len(split) and (len(tasks) > 1 or "samples" in tasks[0].statistics):
            scores, seen = self._judged(split, size, self._by_router)
            trained = not (self.method.cached or self.method.stepless)
            if trained and all(task.size >= size for task in tasks):
                scores, asked = self._with_opinions(split, scores, ask)
            chosen = _best_task(scores)
            described = torch.empty_like(seen[0])
            for number in chosen.unique().tolist():
                described[chosen == number] = seen[number][chosen == number]
            unfamiliar = self.familiarity.unfamiliar(self.method.for_routing(described), chosen)
        sent = []
        for number in chosen.unique().tolist():
            rows, logits = (chosen == number).nonzero()[:, 0], None
            if number in asked:
                logits = asked[number][rows]
            elif described is not None and tasks[number].size == size:
                logits = self.method.logits_from(described[rows], tasks[number].state)
            logits = ask(split[rows.numpy()], names[number]) if logits is None else logits
            sent.append(Sent(names[number], rows, unfamiliar[rows], logits))
        return sent

    def _judged(self, split: Split, size: int, judge: Judge) -> tuple[list[Tensor], list[Tensor]]:
        """For each task: the scores of its classes, and what `judge` saw of the images.

        Each task is judged on the images as it reads them. Tasks differ in that only by their
        scale for 16-bit files, so nearly always one reading serves all.
        """
        tasks, readings, earlier = self.tasks.values(), {}, None
        for white in sorted({task.white for task in tasks}):
            read = split.at(size, white)
            if earlier is None or not np.array_equal(read.images, earlier.images):
                earlier, (scores, seen) = read, judge(read)
            readings[white] = scores.split([len(task.classes) for task in tasks], 1), seen
        own = [readings[task.white] for task in tasks]
        return [scores[number] for number, (scores, _) in enumerate(own)], [seen for _, seen in own]

    def _with_opinions(
        self, split: Split, scores: list[Tensor], ask: Ask
    ) -> tuple[list[Tensor], dict[int, Tensor]]:
        """Each task's scores and logits, for the images on which it is close to the best."""
        bests = torch.stack([each.amax(1) for each in scores])
        close, totals, asked = bests > bests.amax(0) - CLOSE, [], {}
        for number, name in enumerate(self.tasks):
            logits, rows = torch.zeros(scores[number].shape), close[number].nonzero()[:, 0]
            if len(rows):
                logits[rows] = ask(split[rows.numpy()], name)
            total = scores[number] / DOUBT + logits - logits.mean(1, keepdim=True)
            totals.append(total.where(close[number, :, None], -torch.inf))
            asked[number] = logits
        return totals, asked

    def _by_router(self, split: Split) -> tuple[Tensor, Tensor]:
        """The router's scores. Two readings compare only with the term that it drops."""
        router, described = self.router, descriptions(self.method, split, size_for(self.config))
        features = self.method.for_routing(described)
        scores = router.scores(features)
        if len({task.white for task in self.tasks.values()}) > 1:
            scores -= router.whitened(features).square().sum(1, keepdim=True) / 2
        return scores, described

    def _among_all(self, split: Split) -> tuple[Tensor, Tensor]:
        *_, last = self.tasks.values()
        self.method.restore(last.state)
        logits = self.method.apply(contest(self.method)[0], torch.from_numpy(split.images)).cpu()
        return logits, logits


def _best_task(scores: list[Tensor]) -> Tensor:
    return torch.stack([each.amax(1) for each in scores]).argmax(0)
