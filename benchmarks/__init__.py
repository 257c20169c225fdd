"""Benchmarks. Each part prints what it measures as JSON; `make bench` runs them and stores it."""

import json
from pathlib import Path
from typing import Any

RESULTS = Path(__file__).with_name("results")


def stored(part: str, device: str = "cpu") -> dict[str, Any]:
    return json.loads((RESULTS / device / f"{part}.json").read_bytes())
