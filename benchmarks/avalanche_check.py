"""Check the classic baselines against Avalanche 0.6, on one small problem. It is not a test.

    pip install avalanche-lib==0.6.0
    python -m benchmarks.avalanche_check > benchmarks/results/avalanche.json

Both sides get the same starting network, images, optimizer and schedule, in float32.
"""

import contextlib
import json
import math
import sys
import time
from statistics import fmean
from typing import Any

import torch
from avalanche.benchmarks import (
    benchmark_from_datasets,
    with_classes_timeline,
    with_task_labels,
)
from avalanche.benchmarks.utils import _make_taskaware_tensor_classification_dataset as as_dataset
from avalanche.models import MultiTaskModule
from avalanche.training import Naive, plugins
from avalanche.training.plugins.evaluation import EvaluationPlugin
from avalanche.training.storage_policy import ClassBalancedBuffer
from torch import Tensor, nn

from clr_utils import Learner, Task, load_benchmark
from clr_utils.experiments.provenance import provenance

LR, EPOCHS, BATCH, SIZE, SEEDS = 0.03, 3, 32, 16, range(5)
SHARED: dict[str, Any] = {"width": 8, "blocks": (1, 1), "pool": "avg", "size": SIZE, "shift": 0}
SHARED |= {"lr": LR, "epochs": EPOCHS, "batch_size": BATCH, "balance": 0, "precision": "float32"}
SHARED |= {"statistics": "shared", "device": "cpu"}


class Heads(MultiTaskModule):
    def __init__(self, net: Any, features: int, tasks: list[Task]) -> None:
        super().__init__()
        self.net = net.to(memory_format=torch.contiguous_format)
        self.heads = nn.ModuleList(nn.Linear(features, len(task.classes)) for task in tasks)
        for parameter in self.heads.parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, task_labels: Any) -> Tensor:
        return super().forward(self.net(x), task_labels)

    def forward_single_task(self, x: Tensor, task_label: int) -> Tensor:
        return self.heads[int(task_label)](x)


class Schedule(plugins.SupervisedPlugin):
    def __init__(self, learner: Learner) -> None:
        super().__init__()
        self.rate = learner.training.rate

    def before_training_exp(self, strategy: Any, **_: Any) -> None:
        strategy.optimizer.state.clear()  # as for us, each task starts without momentum
        self.done, self.steps = 0, EPOCHS * math.ceil(len(strategy.experience.dataset) / BATCH)

    def before_training_iteration(self, strategy: Any, **_: Any) -> None:
        for group in strategy.optimizer.param_groups:
            group["lr"] = LR * self.rate(min(1, (self.done + 0.5) / self.steps))
        self.done += 1


class ExampleByExample(plugins.EWCPlugin):
    """Avalanche squares a batch's gradient, which is the Fisher information only for one image."""

    def compute_importances(self, *arguments: Any, **options: Any) -> Any:
        return super().compute_importances(*arguments[:-1], 1, **options)


class Mended(plugins.SynapticIntelligencePlugin):
    """On a CPU, Avalanche's earlier weights are views of the live ones, so no weight seems to move.

    This copies them. It also lifts the cap of 0.001 on importances, and drops negative ones.
    """

    def before_training_exp(self, strategy: Any, **options: Any) -> None:
        super().before_training_exp(strategy, **options)
        for anchor in self.ewc_data[0].values():
            anchor.data = anchor.data.clone()

    def before_training_iteration(self, strategy: Any, **options: Any) -> None:
        super().before_training_iteration(strategy, **options)
        for earlier in self.syn_data["old_theta"].values():
            earlier.data = earlier.data.clone()

    def after_training_exp(self, strategy: Any, **options: Any) -> None:
        super().after_training_exp(strategy, **options)
        for name, path in self.syn_data["cum_trajectory"].items():
            self.ewc_data[1][name].data = (-path.data).clamp(min=0)


def cases(tasks: list[Task]) -> dict[str, tuple[dict[str, Any], list[Any]]]:
    """Our settings and Avalanche's plugins. Its EWC has no factor of a half, and its SI has one."""
    exact = {"fisher_images": len(tasks[0].train), "fisher_labels": "true"}
    memory = ClassBalancedBuffer(10 * sum(len(task.classes) for task in tasks[:-1]))
    return {
        "sgd": ({}, []),
        "ewc": ({"strength": 20, **exact}, [ExampleByExample(10)]),
        "si": ({"strength": 1}, [plugins.SynapticIntelligencePlugin(2, eps=1e-3)]),
        "si mended": ({"strength": 1}, [Mended(2, eps=1e-3)]),
        "lwf": ({"strength": 1}, [plugins.LwFPlugin(alpha=1, temperature=2)]),
        "er": ({}, [plugins.ReplayPlugin(memory.max_size, storage_policy=memory)]),
    }


def ours(method: str, tasks: list[Task], seed: int) -> tuple[float, float]:
    settings = SHARED | cases(tasks)[method][0]
    learner = Learner(method.split()[0], "gem-resnet18", seed=seed, **settings)
    started = time.perf_counter()
    for task in tasks:
        learner.learn(task, advance=lambda share: None)
    seconds = time.perf_counter() - started
    return fmean(learner.evaluate(task).accuracy for task in tasks), seconds


def theirs(method: str, tasks: list[Task], seed: int) -> tuple[float, float]:
    start = Learner("sgd", "gem-resnet18", seed=seed, **SHARED)
    model = Heads(start.method.net, start.method.features, tasks)

    def tensors(split: Any) -> tuple[Tensor, Tensor]:
        x = start.method.preprocess(torch.from_numpy(split.images), SIZE)
        return x.contiguous(), torch.from_numpy(split.labels)

    stream = [as_dataset(*tensors(task.train), task_labels=n) for n, task in enumerate(tasks)]
    benchmark = with_classes_timeline(with_task_labels(benchmark_from_datasets(train=stream)))
    torch.manual_seed(seed)
    strategy = Naive(
        model=model,
        optimizer=torch.optim.SGD(model.parameters(), LR, momentum=0.9),
        criterion=nn.CrossEntropyLoss(),
        train_mb_size=BATCH,
        train_epochs=EPOCHS,
        plugins=[Schedule(start), *cases(tasks)[method][1]],
        evaluator=EvaluationPlugin(loggers=[]),
    )
    started = time.perf_counter()
    for experience in benchmark.train_stream:
        strategy.train(experience)
    seconds, scores = time.perf_counter() - started, []
    for number, task in enumerate(tasks):
        x, labels = tensors(task.test)
        scores.append((model.eval()(x, number).argmax(1) == labels).float().mean().item())
    return 100 * fmean(scores), seconds


def main() -> None:
    tasks, rows = load_benchmark("starter", tasks=2), []
    with contextlib.redirect_stdout(sys.stderr):
        for method in cases(tasks):
            row: dict[str, Any] = {"method": method}
            for side in (ours, theirs):
                accuracy, seconds = zip(*(side(method, tasks, seed) for seed in SEEDS), strict=True)
                row[side.__name__] = {"accuracy": accuracy, "seconds": seconds}
            rows.append(row)
    machine = provenance(Learner("sgd", "gem-resnet18", **SHARED).loop)
    print(json.dumps(machine | {"rows": rows}, indent=1))


if __name__ == "__main__":
    main()
