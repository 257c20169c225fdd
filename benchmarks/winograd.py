"""What Winograd's convolutions save on a CPU in float32, in images a second."""

from functools import partial

from benchmarks.inputs import with_images
from benchmarks.measure import Row, report
from benchmarks.steps import learning_speed, side_by_side
from clr_utils import Learner, load_benchmark

PLAIN: Row = {"few_images": 0, "min_steps": 0, "balance": 0, "route": False, "epochs": 1}
JOBS: dict[str, tuple[str, str, int, Row]] = {
    "CLR, ResNet-18, 64 px": ("clr", "resnet18", 256, {"size": 64}),
    "CLR, ResNet-18, 224 px": ("clr", "resnet18", 64, {"size": 224}),
    "Fine-tuning, ResNet-18, 64 px": ("sgd", "resnet18", 256, {"size": 64}),
    "Fine-tuning, ResNet-18, 224 px": ("sgd", "resnet18", 32, {"size": 224}),
    "ESPN-0.2, VResNet4": ("espn", "vresnet4", 128, {"epochs": 10, "optimizer": "adam"}),
}


def main() -> None:
    task, rows = load_benchmark("starter")[-1], []
    for job, (method, backbone, images, settings) in JOBS.items():
        make = partial(Learner, method, backbone, precision="float32", device="cpu")
        ours, theirs = (
            partial(learning_speed, make(engine=e, **PLAIN | settings), with_images(task, images))
            for e in ("auto", "eager")
        )
        rounds = 1 if method == "espn" else 3
        rows.append(side_by_side(job, "`engine=eager`", ours, theirs, rounds))
    report("cpu", rows=rows)


if __name__ == "__main__":
    main()
