"""A method in a file outside the package: in runs, sweeps, tables and saved models."""

import csv
import io
import json
import shlex
from pathlib import Path
from statistics import fmean, stdev

import pytest
from conftest import SMALL, lines, python, write_folders

from clr_utils import Learner, UserError, check_method, load_records, plot_comparison
from clr_utils._util.tables import as_latex
from clr_utils.experiments.tables import over_seeds

SOURCE = """
from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from clr_utils.methods.base import Method
from clr_utils.methods.sgd import SGD
from clr_utils.models.norms import NORMS, tensor_names
from clr_utils.settings import Strength
from clr_utils.training.settings import Training

Path(__file__).with_name("was-imported").touch()


@dataclass(frozen=True)
class Weighted(Training):
    weight: Strength = 1.0


class My_Norms(Method):
    Settings = Weighted
    standalone = True

    def prepare(self):
        return tensor_names(self.net, NORMS)

    def loss(self, inputs, labels):
        return self.settings.weight * super().loss(inputs, labels)


class Boastful(SGD):
    isolated = True
"""
SUITE = """
runs:
  - {benchmark: starter, method: "mine.py:My_Norms", weight: 2, seed: [0, 1, 2],
     backbone: gem-resnet18, width: 8, blocks: [1, 1], size: 16, tasks: 2, limit: 40}
"""
MINE = "code/mine.py:My_Norms"


@pytest.fixture
def code(clr):
    (folder := Path("code")).mkdir()
    (folder / "mine.py").write_text(SOURCE)
    return folder


def test_a_three_seed_sweep_ends_in_a_latex_table_and_a_figure(code, clr):
    (code / "suite.yml").write_text(SUITE)
    done = python("-m", "clr_utils", "sweep", "code/suite.yml", "--jobs", 2, "--device", "cpu")
    assert "3 done" in done.stdout, done.stderr
    records = load_records("runs")
    scores = [record["average_accuracy"] for record in records]
    status, table = clr("results --runs runs --where weight=2.0 --mean --format latex")
    assert status == 0 and table.startswith("% benchmark: starter")
    assert rf"code/mine.py:My\_Norms & {fmean(scores):.2f} $\pm$ {stdev(scores):.2f} &" in table

    (axes,) = (figure := plot_comparison(records)).axes
    assert axes.lines[0].get_ydata()[-1] == pytest.approx(fmean(scores))
    assert figure.legends[0].texts[0].get_text() == "My_Norms (3 seeds)"

    command = shlex.join(shlex.split(records[0]["command"])[1:])
    (again,) = lines(clr(f"{command} --runs again --json")[1])
    assert (again["id"], again["accuracy_matrix"]) == (
        records[0]["id"],
        records[0]["accuracy_matrix"],
    )


def test_no_stored_file_imports_the_code_that_it_names(code, clr):
    write_folders(Path("pets"), {"": {"cat": 5, "dog": 5}})
    assert clr(f"learn model pets {SMALL} --method {MINE}")[0] == 0
    assert clr(f"export model pets.safetensors --task pets --method {MINE}")[0] == 0
    assert clr(f"run starter --method {MINE} {SMALL} --tasks 1 --set limit=20")[0] == 0
    (code / "was-imported").unlink()
    (code / "mine.py").write_text(SOURCE + "# So that an import would run it again.\n")
    for line in ("predict model pets", "add new pets.safetensors", "remove model --task pets"):
        assert "give it again: --method" in clr(line)[0]
    assert clr("results --runs runs")[0] == clr("tasks model")[0] == 0
    assert not (code / "was-imported").exists()

    code.rename("moved")
    moved = "moved/mine.py:My_Norms"
    assert clr(f"add new pets.safetensors --method {moved}")[0] == 0
    assert clr(f"predict new pets --method {moved}") == clr(f"predict model pets --method {moved}")
    assert "another method" in clr("predict model pets --method moved/mine.py:Boastful")[0]


def test_the_contract_names_what_a_method_breaks(code):
    check_method(MINE)
    with pytest.raises(UserError, match="forgets_nothing") as failure:
        check_method("code/mine.py:Boastful")
    assert "saves_and_loads" not in str(failure.value)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("missing.py:A", "no file missing.py"),
        ("code/mine.py:My_Norm", "Valid: .*My_Norms"),
        ("code/mine.py:Weighted", "not a subclass"),
        ("no_such_module:A", "Could not import"),
        ("code/mine:A", "neither a module"),
        ("code/mine.py", "FILE.py:Class"),
    ],
)
def test_a_wrong_place_is_named(code, method, message):
    with pytest.raises(UserError, match=message):
        Learner(method)


def test_results_are_filtered_by_any_key_or_setting(clr):
    where = "--where benchmark=domains-14 --where method=clr --where method=bn-only"
    where += " --where split=test --where lr=1e-2 --where backbone=resnet18"
    found = lines(clr(f"results {where} --where size=96 --json")[1])
    assert [r["method"] for r in found] == ["bn-only"] * 3 + ["clr"] * 3
    text = clr(f"results {where} --where size=96 --mean --format csv")[1]
    rows = [*csv.DictReader(io.StringIO(text.removeprefix("\ufeff")))]
    assert [(row["method"], row["seeds"]) for row in rows] == [("bn-only", "3"), ("clr", "3")]
    assert 0 < float(rows[0]["kB_per_task"]) < float(rows[1]["kB_per_task"])
    assert "Did you mean 'method'" in clr("results --where metod=clr")[0]
    assert "one of: " in clr("results --where method=clear")[0]
    assert json.dumps(clr("results --json --mean")[0]).count("--mean") == 1


def test_text_stays_text_in_latex():
    table = as_latex([["name", "n"], ["[\\input{a}] 5% & $x_1$\n", "1.5"]])
    assert r"{[}\textbackslash{}input\{a\}] 5\% \& \$x\_1\$\textbackslash{}n & 1.5 \\" in table
    assert table.startswith(r"\begin{tabular}{lr}")


def test_runs_on_other_weights_are_not_seeds():
    record = load_records()[0]
    other = record | {"fingerprints": record["fingerprints"] | {"weights": "other"}}
    assert [len(over_seeds([record, other | {"seed": s}])) for s in (record["seed"], 9)] == [2, 1]
