import json
import os
import sys
import types

import pytest
import torch
import torchvision
from conftest import SMALLER, TINY, tiny
from tqdm import tqdm

from clr_utils import Learner, UserError, load_records, run
from clr_utils.experiments import checkpoint, method_code
from clr_utils.experiments.checkpoint import Checkpoint
from clr_utils.experiments.records import Records
from clr_utils.experiments.request import Request
from clr_utils.experiments.tables import as_text, run_rows, summarise
from clr_utils.methods import METHODS, method_class
from clr_utils.methods.clr import CLR
from clr_utils.methods.sgd import SGD

SMALL = TINY | {"tasks": 3, "limit": 48}
RESULTS = ("id", "accuracy_matrix", "loss_matrix", "history", "task_costs", "extras")


@pytest.fixture
def learned(monkeypatch):
    """The names of the tasks that are trained."""
    names, learn = [], Learner.learn

    def spy(self, *tasks, **options):
        names.extend(task.name for task in tasks)
        return learn(self, *tasks, **options)

    monkeypatch.setattr(Learner, "learn", spy)
    return names


@pytest.mark.parametrize("method", METHODS)
def test_a_record_has_the_public_keys(method, tmp_path):
    record = run("starter", method, runs=tmp_path, **SMALL | SMALLER.get(method, {}))
    assert (record["benchmark"], record["method"], record["tasks"]) == ("starter", method, 3)
    assert (record["size"], record["epochs"], record["seed"], record["device"]) == (16, 2, 0, "cpu")
    assert record["settings"]["pool"] == "global-avg" and record["settings"]["optimizer"]
    assert [len(row) for row in record["accuracy_matrix"]] == (
        [3] if method == "joint" else [1, 2, 3]
    )
    assert method_class(method).stepless or record["train_images_per_second"] > 0
    assert record["bytes_per_task"] > 0
    assert (record["flops_ratio"] <= 0.2) == method.startswith("espn")
    assert not method_class(method).isolated or record["forgetting"] == 0
    assert "average_accuracy" not in json.loads(next(tmp_path.glob("*.json")).read_text())


def test_a_finished_run_is_not_repeated_however_it_is_spelt(tmp_path, learned):
    first = run("starter", runs=tmp_path, lr=0.001, **SMALL)
    assert run("starter", runs=tmp_path, lr="1e-3", flip="no", **SMALL) == first
    assert len(learned) == 3
    assert run("starter", runs=tmp_path, lr=0.002, **SMALL)["id"] != first["id"]


@pytest.mark.parametrize("method", ["sgd", "espn"])
@pytest.mark.parametrize("failing_write", range(0, 11, 2))
def test_a_run_cut_off_at_any_write_resumes_to_the_same_result(
    method, failing_write, tmp_path, monkeypatch, learned
):
    monkeypatch.setattr(checkpoint, "SECONDS", 0)
    straight = run("starter", method, runs=tmp_path / "straight", **SMALL)
    writes = iter(range(99))

    def cut_off(_):
        if next(writes) == failing_write:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", cut_off)
    learned.clear()
    with pytest.raises(KeyboardInterrupt):
        run("starter", method, runs=tmp_path / "cut", **SMALL)
    resumed = run("starter", method, runs=tmp_path / "cut", **SMALL)
    for cost in (*resumed["task_costs"], *straight["task_costs"]):
        assert cost.pop("seconds") > 0
    assert [resumed[key] for key in RESULTS] == [straight[key] for key in RESULTS]
    assert len(learned) == 4  # only the task that was being stored is repeated
    assert not list((tmp_path / "cut").rglob("*.safetensors"))


def test_a_new_revision_supersedes_the_old_record(tmp_path, monkeypatch):
    run("starter", runs=tmp_path, **SMALL)
    run("starter", runs=tmp_path, seed=1, **SMALL)
    monkeypatch.setattr(CLR, "revision", CLR.revision + 1)
    run("starter", runs=tmp_path, **SMALL)
    assert [r["seed"] for r in load_records(tmp_path, revision=CLR.revision)] == [0]
    assert [r["seed"] for r in load_records(tmp_path, revision=CLR.revision - 1)] == [1]


