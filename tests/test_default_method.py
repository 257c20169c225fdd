"""`clr-ridge`: its closed-form head, and when it is the default."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import learn_all, logits, tiny

from clr_utils import Learner, UserError
from clr_utils.config import default_method
from clr_utils.methods.clr_ridge import CLRRidge
from clr_utils.methods.shared import ridge
from clr_utils.methods.shared.ridge import Spectrum, ridge_head


def blobs(count, features, apart, seed=0):
    means = apart * torch.randn(3, features, generator=torch.Generator().manual_seed(99))
    labels = torch.arange(count) % 3
    noise = torch.randn(count, features, generator=torch.Generator().manual_seed(seed))
    return 50 + means[labels] + noise, labels


@pytest.mark.parametrize("features", [5, 40])
def test_leaving_one_out_is_refitting_without_it(features):
    x, labels = blobs(20, features, 1)
    x, y = x.double(), F.one_hot(labels).double()
    found = Spectrum(x - x.mean(0), y - y.mean(0)).left_out(3.0) + y.mean(0)
    a, b = x[1:] - x[1:].mean(0), y[1:] - y[1:].mean(0)
    weights = torch.linalg.solve(a.T @ a + 3 * torch.eye(features), a.T @ b)
    torch.testing.assert_close(found[0], (x[0] - x[1:].mean(0)) @ weights + y[1:].mean(0))


@pytest.mark.parametrize("most_rows", [2000, 150])
def test_the_head_is_as_sure_as_it_is_right(most_rows, monkeypatch):
    monkeypatch.setattr(ridge, "MOST_ROWS", most_rows)
    head = ridge_head(*blobs(450, 300, 0.1), classes=3)
    x, labels = blobs(3000, 300, 0.1, seed=1)
    confidence, answers = F.linear(x, head.weight.float(), head.bias).softmax(1).max(1)
    accuracy = (answers == labels).float().mean()
    assert 0.62 < accuracy < 0.85 and abs(confidence.mean() - accuracy) < 0.06


@pytest.mark.parametrize("counts", [(1, 1, 1), (1, 3, 0), (2, 3, 2), (200, 5, 1)])
def test_classes_of_few_images_are_neither_ignored_nor_favoured(counts):
    x, labels = blobs(600, 300, 0.7)
    rows = torch.cat([(labels == c).nonzero()[:n, 0] for c, n in enumerate(counts)])
    head = ridge_head(x[rows], labels[rows], 3, balance=1)
    x, labels = blobs(300, 300, 0.7, seed=1)
    right = F.linear(x, head.weight.float(), head.bias).argmax(1) == labels
    assert all(right[labels == c].float().mean() > 0.7 for c, n in enumerate(counts) if n)


def test_copies_do_not_make_it_surer(tasks):
    task = tasks[0]
    doubled = replace(task, train=task.train[np.arange(len(task.train)).repeat(2)])
    once, twice = (logits(learn_all(tiny("clr-ridge"), [t]), task) for t in (task, doubled))
    assert torch.equal(once, twice)


def test_kernels_are_trained_only_where_the_first_head_falls_short(starter):
    task, settings = starter[0], {"epochs": 8, "width": 4}
    probe, whole = (learn_all(tiny("clr-ridge", good_enough=g, **settings), [task]) for g in (0, 1))
    assert set(probe.tasks[task.name].state) == {"head.weight", "head.bias"}
    assert any(".clr." in name for name in whole.tasks[task.name].state)
    assert whole.evaluate(task).accuracy > probe.evaluate(task).accuracy + 3


def test_training_that_harms_is_undone(starter, monkeypatch):
    monkeypatch.setattr(
        CLRRidge, "after_step", lambda m: [t.data.zero_() for t in m.slots.values()]
    )
    task = starter[0].limit(200)
    learner = learn_all(tiny("clr-ridge", epochs=1), [task])
    assert set(learner.tasks[task.name].state) == {"head.weight", "head.bias"}


def test_it_is_the_default_unless_a_choice_rules_it_out():
    assert default_method({"size": 64, "seed": 1, "flip": True, "backbone": None}) == "clr-ridge"
    for choice in ("backbone", "recipe", "train_norms", "pretrained", "grow"):
        assert default_method({choice: "anything"}) == "clr"


def test_a_new_default_model_takes_a_task_file_of_any_method(tasks, tmp_path):
    made = learn_all(tiny("clr"), tasks[:1])
    made.export(file := tmp_path / "task.safetensors", "clothes")
    fresh = Learner(device="cpu", lr=0.5)
    learn_all(tiny("clr", base="first-task"), tasks[:1]).export(
        tmp_path / "b.safetensors", "clothes"
    )
    with pytest.raises(UserError, match="other weights"):
        fresh.add(tmp_path / "b.safetensors")
    assert fresh.config.method == "clr-ridge"
    fresh.add(file)
    assert fresh.settings == made.settings | {"lr": 0.5}
    assert torch.equal(logits(fresh, tasks[0]), logits(made, tasks[0]))


def test_one_pass_answers_as_two_would(starter):
    tasks = [task.limit(40) for task in starter[:2]]
    learner = learn_all(Learner(size=28, route_size=28, device="cpu"), tasks)
    images = tasks[1].test.images[:6]
    assert learner.dispatcher.send(tasks[1].test[:6], ask=None)  # no task's network is run
    for alone, named in zip(*(learner.predict(images, n) for n in (None, "digits")), strict=True):
        assert alone == (*named[:2], pytest.approx(named.probability, abs=1e-4))
