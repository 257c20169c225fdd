"""Run records: one small JSON file for each run. Reading them needs no torch."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean
from typing import Any, Protocol

from clr_utils._util.errors import UserError, check_keys, suggestion
from clr_utils._util.files import write_atomically
from clr_utils.experiments import metrics
from clr_utils.methods import short_name
from clr_utils.store.implied import OF_A_RUN, completed, essential

FORMAT = 2
REFERENCE = Path(__file__).with_name("reference")
"""The project's own long runs."""
METHOD_SECONDS = Path(__file__).with_name("method_seconds.json")
BACKBONE_SECONDS = Path(__file__).with_name("backbone_seconds.json")
REQUEST = ("benchmark", "method", "backbone", "seed", "tasks", "settings", "revision")
"""The keys that say what was asked for. With `fingerprints` they identify a run."""
OPTIONS = ("backbone", "size", "epochs", "tasks", "seed")
"""The choices that have an option of their own. The others are given with `--set`."""
_ABOUT = ("id", "fingerprints", "command", "choices", "protocol", "task_names", "seconds", "device")

Record = dict[str, Any]


def identity(record: Mapping[str, Any]) -> dict[str, Any]:
    """What two runs share if they are the same run, in whichever format each is stored."""
    return {key: record[key] for key in REQUEST} | {"settings": essential(record["settings"])}


def with_metrics(stored: Mapping[str, Any]) -> Record:
    """What was measured, and the metrics that follow from it."""
    accuracy, loss = stored["accuracy_matrix"], stored["loss_matrix"]
    costs = stored["task_costs"]
    seconds, average = stored["full_size_seconds"], metrics.final_average(accuracy)
    told, routed = stored["protocol"] != "class-incremental", _without_oracle(stored)
    return {
        **stored,
        "size": stored["settings"]["size"],
        "epochs": stored["settings"]["epochs"],
        "split": "held-out" if stored["settings"]["holdout"] else "test",
        "average_accuracy": average,
        "accuracy_with_task": average if told else None,
        "accuracy_without_task": routed.get("oracle_free_accuracy") if told else average,
        "standard_error": metrics.standard_error(accuracy[-1], stored["test_images"]),
        "learning_accuracy": metrics.learning_accuracy(accuracy),
        "forgetting": metrics.forgetting(accuracy),
        "backward_transfer": metrics.backward_transfer(accuracy),
        "average_loss": metrics.final_average(loss),
        "loss_forgetting": metrics.loss_forgetting(loss),
        "parameters_per_task": fmean(cost["parameters"] for cost in costs),
        "bytes_per_task": fmean(cost["bytes"] for cost in costs),
        "growth_per_task": fmean(cost["bytes"] + cost.get("shared_bytes", 0) for cost in costs),
        "flops_ratio": fmean(cost["flops"] for cost in costs) / stored["backbone_flops"],
        "train_images_per_second": stored["full_size_images"] / seconds if seconds else None,
        **routed,
    }


def _without_oracle(stored: Mapping[str, Any]) -> Record:
    """Averages over tasks, as the average accuracy is."""
    if not (found := stored.get("oracle_free")):
        return {}
    routed = (100 * row[task] / sum(row) for task, row in enumerate(found["chosen"]))
    return {"oracle_free_accuracy": fmean(found["accuracy"]), "task_accuracy": fmean(routed)}


def name_prefix(record: Mapping[str, Any]) -> str:
    """How a record's file name starts. A benchmark may be any folder."""
    benchmark = re.sub(r"[^\w-]+", "-", Path(record["benchmark"]).name)[:60] or "folder"
    return f"{benchmark}_{short_name(record['method'])}_"


def record_path(folder: Path, record: Mapping[str, Any]) -> Path:
    return folder / f"{name_prefix(record)}{record['id']}.json"


def write_record(path: Path, stored: Mapping[str, Any]) -> None:
    lines = (f" {json.dumps(key)}: {json.dumps(value)}" for key, value in stored.items())
    write_atomically(path, ("{\n" + ",\n".join(lines) + "\n}\n").encode())


def read_record(path: Path) -> Record:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] <= FORMAT:
            stored = _upgraded(stored)
            check_keys(path, stored, (*REQUEST, *_ABOUT))
            return with_metrics(stored)
    except UserError:
        raise
    except KeyError as error:
        raise UserError(f"{path} lacks the key {error.args[0]}. Move or delete it.") from None
    except (ValueError, TypeError, IndexError, ZeroDivisionError):
        raise UserError(f"{path} is not a whole run record. Move or delete it.") from None
    raise UserError(f"{path} has format {stored['format']}. Upgrade clr_utils to read it.")


def _upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    if stored["format"] == 1:  # the choices stood only in the command, after the method
        words = shlex.split(stored["command"])[5:]
        options = zip(words[::2], words[1::2], strict=True)
        given = (
            value if option == "--set" else f"{option[2:]}={value}" for option, value in options
        )
        stored["choices"] = dict(pair.split("=", 1) for pair in given)
    return stored | {"settings": OF_A_RUN | completed(stored["method"], stored["settings"])}


def record_files(folder: Path) -> list[Path]:
    """The files named as records are. Other files may share their folder."""
    return sorted(folder.glob(f"[!.]*_*_{'[0-9a-f]' * 16}.json"))


class Asked(Protocol):
    def matches(self, record: Record) -> bool: ...


class Records:
    """The records in a folder, by default the project's own. Every run is found through this."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.folder = REFERENCE if folder is None else Path(folder).expanduser()
        self.all = [read_record(file) for file in record_files(self.folder)]

    def where(self, **wanted: Any) -> list[Record]:
        """The records whose keys or settings have the `wanted` values."""
        wanted = {k: list(v) if isinstance(v, tuple) else v for k, v in wanted.items()}
        return [
            record
            for record in self.all
            if all((record["settings"] | record).get(k) == value for k, value in wanted.items())
        ]

    def find(self, request: Asked, **fingerprints: str | None) -> Record | None:
        """A record of the request, with these fingerprints. None stands for having no such one."""
        for record in filter(request.matches, self.all):
            if all(record["fingerprints"].get(k) == value for k, value in fingerprints.items()):
                return record
        return None


def load_records(folder: str | os.PathLike[str] | None = None, **wanted: Any) -> list[Record]:
    """The records in `folder`, or the project's stored runs, that have the `wanted` values."""
    records = Records(folder)
    if not records.folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    if known := {key for record in records.all for key in record["settings"] | record}:
        for key in wanted.keys() - known:
            raise UserError(f"No record has a key or setting {key!r}.{suggestion(key, known)}")
    return records.where(**wanted)


def method_seconds() -> dict[str, Any]:
    """Each method's time for one task, from a benchmark. Runs share machines, and cannot tell."""
    return json.loads(METHOD_SECONDS.read_bytes())


def backbone_seconds() -> dict[str, Any]:
    """The same for a few methods, on each of a few backbones."""
    return json.loads(BACKBONE_SECONDS.read_bytes())