def test_other_weights_under_the_same_name_are_another_run(tmp_path):
    file = tmp_path / "weights.pt"
    for _ in range(2):
        torch.save(torchvision.models.resnet18().state_dict(), file)
        run("starter", "linear", runs=tmp_path, backbone=file, size=16, tasks=1, limit=16)
    assert len(load_records(tmp_path)) == 2


def test_damaged_and_newer_records_are_named(tmp_path):
    (tmp_path / "notes.json").write_text("not a record, and left alone")
    assert load_records(tmp_path) == []
    file = tmp_path / "starter_clr_0123456789abcdef.json"
    for content, message in (('{"format": 1, "id"', "not a whole"), ('{"format": 99}', "Upgrade")):
        file.write_text(content)
        with pytest.raises(UserError, match=message):
            load_records(tmp_path)


def test_any_missing_key_of_a_record_is_named(tmp_path):
    run("starter", runs=tmp_path, **SMALL)
    (file,) = tmp_path.glob("*.json")
    whole = json.loads(file.read_text())
    for key in ("format", "id", "method", "seed", "revision", "command", "loss_matrix", "device"):
        file.write_text(json.dumps({name: v for name, v in whole.items() if name != key}))
        with pytest.raises(UserError, match=f"{file.name} lacks the key {key}"):
            load_records(tmp_path)


def test_a_short_run_saves_its_model_only_when_it_is_stopped(tmp_path, monkeypatch, learned):
    saves, save, learn = [], Learner.save, Learner.learn

    def stop_once(self, task, **options):
        if task.name == "counting" and not saves:
            raise KeyboardInterrupt
        return learn(self, task, **options)

    monkeypatch.setattr(
        Learner, "save", lambda *a, **k: saves.append(len(a[0].tasks)) or save(*a, **k)
    )
    monkeypatch.setattr(Learner, "learn", stop_once)
    with pytest.raises(KeyboardInterrupt):
        run("starter", "ewc", runs=tmp_path, **SMALL)
    run("starter", "ewc", runs=tmp_path, **SMALL)
    assert saves == [2] and len(learned) == 3


MINE = """
from clr_utils.methods.sgd import SGD
SCALE = 1.0
def weigh(loss):
    return SCALE * loss
class Mine(SGD):
    def loss(self, inputs, labels):
        return weigh(super().loss(inputs, labels))
"""


@pytest.fixture
def define(monkeypatch):
    """Run a cell that defines the method `mine`."""
    monkeypatch.setitem(METHODS, "mine", "cells:Mine")
    monkeypatch.setitem(sys.modules, "cells", module := types.ModuleType("cells"))
    return lambda source: exec(source, vars(module))


@pytest.mark.parametrize(
    "edit", [("1.0", "0.5"), ("* loss", "* loss**2"), ("weigh(super", "2 * weigh(super")]
)
def test_a_record_is_reused_only_for_the_same_code(edit, define, tmp_path, told):
    def result(source):
        define(source)
        return run("starter", "mine", runs=tmp_path, **SMALL)["loss_matrix"], "Reusing" in told()

    first, again, edited = map(result, (MINE, "# moved down\n" + MINE, MINE.replace(*edit)))
    assert again == (first[0], True) and not first[1]
    assert edited[0] != first[0] and not edited[1]


def test_an_edit_to_one_of_the_packages_methods_counts_too(tmp_path, monkeypatch):
    assert method_code.code_of(CLR) is None
    with monkeypatch.context() as patch:
        patch.setattr(CLR, "loss", lambda self, inputs, labels: inputs.sum())
        assert method_code.code_of(CLR) and method_code.code_of(SGD) is None
    for edited in ("methods/clr.py", "methods/shared/probing.py"):
        files = json.loads(method_code.RELEASED.read_text()) | {edited: "another"}
        monkeypatch.setattr(method_code, "package_files", files.copy)
        assert method_code.code_of(CLR) and method_code.code_of(SGD) is None


