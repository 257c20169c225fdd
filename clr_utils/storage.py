"""A model folder: `model.json`, and the safetensors files that it lists.

Each tensor file is named after its content and never rewritten. Saving adds the new files, then
replaces `model.json` in one step, so a save that is cut short leaves the earlier model whole.
"""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
from filelock import FileLock
from torch import Tensor

from clr_utils.errors import UserError
from clr_utils.files import write_atomically
from clr_utils.fingerprint import fingerprint

FORMAT = 1
MANIFEST = "model.json"
_TENSOR_FILE = re.compile(r"(shared|task)-([0-9a-f]{16})\.safetensors")

Tensors = Mapping[str, Tensor]


def encode(tensors: Tensors) -> bytes:
    return safetensors.torch.save({k: v.detach().cpu().contiguous() for k, v in tensors.items()})


def save_model(
    folder: Path,
    description: dict[str, Any],
    shared: Tensors,
    tasks: list[tuple[dict[str, Any], Tensors]],
    overwrite: bool,
) -> None:
    """Store a model. Unless `overwrite`, refuse to drop or change a task that is stored there."""
    contents: dict[str, bytes] = {}

    def add(kind: str, tensors: Tensors) -> str:
        content = encode(tensors)
        name = f"{kind}-{fingerprint(content)}.safetensors"
        contents[name] = content
        return name

    entries = [entry | {"file": add("task", tensors)} for entry, tensors in tasks]
    manifest = {"format": FORMAT, **description, "shared": add("shared", shared), "tasks": entries}
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not overwrite and (folder / MANIFEST).exists():
            stored = _read_manifest(folder)["tasks"]
            if lost := [task["name"] for task in stored if task not in entries]:
                raise UserError(
                    f"{folder} holds tasks that saving would lose: {', '.join(lost)}.\n"
                    "Load that model and add to it, choose another folder, or pass overwrite=True."
                )
        for name, content in contents.items():
            file = folder / name
            if not file.exists() or file.read_bytes() != content:
                write_atomically(file, content)
        write_atomically(folder / MANIFEST, json.dumps(manifest, indent=1).encode())
        for file in folder.iterdir():
            if _TENSOR_FILE.fullmatch(file.name) and file.name not in contents:
                file.unlink()


def load_model(folder: Path) -> tuple[dict[str, Any], dict[str, dict[str, Tensor]]]:
    """The manifest, and the tensors of each file that it lists."""
    manifest = _read_manifest(folder)
    names = [manifest["shared"], *(task["file"] for task in manifest["tasks"])]
    return manifest, {name: _read_tensors(folder, name) for name in names}


def _read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version = int(manifest["format"])
    except (FileNotFoundError, NotADirectoryError):
        raise UserError(f"There is no model in {folder}.") from None
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{folder / MANIFEST} does not describe a model.") from None
    if version > FORMAT:
        raise UserError(f"{folder} has format {version}. Upgrade clr_utils to open it.")
    return manifest


def _read_tensors(folder: Path, name: str) -> dict[str, Tensor]:
    match = _TENSOR_FILE.fullmatch(name)
    if not match or not (folder / name).is_file():
        raise UserError(f"{folder} lacks its file {name}.")
    content = (folder / name).read_bytes()
    if fingerprint(content) != match[2]:
        raise UserError(f"{folder / name} is damaged or cut short.")
    return safetensors.torch.load(content)
