import re
import shutil
import sys
import types
from pathlib import Path

import nbformat
import pytest
import yaml

from book import build
from book.claims.claim import leads
from book.findings import findings
from book.repository import set_url
from clr_utils import UserError
from clr_utils.chapters import execute, profiles
from clr_utils.chapters.compare import gap, noise
from clr_utils.chapters.lab import Lab
from clr_utils.chapters.search import searches
from clr_utils.methods import METHODS
from clr_utils.methods.resolve import resolve
from clr_utils.sweeps.suite import load_suite

ROOT = build.ROOT
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
every_notebook = pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda file: file.stem)


def blocks(markdown, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", markdown, re.S)


def solutions(notebook):
    cells = nbformat.read(notebook, 4).cells
    return [code for cell in cells if "<details>" in cell.source for code in blocks(cell.source)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The whole book at the smoke profile, with each chapter's solutions run after it."""
    out, execute_notebook = tmp_path_factory.mktemp("book"), build.execute_notebook

    def with_solutions(notebook, *arguments):
        longer = nbformat.read(notebook, 4)
        for code in solutions(notebook):
            longer.cells.append(nbformat.v4.new_code_cell(code, metadata={"tags": ["remove-cell"]}))
        nbformat.write(longer, out / notebook.name)
        execute_notebook(out / notebook.name, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "execute_notebook", with_solutions)
        patch.setenv("CLR_DATA", str(out / "no data"))
        build.build("smoke", None, out / "runs", out)
    return out


@every_notebook
def test_a_chapters_page(notebook, site):
    page = (site / "_build/html/notebooks" / f"{notebook.stem}.html").read_text("utf-8")
    figures = re.findall(r'<img alt="([^"]*)"[^>]* src="../_images', page)
    assert len(figures) >= 3 and not any("_images" in alt for alt in figures)
    assert f"/blob/main/notebooks/{notebook.name}" in page and "colab.research.google.com" in page
    assert page.count("<summary>Solution</summary>") == len(solutions(notebook)) == 3
    assert not re.search(r'<(script|img|link)[^>]* (src|href)="https?:', page)


def test_the_site_has_no_raw_markup_or_paths_of_this_machine(site):
    for file in (site / "_build/html").rglob("*.*"):
        if file.suffix in (".html", ".ipynb") and "_static" not in file.parts:
            text = file.read_text("utf-8")
            assert str(site) not in text and str(ROOT) not in text, file
            assert file.suffix != ".html" or "{{ " not in text, file


def test_a_rebuild_executes_only_what_changed(site, tmp_path, monkeypatch):
    executed = []
    monkeypatch.setattr(build, "execute_notebook", lambda file, *_: executed.append(file.stem))
    cache = shutil.copytree(site / "_build" / "executed", tmp_path / "cache")
    copies = [Path(shutil.copy(notebook, tmp_path)) for notebook in NOTEBOOKS]
    build.execute_chapters(copies, "smoke", site / "runs", cache)
    assert executed == []

    copies[1].write_text(copies[1].read_text("utf-8") + "\n", "utf-8")
    reference = shutil.copytree(profiles.REFERENCE, tmp_path / "reference")
    next(reference.glob("cifar100-10_*")).unlink()
    monkeypatch.setattr(profiles, "REFERENCE", reference)
    build.execute_chapters(copies, "smoke", site / "runs", cache)
    assert sorted(executed) == ["01_forgetting", "02_clr_layer", "04_clr_cifar100", "11_no_oracle"]


@every_notebook
def test_a_committed_notebook(notebook):
    code = [cell for cell in nbformat.read(notebook, 4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)
    url = yaml.safe_load((ROOT / "_config.yml").read_bytes())["repository"]["url"]
    assert f'REPOSITORY = "{url}"' in code[0].source
    execute.check_parameters(notebook, ["profile", "seed", "runs", "benchmark", "size", "epochs"])
    for profile in ("smoke", "quick", "laptop", "paper"):
        assert Lab(notebook.stem, profile).scale.tasks >= 2


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"profile": "fast"}, "Valid: smoke, quick, laptop, paper"),
        ({"seed": "one"}, "seed must be a whole number"),
        ({"methods": "sgd, scrach"}, "Did you mean 'scratch'"),
        ({"epochs": 0}, "epochs must be"),
        ({"tasks": 1}, "at least two tasks"),
    ],
)
def test_bad_parameters_stop_a_chapter_at_once(parameters, message):
    with pytest.raises(UserError, match=message):
        Lab("01_forgetting", **({"profile": "smoke"} | parameters))


