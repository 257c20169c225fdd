"""The one sharp test that each simple method needs."""

import pytest
import torch
import torch.nn.functional as F
from conftest import learn_all, logits, tiny

from clr_utils import UserError


def test_bn_only_owns_no_kernels(tasks):
    state = learn_all(tiny("bn-only"), tasks[:1]).tasks["clothes"].state
    assert all(tensor.ndim <= 1 for name, tensor in state.items() if name != "head.weight")
    assert state["1.running_mean"].any() and state["1.bias"].any()


def test_linear_owns_only_a_head_and_moves_no_statistics(tasks):
    learner = tiny("linear", flip=True)
    before = {name: tensor.clone() for name, tensor in learner.method.net.state_dict().items()}
    learner.learn(tasks[0])
    assert set(learner.tasks["clothes"].state) == {"head.weight", "head.bias"}
    assert all(torch.equal(v, before[k]) for k, v in learner.method.net.state_dict().items())
    with pytest.raises(UserError, match="only with shift=0"):
        tiny("linear", shift=0.1)


def test_sgd_changes_old_outputs_but_not_old_heads(tasks):
    learner = learn_all(tiny("sgd", weight_decay=0.1), tasks[:1])
    before, head = logits(learner, tasks[0]), learner.method.head["weight"].clone()
    learner.learn(tasks[1])
    assert not torch.allclose(logits(learner, tasks[0]), before)
    assert torch.equal(learner.method.head["weight"], head)


def test_scratch_owes_nothing_to_earlier_tasks(tasks):
    alone, last = learn_all(tiny("scratch"), tasks[2:]), learn_all(tiny("scratch"), tasks)
    assert torch.equal(logits(alone, tasks[2]), logits(last, tasks[2]))


def test_joint_scores_each_image_within_its_own_task(tasks):
    learner = learn_all(tiny("joint", label_smoothing=0.2), tasks)
    assert [logits(learner, task).shape[1] for task in tasks] == [10, 10, 6]
    method, x = learner.method, torch.randn(2, 3, 16, 16)
    method.begin(26)
    torch.nn.init.normal_(method.head["weight"])
    scores = method.logits(x)
    each = [
        F.cross_entropy(scores[0, :10], torch.tensor(3), label_smoothing=0.2),
        F.cross_entropy(scores[1, 20:], torch.tensor(2), label_smoothing=0.2),
    ]
    torch.testing.assert_close(method.loss(x, torch.tensor([3, 22])), sum(each) / 2)
    with pytest.raises(UserError, match="in one call"):
        learner.learn(tasks[0])
