"""The CLR paper's claims."""

from collections.abc import Iterator
from statistics import fmean

from book.claims.claim import Claim, judged, judged_against_each
from book.claims.clr_costs import costs
from book.claims.verdicts import NOT_RUN, UNTESTED, above, either, every, reaches, same
from clr_utils.chapters.lab import MissingRecord, Stored
from clr_utils.chapters.maps.kannada import COMMAND, stored
from clr_utils.chapters.races import (
    DOMAINS,
    PENALTIES,
    Duel,
    duel,
    forgetting,
    gains_alike,
    largest,
    mean,
    on_resnet50,
    published_lead,
    scale_of,
    too_short,
    work,
)
from clr_utils.experiments.comparisons import by_task, compare, compare_to_mean
from clr_utils.experiments.metrics import bootstrap
from clr_utils.experiments.published import all_domains, many_domains, published, same_domains

CIFAR, RACE, ABLATIONS = "cifar100-10", "06_many_domains", "07_clr_ablations"
WIDELY = 20
"""Points between the hardest task and the easiest."""


def _papers_lead(method: str) -> str:
    return str(published_lead(method) or "no number")


def _cifar() -> Iterator[Claim]:
    table, chapter = published("clr_table4")["avg_acc_pct"].rename(str.lower), "04_clr_cifar100"
    (clr,) = largest(CIFAR, "clr")
    gap = compare_to_mean(clr, table["clr"])
    yield Claim(
        "Table 4",
        "CLR reaches its score on ten tasks of CIFAR-100.",
        reaches(gap),
        f"{table['clr']}%",
        f"{mean(clr):.1f}%: {gap}",
        scale_of(clr),
        chapter=chapter,
        runs=[clr],
    )
    yield judged_against_each(
        "Table 4",
        "CLR beats every baseline on CIFAR-100.",
        lambda method: f"{table['clr'] - table[method]:+.1f}",
        {method: duel(CIFAR, "clr", method) for method in ("ccll", "ewc", "si", "lwf")},
        chapter,
    ).noting(
        "Ours all start from one pretrained backbone, and the paper's do not. iCaRL and RPS-Net "
        "are not told the task, so they are left out. Each baseline's rate was searched at one "
        "epoch, and CLR keeps its default."
    )


def _race() -> Iterator[Claim]:
    (clr,) = largest(DOMAINS, "clr")
    lost = forgetting(clr)
    yield Claim(
        "Figure 4",
        "CLR never forgets.",
        either(lost.low == lost.high == 0),
        "0 points",
        f"{lost.difference:g} points",
        scale_of(clr),
        "Each task is scored when it is learned, and again after the last.",
        RACE,
        [clr],
    )
    rivals = [*many_domains().columns.drop("clr"), "confit"]
    yield judged_against_each(
        "Figures 4, 5 and 7, Table 2",
        "CLR beats every baseline across many domains.",
        _papers_lead,
        {method: duel(DOMAINS, "clr", method) for method in rivals},
        RACE,
    ).noting(
        "CCLL and EFT start each task afresh, which did better on held-out images than starting "
        "from the last task's layers."
    )
    final, theirs = by_task(clr).mean(0), same_domains(all_domains())["clr"]
    yield Claim(
        "Figure 6",
        "The tasks differ widely in difficulty.",
        either(final.max() - final.min() > WIDELY),
        f"{theirs.min():.0f}% to {theirs.max():.0f}%",
        f"{final.min():.0f}% to {final.max():.0f}%",
        scale_of(clr),
        f"These are CLR's scores. We take widely to mean over {WIDELY} points.",
        RACE,
        [clr],
    )


def _penalties() -> Claim:
    runs = {method: largest(DOMAINS, method)[0] for method in PENALTIES}
    verdicts, lines = [], ["We take severely to mean over half of what was learned.", ""]
    for method, run in runs.items():
        half, reason = by_task(run, "learning_accuracy").mean(0) / 2, too_short(run)
        verdicts.append(UNTESTED if reason else above(compare(run, half, "forgetting")))
        outcome = f"This run is too short to count: {reason}" if reason else verdicts[-1]
        lines.append(f"- `{method}` loses {forgetting(run)}, on {scale_of(run)}. {outcome}.")
    ours, theirs = [*map(mean, runs.values())], same_domains(all_domains())[[*runs]].mean()
    return Claim(
        "Section 4.3, Table 2",
        "EWC, online EWC, SI and LwF forget severely.",
        every(verdicts),
        f"they end at {theirs.min():.0f}% to {theirs.max():.0f}%",
        f"{min(ours):.0f}% to {max(ours):.0f}%",
        f"the smallest is {scale_of(min(runs.values(), key=lambda run: work(run[0])))}",
        "\n".join(lines),
        RACE,
        [*runs.values()],
    )


def _growth() -> Claim:
    methods = ("clr", "ccll", "eft", "supsup", "psp", "er")
    runs = {method: largest(DOMAINS, method)[0] for method in methods}
    grown = {method: run[0]["growth_per_task"] / 1e3 for method, run in runs.items()}
    rival = min(methods[1:], key=grown.__getitem__)
    theirs = published("clr_table2")["extra_params_pct"].rename(str.lower)
    return Claim(
        "Table 2",
        "Of the methods that grow, CLR grows least.",
        either(grown["clr"] < grown[rival]),
        f"{theirs['clr']}% of ResNet-50, and `{rival}` {theirs[rival]}%",
        f"{grown['clr']:.0f} kB on ResNet-18, and `{rival}` {grown[rival]:.0f} kB",
        detail=f"In kB a task: {', '.join(f'`{m}` {size:,.0f}' for m, size in grown.items())}.",
        chapter=RACE,
        runs=[run[:1] for run in runs.values()],
    )


