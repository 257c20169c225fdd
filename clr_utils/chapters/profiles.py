"""What each chapter runs at each profile, and which reference records it reads."""

from pathlib import Path
from typing import Any

import yaml

from clr_utils.errors import check_name
from clr_utils.experiments.records import REFERENCE, record_files

CHAPTERS = yaml.safe_load(Path(__file__).with_suffix(".yml").read_bytes())


def profile_choices(chapter: str, profile: str) -> dict[str, Any]:
    check_name("chapter", chapter, CHAPTERS)
    check_name("profile", profile, CHAPTERS[chapter]["profiles"])
    return dict(CHAPTERS[chapter]["profiles"][profile])


def reference_files(chapter: str) -> list[Path]:
    benchmarks = CHAPTERS[chapter]["reads"]
    return [file for file in record_files(REFERENCE) if file.name.partition("_")[0] in benchmarks]
