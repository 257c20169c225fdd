"""Running a method on a benchmark, one task after another, into a record."""

import math
import os
import time
from pathlib import Path
from typing import Any

from filelock import FileLock
from tqdm import tqdm

from clr_utils._util.errors import OutOfTime, UserError
from clr_utils._util.fingerprint import fingerprint
from clr_utils._util.progress import progress_bar, tell
from clr_utils.data.benchmarks import load_benchmark
from clr_utils.data.task import Task
from clr_utils.experiments import records
from clr_utils.experiments.checkpoint import Checkpoint, Stage
from clr_utils.experiments.method_code import code_of
from clr_utils.experiments.oracle import without_oracle
from clr_utils.experiments.provenance import provenance
from clr_utils.experiments.records import Record
from clr_utils.experiments.request import Request
from clr_utils.learner import Learner
from clr_utils.models.cost import count_bytes
from clr_utils.results import Score
from clr_utils.scoring import Rescorer

Scores = list[Score]


def run(
    benchmark: str,
    method: str = "clr",
    *,
    runs: str | os.PathLike[str] = "runs",
    device: str | None = None,
    **choices: Any,
) -> Record:
    """The record of this run: read from `runs` if it is there, and otherwise made and put there.

    `choices` are `backbone`, `seed`, `tasks` and any settings.
    """
    return execute(Request.of(benchmark, method, **choices), Path(runs).expanduser(), device)


def execute(
    request: Request, runs: Path, device: str | None = None, deadline: float = math.inf
) -> Record:
    """Carry out a request. No task is started once `time.time()` has passed `deadline`."""
    size, selection = request.config.training.size, request.selection.as_json()
    tasks = load_benchmark(request.benchmark, size=size, **selection)
    learner = Learner.of(request.config, device)
    heading = _heading(request, learner, tasks)
    path, partial = records.record_path(runs, heading), runs / ".partial" / heading["id"]
    if not path.exists():
        with FileLock(partial.with_suffix(".lock")):
            if not path.exists():
                checkpoint = Checkpoint(partial, learner)
                _learn_all(request, tasks, checkpoint, deadline)
                measures = _measures(checkpoint.stages)
                records.write_record(path, heading | measures | provenance(learner.loop))
                checkpoint.discard()
                _delete_superseded(runs, heading)
                return records.read_record(path)
    tell(f"Reusing {path}, from the same settings, data and code. Delete it to rerun.")
    return records.read_record(path)


def _heading(request: Request, learner: Learner, tasks: list[Task]) -> dict[str, Any]:
    fingerprints = {
        "data": fingerprint([task.fingerprint() for task in tasks]),
        "weights": learner.weights_fingerprint(),
    }
    if code := code_of(request.config.kind, bool(request.config.shape)):
        fingerprints["code"] = code
    return {
        "format": records.FORMAT,
        "id": fingerprint(request.identity | {"fingerprints": fingerprints}),
        **request.as_json(),
        "fingerprints": fingerprints,
        "choices": request.choices,
        "command": request.command,
        "protocol": learner.method.protocol,
        "task_names": [task.name for task in tasks],
        "test_images": [len(task.test) for task in tasks],
        "backbone_parameters": learner.backbone_parameters,
        "backbone_flops": learner.backbone_flops,
    }


def _learn_all(
    request: Request, tasks: list[Task], checkpoint: Checkpoint, deadline: float
) -> None:
    """Add the stages that the checkpoint lacks."""
    learner, stages = checkpoint.learner, checkpoint.stages
    groups = [tasks] if learner.method.protocol == "joint" else [[task] for task in tasks]
    label, rescorer = f"{request.config.method} on {request.benchmark}", Rescorer(learner.method)
    with progress_bar(label, len(groups), len(stages)) as bar:
        for number, group in enumerate(groups[len(stages) :], len(stages) + 1):
            checkpoint.save_if_due()
            bar.set_postfix_str(f"task {number} of {len(groups)}")
            # An isolated task cannot change, so between the second stage and the last, which
            # would show if it had, its score is carried over.
            carried = learner.method.isolated and 2 < number < len(groups)
            try:
                if time.time() >= deadline:
                    raise OutOfTime
                learner.loop.tasks_ahead = len(groups) - number + 1
                known = stages[-1]["scores"] if carried else []
                stage = _stage(learner, group, tasks, known, rescorer, bar)
            except (OutOfTime, KeyboardInterrupt, SystemExit):
                checkpoint.save()
                raise
            if learner.method.isolated and stages:
                _check_unchanged(request, tasks, stages[-1]["scores"], stage["scores"])
            stages.append(stage)