def test_drive_is_mounted_only_on_colab_and_only_for_runs_kept_there(monkeypatch):
    mounted = []
    monkeypatch.setitem(
        sys.modules, "google.colab.drive", types.SimpleNamespace(mount=mounted.append)
    )
    Lab("01_forgetting", "smoke", runs="/content/drive/MyDrive/runs")
    monkeypatch.setitem(sys.modules, "google.colab", types.ModuleType("google.colab"))
    Lab("01_forgetting", "smoke", runs="runs")
    assert mounted == []
    Lab("01_forgetting", "smoke", runs="/content/drive/MyDrive/runs")
    assert mounted == ["/content/drive"]


def test_one_command_sets_the_url_everywhere(tmp_path):
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    shutil.copy(ROOT / "_config.yml", tmp_path)
    set_url("https://github.com/a/b.git", tmp_path)
    assert "url: https://github.com/a/b\n" in (tmp_path / "_config.yml").read_text()
    for notebook in (tmp_path / "notebooks").glob("*.ipynb"):
        assert (
            'REPOSITORY = "https://github.com/a/b"\n' in nbformat.read(notebook, 4).cells[1].source
        )
    with pytest.raises(SystemExit):
        set_url('https://github.com/a/b"; import os', tmp_path)


def test_differences_within_noise_are_called_that():
    low, near, high = (
        {"seed": seed, "average_accuracy": score, "standard_error": 0.5}
        for seed, score in ((0, 70), (0, 71), (0, 72))
    )
    assert gap(near, low) == "1.0 points higher (within noise)"
    assert gap(low, high) == "2.0 points lower"
    seeds = [record | {"seed": seed} for seed, record in enumerate((low, near, high))]
    assert noise(seeds) == pytest.approx(2 * 2**0.5)


@pytest.mark.parametrize("page", ["python.md", "adding-a-method.md"])
def test_the_manuals_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(METHODS, "anchor", "")  # so that the example's entry is removed afterwards
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))
    exec("\n".join(blocks((ROOT / "book" / page).read_text("utf-8"))), vars(module))
    assert float(capsys.readouterr().out.split()[0]) > 20


def test_the_manuals_suite_and_defaults(tmp_path):
    (suite,) = blocks((ROOT / "book" / "running.md").read_text("utf-8"), "yaml")
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    (tmp_path / "suite.yml").write_text(suite)
    assert len(load_suite(str(tmp_path / "suite.yml"))) == 8

    page = (ROOT / "book" / "settings.md").read_text("utf-8")
    for row, method, backbone, choices in (
        ("`joint` on an", "joint", "vresnet1", {}),
        ("`sgd` on an", "sgd", "vresnet1", {}),
        ("`clr` with", "clr", "resnet18", {"recipe": "authors"}),
        ("`espn` with", "espn", "vresnet1", {"recipe": "authors"}),
    ):
        (line,) = [
            line for line in page.splitlines() if line.startswith(f"| {row}") and "=" in line
        ]
        stated = dict(re.findall(r"(\w+)=([\w.-]+)", line))
        assert resolve(method, backbone, stated) == resolve(method, backbone, choices)


def test_the_chapters_use_the_best_value_of_each_search():
    lab = Lab("06_many_domains", "laptop")
    found = searches(lab.reference.records(split="held-out", tasks=4))
    assert len(found) >= 19
    for label, (name, scores) in found.items():
        if label in METHODS:
            assert lab.request(label).settings[name] == max(scores, key=scores.get), label


def test_a_verdict_needs_more_than_noise():
    verdicts = [leads(margins, noise=1) for margins in ([2, 3], [2, 0], [0.5, -0.5], [0, -2])]
    assert verdicts == ["Holds", "Holds in part", "Within noise", "Does not hold"]


def test_the_readme_repeats_the_records():
    readme, found = (ROOT / "README.md").read_text("utf-8"), findings()
    for name in ("clr_accuracy", "bn_only_accuracy", "espn_accuracy", "espn_tuned_accuracy"):
        assert f"| {found[name]} |" in readme
    assert f"takes {found['clr_minutes']} minutes" in readme