def _own_tables() -> Iterator[Claim]:
    paper = all_domains()
    yield Claim(
        "Table 2, Figure 7",
        "CLR reaches its score on 53 datasets.",
        NOT_RUN,
        f"{paper['clr'].mean():.2f}%",
        detail="We have a sample of 14. `clr run skill-53` runs all 53, if you have the data.",
        chapter=RACE,
    )
    spread = bootstrap(paper["clr"].tolist())[:, -1].std()
    yield Claim(
        "Figure 9",
        "The bootstrap's deviation falls to zero at 53 tasks.",
        either(spread < 0.05),
        "0 points",
        f"{spread:.1f} points, from the paper's own rows",
        detail="We draw the tasks with replacement, as the paper describes.",
        chapter=RACE,
    )
    lead = paper["clr-full"] - paper["clr"]
    yield Claim(
        "Figure 11",
        "CLR-Full is higher than CLR on 43 of the 53 tasks.",
        either((lead > 0).sum() >= 43),
        "43 wins",
        f"{(lead > 0).sum()} wins and {(lead == 0).sum()} ties, in the paper's own rows",
        chapter=ABLATIONS,
    )


def _with_correlation(claim: Claim, pair: Duel) -> Claim:
    return claim.noting(f"Task by task, our gains and its correlate at {gains_alike(pair)}.")


def _ablations() -> Iterator[Claim]:
    scrambled = duel(DOMAINS, "clr", {"method": "clr", "init": "random"})
    says = "Starting from the identity beats a random start."
    yield judged("Section 3.1", says, "no number", scrambled, ABLATIONS)
    variants = {m: duel(DOMAINS, "clr", m) for m in ("clr-full", "clr-reduced", "clr-mixed")}
    says = "CLR scores about the same as each of its variants."
    yield judged_against_each("Figure 11", says, _papers_lead, variants, ABLATIONS, same)
    rivals = {
        "linear": "a linear probe",
        "finetune": "a fine-tuned network for each task",
        "head2toe": "Head2Toe",
        "scratch": "training from scratch",
    }
    for method, name in rivals.items():
        pair, says = duel(DOMAINS, "clr", method), f"CLR transfers better than {name}."
        claim = judged("Figures 12 and 13", says, _papers_lead(method), pair, RACE)
        yield _with_correlation(claim, pair) if method == "linear" else claim
    pair, says = on_resnet50(), "On the paper's ResNet-50, CLR transfers better than a probe."
    yield _with_correlation(judged("Figure 13", says, _papers_lead("linear"), pair, RACE), pair)


def _backbones() -> Claim:
    says = "Self-supervised backbones do about as well as a supervised one."
    table = published("clr_table3").set_index("pretraining")["avg_acc_pct"]
    names = {"swav-resnet50": "SwAV", "dino-resnet50": "DINO"}
    plain = {"method": "clr", "backbone": "resnet50"}
    try:
        duels = {name: duel(DOMAINS, plain, plain | {"backbone": name}) for name in names}
    except MissingRecord:
        lab = Stored(RACE, "paper")
        requests = [lab.request("clr", backbone=name) for name in ("resnet50", *names)]
        paper = f"SwAV {table['SwAV']}% and DINO {table['DINO']}%, against {table['ImageNet-1k']}%"
        return Claim("Table 3", says, NOT_RUN, paper, chapter=ABLATIONS, to_run=requests)
    rows = same_domains(published("clr_fig7_per_task"))
    leads = {name: compare(rows["CLR"], rows[f"CLR_{theirs}"]) for name, theirs in names.items()}
    return judged_against_each("Table 3", says, lambda n: str(leads[n]), duels, ABLATIONS, same)


def _feature_maps() -> Claim:
    fits, verdicts, lines = stored()["fits"], [], []
    for target, fit in fits.items():
        gap = compare(fit["errors"]["scale"], fit["errors"]["trained"])
        verdicts.append(above(gap))
        lines.append(f"- Towards `{target}`: {gap:.2f}. {verdicts[-1]}.")
    errors = {name: fmean(values) for name, values in fits["scratch"]["errors"].items()}
    return Claim(
        "Figure 8",
        "A CLR layer can turn a feature map into another network's.",
        every(verdicts),
        "pictures only",
        f"the error falls from {errors['before']:.2f} to {errors['trained']:.2f}, "
        f"but from the wrong channel to {errors['shuffled']:.2f}",
        "the first layer, on Kannada-MNIST",
        "\n".join(lines),
        "03_feature_maps",
    ).noting(
        "Any fit lowers its error, so the kernel must beat a scale and a shift. Below is the error "
        "that it saves, paired over channels. The wrong channel is no part of the verdict, since a "
        f"network from scratch has its channels in no particular order. To rerun it: `{COMMAND}`."
    )


def claims() -> list[Claim]:
    return [
        *_cifar(),
        *costs(),
        *_race(),
        _penalties(),
        _growth(),
        *_ablations(),
        _feature_maps(),
        _backbones(),
        *_own_tables(),
    ]
