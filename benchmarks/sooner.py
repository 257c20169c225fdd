"""The training time to the CLR paper's CIFAR-100 score: by CLR, and by heads in closed form."""

import tempfile

from benchmarks.measure import Row, report
from clr_utils import run

ROUTES: dict[str, Row] = {"clr": {}, "clr-ridge": {"good_enough": 0, "shots": 80}}


def measure(method: str) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        record = run("cifar100-10", method, runs=folder, **ROUTES[method])
    seconds = round(sum(cost["seconds"] for cost in record["task_costs"]), 1)
    return {
        "command": record["command"],
        "accuracy": record["average_accuracy"],
        "seconds": seconds,
    }


if __name__ == "__main__":
    report(rows={method: measure(method) for method in ROUTES})
