import html
import os
import re
import shutil
import subprocess
import sys
import types

import jupytext
import nbformat
import pytest
import yaml
from markdown_it import MarkdownIt
from pages import NOTEBOOKS, ROOT, every_notebook, solutions

from book.repository import set_url
from clr_utils import UserError
from clr_utils._util.tables import plain
from clr_utils.chapters import lab as labs
from clr_utils.chapters.lab import Lab
from clr_utils.experiments.sweeps import notebook as execute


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
    monkeypatch.delenv("CLR_DATA")
    monkeypatch.setitem(
        sys.modules, "google.colab.drive", types.SimpleNamespace(mount=mounted.append)
    )
    Lab("01_forgetting", "smoke", runs="/content/drive/MyDrive/runs")
    monkeypatch.setitem(sys.modules, "google.colab", types.ModuleType("google.colab"))
    Lab("01_forgetting", "smoke", runs="runs")
    assert mounted == [] and "CLR_DATA" not in os.environ
    Lab("01_forgetting", "smoke", runs="/content/drive/MyDrive/runs")
    assert mounted == ["/content/drive"]
    assert os.environ["CLR_DATA"] == "/content/drive/MyDrive/runs/data"


def test_one_command_sets_the_url_everywhere(tmp_path):
    shutil.copytree(ROOT / "notebooks", tmp_path / "notebooks")
    shutil.copy(ROOT / "_config.yml", tmp_path)
    set_url("https://github.com/a/b.git", tmp_path)
    assert "url: https://github.com/a/b\n" in (tmp_path / "_config.yml").read_text()
    for notebook in (tmp_path / "notebooks").glob("*.ipynb"):
        assert (
            'REPOSITORY = "https://github.com/a/b"\n' in nbformat.read(notebook, 4).cells[1].source
        )
    assert "YOUR_ORG" not in (tmp_path / "notebooks/text/01_forgetting.md").read_text()
    with pytest.raises(SystemExit):
        set_url('https://github.com/a/b"; import os', tmp_path)


@every_notebook
def test_a_notebook_and_its_text_agree(notebook):
    text = jupytext.read(notebook.parent / "text" / f"{notebook.stem}.md")
    cells = [
        [(cell.source.strip(), cell.metadata.get("tags", [])) for cell in each.cells]
        for each in (text, nbformat.read(notebook, 4))
    ]
    assert cells[0] == cells[1], "Run make notebooks"


@every_notebook
def test_what_a_page_shows_needs_nothing_that_it_hides(notebook):
    code = [cell for cell in nbformat.read(notebook, 4).cells if cell.cell_type == "code"]
    shown = [cell.source for cell in code if "remove-input" not in cell.metadata.get("tags", [])]
    command = [sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F821", "-"]
    pasted = "\n".join([*shown, *solutions(notebook)])
    result = subprocess.run(command, input=pasted, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_the_results_chapters_open_with_the_command_of_a_stored_run():
    openings = [nbformat.read(notebook, 4).cells[0].source for notebook in NOTEBOOKS]
    commands = re.findall(r"^To rerun .*: `(.*)`$", "\n".join(openings), re.M)
    assert len(commands) == 8
    assert set(commands) <= {record["command"] for record in labs.stored_runs().all}


@every_notebook
def test_further_reading_is_in_the_bibliography(notebook):
    _, reading = nbformat.read(notebook, 4).cells[-1].source.split("## Further reading")
    links, listed = (
        re.findall(r"\]\((https?://\S+?)\)[ .,]", reading),
        (ROOT / "book/references.bib"),
    )
    assert len(links) >= 2
    assert [link for link in links if f"{{{link}}}" not in listed.read_text("utf-8")] == []


def test_a_statement_that_fails_stops_a_build_but_only_informs_a_reader(monkeypatch, capsys):
    usual, changed = (Lab("01_forgetting", "quick", epochs=epochs) for epochs in (None, 1))
    assert usual.full is usual.stored and changed.full is changed
    monkeypatch.setattr(labs, "say", print)
    monkeypatch.delenv(labs.STRICT, raising=False)
    usual.expect(False, "it forgets")
    assert "says that it forgets" in capsys.readouterr().out
    monkeypatch.setenv(labs.STRICT, "1")
    for lab in (usual, changed.stored):
        with pytest.raises(AssertionError, match="says that it forgets"):
            lab.expect(False, "it forgets")


def test_a_users_name_stays_text_in_markdown():
    name = "<img src=x> *a* [b](c) $d$ | `e` {{ f }}"
    assert html.unescape(MarkdownIt().renderInline(plain(name))) == name
    assert not set(plain(name)) & set("<*[$|`{")
