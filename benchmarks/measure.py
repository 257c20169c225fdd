"""Clocks and gauges, and the report that every benchmark prints."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import median
from typing import Any

import psutil
import torch

from clr_utils.experiments.provenance import provenance
from clr_utils.training.device import choose_device
from clr_utils.training.loop import Loop
from clr_utils.training.settings import Training

Row = dict[str, Any]


def seconds(job: Callable[[], object], rounds: int = 1) -> float:
    """The median wait for `job`, and for any work that it leaves on a GPU."""
    times = []
    for _ in range(rounds):
        started = time.perf_counter()
        job()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
    return round(median(times), 5)


def process(arguments: Sequence[object], **environment: str) -> Row:
    """Run Python, on Linux. Memory is that of all its processes, without mapped files."""
    command = [sys.executable, *map(str, arguments)]
    started, before, peak = time.perf_counter(), sum(os.times()[2:4]), 0
    with psutil.Popen(command, env=os.environ | environment, stdout=subprocess.DEVNULL) as root:
        while root.poll() is None:
            with suppress(psutil.NoSuchProcess):
                held = [each.memory_info() for each in (root, *root.children(recursive=True))]
                peak = max(peak, sum(memory.rss - memory.shared for memory in held))
            time.sleep(0.1)
    if root.returncode:
        raise subprocess.CalledProcessError(root.returncode, command)
    return {
        "seconds": round(time.perf_counter() - started, 1),
        "cpu_seconds": round(sum(os.times()[2:4]) - before),
        "peak_megabytes": round(peak / 1e6),
    }


def report(device: str | None = None, **measured: object) -> None:
    print(json.dumps(provenance(Loop(Training(), choose_device(device), 0)) | measured))
