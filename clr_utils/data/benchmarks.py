"""Benchmarks: named sequences of tasks."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from clr_utils.data import cifar100
from clr_utils.data.parquet import class_names, read_columns
from clr_utils.data.task import Split, Task
from clr_utils.errors import UserError, check_name
from clr_utils.settings import Between, Checked, Count, Seed

STARTER_FOLDER = Path(__file__).with_name("starter")
STARTER_TASKS = ("clothes", "digits", "counting", "shapes", "textures")


@dataclass(frozen=True)
class Selection(Checked):
    """Which part of a benchmark to use."""

    tasks: Count | None = None
    """Keep only the first so many tasks."""
    limit: Annotated[int, Between(2, 10**9)] | None = None
    """Keep at most so many images in each split of each task."""
    holdout: Annotated[float, Between(0, 0.5)] = 0.0
    """Score on this share of the training images instead of on the test split."""
    split_seed: Seed = 0
    """The seed that deals out the classes of `cifar100-20-random`."""


@dataclass(frozen=True)
class Benchmark:
    length: int
    images: int
    """Training images in a task."""
    load: Callable[[Selection], list[Task]]
    defaults: dict[str, Any]
    """Training settings that suit these images."""


def _starter(selection: Selection) -> list[Task]:
    tasks = []
    for name in STARTER_TASKS[: selection.tasks]:
        files = [STARTER_FOLDER / name / f"{split}.parquet" for split in ("train", "test")]
        splits = [Split(*read_columns([file], "image", "label").values()) for file in files]
        tasks.append(Task(name, tuple(class_names(files[0], "label")), *splits))
    return tasks


def _in_label_order(_: Selection) -> list[Task]:
    data = cifar100.load()
    return [data.task(f"classes {i}-{i + 9}", range(i, i + 10)) for i in range(0, 100, 10)]


def _superclasses(_: Selection) -> list[Task]:
    data = cifar100.load()
    return [
        data.task(name, np.flatnonzero(data.superclass_of == index))
        for index, name in enumerate(data.superclasses)
    ]


def _random_groups(selection: Selection) -> list[Task]:
    data = cifar100.load()
    groups = np.random.default_rng(selection.split_seed).permutation(100).reshape(20, 5)
    return [data.task(f"group {number}", group) for number, group in enumerate(groups, 1)]


BENCHMARKS = {
    "starter": Benchmark(len(STARTER_TASKS), 600, _starter, {"size": 64}),
    "cifar100-10": Benchmark(10, 5000, _in_label_order, {"flip": True}),
    "cifar100-20": Benchmark(20, 2500, _superclasses, {"flip": True}),
    "cifar100-20-random": Benchmark(20, 2500, _random_groups, {"flip": True}),
}


def count_tasks(name: str, selection: Selection) -> int:
    """How many tasks the selection keeps, without loading any."""
    check_name("benchmark", name, BENCHMARKS)
    length = BENCHMARKS[name].length
    if selection.tasks and selection.tasks > length:
        raise UserError(f"{name} has {length} tasks, not {selection.tasks}.")
    return selection.tasks or length


def load_benchmark(name: str, **options: Any) -> list[Task]:
    """A benchmark's tasks, in order. `options` are the fields of `Selection`."""
    for option in options:
        check_name("option", option, Selection.names())
    selection = Selection(**options)
    count = count_tasks(name, selection)
    tasks = BENCHMARKS[name].load(selection)[:count]
    if selection.holdout:
        tasks = [task.hold_out(selection.holdout) for task in tasks]
    if selection.limit:
        tasks = [task.limit(selection.limit) for task in tasks]
    return tasks
