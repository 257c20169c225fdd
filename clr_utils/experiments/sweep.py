"""Working down a list of runs."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from clr_utils.errors import UserError
from clr_utils.experiments.records import Record, load_records
from clr_utils.experiments.request import Request
from clr_utils.experiments.runner import OutOfTime, execute
from clr_utils.methods import method_class


@dataclass(frozen=True)
class Outcome:
    request: Request
    status: Literal["done", "to do", "failed"]
    record: Record | None = None
    problem: str = ""


def plan(requests: Sequence[Request], runs: Path) -> Iterator[Outcome]:
    """Which runs have a record, judged by their settings: no data or weights are loaded."""
    stored = load_records(runs) if runs.is_dir() else []
    for request in requests:
        revision = method_class(request.method).revision
        found = [r for r in stored if request.matches(r) and r["revision"] == revision]
        yield Outcome(request, "done", found[0]) if found else Outcome(request, "to do")


def sweep(
    requests: Sequence[Request], runs: Path, minutes: float | None = None, device: str | None = None
) -> Iterator[Outcome]:
    """Carry out each run in turn. No task starts after `minutes`; one failure stops no other."""
    deadline = math.inf if minutes is None else time.monotonic() + 60 * minutes
    for outcome in plan(requests, runs):
        request = outcome.request
        try:
            if time.monotonic() < deadline:
                outcome = Outcome(request, "done", execute(request, runs, device, deadline))
        except OutOfTime:
            outcome = Outcome(request, "to do")
        except UserError as error:
            outcome = Outcome(request, "failed", problem=str(error))
        yield outcome
