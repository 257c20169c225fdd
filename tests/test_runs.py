import json
import os

import pytest
import torch
import torchvision
from conftest import TINY

from clr_utils import Learner, UserError, load_records, run
from clr_utils.methods import METHODS, method_class
from clr_utils.methods.clr import CLR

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
    record = run("starter", method, runs=tmp_path, **SMALL)
    assert (record["benchmark"], record["method"], record["tasks"]) == ("starter", method, 3)
    assert (record["size"], record["epochs"], record["seed"], record["device"]) == (16, 2, 0, "cpu")
    assert record["settings"]["pool"] == "global-avg" and record["settings"]["optimizer"]
    assert [len(row) for row in record["accuracy_matrix"]] == (
        [3] if method == "joint" else [1, 2, 3]
    )
    assert record["train_images_per_second"] > 0 and record["bytes_per_task"] > 0
    assert (record["flops_ratio"] <= 0.2) == (method == "espn")
    assert not method_class(method).isolated or record["forgetting"] == 0
    assert "average_accuracy" not in json.loads(next(tmp_path.glob("*.json")).read_text())


def test_a_finished_run_is_not_repeated_however_it_is_spelt(tmp_path, learned):
    first = run("starter", runs=tmp_path, lr=0.001, **SMALL)
    assert run("starter", runs=tmp_path, lr="1e-3", flip="no", **SMALL) == first
    assert len(learned) == 3
    assert run("starter", runs=tmp_path, lr=0.002, **SMALL)["id"] != first["id"]


@pytest.mark.parametrize("method", ["sgd", "espn"])
@pytest.mark.parametrize("failing_write", range(9))
def test_a_run_cut_off_at_any_write_resumes_to_the_same_result(
    method, failing_write, tmp_path, monkeypatch, learned
):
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
    for content, message in (('{"format": 1, "id"', "not a whole"), ('{"format": 2}', "Upgrade")):
        file.write_text(content)
        with pytest.raises(UserError, match=message):
            load_records(tmp_path)
