import copy
import math
from dataclasses import replace

import pytest
import torch
from conftest import counted_flops, learn_all, logits, tiny

from clr_utils import Learner, UserError, vresnet
from clr_utils.models.channels import alive_in
from clr_utils.models.cost import count_flops, count_values
from clr_utils.models.layers import layers_of
from clr_utils.models.masked import GatedNorm, MaskedConv

NETWORKS = ["gem-resnet18", "wrn-10-1", "cifar-resnet50"]


@pytest.mark.parametrize(
    ("method", "optimizer"),
    [("espn", "sgd"), ("espn", "adam"), ("espn", "muon"), ("packnet", "sgd")],
)
def test_twenty_tasks_share_one_network(method, optimizer, tasks):
    learner = tiny(method, optimizer=optimizer, weight_decay=0.05, momentum=0.9, width=4, epochs=1)
    convs = list(learner.method.convs.values())
    sequence = [replace(tasks[i % 3], name=f"task {i}") for i in range(20)]
    owners = [torch.zeros_like(conv.fixed) for conv in convs]
    first_logits = []
    for task in sequence:
        before = [(conv.free.clone(), conv.fixed.clone()) for conv in convs]
        learner.learn(task)
        first_logits.append(logits(learner, task))
        for conv, (free, fixed), count in zip(convs, before, owners, strict=True):
            claimed = conv.fixed != fixed
            count += claimed
            assert torch.equal(claimed, free & ~conv.free)
            assert claimed.sum() <= math.ceil(0.1 * free.sum().item())
            assert conv.used().any() and not (conv.mask & conv.free).any()
        assert all(live.any() for live in alive_in(learner.method.net).values())
    assert all(count.max() == 1 for count in owners)
    for task, first in zip(sequence, first_logits, strict=True):
        assert torch.equal(logits(learner, task), first)


@pytest.mark.parametrize(("method", "choices"), [("espn", {"budget": 1}), ("packnet", {})])
def test_running_out_of_weights_is_said_and_harms_nothing(method, choices, tasks):
    learner = learn_all(tiny(method, allocation=1, **choices), tasks[:1])
    before = logits(learner, tasks[0])
    with pytest.raises(UserError, match="free weights have run out"):
        learner.learn(tasks[1])
    assert list(learner.tasks) == ["clothes"]
    assert torch.equal(logits(learner, tasks[0]), before)


def test_no_layer_is_emptied_under_the_harshest_settings(tasks):
    learner = tiny("espn", width=3, budget=0.15, allocation=0.001, min_channels=0, epochs=1)
    for task in tasks:
        learner.learn(task)
        assert all(conv.mask.any() for conv in learner.method.convs.values())
        assert all(live.any() for live in alive_in(learner.method.net).values())


@pytest.mark.parametrize("backbone", NETWORKS)
@pytest.mark.parametrize("pool", ["global-avg", "max"])
def test_the_slim_network_matches_and_meets_the_budget(backbone, pool, tasks):
    shape = {"width": 16, "blocks": "2,2", "pool": pool}
    learner = learn_all(tiny("espn", backbone=backbone, epochs=1, **shape), tasks[:2])
    dense = vresnet(backbone, **shape).eval()
    for task in tasks[:2]:
        slim = learner.slim(task.name)
        x = learner.method.preprocess(torch.from_numpy(task.test.images), 16)
        torch.testing.assert_close(slim(x), logits(learner, task), atol=1e-4, rtol=1e-4)
        assert not layers_of(slim, MaskedConv) and not layers_of(slim, GatedNorm)
        assert count_values(slim[0].parameters()) < count_values(dense.parameters()) / 2
        ours, theirs = (counted_flops(net, x[:1]) for net in (slim[0], dense))
        assert ours == learner.method.flops() <= 0.2 * theirs


@pytest.fixture
def float64(monkeypatch):
    """In float32, rounding can flip a ReLU, and then a deep network prunes other channels."""
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.parametrize("backbone", NETWORKS)
def test_slim_training_equals_masked_training(backbone, tasks, float64):
    choices = {"backbone": backbone, "precision": "float32", "optimizer": "sgd", "momentum": 0.9}
    slim, masked = (learn_all(tiny("espn", slim=s, **choices), tasks[:2]) for s in (True, False))
    for task in tasks[:2]:
        torch.testing.assert_close(logits(slim, task), logits(masked, task), atol=1e-8, rtol=0)


