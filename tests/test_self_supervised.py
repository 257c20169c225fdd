"""The SwAV and DINO backbones, on made-up files with their makers' keys."""

import io
from argparse import Namespace
from itertools import repeat

import pytest
import torch
import torchvision
from stand_in import FAULTS, serving, stored

from clr_utils import UserError
from clr_utils.models import backbones
from clr_utils.models.backbones import SELF_SUPERVISED, load_backbone


def resnet50(prefix="", value=7):
    """Every tensor is a view of a single number, which keeps the file small."""
    with torch.device("meta"):
        shapes = torchvision.models.resnet50().state_dict()
    return {
        prefix + key: torch.tensor(value, dtype=tensor.dtype).expand(tensor.shape)
        for key, tensor in shapes.items()
        if not key.startswith("fc.")
    }


def saved(weights):
    torch.save(weights, buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture(scope="module")
def files():
    heads = {f"module.{key}.weight": torch.ones(2) for key in ("projection_head.0", "prototypes")}
    return {"swav-resnet50": saved(resnet50("module.") | heads), "dino-resnet50": saved(resnet50())}


@pytest.fixture(autouse=True)
def skip_random_weights(monkeypatch):
    for name in ("kaiming_normal_", "kaiming_uniform_"):
        monkeypatch.setattr(torch.nn.init, name, lambda tensor, **_: torch.nn.init.zeros_(tensor))


@pytest.fixture
def makers(files, monkeypatch):
    with serving() as server:
        monkeypatch.setattr(backbones, "MAKERS_HOST", server.url)
        server.files = {f"/{SELF_SUPERVISED[name]}": content for name, content in files.items()}
        yield server


def is_loaded(backbone):
    ends = backbone.net.conv1.weight, backbone.net.layer4[2].bn3.running_var
    return backbone.architecture == "resnet50" and all((tensor == 7).all() for tensor in ends)


@pytest.mark.parametrize("name", SELF_SUPERVISED)
def test_weights_are_downloaded_once_and_also_load_as_a_file(name, makers, tmp_path):
    with torch.device("meta"):
        load_backbone(name, {}, pretrained=False)
    assert not makers.asked
    assert is_loaded(load_backbone(name, {}))
    (file,) = stored(tmp_path / "cache")
    assert is_loaded(load_backbone(name, {})) and len(makers.asked) == 1
    assert is_loaded(load_backbone(str(file), {}))


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_download_says_what_to_do_and_stores_nothing(fault, makers, tmp_path):
    makers.faults = {path: repeat(fault) for path in makers.files}
    with pytest.raises(UserError) as failure:
        load_backbone("dino-resnet50", {})
    _, advice = str(failure.value).splitlines()
    assert makers.url in advice and str(tmp_path / "cache" / "weights") in advice
    assert not stored(tmp_path)


def test_a_dino_training_checkpoint_gives_its_teacher(tmp_path):
    teacher = resnet50("module.backbone.") | {"module.head.mlp.0.weight": torch.ones(2)}
    checkpoint = {"student": resnet50("module.backbone.", 1), "teacher": teacher}
    torch.save(checkpoint | {"args": Namespace(arch="resnet50")}, tmp_path / "checkpoint.pth")
    assert is_loaded(load_backbone(f"resnet50:{tmp_path / 'checkpoint.pth'}", {}))
