"""The book's sources."""

import re
from pathlib import Path

import nbformat
import pytest

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
every_notebook = pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda file: file.stem)
COLAB = ROOT / ".venv" / "colab"
"""The environment that `make colab` makes from `colab.txt`."""


def blocks(markdown, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", markdown, re.S)


def solutions(notebook):
    cells = nbformat.read(notebook, 4).cells
    return [code for cell in cells if "<details>" in cell.source for code in blocks(cell.source)]
