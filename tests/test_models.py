import pytest
import safetensors.torch
import timm
import torch
import torchvision
from conftest import counted_flops, tiny

from clr_utils import Learner, UserError, reprogram, vresnet
from clr_utils.models.backbones import load_backbone
from clr_utils.models.conv import Conv
from clr_utils.models.cost import count_flops, count_values, probe


@pytest.mark.parametrize(
    ("name", "parameters", "million_flops"),
    [
        ("gem-resnet18", 1_093_140, 54.6),
        ("vresnet1", 913_380, 69.4),
        ("vresnet2", 31_283_280, 2282.9),
        ("vresnet3", 15_141_840, 631.4),
        ("vresnet4", 30_123_600, 1103.2),
    ],
)
def test_vresnets_are_as_described(name, parameters, million_flops):
    net = vresnet(name)
    assert count_values(net.parameters()) == parameters
    assert round(count_flops(net, 32) / 1e6, 1) == million_flops


@pytest.mark.parametrize(
    ("name", "millions"),
    [
        ("wrn-10-2", "0.315"),
        ("wrn-10-10", "7.49"),
        ("wrn-16-2", "0.703"),
        ("wrn-16-10", "17.17"),
        ("wrn-28-2", "1.48"),
        ("wrn-28-10", "36.54"),
        ("cifar-resnet34", "21.33"),
        ("cifar-resnet50", "23.71"),
        ("cifar-resnet101", "42.70"),
    ],
)
def test_table_5_networks_with_a_hundred_classes(name, millions):
    with torch.device("meta"):
        net = vresnet(name)
    count = count_values(net.parameters()) + 100 * (probe(net, 32).shape[1] + 1)
    assert f"{count / 1e6:.{len(millions.partition('.')[2])}f}" == millions


@pytest.mark.parametrize(
    ("pool", "features", "first"),
    [
        ("global-avg", 8, 7.5),
        ("global-max", 8, 15),
        ("avg", 32, 2.5),
        ("max", 32, 5),
        ("none", 128, 0),
    ],
)
def test_pooling(pool, features, first):
    net = vresnet("vresnet3", width=1, pool=pool)
    assert probe(net, 32).shape == (1, features)
    assert net[-2:](torch.arange(16.0).view(1, 1, 4, 4))[0, 0] == first


def test_bad_shapes_are_refused():
    with pytest.raises(UserError, match="depth is 10, 16"):
        vresnet("wrn-11-2")
    with pytest.raises(UserError, match="Valid: global-avg, global-max, avg, max, none"):
        vresnet(pool="mean")
    with pytest.raises(UserError, match="width must be a whole number from 1 to 256"):
        vresnet("wrn-16-1000")
    with pytest.raises(UserError, match="global pooling"):
        tiny("sgd", pool="max", grow=0.5)


@pytest.mark.parametrize("name", ["resnet18", "mobilenetv3_small_100", "convnext_atto"])
def test_flops_agree_with_pytorch_and_leave_the_network_alone(name):
    net = reprogram(timm.create_model(name)).train()
    before = {key: tensor.clone() for key, tensor in net.state_dict().items()}
    ours = count_flops(net, 64)
    assert net.training and all(torch.equal(v, before[k]) for k, v in net.state_dict().items())
    assert ours == counted_flops(net, torch.zeros(1, 3, 64, 64))


@pytest.mark.parametrize("name", ["resnet18", "resnet34"])
def test_a_resnet_is_recognised_from_a_training_checkpoint(name, tmp_path):
    source = getattr(torchvision.models, name)()
    weights = {f"module.{key}": tensor for key, tensor in source.state_dict().items()}
    torch.save({"state_dict": weights, "epoch": 3}, tmp_path / "weights.pth")
    backbone = load_backbone(str(tmp_path / "weights.pth"), {})
    assert backbone.architecture == name
    assert torch.equal(backbone.net.layer4[1].conv2.weight, source.layer4[1].conv2.weight)


def test_other_architectures_are_named_before_the_file(tmp_path, tasks):
    source, file = timm.create_model("convnext_atto"), tmp_path / "weights.safetensors"
    safetensors.torch.save_file(source.state_dict(), file)
    with pytest.raises(UserError, match="do not fit resnet18"):
        Learner("clr", file)
    learner = Learner("clr", f"convnext_atto:{file}", size=32, epochs=1, device="cpu")
    learner.learn(tasks[0])
    assert torch.equal(learner.method.net.stem[0].weight, source.stem[0].weight)


def test_a_pickled_object_is_not_loaded(tmp_path):
    torch.save(torch.nn.Linear(2, 2), tmp_path / "whole.pt")
    with pytest.raises(UserError, match="plain tensors"):
        load_backbone(str(tmp_path / "whole.pt"), {})
    with pytest.raises(UserError, match="no weights file"):
        load_backbone(str(tmp_path / "missing.pt"), {})


@pytest.mark.parametrize("inputs", [1, 3, 7, 16])
def test_a_narrow_shortcut_has_the_right_gradient(inputs):
    torch.manual_seed(0)
    conv = Conv(inputs, 16, 1, 2).to(memory_format=torch.channels_last)
    x = torch.randn(32, inputs, 15, 16).to(memory_format=torch.channels_last)
    conv(x).square().mean().backward()
    exact = [parameter.detach().double().requires_grad_() for parameter in conv.parameters()]
    torch.conv2d(x.double(), *exact, 2).square().mean().backward()
    torch.testing.assert_close(conv.weight.grad, exact[0].grad.float())
