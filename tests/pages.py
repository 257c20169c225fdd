"""The book's sources."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
every_notebook = pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda file: file.stem)


def blocks(markdown, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", markdown, re.S)