def test_the_list_of_released_files_is_current():
    advice = "Raise `revision` if the maths changed, then: python -m " + method_code.__name__
    assert json.loads(method_code.RELEASED.read_text()) == method_code.package_files(), advice
    assert [name for name in METHODS if method_code.code_of(method_class(name))] == []


def test_a_stored_run_of_another_revision_is_not_found(monkeypatch):
    stored = Records()
    assert stored.find(Request.of("cifar100-10", "clr"))
    monkeypatch.setattr(CLR, "revision", CLR.revision + 1)
    assert not stored.find(Request.of("cifar100-10", "clr"))


def test_a_method_that_is_not_isolated_cannot_say_that_it_is(define, tmp_path, learned):
    define(MINE + "    isolated = True")
    with pytest.raises(UserError, match="says that it is isolated"):
        run("starter", "mine", runs=tmp_path, **SMALL)
    assert load_records(tmp_path) == [] and len(learned) == 2


def test_the_bar_says_when_tasks_are_being_scored(tmp_path, monkeypatch):
    said = []
    monkeypatch.setattr(tqdm, "set_postfix_str", lambda _, words: said.append(words))
    run("starter", runs=tmp_path, **SMALL, route=True)
    scoring = [f"scoring task {number} of 3" for number in (1, 2, 3)]
    assert said[-5:] == ["task 3 of 3", *scoring, "scoring without the task"]


def test_records_are_found_by_a_setting_left_at_its_default():
    kept, dropped = (load_records(method="clr", train_norms=value) for value in (True, False))
    assert dropped and len(kept) + len(dropped) == len(load_records(method="clr"))


def test_scores_with_and_without_the_task_have_columns_of_their_own(tmp_path):
    routed, untold, plain = records = [
        run("starter", method, runs=tmp_path, **SMALL, route=method == "clr")
        for method in ("clr", "icarl", "sgd")
    ]
    expected = [
        [f"{routed['average_accuracy']:.2f}", f"{routed['oracle_free_accuracy']:.2f}"],
        ["", f"{untold['average_accuracy']:.2f}"],
        [f"{plain['average_accuracy']:.2f}", ""],
    ]
    for header, *rows in (
        [r.split() for r in as_text(run_rows(records)).splitlines()],
        summarise(records),
    ):
        columns = [header.index(name) for name in ("accuracy", "without_task")]
        assert [[row[at].strip("-") for at in columns] for row in rows] == expected


@pytest.mark.parametrize(
    "value",
    [
        "torch.nn.CrossEntropyLoss(label_smoothing=0.{})",
        "torch.tensor([{}])",
        "functools.partial(max, {})",
        "{{'of': lambda: {}}}",
        "[torch.sin, torch.cos, torch.tan][{}]",
    ],
)
def test_whatever_a_method_reads_is_part_of_its_code(value, define):
    def code(number):
        define("import functools, torch" + MINE.replace("1.0", value.format(number)))
        return method_code.code_of(method_class("mine"))

    assert code(1) == code(1) != code(2)


def test_an_edit_to_the_vresnets_counts_for_runs_on_them(monkeypatch):
    files = method_code.package_files() | {"models/vresnet.py": "another"}
    monkeypatch.setattr(method_code, "package_files", files.copy)
    assert method_code.code_of(SGD, shaped=True) and not method_code.code_of(SGD)


def test_a_damaged_checkpoint_is_started_again(tmp_path, capsys):
    fresh = tiny("clr")
    (tmp_path / "model.json").write_text("{")
    assert Checkpoint(tmp_path, fresh).learner is fresh
    assert "starts again" in capsys.readouterr().err


def test_records_are_not_missed_over_a_tuple_or_a_typo():
    assert load_records(blocks=(2, 2, 2, 2))
    with pytest.raises(UserError, match="Did you mean 'method'"):
        load_records(metod="clr")
