import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from conftest import learn_all, logits, tiny

from clr_utils import Learner, UserError, load_records

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture
def saved(tasks, tmp_path):
    learner = learn_all(tiny("sgd"), tasks[:1])
    learner.save(tmp_path)
    return learner


@pytest.mark.parametrize(("version", "method"), [(1, "clr"), (1, "espn"), (2, "clr"), (2, "er")])
def test_stored_models_still_open(version, method, tasks):
    folder = FIXTURES / f"format-{version}"
    learner = Learner.load(folder / method, "cpu")
    expected = safetensors.torch.load_file(folder / f"{method}-logits.safetensors")
    for task in tasks[:2]:
        torch.testing.assert_close(logits(learner, task), expected[task.name], atol=1e-4, rtol=0)
    learner.learn(tasks[2])
    assert len(learner.tasks) == 3


def test_a_model_of_format_1_can_be_added_to_in_place(tasks, tmp_path):
    learner = Learner.load(
        shutil.copytree(FIXTURES / "format-1" / "clr", tmp_path / "model"), "cpu"
    )
    learn_all(learner, tasks[2:]).save(tmp_path / "model")
    assert len(Learner.load(tmp_path / "model", "cpu").tasks) == 3


def test_a_stored_task_file_and_stored_statistics_still_work(tasks):
    learner = Learner.load(FIXTURES / "format-2" / "clr", "cpu")
    chosen = [found.task for found in learner.predict(tasks[1].test.images)]
    assert chosen.count("digits") > 0.7 * len(chosen)
    learner.add(FIXTURES / "format-1" / "task.safetensors", "copy")
    assert torch.equal(learner.logits(tasks[0].test.images, "copy"), logits(learner, tasks[0]))


def test_records_of_format_1_still_open():
    (record,) = load_records(FIXTURES / "format-1" / "records")
    assert record["average_accuracy"] == sum(record["accuracy_matrix"][-1]) / 2


@pytest.mark.parametrize("failing_write", [0, 1, 2])
def test_a_failed_save_leaves_the_stored_model_whole(
    failing_write, saved, tasks, tmp_path, monkeypatch
):
    before, writes = logits(saved, tasks[0]), iter(range(9))

    def full_disk(_):
        if next(writes) == failing_write:
            raise OSError("No space left on device")

    saved.learn(tasks[1])
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        saved.save(tmp_path)
    assert torch.equal(logits(Learner.load(tmp_path, "cpu"), tasks[0]), before)
    saved.save(tmp_path)
    assert list(Learner.load(tmp_path).tasks) == ["clothes", "digits"]
    assert len(list(tmp_path.glob("*.safetensors"))) == 3 and not list(tmp_path.glob("*.tmp"))


def test_saving_never_loses_a_stored_task_unasked(saved, tasks, tmp_path):
    other = learn_all(tiny("clr"), tasks[:2])
    with pytest.raises(UserError, match="would lose: clothes"):
        other.save(tmp_path)
    assert Learner.load(tmp_path).method_name == "sgd"
    (tmp_path / "mine.safetensors").write_text("the user's own")
    other.save(tmp_path, overwrite=True)
    assert Learner.load(tmp_path).method_name == "clr" and (tmp_path / "mine.safetensors").exists()


def test_awkward_task_names_round_trip(tasks, tmp_path):
    names = ["../up", "Vögel 🐦", "a.b/c"]
    renamed = [replace(task, name=name) for task, name in zip(tasks, names, strict=True)]
    learn_all(tiny("linear"), renamed).save(tmp_path / "model")
    assert list(Learner.load(tmp_path / "model").tasks) == names
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


def test_damage_is_named(saved, tmp_path):
    file = next(tmp_path.glob("task-*"))
    file.write_bytes(file.read_bytes()[:-4])
    with pytest.raises(UserError, match="damaged or cut short"):
        Learner.load(tmp_path)
    file.unlink()
    with pytest.raises(UserError, match="lacks its file"):
        Learner.load(tmp_path)
    (tmp_path / "model.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(UserError, match="Upgrade"):
        Learner.load(tmp_path)
    with pytest.raises(UserError, match="no model"):
        Learner.load(tmp_path / "elsewhere")
