"""Run the benchmarks, each in a process of its own, and store what they measure.

Run it on an idle machine. The book's speed page is made from the stored results.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from benchmarks import RESULTS
from clr_utils.experiments.records import BACKBONE_SECONDS, METHOD_SECONDS

USUAL = ("steps", "methods", "rivals", "first_result", "waits", "interfaces", "limits", "building")
FURTHER = ("scale", "agreement", "defaults", "sooner", "backbones", "winograd")


def store(file: Path, measured: object) -> None:
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(measured, indent=1) + "\n", "utf-8")
    print(file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    valid = ", ".join(USUAL + FURTHER)
    parser.add_argument("parts", nargs="*", default=USUAL, help=valid)
    parts = parser.parse_args().parts
    if unknown := set(parts) - {*USUAL, *FURTHER}:
        parser.error(f"Unknown part {min(unknown)!r}. Valid: {valid}.")
    for part in parts:
        result = subprocess.run(
            [sys.executable, "-m", f"benchmarks.{part}"], stdout=subprocess.PIPE
        )
        if result.returncode:
            sys.exit(f"The {part} benchmark failed.")
        measured = json.loads(result.stdout)
        # Chapters 6 and 13 show a CPU's times, and on Colab they have only the package.
        kind = part, measured["device"]
        usual = RESULTS / measured["device"] / f"{part}.json"
        store(BACKBONE_SECONDS if kind == ("backbones", "cpu") else usual, measured)
        if kind == ("methods", "cpu"):
            seconds = {row["method"]: row["ours"][-1] for row in measured.pop("rows")}
            store(METHOD_SECONDS, measured | {"images": measured["images"][-1], "seconds": seconds})


if __name__ == "__main__":
    main()
