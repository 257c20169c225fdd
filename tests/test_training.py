import pytest
import torch
from conftest import TINY, learn_all, logits, tiny
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from clr_utils import run
from clr_utils.experiments.sweeps import local
from clr_utils.methods import METHODS, clr_ridge
from clr_utils.training import loop
from clr_utils.training.device import choose_device
from clr_utils.training.fast import compiling, memory
from clr_utils.training.fast.graph import EAGER_STEPS
from clr_utils.training.optimizers import orthogonalise


class Replayed(TorchDispatchMode):
    """A stand-in for a CUDA graph: records one step's operators, then replays only those.

    As in a graph, Python values are frozen, tensors are known by identity, and reading a value
    back to the host is an error.
    """

    replays = 0

    def __init__(self, step, device):
        super().__init__()
        self.step, self.calls, self.tape = step, 0, []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        assert function not in (
            torch.ops.aten._local_scalar_dense.default,
            torch.ops.aten.nonzero.default,
        )
        result = function(*args, **(kwargs or {}))
        if function.namespace == "aten":
            self.tape.append((function, args, kwargs or {}, result))
        return result

    def __call__(self):
        self.calls += 1
        if self.calls <= EAGER_STEPS:
            self.step()
        elif not self.tape:
            with self:
                self.step()
        else:
            Replayed.replays += 1
            self.replay()

    @torch.no_grad()
    def replay(self):
        fresh = {}
        for function, args, kwargs, recorded in self.tape:
            args, kwargs = tree_map_only(
                torch.Tensor, lambda t: fresh.get(id(t), t), (args, kwargs)
            )
            results = tree_leaves(function(*args, **kwargs))
            fresh.update(zip(map(id, tree_leaves(recorded)), results, strict=True))


def capturable(method):
    return {"precision": "float32", "flip": True, "epochs": 3} | (
        {"slim": False} if method.startswith("espn") else {}
    )


@pytest.mark.parametrize("method", [name for name in METHODS if name != "ranpac"])
def test_a_step_can_be_recorded_and_replayed(method, tasks, monkeypatch):
    monkeypatch.setattr(clr_ridge, "FEWEST", 0)
    eager = learn_all(tiny(method, **capturable(method)), tasks[:2])
    monkeypatch.setattr(loop, "Captured", Replayed)
    monkeypatch.setattr(Replayed, "replays", 0)
    replayed = tiny(method, **capturable(method))
    replayed.loop.captures = True
    learn_all(replayed, tasks[:2])
    assert Replayed.replays >= (4 if method == "confit" else 16)  # it has three short phases
    for task in tasks[:2]:
        assert torch.equal(logits(replayed, task), logits(eager, task))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-2), ("auto", 0.1)])
@pytest.mark.parametrize("method", METHODS)
def test_captured_and_eager_training_agree_on_cuda(
    method, precision, tolerance, tasks, monkeypatch
):
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    choices = capturable(method) | {"device": "cuda", "precision": precision}
    eager, captured = (
        learn_all(tiny(method, engine=engine, **choices), tasks[:2])
        for engine in ("eager", "graph")
    )
    for task in tasks[:2]:
        found, expected = logits(captured, task), logits(eager, task)
        torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
@pytest.mark.parametrize("optimizer", ["adam", "sgd", "muon"])
def test_mixed_precision_follows_float32(precision, optimizer, tasks):
    full, mixed = (
        tiny("sgd", precision=p, optimizer=optimizer, lr=3e-3).learn(tasks[0]).history["loss"]
        for p in ("float32", precision)
    )
    assert mixed == pytest.approx(full, abs=0.03)


def test_a_zero_rate_moves_no_parameter(tasks):
    learner = tiny("sgd", optimizer="muon", lr=0, muon_lr=0)
    before = [parameter.clone() for parameter in learner.method.net.parameters()]
    learner.learn(tasks[0])
    assert all(map(torch.equal, before, learner.method.net.parameters()))


def test_fractional_epochs_and_growing_images(tasks):
    learner, sizes = tiny("clr", size=64, grow=0.5, epochs=2.25, route=False), []
    learner.method.net.register_forward_pre_hook(lambda _, x: sizes.append(x[0].shape[-1]))
    log = learner.learn(tasks[0])
    assert sizes == [32] * 3 + [48] * 3 + [64] * 3
    assert log.history["epoch"] == [1, 2, 2.25]
    assert log.images == 3 * 16


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_orthogonalise_evens_out_singular_values(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 100
    values = torch.linalg.svdvals(orthogonalise(matrix))
    assert values.min() > 0.6 and values.max() < 1.3


def test_a_long_run_goes_on_where_compiling_fails(tasks, monkeypatch):
    attempts, compile_ = [], torch.compile

    def no_compiler(graph, inputs):
        attempts.append(graph)
        raise RuntimeError("no C compiler")

    monkeypatch.setattr(torch, "compile", lambda f, **options: compile_(f, backend=no_compiler))
    monkeypatch.setattr(compiling, "WORTH_FLOPS", 0)
    learner = tiny("clr")
    learner.loop.compiler.allowed = True
    learner.learn(tasks[0])
    assert attempts
    assert torch.equal(
        logits(learner, tasks[0]), logits(learn_all(tiny("clr"), tasks[:1]), tasks[0])
    )


@pytest.mark.parametrize(("worth", "compiled"), [(2.5, 3), (3.5, 0)])
def test_compiling_starts_at_once_if_the_work_ahead_repays_it(
    worth, compiled, tmp_path, monkeypatch
):
    losses, one_task = [], tiny("clr").backbone_flops * 2 * 32
    monkeypatch.setattr(torch, "compile", lambda loss, **_: losses.append(loss) or loss)
    monkeypatch.setattr(compiling, "WORTH_FLOPS", worth * one_task)
    monkeypatch.setattr(loop, "Compiler", lambda engine, _: compiling.Compiler(engine, True))
    run("starter", runs=tmp_path, tasks=3, limit=32, **TINY)
    assert len(losses) == compiled


def test_a_gpu_whose_driver_is_too_old_is_passed_over(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device().type != "cuda" and local.hardware(None)[1] == []


def test_prediction_keeps_the_users_choice_of_cudnn_precision(tasks):
    learner, during = learn_all(tiny("clr"), tasks[:1]), []
    convolutions = torch.backends.cudnn.conv
    convolutions.fp32_precision = "tf32"  # which is also the default
    learner.method.net.register_forward_hook(lambda *_: during.append(convolutions.fp32_precision))
    logits(learner, tasks[0])
    assert (during, convolutions.fp32_precision) == (["ieee"], "tf32")


def test_the_allocator_is_left_alone_on_a_gpu(monkeypatch):
    loaded = []
    monkeypatch.setattr(memory.ctypes, "CDLL", loaded.append)
    with memory.reusing_memory(torch.device("cuda")):
        assert loaded == []
