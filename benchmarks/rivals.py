"""The time to learn a task, here and in Avalanche 0.6, for the methods that both have."""

import contextlib
import sys
from collections.abc import Callable
from functools import partial
from itertools import accumulate
from types import SimpleNamespace
from typing import Any

from avalanche.training import ICaRL, plugins
from avalanche.training.storage_policy import ClassBalancedBuffer
from torch import nn

from benchmarks import avalanche_side as side
from benchmarks.inputs import IMAGES, SIZE, sequence
from benchmarks.measure import Row, report, seconds
from clr_utils import Learner, Split, Task

MEMORY = 100
EXACT = {"fisher_images": max(IMAGES), "fisher_labels": "true", "strength": 2}
METHODS: dict[str, tuple[Row, Callable[[], list[Any]]]] = {
    "sgd": ({}, list),
    "ewc": (EXACT, lambda: [side.ExampleByExample(1)]),
    "online-ewc": (EXACT, lambda: [side.ExampleByExample(1, "online", decay_factor=1)]),
    "si": ({}, lambda: [plugins.SynapticIntelligencePlugin(1)]),
    "lwf": ({}, lambda: [plugins.LwFPlugin()]),
    "er": ({}, lambda: [plugins.ReplayPlugin(MEMORY, storage_policy=ClassBalancedBuffer(MEMORY))]),
    "icarl": ({"exemplars": MEMORY}, list),
}


def learner_for(method: str, precision: str) -> Learner:
    common: Row = {"size": SIZE, "epochs": 1, "lr": 1e-3, "balance": 0, "statistics": "shared"}
    return Learner(method, device="cpu", precision=precision, **common | METHODS[method][0])


def ours(method: str, tasks: list[Task], precision: str) -> list[float]:
    learn = partial(learner_for(method, precision).learn, advance=lambda share: None)
    return [seconds(partial(learn, task)) for task in tasks][1:]


def theirs(method: str, tasks: list[Task]) -> list[float]:
    learner = learner_for(method, "float32")
    if method == "icarl":
        strategy, stream = _icarl(learner, tasks)
    else:
        strategy = side.strategy(learner, tasks, METHODS[method][1]())
        stream = side.stream(learner, [task.train for task in tasks])
    return [seconds(partial(strategy.train, experience)) for experience in stream][1:]


def _icarl(learner: Learner, tasks: list[Task]) -> tuple[Any, Any]:
    counts = [len(task.classes) for task in tasks]
    pairs = zip(tasks, accumulate(counts, initial=0), strict=False)
    stream = side.stream(learner, [Split(t.train.images, t.train.labels + n) for t, n in pairs])
    classes = SimpleNamespace(n_classes_per_exp=counts, classes_order=[*range(sum(counts))])
    for experience in (stream := list(stream)):
        experience.benchmark = classes
    net, head = side.plain_net(learner), nn.Linear(learner.method.features, sum(counts))
    memory = {"memory_size": MEMORY, "buffer_transform": None, "fixed_memory": True}
    options = side.options(learner, nn.Sequential(net, head))
    return ICaRL(feature_extractor=net, classifier=head, **memory, **options), stream


def main() -> None:
    tasks, rows = sequence(), []
    with contextlib.redirect_stdout(sys.stderr):
        for method in METHODS:
            row = {"method": method, "theirs": theirs(method, tasks)}
            rows.append(row | {name: ours(method, tasks, name) for name in ("auto", "float32")})
    report("cpu", images=IMAGES, size=SIZE, rows=rows)


if __name__ == "__main__":
    main()
