"""How near each kind of work comes to the CPU's arithmetic limit, and where the rest goes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count

import torch

from benchmarks.inputs import with_images
from benchmarks.measure import Row, report, seconds
from clr_utils import Learner, load_benchmark
from clr_utils.training.device import choose_precision

KINDS = {"products": "conv|mm$", "norms": "norm", "other": ""}


def peak(precision: torch.dtype) -> float:
    """Multiply-accumulates a second: the better of a large matrix product and a convolution."""
    matrix = torch.randn(1536, 1536).to(precision)
    maps, filters = (
        torch.randn(shape).to(precision, memory_format=torch.channels_last)
        for shape in ((32, 128, 34, 34), (128, 128, 3, 3))
    )
    jobs = [(partial(torch.mm, matrix, matrix), 1536**3)]
    jobs += [(partial(torch.conv2d, maps, filters), 32**3 * filters.numel())]
    return max(work / seconds(job) for job, work in jobs for _ in range(10))


def shares(job: Callable[[], object]) -> dict[str, float]:
    """The share of the operators' time that each kind takes."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        job()
    spent: Counter[str] = Counter()
    for event in profile.key_averages():
        kind = next(kind for kind, pattern in KINDS.items() if re.search(pattern, event.key))
        spent[kind] += event.self_cpu_time_total
    return {kind: round(spent[kind] / spent.total(), 3) for kind in KINDS}


def jobs() -> Iterator[tuple[str, Callable[[], object], torch.dtype, float]]:
    """Each job's name, the job, its precision and the multiply-accumulates that it needs."""
    task, numbers = with_images(load_benchmark("starter")[-1], 256), count()

    def learn(learner: Learner) -> None:
        learner.learn(replace(task, name=str(next(numbers))), advance=lambda share: None)

    # A backward pass is as much as a forward one for frozen weights, and twice that otherwise.
    for name, method, precision, passes in (
        ("CLR training", "clr", "auto", 2),
        ("CLR training", "clr", "float32", 2),
        ("Fine-tuning", "sgd", "auto", 3),
        ("Fine-tuning", "sgd", "float32", 3),
    ):
        plain: Row = {"few_images": 0, "route": False, "balance": 0, "device": "cpu"}
        if choose_precision(precision, torch.device("cpu")) == torch.float32:
            plain["engine"] = "eager"  # Winograd's convolutions do less than the work counted here
        learner = Learner(method, epochs=1, precision=precision, **plain)
        work = len(task.train) * learner.method.flops()
        yield name, partial(learn, learner), learner.loop.precision, passes * work
    yield (
        "Prediction",
        partial(learner.logits, task.train.images, next(iter(learner.tasks))),
        torch.float32,
        work,
    )
    learn(learner := Learner("espn", "gem-resnet18", epochs=2, device="cpu"))
    x = learner.method.preprocess(torch.from_numpy(task.train.images[:128]), 32)
    slim = torch.no_grad()(learner.slim(next(iter(learner.tasks))))
    yield "Slim GEM ResNet-18", partial(slim, x), torch.float32, len(x) * learner.method.flops()


def main() -> None:
    rows = []
    for name, job, precision, work in jobs():
        row: Row = {"job": name, "precision": str(precision).removeprefix("torch.")}
        row |= {"rate": round(work / seconds(job, 3)), "peak": round(peak(precision))}
        rows.append(row | shares(job))
    report("cpu", rows=rows)


if __name__ == "__main__":
    main()
