"""CLR and ESPN side by side with their peers, in images a second."""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from statistics import median

import torch

from benchmarks import plain_loop
from benchmarks.inputs import with_images
from benchmarks.measure import Row, report, seconds
from clr_utils import Learner, Task, load_benchmark, run, vresnet
from clr_utils.models.slim import fold_norms
from clr_utils.training.device import choose_device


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


def clr_rows(task: Task, device: torch.device) -> Iterator[Row]:
    on_gpu = device.type == "cuda"
    size, batch, steps = (224, 64, 200) if on_gpu else (128, 32, 10)
    task = with_images(task, batch * steps)
    settings: Row = {"size": size, "epochs": 1, "batch_size": batch, "few_images": 0, "balance": 0}
    for depth, precision in ((18, "auto"), (50, "auto") if on_gpu else (18, "float32")):
        learner = Learner("clr", f"resnet{depth}", precision=precision, route=False, **settings)
        used = str(learner.loop.precision).removeprefix("torch.")
        ours = partial(learning_speed, learner, task)
        plain = partial(plain_loop.images_per_second, f"resnet{depth}", task, size, batch, device)
        job = f"CLR training, ResNet-{depth}, {size} px, {used}"
        yield side_by_side(job, "a plain PyTorch loop", ours, plain)


def whole_jobs(task: Task, device: torch.device) -> Row:
    """Seconds for jobs that only a GPU can repeat, and a forecast for the CLR authors' recipe."""
    pace = plain_loop.images_per_second("resnet18", with_images(task, 160), 224, 32, device)
    found = {"authors_recipe": round(60 * 50_000 / pace)}
    if device.type != "cuda":
        return found
    learner, task = Learner("espn", "vresnet3"), with_images(task, 2500)
    with tempfile.TemporaryDirectory() as folder:
        warm = [run("cifar100-10", runs=folder, seed=seed) for seed in (1, 0)][-1]
    return found | {
        "espn_task": seconds(partial(learning_speed, learner, task), 3),
        "cifar": warm["seconds"],
        "cifar_accuracy": warm["average_accuracy"],
    }


def espn_rows(task: Task) -> Iterator[Row]:
    # The same schedule as 20 epochs of a CIFAR-100 task, on a fifth of the images.
    task = with_images(task, 512)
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
    rows = [*clr_rows(task, device), *(espn_rows(task) if device.type == "cpu" else ())]
    report(rows=rows, seconds=whole_jobs(task, device))


if __name__ == "__main__":
    main()
