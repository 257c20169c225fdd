"""What a record says about the code and the machine that made it."""

import platform
import shutil
import subprocess
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import clr_utils
from clr_utils.training.device import describe
from clr_utils.training.loop import Loop


def commit() -> str | None:
    """The checkout's commit, marked `-dirty` if it has changes; None for an installed package."""
    root = Path(clr_utils.__file__).parents[1]
    if not (root / ".git").exists() or not shutil.which("git"):
        return None
    command = ["git", "describe", "--always", "--dirty", "--exclude=*", "--abbrev=12"]
    return subprocess.run(command, cwd=root, capture_output=True, text=True).stdout.strip() or None


def provenance(loop: Loop) -> dict[str, Any]:
    return {
        "device": loop.device.type,
        "hardware": describe(loop.device),
        "precision": str(loop.precision).removeprefix("torch."),
        "versions": {
            "clr_utils": clr_utils.__version__,
            "python": platform.python_version(),
            **{name: version(name) for name in ("torch", "timm")},
        },
        "commit": commit(),
        "date": datetime.now(UTC).date().isoformat(),
    }
