"""LoRA, RanPAC, transformers and the class-incremental protocol, each against its definition."""

from typing import ClassVar

import pytest
import torch
import torch.nn.functional as F
from conftest import learn_all, logits, tiny
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from clr_utils import Learner, UserError, load_benchmark
from clr_utils.methods.clr import TokenKernel
from clr_utils.methods.lora import LowRank
from clr_utils.methods.ranpac import STRENGTHS, RanPAC, tuned
from clr_utils.methods.sgd_ll import LastLayer
from clr_utils.models.layers import layers_of
from clr_utils.scoring import Rescorer

VIT = {"backbone": "test_vit", "pretrained": False, "device": "cpu", "epochs": 1}


@pytest.mark.parametrize("choices", [VIT | {"size": 32}, {}])
def test_lora_is_a_low_rank_change_of_each_weight(choices, tasks):
    def make(method, **settings):
        return Learner(method, **choices, **settings) if choices else tiny(method, **settings)

    learner, plain = make("lora", rank=2, alpha=6), make("linear").method.net.eval()
    x = learner.method.preprocess(torch.from_numpy(tasks[0].test.images), learner.settings["size"])
    before = plain(x)
    assert torch.equal(learner.method.net.eval()(x), before)
    learner.learn(tasks[0])
    learner.switch(tasks[0].name)
    for name, layer in plain.named_modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            update: LowRank = learner.method.net.get_submodule(name).lora
            change = 3 * update.b.weight.flatten(1) @ update.a.weight.flatten(1)
            assert torch.linalg.matrix_rank(change, rtol=1e-4) == 2
            layer.weight.data += change.view(layer.weight.shape)
    torch.testing.assert_close(learner.method.net.eval()(x), plain(x), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(plain(x), before, atol=1e-3)


def test_lora_follows_a_convolution_that_pads_itself(tasks):
    learner = Learner("lora", "tf_efficientnet_lite0", pretrained=False, size=32, epochs=0.5)
    learner.learn(tasks[0].limit(8))
    assert logits(learner, tasks[0].limit(8)).isfinite().all()


def test_ranpac_is_ridge_regression_on_all_tasks_at_once(tasks):
    learner = learn_all(tiny("ranpac", projections=100, precision="float32"), tasks[:2])
    method, first = learner.method, tasks[0]

    def spread(images):
        features = method.apply(method.net, torch.from_numpy(images))
        return (features @ method.memory["directions"]).relu().double()

    h = torch.cat([spread(task.train.images) for task in tasks[:2]])
    y = F.one_hot(
        torch.cat([torch.tensor(t.train.labels) + 10 * n for n, t in enumerate(tasks[:2])])
    )
    head = torch.linalg.solve(h.T @ h + method.strength * torch.eye(100), h.T @ y.double())
    expected = (spread(first.test.images) @ head).float()
    torch.testing.assert_close(
        logits(learner, first) / method.scale, expected[:, :10], atol=0.02, rtol=0
    )
    found = [p.task == first.name for p in learner.predict(first.test.images)]
    assert found == (expected.argmax(1) < 10).tolist()


@pytest.mark.parametrize("method", ["ranpac", "sgd-ll"])
def test_a_shared_head_is_scored_again_without_the_backbone(method, tasks):
    learner = learn_all(
        tiny(method, **{"projections": 50} if method == "ranpac" else {}), tasks[:1]
    )
    rescorer, first, passes = Rescorer(learner.method), tasks[0], []
    before = rescorer(first.test)
    learner.learn(tasks[1])
    expected = learner.score(first)
    learner.method.net.register_forward_hook(lambda *_: passes.append(1))
    assert rescorer(first.test) == pytest.approx(expected, rel=1e-5)
    assert expected.loss != pytest.approx(before.loss) and not passes


class MirroredLayer(LastLayer):
    def logits(self, inputs):
        return super().logits(inputs.flip(2))


class MirroredRanPAC(RanPAC):
    defaults: ClassVar = {"projections": 50}

    def all_logits(self, inputs):
        return super().all_logits(inputs.flip(2))


@pytest.mark.parametrize("kind", [MirroredLayer, MirroredRanPAC])
def test_a_run_scores_a_shared_head_through_the_readers_own_logits(kind, tasks):
    learner = learn_all(tiny(f"{__name__}:{kind.__name__}"), tasks[:1])
    assert Rescorer(learner.method)(tasks[0].test) == learner.score(tasks[0])


def test_ranpac_penalises_noise_more_than_signal():
    torch.manual_seed(0)
    x = torch.randn(200, 50).double()
    assert tuned(x, x[:, :3])[0] == STRENGTHS[0]
    assert tuned(x, torch.randn(200, 3).double())[0] >= 100


def test_a_transformer_gets_two_kernels_a_block_at_any_size(tasks):
    learner = Learner("clr", size=48, **VIT)
    net = learner.method.net
    assert len(layers_of(net, TokenKernel)) == 2 * len(net.blocks)
    for size, task in zip((48, 70), tasks, strict=False):
        learner.learn(task, size=size)
        assert logits(learner, task).isfinite().all()
    assert all((k.weight[:, 0, 0, 0] != 0).any() for k in layers_of(net.blocks[0], TokenKernel))


def test_a_token_kernel_works_on_the_grid_and_leaves_the_class_token():
    kernel = TokenKernel(1, others=1)
    kernel.weight.data = kernel.weight.data.roll(-1, 2)  # each token takes the one above it
    tokens = torch.arange(5.0).view(1, 5, 1) + 10
    assert kernel(tokens).flatten().tolist() == [10, 0, 0, 11, 12]


def test_flops_include_attention():
    learner = Learner("linear", size=64, **VIT)
    for block in learner.method.net.blocks:
        block.attn.fused_attn = False
    with FlopCounterMode(display=False) as counter:
        learner.method.net(torch.zeros(1, 3, 64, 64))
    assert learner.backbone_flops == counter.get_total_flops() // 2


def test_one_growing_head_forgets_old_classes_unless_they_are_replayed():
    pairs = load_benchmark("fashion-5", tasks=2, limit=200)
    choices = {"protocol": "class-incremental", "epochs": 5, "lr": 0.03, "pool": "avg", "shift": 0}
    plain, replay = (learn_all(tiny(m, **choices), pairs) for m in ("sgd", "er"))
    assert plain.score(pairs[0]).accuracy < 5 < 80 < plain.score(pairs[1]).accuracy
    assert replay.score(pairs[0]).accuracy > 50
    assert {found.task for found in plain.predict(pairs[0].test.images[:5])} == {pairs[1].name}
    with pytest.raises(UserError, match="needs the task's name"):
        tiny("sgd", protocol="class-incremental", statistics="task")


@pytest.mark.parametrize("method", ["ewc", "si", "lwf"])
def test_at_no_strength_a_baseline_is_sgd_under_that_protocol_too(method, tasks):
    choices = {"protocol": "class-incremental", "precision": "float32"}
    plain = learn_all(tiny("sgd", **choices), tasks[:2])
    loose, held = (learn_all(tiny(method, strength=s, **choices), tasks[:2]) for s in (0, 100))
    torch.testing.assert_close(logits(loose, tasks[0]), logits(plain, tasks[0]))
    assert not torch.allclose(logits(held, tasks[0]), logits(plain, tasks[0]))
