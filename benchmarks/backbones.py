"""The time to learn one task by each of chapter 13's methods, on each of its backbones."""

from functools import partial

from benchmarks.inputs import IMAGES, sequence
from benchmarks.measure import report, seconds
from clr_utils import Learner
from clr_utils.chapters.lab import Lab

BACKBONES = ("resnet18", "convnext_tiny.fb_in22k", "dinov2-small")
METHODS = ("linear", "bn-only", "clr", "lora")


def measure(learner: Learner) -> float:
    first, _, task = sequence()
    learner.learn(first, advance=lambda share: None)
    return round(seconds(partial(learner.learn, task, advance=lambda share: None)), 2)


if __name__ == "__main__":
    lab = Lab("13_today", "laptop")
    times = {b: {m: measure(lab.learner(m, backbone=b)) for m in METHODS} for b in BACKBONES}
    report(images=IMAGES[-1], seconds=times)
