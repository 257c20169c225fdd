"""The CPU's faster convolutions give what PyTorch's do."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from clr_utils import Learner
from clr_utils.training.fast import small_maps, winograd
from clr_utils.training.fast.convolutions import TakenOver


def pairs(low, high):
    return st.tuples(st.integers(low, high), st.integers(low, high))


def with_gradients(y, x, conv):
    return [y, *torch.autograd.grad(y.square().sum(), [x, *conv.parameters()])]


def assert_near(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.shape == theirs.shape
        assert (ours - theirs).norm() < 2e-5 * theirs.norm()


def is_pytorchs(y):
    return "Convolution" in y.grad_fn.name()


@given(pairs(1, 3), pairs(1, 2), pairs(0, 2), pairs(3, 5), st.booleans())
def test_a_small_map_as_a_matrix_has_a_convolutions_values(kernel, stride, padding, sides, bias):
    conv = nn.Conv2d(3, 64, kernel, stride, padding, bias=bias).double()
    x = torch.randn(2, 3, *sides, dtype=torch.float64, requires_grad=True)
    with TakenOver(small_maps):
        found = conv(x)
    assert not is_pytorchs(found)
    torch.testing.assert_close(with_gradients(found, x, conv), with_gradients(conv(x), x, conv))


@given(st.sampled_from([1, 3, 70]), pairs(2, 9), pairs(1, 13), st.booleans())
def test_winograd_has_a_convolutions_values(images, channels, sides, bias):
    conv = nn.Conv2d(*channels, 3, padding=1, bias=bias)
    x = torch.randn(images, channels[0], *sides, requires_grad=True)
    found = winograd.convolve(x, conv.weight, conv.bias)
    assert_near(with_gradients(found, x, conv), with_gradients(conv(x), x, conv))


@pytest.mark.parametrize("trains", [True, False])
def test_a_loss_can_hold_a_gradient_through_winograd(trains):
    conv = nn.Conv2d(4, 5, 3, padding=1).requires_grad_(trains)
    x = torch.randn(2, 4, 6, 7, requires_grad=True)

    def second_gradients(y):
        (first,) = torch.autograd.grad(y.square().sum(), x, create_graph=True)
        return torch.autograd.grad(first.square().sum(), [x, conv.weight][: 1 + trains])

    found = winograd.convolve(x, conv.weight, conv.bias)
    assert_near(second_gradients(found), second_gradients(conv(x)))


@pytest.mark.parametrize("way", [small_maps, winograd])
@pytest.mark.parametrize("options", [{"groups": 2}, {"dilation": 2}, {"padding": "same"}])
def test_other_convolutions_are_left_to_pytorch(way, options):
    x = torch.zeros(16, 256, 4, 4)
    with TakenOver(way):
        assert not is_pytorchs(nn.Conv2d(256, 256, 3, padding=1)(x))
        assert is_pytorchs(nn.Conv2d(256, 256, 3, **{"padding": 1} | options)(x))


@pytest.mark.parametrize(
    ("channels", "kernel", "stride", "padding"),
    [(8, 3, 1, 1), (256, 3, 2, 1), (256, 3, 1, 0), (256, 1, 1, 1)],
)
def test_winograd_leaves_narrow_layers_and_other_shapes(channels, kernel, stride, padding):
    conv = nn.Conv2d(channels, channels, kernel, stride, padding)
    with TakenOver(winograd):
        assert is_pytorchs(conv(torch.zeros(16, channels, 4, 4)))


def test_training_takes_winograd_unless_it_is_eager(tasks, monkeypatch):
    calls, convolve = [], winograd.convolve
    monkeypatch.setattr(winograd, "convolve", lambda *given: calls.append(1) or convolve(*given))
    choices = {"width": 32, "epochs": 2, "lr": 1e-3, "precision": "float32", "device": "cpu"}
    choices |= {"few_images": 0, "min_steps": 0, "route": False}
    eager = Learner("sgd", "vresnet3", engine="eager", **choices).learn(tasks[0])
    assert not calls
    auto = Learner("sgd", "vresnet3", **choices).learn(tasks[0])
    assert calls
    assert auto.history["loss"] == pytest.approx(eager.history["loss"], abs=1e-3)
