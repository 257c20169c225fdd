"""How `clr learn` grows with the number of photos, on Linux: memory, and CPU time on one thread.

python -m benchmarks.scale > benchmarks/results/scale.json
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from clr_utils import Learner
from clr_utils.experiments.provenance import provenance

COUNTS, CLASSES, PICTURES = (10_000, 100_000), 10, 200


def make_photos(folder: Path, count: int) -> None:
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


def learn(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        make_photos(Path(folder, "photos"), count)
        command = [
            sys.executable,
            "-m",
            "clr_utils",
            "learn",
            f"{folder}/model",
            f"{folder}/photos",
        ]
        environment = os.environ | {"CLR_CACHE": folder, "OMP_NUM_THREADS": "1"}
        before, peak = sum(os.times()[2:4]), 0
        with subprocess.Popen(
            [*command, "--size", "64", "--epochs", "1"], env=environment, stdout=sys.stderr
        ) as process:
            while process.poll() is None:
                status = Path(f"/proc/{process.pid}/status").read_text()
                peak = max([peak, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
                time.sleep(0.1)
        if process.returncode:
            sys.exit("clr learn failed.")
        seconds = sum(os.times()[2:4]) - before
    return {
        "photos": count,
        "cpu_seconds": round(seconds),
        "peak_megabytes": round(peak * 1.024e-3),
    }


if __name__ == "__main__":
    rows = [learn(count) for count in COUNTS]
    print(json.dumps(provenance(Learner("linear").loop) | {"rows": rows}, indent=1))
