"""The book's build at the `quick` profile: from nothing, and again with nothing changed."""

import tempfile

from benchmarks.measure import process, report

SCRIPT = """
import pathlib, sys
from book.build import build

out = pathlib.Path(sys.argv[1])
build("quick", None, out / "runs", out)
"""

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        report(rows={name: process(["-c", SCRIPT, folder]) for name in ("first", "again")})
