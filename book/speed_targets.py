"""Our targets for speed, judged from the benchmarks' stored results."""

from collections.abc import Iterator
from typing import Any

from benchmarks import stored
from book.speed_tables import speed_ups, wait
from clr_utils._util.tables import markdown
from clr_utils.chapters.lab import Stored

Row = tuple[str, str, str]
"""A target, what was measured, and the verdict."""

ON_A_GPU = (
    "`cifar100-10` to 94.2% in 6 s, once warm",
    "CLR on ResNet-18 at 224 px, 4× a plain loop",
    "CLR on ResNet-50 at 224 px, 3.3× a plain loop",
    "ESPN on VResNet3, 20 epochs in 1 s",
    "Every method 2× its plain loop",
)


def _ratio(target: str, ratio: float, least: float) -> Row:
    return target, f"{ratio:.2f}×", _verdict(ratio >= least)


def _time(target: str, seconds: float, most: float) -> Row:
    return target, wait(seconds), _verdict(seconds <= most)


def _verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def _cifar(target: str, accuracy: float, seconds: float, most: float) -> Row:
    met = accuracy >= 94.2 and seconds <= most
    return target, f"{accuracy:.2f}% in {wait(seconds)}", _verdict(met)


def _step(steps: dict[str, Any], job: str) -> float:
    return next(row["ours"] / row["theirs"] for row in steps["rows"] if job in row["job"])


def _on_a_cpu() -> Iterator[Row]:
    clr, steps = Stored("04_clr_cifar100", "laptop").run("clr"), stored("steps")
    target = "`cifar100-10` to 94.2% in 1,500 s"
    yield _cifar(target, clr["average_accuracy"], clr["seconds"], 1500)
    sooner = steps["seconds"]["authors_recipe"] / clr["seconds"]
    yield (
        "100× sooner than the authors' recipe",
        f"{sooner:.0f}×, forecast",
        _verdict(sooner >= 100),
    )
    slow, fast = stored("sooner")["rows"].values()
    sooner = slow["seconds"] / fast["seconds"]
    yield (
        "94.2% on any backbone, 15× sooner than CLR",
        f"{fast['accuracy']:.2f}% in {wait(fast['seconds'])}, {sooner:.1f}× sooner than "
        f"{wait(slow['seconds'])}",
        _verdict(fast["accuracy"] >= 94.2 and sooner >= 15),
    )
    yield _ratio("A CLR step 1.25× a plain loop, even in float32", _step(steps, "float32"), 1.25)
    rivals = {row["method"]: row for row in stored("rivals")["rows"]}
    for side, how in (("auto", ""), ("float32", ", in float32")):
        worst = min(min(speed_ups(row, side)) for row in rivals.values())
        yield _ratio(f"Never slower than Avalanche{how}", worst, 1)
        yield _ratio(f"EWC 1.5× Avalanche's{how}", min(speed_ups(rivals["ewc"], side)), 1.5)
    new, old, fastai = stored("first_result")["rows"].values()
    yield _ratio("Learning a folder no slower than fastai", fastai["learn"] / new["learn"], 1)
    longer = new["predict"] / old["predict"]
    target = "Predicting without the task in 1.5× the time of `clr`"
    yield target, f"{longer:.2f}×", _verdict(longer <= 1.5)
    waits = stored("waits")["rows"]
    yield _time("`clr --help` in 0.3 s", waits["`clr --help`"], 0.3)
    yield _time("`clr results` in 1.5 s", waits["`clr results`"], 1.5)
    predict = waits["`clr predict`, one image, one task stored"]
    over = predict - waits["Importing torch and timm"]
    yield (
        "`clr predict` within 1.5 s of importing torch and timm",
        f"{wait(predict)}, against {wait(predict - over)}",
        _verdict(over <= 1.5),
    )
    again = sum(row["reads"][-1]["decoded"] for row in stored("interfaces")["rows"])
    yield "A second run decodes nothing", f"{again} images", _verdict(again == 0)


def _on_a_gpu() -> list[Row]:
    try:
        steps, methods = stored("steps", "cuda"), stored("methods", "cuda")
    except FileNotFoundError:
        return [(target, "–", "not measured") for target in ON_A_GPU]
    cifar, small, large, espn, every = ON_A_GPU
    whole = steps["seconds"]
    return [
        _cifar(cifar, whole["cifar_accuracy"], whole["cifar"], 6),
        _ratio(small, _step(steps, "ResNet-18"), 4),
        _ratio(large, _step(steps, "ResNet-50"), 3.3),
        _time(espn, whole["espn_task"], 1),
        _ratio(every, min(speed_ups(row)[-1] for row in methods["rows"]), 2),
    ]


def speed_targets() -> dict[str, str]:
    tables = {"cpu_targets": _on_a_cpu(), "gpu_targets": _on_a_gpu()}
    return {
        name: markdown(["Target", "Measured", "Verdict"], rows) for name, rows in tables.items()
    }
