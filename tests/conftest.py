import json
import os
import shlex
import subprocess
import sys
import zlib

import numpy as np
import pytest
from hypothesis import settings
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode

os.environ["TQDM_DISABLE"] = "1"

from clr_utils import Learner, load_benchmark
from clr_utils.cli import main
from clr_utils.contract import TINY

settings.register_profile("quick", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("quick")

SMALL = "--backbone gem-resnet18 --size 16 --epochs 4 --set width=8 --set blocks=1,1"
"""A tiny network, for `clr learn`."""
SMALLER = {"ranpac": {"projections": 300}}


def tiny(method, **choices):
    return Learner(method, **(TINY | SMALLER.get(method, {}) | choices))


def learn_all(learner, tasks):
    for group in [tasks] if learner.method.protocol == "joint" else [[task] for task in tasks]:
        learner.learn(*group)
    return learner


def logits(learner, task):
    return learner.logits(task.test.images, task.name)


def counted_flops(net, images):
    """Multiply-accumulates, by PyTorch's own count."""
    with FlopCounterMode(display=False) as counter:
        net.eval()(images)
    return counter.get_total_flops() // 2


def write_folders(folder, layout, seed=0):
    """Noisy images of mixed sizes, a colour for each class, from {split: {class: count}}."""
    noise = np.random.default_rng(seed)
    for split, counts in layout.items():
        for name, count in counts.items():
            (folder / split / name).mkdir(parents=True, exist_ok=True)
            colour = np.random.default_rng(zlib.crc32(name.encode())).integers(0, 216, 3)
            for number in range(count):
                pixels = colour + noise.integers(0, 40, (20 + number, 30, 3))
                Image.fromarray(pixels.astype(np.uint8)).save(
                    folder / split / name / f"{number}.png"
                )
    return folder


def on_disk(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name[0] != "."}


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def python(*arguments, **environment):
    """Run Python in another process."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("CLR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CLR_DATA", str(tmp_path / "data"))


@pytest.fixture(scope="session")
def starter():
    return load_benchmark("starter")


@pytest.fixture(scope="session")
def tasks(starter):
    """Three small tasks, with 10, 10 and 6 classes."""
    return [task.limit(64) for task in starter[:3]]


@pytest.fixture
def clr(monkeypatch, capsys, tmp_path):
    """Runs the command in an empty folder, and returns its exit status or message, and output."""
    monkeypatch.chdir(tmp_path)

    def call(line):
        monkeypatch.setattr(sys, "argv", ["clr", *shlex.split(line)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, capsys.readouterr().out

    return call


@pytest.fixture
def model(clr, tmp_path):
    """A model folder with the task `pets`, beside the images of `pets` and `cars`."""
    write_folders(tmp_path / "pets", {"": {"cat": 10, "dog": 10}})
    write_folders(tmp_path / "cars", {"": {"bus": 10, "van": 10, "taxi": 5}})
    status, output = clr(f"learn model pets {SMALL}")
    assert status == 0 and "4 of its 20 images are held out" in output
    assert "commonest class gets 50.0%" in output and "\ndog " in output
    return tmp_path / "model"


@pytest.fixture
def told(monkeypatch, capsys):
    """What has been said on standard error since the last call."""
    monkeypatch.delenv("TQDM_DISABLE")
    return lambda: capsys.readouterr().err
