"""What the benchmarks work on. No default or fast path was chosen on these sizes."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from clr_utils import Task, load_benchmark

SIZE, IMAGES = 80, (64, 384)
CLASSES, PICTURES = 10, 200


def with_images(task: Task, images: int) -> Task:
    rows = np.random.default_rng(0).integers(len(task.train), size=images)
    return replace(task, train=task.train[rows])


def sequence() -> list[Task]:
    """A task that warms up and leaves something to protect, then a small and a larger one."""
    tasks = load_benchmark("starter", limit=128)[-3:]
    return [with_images(task, count) for task, count in zip(tasks, (32, *IMAGES), strict=True)]


def make_photos(folder: Path, count: int) -> Path:
    """JPEG files of 640×480, most of them hard links, which are read like any other file."""
    noise, files = np.random.default_rng(0), []
    for number in range(count):
        files.append(folder / str(number % CLASSES) / f"{number}.jpg")
        files[-1].parent.mkdir(parents=True, exist_ok=True)
        if number < PICTURES:
            blobs = noise.integers(0, 256, (60, 80, 3), dtype=np.uint8)
            Image.fromarray(blobs).resize((640, 480)).save(files[-1])
        else:
            files[-1].hardlink_to(files[number % PICTURES])
    return folder