def test_the_schedule(tasks):
    learner = tiny("espn", epochs=25, width=16)
    history = learner.learn(tasks[0]).history
    flops, sparsity = history["flops_ratio"], history["sparsity"]
    assert flops[:6] == [1] * 6 and sparsity[:6] == [0] * 6
    for epoch in range(6, 15):  # nine prunings
        target = (1 - (epoch - 5) / 9 * (1 - 0.2**0.5)) ** 2
        assert target - 0.05 < flops[epoch] <= target + 1e-4
    assert len(set(flops[14:])) == 1 and sparsity[-1] >= 0.89
    rates = [learner.method.settings.rate(share) for share in (0.02, 0.04, 0.59, 0.8, 1)]
    assert rates == pytest.approx([0.5, 1, 1, 0.5, 0])


def test_warm_up_hides_earlier_weights_and_training_then_uses_them(tasks):
    method = learn_all(tiny("espn"), tasks[:1]).method
    method.begin(10)
    phases, conv = method.phases(), method.convs["0"]
    next(phases)
    assert torch.equal(conv.mask, conv.free) and not conv.free.all()
    next(phases)
    assert conv.mask.all() and torch.equal(conv.used()[~conv.free], conv.fixed[~conv.free])


def test_espn_1_keeps_its_channels(tasks):
    learner = learn_all(tiny("espn", budget=1, allocation=0.5), tasks[:1])
    assert learner.method.flops() == count_flops(vresnet(width=8, blocks="1,1"), 16)


def test_the_head_trains_unless_told_not_to(tasks):
    def head(**choices):
        return learn_all(tiny("espn", **choices), tasks[:1]).tasks["clothes"].state["head.weight"]

    start = head(lr=0)
    assert torch.equal(head(train_head=False), start)
    assert not torch.equal(head(), start)


def test_impossible_requests_stop_before_training():
    with pytest.raises(UserError, match="out of reach"):
        tiny("espn", budget=0.01, min_channels=0.5)
    with pytest.raises(UserError, match=r"cannot prune resnet18(.|\n)*vresnet3"):
        Learner("espn", "resnet18")
    with pytest.raises(UserError, match="increasing order"):
        tiny("espn", prune_from=0.7)
    with pytest.raises(UserError, match="Only espn"):
        tiny("clr").slim("clothes")


def test_the_two_penalties_are_those_of_the_formula(tasks):
    method = learn_all(tiny("espn", penalty=0.7), tasks[:1]).method
    method.begin(10)
    x, labels = torch.zeros(2, 3, 16, 16), torch.tensor([0, 1])
    convs, norms = layers_of(method.net.eval(), MaskedConv), layers_of(method.net, GatedNorm)
    for number, norm in enumerate(norms):
        norm.weight.data = torch.linspace(-1, 1 + number, len(norm.weight))
    for phase in method.phases():
        used = torch.cat([conv.values()[conv.mask] for conv in convs])
        expected = 0.7 * used.norm() / len(used) ** 0.5
        if 0.04 < phase.until < 1:  # from the warm-up's end to the last pruning
            flops = method.channels.flops(alive_in(method.net))
            live = torch.stack([norm.alive.sum() for norm in norms])
            costs = (torch.tensor([flops[conv] for conv in convs]) / live).sqrt()
            scales = torch.stack([norm.weight[norm.alive].abs().sum() for norm in norms])
            expected += 0.7 * (costs / costs.mean() * scales).sum() / live.sum()
        penalty = method.loss(x, labels) - method.cross_entropy(method.logits(x), labels)
        torch.testing.assert_close(penalty, expected)


def test_shared_norms_are_all_that_moves_under_an_old_task(tasks):
    own, shared = (learn_all(tiny(method), tasks[:1]) for method in ("espn", "espn-shared"))
    before = logits(shared, tasks[0])
    assert torch.equal(before, logits(own, tasks[0]))
    norms = layers_of(shared.method.net, GatedNorm)
    then = [copy.deepcopy(norm.state_dict()) for norm in norms]
    shared.learn(tasks[1])
    assert not torch.allclose(logits(shared, tasks[0]), before, atol=0.01)
    for norm, state in zip(norms, then, strict=True):
        norm.load_state_dict(state)
    assert torch.equal(logits(shared, tasks[0]), before)
