"""The time to learn one task by each of chapter 13's methods, on each of its backbones."""

from functools import partial

from benchmarks.inputs import sequence, with_images
from benchmarks.measure import report, seconds
from clr_utils import Learner
from clr_utils.chapters.lab import Lab

BACKBONES = ("resnet18", "convnext_tiny.fb_in22k", "dinov2-small")
METHODS = ("linear", "bn-only", "clr", "lora")


def measure(learner: Learner, images: int) -> float:
    first, _, last = sequence()
    task = with_images(last, images)
    learner.learn(first, advance=lambda share: None)
    return round(seconds(partial(learner.learn, task, advance=lambda share: None)), 2)


if __name__ == "__main__":
    lab = Lab("13_today", "laptop")
    images = lab.choices["limit"]
    times = {
        backbone: {m: measure(lab.learner(m, backbone=backbone), images) for m in METHODS}
        for backbone in BACKBONES
    }
    report(images=images, seconds=times)
