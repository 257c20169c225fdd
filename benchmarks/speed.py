"""Measure training and inference side by side with their peers. Run it on an idle machine.

python -m benchmarks.speed > benchmarks/results/cpu.json
"""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np
import torch

from benchmarks import plain_loop
from benchmarks.waits import waits
from clr_utils import Learner, Task, load_benchmark, vresnet
from clr_utils.experiments.provenance import provenance
from clr_utils.models.slim import fold_norms
from clr_utils.training.device import choose_device

Row = dict[str, Any]


def side_by_side(
    job: str, peer: str, ours: Callable[[], float], theirs: Callable[[], float], rounds: int = 3
) -> Row:
    """Median images a second of each side, taking turns."""
    speeds = [(ours(), theirs()) for _ in range(rounds)]
    our_speed, their_speed = (round(median(side), 1) for side in zip(*speeds, strict=True))
    return {"job": job, "peer": peer, "ours": our_speed, "theirs": their_speed}


def learning_speed(learner: Learner, task: Task) -> float:
    """Images a second over the whole of `learn`, set-up and pruning included."""
    started = time.perf_counter()
    learner.learn(replace(task, name=f"task {len(learner.tasks)}"), advance=lambda share: None)
    return len(task.train) * learner.settings["epochs"] / (time.perf_counter() - started)


@torch.no_grad()
def inference_speed(net: torch.nn.Module, batch: int) -> float:
    x = torch.randn(batch, 3, 32, 32).contiguous(memory_format=torch.channels_last)
    net(x)
    started, calls = time.perf_counter(), 0
    while time.perf_counter() - started < 0.5:
        net(x)
        calls += 1
    return calls * batch / (time.perf_counter() - started)


def resized(task: Task, images: int) -> Task:
    rows = np.random.default_rng(0).integers(len(task.train), size=images)
    return replace(task, train=task.train[rows])


def clr_rows(task: Task, device: torch.device) -> Iterator[Row]:
    size, batch, steps = (224, 64, 200) if device.type == "cuda" else (128, 32, 10)
    task = resized(task, batch * steps)
    plain = partial(plain_loop.images_per_second, task, size, batch, device)
    for precision in ("auto", "float32"):
        learner = Learner(
            "clr",
            size=size,
            grow=1,
            epochs=1,
            batch_size=batch,
            precision=precision,
            few_images=0,
            route=False,
        )
        job = f"CLR training, ResNet-18, {size} px, {provenance(learner.loop)['precision']}"
        yield side_by_side(
            job, "a plain PyTorch loop", partial(learning_speed, learner, task), plain
        )


def espn_rows(task: Task) -> Iterator[Row]:
    # The same schedule as 20 epochs of a CIFAR-100 task, on a fifth of the images.
    task = resized(task, 512)
    slim, masked = (Learner("espn", "vresnet3", slim=s, device="cpu") for s in (True, False))
    ours, theirs = (partial(learning_speed, learner, task) for learner in (slim, masked))
    yield side_by_side("ESPN-0.2 training, VResNet3", "masks alone", ours, theirs, rounds=1)
    narrow = Learner("espn", "gem-resnet18", device="cpu")
    learning_speed(narrow, task)
    for name, learner in (("VResNet3", slim), ("GEM ResNet-18", narrow)):
        dense = vresnet(learner.backbone.architecture).eval()
        dense = dense.to(memory_format=torch.channels_last)
        folded = fold_norms(vresnet(learner.backbone.architecture))
        for batch in (1, 128):
            job = f"Slimmed {name} inference, batch {batch}"
            ours = partial(inference_speed, learner.slim("task 0"), batch)
            for peer, net in (("the dense network", dense), ("dense, BatchNorm folded", folded)):
                yield side_by_side(job, peer, ours, partial(inference_speed, net, batch))


def main() -> None:
    task, device = load_benchmark("starter", tasks=1)[0], choose_device()
    rows = [*clr_rows(task, device), *espn_rows(task)]
    print(
        json.dumps(
            provenance(Learner("linear").loop) | {"rows": rows, "waits": waits(task)}, indent=1
        )
    )


if __name__ == "__main__":
    main()
