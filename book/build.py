"""Build the book: execute the chapters that have changed, then render the site."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from unittest.mock import patch

import nbformat
import yaml

from book.api import api_page
from book.claims.scorecard import scorecard
from book.default_tables import default_tables
from book.findings import findings
from book.manual import manual
from book.search_index import write_index
from book.speed_tables import speed_tables
from book.speed_targets import speed_targets
from clr_utils._util.errors import UserError, check_name
from clr_utils.chapters.lab import STRICT
from clr_utils.chapters.profiles import profile_choices
from clr_utils.data.benchmarks import STARTER_FOLDER
from clr_utils.experiments.sweeps.notebook import execute_notebook, identity

ROOT = Path(__file__).parents[1]
# Anything that a cell writes to standard error fails the build.
QUIET = {
    "TQDM_DISABLE": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "PYTHONWARNINGS": "ignore:IProgress not found",
    STRICT: "1",
}


def execute_chapters(
    notebooks: list[Path], profile: str, runs: Path, cache: Path, seed: int = 0
) -> None:
    """Put an executed copy of each notebook in `cache`, unless an up-to-date one is there."""
    parameters, stale = {"profile": profile, "runs": str(runs), "seed": seed}, {}
    for notebook in notebooks:
        out = cache / profile / notebook.stem / f"{identity(notebook, parameters)}.ipynb"
        if out.exists():
            print(f"{notebook.stem}: unchanged", file=sys.stderr)
        else:
            stale[notebook] = out

    def execute(notebook: Path) -> None:
        started = time.perf_counter()
        shutil.rmtree(stale[notebook].parent, ignore_errors=True)
        execute_notebook(notebook, stale[notebook], parameters)
        print(f"{notebook.stem}: {time.perf_counter() - started:.0f} s", file=sys.stderr)

    # Small networks and start-up leave a second core idle, so two chapters do better than one.
    cores = int(os.environ.get("OMP_NUM_THREADS") or os.cpu_count() or 1)
    workers = max(1, min(2, cores, len(stale))) if profile in ("smoke", "quick") else 1
    threads = {"OMP_NUM_THREADS": str(cores // workers)} if workers > 1 else {}
    print(f"Executing {len(stale)} chapters.", file=sys.stderr)
    with patch.dict(os.environ, threads), ThreadPoolExecutor(workers) as pool:
        list(pool.map(execute, stale))


def for_readers(executed: Path, profile: str) -> nbformat.NotebookNode:
    """An executed chapter as its page shows it, free of the building machine's paths."""
    notebook = nbformat.read(executed, 4)
    # In a downloaded copy, the build's own parameters would override the reader's.
    notebook.cells = [
        cell
        for cell in notebook.cells
        if "injected-parameters" not in cell.metadata.get("tags", [])
    ]
    notebook.metadata.pop("jupytext", None)
    for cell in notebook.cells:
        cell.metadata = {"tags": cell.metadata.get("tags", [])}
        for output in cell.get("outputs", []):
            if alt := output.get("metadata", {}).get("image/png", {}).get("alt"):
                cell.metadata["mystnb"] = {"image": {"alt": alt}}
    folded = [cell for cell in notebook.cells if "hide-cell" in cell.metadata["tags"]]
    titles = ("the Colab set-up", f"the parameters (this page used profile {profile})")
    for cell, title in zip(folded, titles, strict=False):
        cell.metadata["mystnb"] = {"code_prompt_show": f"Show {title}", "code_prompt_hide": "Hide"}
    return notebook


def lay_out(stage: Path, chapters: dict[str, Path], profile: str) -> None:
    """Mirror the repository, so that each page's Colab button points at its source notebook."""
    shutil.rmtree(stage, ignore_errors=True)
    shutil.copytree(ROOT / "book", stage / "book", ignore=shutil.ignore_patterns("*.py", "*.pyc"))
    shutil.copy(ROOT / "_toc.yml", stage)
    config = yaml.safe_load((ROOT / "_config.yml").read_bytes())
    computed = findings() | speed_tables() | speed_targets() | manual() | scorecard()
    config["parse"]["myst_substitutions"] = computed | default_tables() | {"profile": profile}
    # A substitution cannot hold headings.
    with (stage / "book" / "api.md").open("a", encoding="utf-8") as page:
        page.write(f"\n{api_page()}")
    shutil.copy(STARTER_FOLDER / "CREDITS.md", stage / "book" / "starter-credits.txt")
    (stage / "_config.yml").write_text(yaml.safe_dump(config), "utf-8")
    (stage / "notebooks").mkdir()
    for name, executed in chapters.items():
        nbformat.write(for_readers(executed, profile), stage / "notebooks" / f"{name}.ipynb")


def fill_downloads(site: Path, config: dict[str, Any]) -> None:
    """Put the computed text in the copies of the pages that a reader can download."""
    values = config["parse"]["myst_substitutions"]
    for page in site.glob("_sources/book/*.md"):
        text = re.sub(r"\{\{ (\w+) \}\}", lambda name: values[name[1]], page.read_text("utf-8"))
        page.write_text(text, "utf-8")


def build(profile: str, chapter: str | None, runs: Path, out: Path, seed: int = 0) -> Path:
    """Build the site in `out/_build/html`. With `chapter`, no other chapter is executed."""
    notebooks = {file.stem: file for file in sorted((ROOT / "notebooks").glob("*.ipynb"))}
    if chapter:
        check_name("chapter", chapter, notebooks)
    chosen = [chapter] if chapter else list(notebooks)
    for name in chosen:
        profile_choices(name, profile)
    cache, stage = out / "_build" / "executed", out / "_build" / "stage"
    os.environ.update(QUIET)
    execute_chapters([notebooks[name] for name in chosen], profile, runs, cache, seed)
    # A chapter left out appears as it was last executed or, failing that, without outputs.
    latest = {
        name: next((cache / profile / name).glob(f"{'?' * 16}.ipynb"), source)
        for name, source in notebooks.items()
    }
    lay_out(stage, latest, profile)
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", "build"]
    options = ["--path-output", str(out), "--all", "-W", "-n", "--keep-going", "-q"]
    result = subprocess.run([*command, str(stage), *options], capture_output=True, text=True)
    if result.returncode:
        raise UserError(f"The site did not build cleanly:\n{result.stderr}")
    site = out / "_build" / "html"
    write_index(site)
    fill_downloads(site, yaml.safe_load((stage / "_config.yml").read_bytes()))
    return site / "index.html"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--profile", default="quick", help="smoke, quick, laptop or paper")
    parser.add_argument("--chapter", help="execute only this one, such as 02_clr_layer")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the live experiments")
    parser.add_argument("--runs", type=Path, default=ROOT / "runs", help="the folder of records")
    arguments = parser.parse_args()
    try:
        runs = arguments.runs.absolute()
        print(build(arguments.profile, arguments.chapter, runs, ROOT, arguments.seed))
    except UserError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
