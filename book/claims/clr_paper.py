"""The CLR paper's claims."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any

import timm
import torch

from book.claims.claim import HOLDS, IN_PART, NOT_RUN, Claim, at_best_scale, either, leads
from clr_utils import load_records, reprogram
from clr_utils.chapters.compare import gap, noise
from clr_utils.chapters.lab import Reference
from clr_utils.experiments.maps.kannada import stored
from clr_utils.experiments.metrics import bootstrap
from clr_utils.experiments.published import many_domains, published
from clr_utils.experiments.records import Record
from clr_utils.methods.clr import CLRLayer
from clr_utils.models.cost import count_flops, count_values
from clr_utils.models.norms import NORMS, tensor_names


def _score(record: Record) -> float:
    return record["average_accuracy"]


def _costs() -> Iterator[Claim]:
    with torch.device("meta"):
        backbone: Any = timm.create_model("resnet50", num_classes=0)
        net = reprogram(backbone)
    tensors, whole = net.state_dict(), count_values(backbone.parameters())
    own = count_values(tensors[name] for name in tensor_names(net, (CLRLayer, *NORMS)))
    head = published("clr_fig7_per_task")["classes"].mean() * (backbone.num_features + 1)
    shares = [100 * values / whole for values in (own, own + head)]
    yield Claim(
        "Abstract, Table 2",
        "A task adds 0.59% to ResNet-50.",
        HOLDS if shares[1] < 0.6 else IN_PART,
        f"We count {shares[0]:.2f}% without the task's head, and {shares[1]:.2f}% with it.",
        "02_clr_layer",
    )
    ratio = count_flops(net, 224) / count_flops(backbone, 224)
    found = f"A forward pass takes {ratio:.4f} times the FLOPs. Time grows by more than that."
    says = "CLR costs 1.003 times the computation."
    yield Claim("Table 2", says, either(ratio < 1.01), found, "02_clr_layer")


def _cifar(lab: Reference) -> Iterator[Claim]:
    clr, bn_only = lab.run("clr"), lab.run("bn-only")
    theirs, error = published("clr_table4").loc["CLR", "avg_acc_pct"], clr["standard_error"]
    yield Claim(
        "Table 4",
        f"CLR reaches {theirs}% on CIFAR-100.",
        either(_score(clr) > theirs - 2 * error),
        f"We reach {_score(clr):.1f}%, with a standard error of {error:.1f}. "
        f"BatchNorm alone scores {gap(bn_only, clr)}.",
        "04_clr_cifar100",
        [clr, bn_only],
    )


def _race(lab: Reference) -> Iterator[Claim]:
    paper, floor, chapter = many_domains(), noise(lab.seeds("clr")), "06_many_domains"
    runs = {method: lab.run(method) for method in (*paper.columns, "confit")}
    clr = runs.pop("clr")
    found = f"Forgetting is {clr['forgetting']:g}, and the tests find old outputs bit-identical."
    says = "CLR never forgets."
    yield Claim("Figure 4", says, either(clr["forgetting"] == 0), found, chapter, [clr])
    margins = {method: _score(clr) - _score(record) for method, record in runs.items()}
    rival = min(margins, key=margins.__getitem__)
    yield Claim(
        "Figures 5 to 7, Table 2",
        "CLR beats every baseline across many domains.",
        leads(margins.values(), floor),
        f"CLR averages {_score(clr):.1f}% on our 14-task sample, and leads "
        f"{sum(margin > floor for margin in margins.values())} of {len(runs)} baselines by more "
        f"than the noise of {floor:.1f} points. It scores "
        f"{gap(clr, runs[rival], f'`{rival}`', floor=floor)}.",
        chapter,
        [clr, *runs.values()],
    )
    weak = [runs[method] for method in ("ewc", "online-ewc", "si", "lwf")]
    drops = [record["forgetting"] for record in weak]
    yield Claim(
        "Section 4.3",
        "EWC, SI and LwF forget severely, and end below 10%.",
        leads(
            (
                drop - record["learning_accuracy"] / 2
                for drop, record in zip(drops, weak, strict=True)
            ),
            floor,
        ),
        f"Tuned, they average {min(map(_score, weak)):.0f}% to {max(map(_score, weak)):.0f}%, and "
        f"forget at most {max(drops):.0f} points. We take severe to mean half of what was learned. "
        "A longer sequence and longer training would cost them more.",
        chapter,
        weak,
    )
    spread = bootstrap(paper["clr"].tolist())[:, -1].std()
    found = f"Drawn with replacement, the paper's own accuracies give {spread:.1f} points."
    says = "The bootstrap's deviation falls to zero at 53 tasks."
    yield Claim("Figures 9 and 10", says, either(spread < 0.05), found, chapter)


def _ablations(lab: Reference) -> Iterator[Claim]:
    clr, floor, chapter = lab.run("clr"), noise(lab.seeds("clr")), "07_clr_ablations"
    scrambled = lab.run("clr", init="random")
    verdict = leads([_score(clr) - _score(scrambled)], floor)
    found = f"Random kernels score {gap(scrambled, clr, floor=floor)}."
    says = "Starting from the identity is crucial."
    yield Claim("Section 3.1", says, verdict, found, chapter, [clr, scrambled])
    variants = [clr, *map(lab.run, ("clr-full", "clr-reduced", "clr-mixed"))]
    span = max(map(_score, variants)) - min(map(_score, variants))
    found = f"The four span {span:.1f} points, where noise is {floor:.1f}."
    says = "CLR's variants score within a point of it."
    yield Claim("Figure 11", says, either(span < 1 + floor), found, chapter, variants)
    others = {m: lab.run(m) for m in ("finetune", "head2toe", "linear", "scratch")}
    gaps = (gap(clr, record, f"`{method}`", floor=floor) for method, record in others.items())
    yield Claim(
        "Figures 12 and 13",
        "CLR transfers better than fine-tuning, Head2Toe, a probe or training from scratch.",
        leads((_score(clr) - _score(record) for record in others.values()), floor),
        f"CLR scores {'; '.join(gaps)}.",
        chapter,
        [clr, *others.values()],
    )


def _backbones() -> Claim:
    says, names = "Self-supervised backbones do about as well.", ("swav-resnet50", "dino-resnet50")
    runs = [
        load_records(benchmark="domains-14", method="clr", backbone=name, split="test")
        for name in ("resnet50", *names)
    ]
    if not all(runs):
        found = "The `paper` suite holds SwAV and DINO. The Pascal VOC weights were not released."
        return Claim("Table 3", says, NOT_RUN, found, "07_clr_ablations")
    plain, *others = (found[0] for found in runs)
    close = all(_score(plain) - _score(other) < 1 + noise([plain, other]) for other in others)
    found = "; ".join(gap(other, plain) + f" with `{other['backbone']}`" for other in others)
    return Claim("Table 3", says, either(close), f"{found}.", "07_clr_ablations", [plain, *others])


def _feature_maps() -> Claim:
    errors = {name: fmean(each) for name, each in stored()["fits"]["scratch"]["errors"].items()}
    closer, specific = (
        errors["trained"] < errors["scale"],
        errors["trained"] < 0.9 * errors["shuffled"],
    )
    return Claim(
        "Figure 8",
        "A CLR layer can turn a feature map into another network's.",
        IN_PART if closer and not specific else either(closer),
        f"Towards a network trained from scratch on Kannada-MNIST, the error falls from "
        f"{errors['before']:.2f} to {errors['trained']:.2f}. From a wrong channel it falls "
        f"to {errors['shuffled']:.2f}, and a blank map scores {errors['blank']:.2f}. To rerun it: "
        f"`{stored()['command']}`.",
        "03_feature_maps",
    )


def claims() -> list[Claim]:
    return [
        *at_best_scale("04_clr_cifar100", _cifar),
        *_costs(),
        *at_best_scale("06_many_domains", _race),
        Claim(
            "Table 1, Figure 7",
            f"CLR averages {many_domains()['clr'].mean():.2f}% on 53 datasets.",
            NOT_RUN,
            "We have a sample of 14 of them. `clr run skill-53` runs all 53, if you have the data.",
            "06_many_domains",
        ),
        _feature_maps(),
        *at_best_scale("07_clr_ablations", _ablations),
        _backbones(),
    ]