def _check_unchanged(request: Request, tasks: list[Task], then: Scores, now: Scores) -> None:
    for task, (_, before), (_, after) in zip(tasks, then, now, strict=False):
        # A run that resumes on other hardware rounds differently.
        if not math.isclose(before, after, rel_tol=1e-3, abs_tol=1e-4):
            raise UserError(
                f"{request.config.method} says that it is isolated, but later tasks moved the loss "
                f"of {task.name!r} from {before:.4f} to {after:.4f}.\nSet isolated = False in it."
            )


def _stage(
    learner: Learner,
    group: list[Task],
    tasks: list[Task],
    known: Scores,
    rescorer: Rescorer,
    bar: tqdm,
) -> Stage:
    started = time.perf_counter()
    shared = count_bytes(learner.method.shared_state().values())
    log = learner.learn(*group, advance=bar.update)
    training = round((time.perf_counter() - started) / len(group), 3)
    grown = (count_bytes(learner.method.shared_state().values()) - shared) // len(group)
    extras, costs = learner.method.extras(), []
    for task in group:
        learner.switch(task.name)
        parameters, flops = learner.method.task_parameters(), learner.method.flops()
        stored = count_bytes(learner.tasks[task.name].state.values())
        own = {"parameters": parameters, "bytes": stored, "flops": flops}
        costs.append(own | {"shared_bytes": grown, "seconds": training})
    scores = [*known]
    for task in tasks[len(known) : len(learner.tasks)]:
        bar.set_postfix_str(f"scoring task {len(scores) + 1} of {len(learner.tasks)}")
        scores.append(learner.score(task, rescorer))
    seconds = time.perf_counter() - started
    stage = {"scores": scores, "costs": costs, "extras": extras, "log": vars(log), "time": seconds}
    if learner.config.training.route and len(learner.tasks) == len(tasks):
        bar.set_postfix_str("scoring without the task")
        stage["oracle_free"] = without_oracle(learner, tasks)
    return stage


def _measures(stages: list[Stage]) -> dict[str, Any]:
    return {
        "accuracy_matrix": [[round(a, 4) for a, _ in stage["scores"]] for stage in stages],
        "loss_matrix": [[round(loss, 4) for _, loss in stage["scores"]] for stage in stages],
        "task_costs": [cost for stage in stages for cost in stage["costs"]],
        "history": [stage["log"]["history"] for stage in stages],
        "extras": [stage["extras"] for stage in stages],
        "full_size_images": sum(stage["log"]["images"] for stage in stages),
        "full_size_seconds": round(sum(stage["log"]["seconds"] for stage in stages), 3),
        "seconds": round(sum(stage["time"] for stage in stages), 2),
    } | {key: stages[-1][key] for key in stages[-1].keys() & {"oracle_free"}}


def _delete_superseded(runs: Path, heading: dict[str, Any]) -> None:
    """Delete records of this same run that an earlier revision of the method made."""

    def but_for_code(record: Record) -> list[Any]:
        inputs = [record["fingerprints"][name] for name in ("data", "weights")]
        return [records.identity(record) | {"revision": None}, inputs]

    for path in records.record_files(runs):
        if path.name.startswith(records.name_prefix(heading)):
            old = records.read_record(path)
            if but_for_code(old) == but_for_code(heading) and old["revision"] < heading["revision"]:
                path.unlink()
