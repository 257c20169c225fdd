"""The verdicts and headline numbers: as they stand, and with made-up records that turn them."""

import re
from functools import cache

import numpy as np
import pytest
from pages import ROOT
from PIL import Image

from book.claims import clr_paper, verdicts, vresnet_causes, vresnet_tables
from book.claims.cards import as_markdown
from book.claims.targets import TARGETS, targets_table
from book.claims.verdicts import FAILS, HOLDS, NOT_RUN, UNDECIDED, UNTESTED
from book.findings import FRONT, findings, front_runs
from clr_utils.chapters import races
from clr_utils.chapters.lab import MissingRecord, Stored, stored_runs
from clr_utils.chapters.races import DOMAINS, PENALTIES, against_clr, duel, largest
from clr_utils.chapters.search import best_rate, had_best_rate, searches
from clr_utils.experiments.comparisons import Comparison, by_task, compare
from clr_utils.experiments.published import many_domains, published
from clr_utils.experiments.records import with_metrics
from clr_utils.experiments.request import Request
from clr_utils.experiments.sweeps.suite import load_suite
from clr_utils.methods import METHODS, method_class

EVERY_BASELINE, SEVERE = "every baseline across", "forget severely"
RIVALS = [*many_domains().columns.drop("clr"), "confit"]
HUGE = {"size": 256, "epochs": 50}


@pytest.fixture(scope="module", autouse=True)
def counted_once():
    """Building networks is slow, and what is counted on them depends on no record."""
    costs = [*clr_paper.costs()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clr_paper, "costs", lambda: costs)
        patch.setattr(vresnet_tables, "_sizes", cache(vresnet_tables._sizes))
        yield


def made_up(request, learned, lost=0):
    """A record whose tasks are learned to about `learned`, and all but the last lose `lost`."""
    tasks, rng = request.tasks, np.random.default_rng(list(request.command.encode()))
    first = np.resize(learned, tasks) + rng.normal(0, 0.3, tasks)
    matrix = [[*(first[:t] - lost), first[t]] for t in range(tasks)]
    like = stored_runs().where(benchmark=request.benchmark, split="test")
    like = max(like or stored_runs().where(tasks=20), key=lambda record: record["tasks"])
    return with_metrics(
        {key: value for key, value in like.items() if not key.startswith("oracle")}
        | request.as_json()
        | {"revision": method_class(request.config.method).revision, "command": request.command}
        | {"accuracy_matrix": matrix, "loss_matrix": matrix, "test_images": [500] * tasks}
    )


@pytest.fixture
def store(monkeypatch):
    """Adds a made-up run to the stored ones, for this test."""
    monkeypatch.setattr(stored_runs(), "all", [*stored_runs().all])

    def add(benchmark, method, learned, lost=0, **choices):
        record = made_up(Request.of(benchmark, method, **choices), learned, lost)
        return keep(record)

    return add


def keep(record):
    same = ("benchmark", "method", "backbone", "seed", "tasks", "settings")
    held = stored_runs().all
    held[:] = [old for old in held if any(old[key] != record[key] for key in same)] + [record]
    return record


def find(claims, words):
    (claim,) = (claim for claim in claims if words in claim.says)
    return claim


def verdict(module, words):
    return find(module.claims(), words).verdict


def everything():
    return [*clr_paper.claims(), *vresnet_tables.claims(), *vresnet_causes.claims()]


@pytest.mark.parametrize(
    ("low", "high", "above", "reaches", "same"),
    [
        (3, 5, HOLDS, HOLDS, FAILS),
        (-0.5, 0.7, UNDECIDED, HOLDS, HOLDS),
        (-4, 6, UNDECIDED, UNDECIDED, UNDECIDED),
        (-3, -0.2, FAILS, FAILS, UNDECIDED),
        (-6, -3, FAILS, FAILS, FAILS),
    ],
)
def test_the_rules(low, high, above, reaches, same):
    gap = Comparison((low + high) / 2, low, high, 10, 5)
    assert [verdicts.above(gap), verdicts.reaches(gap), verdicts.same(gap)] == [
        above,
        reaches,
        same,
    ]


def test_the_page_defines_each_verdict_and_states_the_rules():
    page = (ROOT / "book" / "scorecard.md").read_text("utf-8")
    assert set(re.findall(r"^\| \*\*(.+?)\*\* \|", page, re.M)) == set(verdicts.WORST_FIRST)
    assert f"shortfall of {verdicts.SHORTFALL} point" in page
    assert f"within {verdicts.ABOUT} points" in page
    assert f"above {races.CLEAR_FORGETTING} points" in page
    assert f"paper's {races.VRESNET_EPOCHS} epochs" in page


def test_the_verdicts_as_they_stand():
    """When longer runs change one, reread the front page, the README and its chapter."""
    claims = everything()
    expected = {
        "ten tasks of CIFAR-100": HOLDS,
        "every baseline on CIFAR-100": UNTESTED,
        "under 0.6% to ResNet-50": HOLDS,
        "CNNs in general": FAILS,
        "never forgets": HOLDS,
        EVERY_BASELINE: UNTESTED,
        SEVERE: UNTESTED,
        "its variants": UNTESTED,
        "than a linear probe": UNDECIDED,
        "than Head2Toe": UNDECIDED,
        "GEM ResNet-18 reaches": HOLDS,
        "stated on old tasks": FAILS,
        "the sizes given": FAILS,
        "U shape learns": UNTESTED,
        "Global pooling forgets": UNTESTED,
    }
    assert {words: find(claims, words).verdict for words in expected} == expected
    assert not any(record["method"] == "rps" for c in claims for run in c.runs for record in run)


def test_each_row_shows_both_numbers_without_a_click():
    for claim in everything():
        row = re.sub(r"</?code>", "`", as_markdown([claim]).split("</summary>")[0])
        assert claim.paper and claim.paper in row and claim.ours in row, claim.says
        assert claim.ours or claim.verdict == NOT_RUN, claim.says


def test_one_counterexample_fails_a_claim_about_every_baseline(store):
    store(DOMAINS, "clr", 90, **HUGE)
    store(DOMAINS, "linear", 70, **HUGE)
    for method in RIVALS:
        store(DOMAINS, method, 80, lost=20, **HUGE)
    assert verdict(clr_paper, EVERY_BASELINE) == HOLDS
    store(DOMAINS, "eft", [85, 94], **HUGE)
    assert verdict(clr_paper, EVERY_BASELINE) == UNDECIDED
    store(DOMAINS, "supsup", 92, **HUGE)
    claim = find(clr_paper.claims(), EVERY_BASELINE)
    assert claim.verdict == FAILS and "`supsup`" in claim.paper and claim.ours.startswith("−")


@pytest.mark.parametrize(
    ("sgd_loses", "learned", "lost", "expected"),
    [
        (40, 85, 60, HOLDS),
        (40, 85, 5, FAILS),
        (4, 85, 5, UNTESTED),
        (None, 85, 5, UNTESTED),
        (40, [70, 82], 5, UNTESTED),
        (40, [70, 82], 60, UNTESTED),
    ],
)
def test_a_penalty_counts_only_if_sgd_forgets_and_it_outlearns_a_probe(
    store, sgd_loses, learned, lost, expected
):
    store(DOMAINS, "linear", 75, **HUGE)
    if sgd_loses:
        store(DOMAINS, "sgd", 85, sgd_loses, **HUGE)
    for method in PENALTIES:
        store(DOMAINS, method, learned, lost, **HUGE)
    assert verdict(clr_paper, SEVERE) == expected


@pytest.mark.parametrize(
    ("scores", "expected"), [(90, HOLDS), ([80, 99], UNDECIDED), (84, FAILS), (96, FAILS)]
)
def test_about_the_same_must_be_shown(store, scores, expected):
    for method in ("clr", "clr-full", "clr-reduced"):
        store(DOMAINS, method, 90, **HUGE)
    store(DOMAINS, "clr-mixed", scores, **HUGE)
    assert verdict(clr_paper, "its variants") == expected


def test_a_larger_run_replaces_a_smaller_even_if_it_is_worse(store):
    store("cifar100-10", "clr", 90, **HUGE)
    store(DOMAINS, "clr", 90, lost=1, **HUGE)
    claims = clr_paper.claims()
    assert find(claims, "ten tasks of").verdict == find(claims, "never forgets").verdict == FAILS


def test_every_seed_counts_and_no_study_is_taken_for_the_method(store):
    store(DOMAINS, "linear", 80, **HUGE)
    store(DOMAINS, "clr", 84, **HUGE)
    store(DOMAINS, "clr", 10, size=320, epochs=50)  # no probe has this scale
    for study in ({"init": "random"}, {"holdout": 0.2}, {"order": 1}, {"backbone": "resnet50"}):
        store(DOMAINS, "clr", 10, size=256, epochs=60, **study)
    assert verdict(clr_paper, "than a linear probe") == HOLDS
    store(DOMAINS, "clr", 77, seed=1, **HUGE)
    claim = find(clr_paper.claims(), "than a linear probe")
    assert claim.verdict == UNDECIDED and claim.scale.endswith("50 epochs, 1 to 2 seeds")


@pytest.fixture
def vresnet(store):
    """With no VResNet run under the protocol, adds one that is `shift` above Table 1."""
    held = stored_runs().all
    held[:] = [r for r in held if r["epochs"] < 20 or not r["backbone"].startswith("vresnet")]

    def add(name, shift, pool="avg", **choices):
        scores = published("vresnet_table1")[name].to_numpy() + shift
        choices = {"backbone": name.lower(), "epochs": 20, "optimizer": "adam", **choices}
        store("cifar100-20", "espn", scores, pool=pool, **choices)

    return add


def test_table_1_uses_whichever_runs_exist_row_by_row(vresnet):
    def table1():
        return [claim for claim in vresnet_tables.claims() if claim.source == "Table 1"]

    vresnet("VResNet3", 5, optimizer="muon")
    vresnet("VResNet3", 5, width=20)
    assert [claim.verdict for claim in table1()] == [NOT_RUN] * 4
    vresnet("VResNet1", 3)
    vresnet("VResNet1", 3, "global-avg")
    vresnet("VResNet2", -3, tasks=5)
    vresnet("VResNet4", np.resize([-9, 9], 20), tasks=10)
    assert [claim.verdict for claim in table1()] == [HOLDS, FAILS, NOT_RUN, UNDECIDED]
    assert table1()[1].paper == "70.4% on the first 5"
    assert "| VResNet2 | 5 | 70.4 |" in findings()["espn_table"]
    vresnet("VResNet2", 3)
    assert (table1()[1].verdict, table1()[1].paper) == (HOLDS, "68.9%")


def test_tables_3_and_4_speak_only_for_the_networks_that_ran(vresnet):
    vresnet("VResNet1", 0)
    vresnet("VResNet1", -2, "max")
    vresnet("VResNet1", -2, "global-avg")
    vresnet("VResNet3", 0)
    rows = [c for c in vresnet_tables.claims() if c.source in ("Table 3", "Table 4")]
    assert [claim.verdict for claim in rows] == [FAILS, NOT_RUN, HOLDS, NOT_RUN]
    assert [claim.says.split(":")[0] for claim in rows[:2]] == ["On VResNet1", "On VResNet2, 3, 4"]


@pytest.mark.parametrize(("shift", "expected"), [(25, NOT_RUN), (-25, FAILS)])
def test_the_best_network_can_fail_but_not_hold_before_all_have_run(vresnet, shift, expected):
    vresnet("VResNet4", shift, tasks=10)
    assert verdict(vresnet_tables, "every other network") == expected


@pytest.mark.parametrize(
    ("epochs", "learned", "lost", "expected"),
    [(20, 70, 10, HOLDS), (20, 70, 40, FAILS), (20, 50, 10, UNDECIDED), (19, 70, 10, UNTESTED)],
)
def test_forgetting_less_by_learning_less_is_no_success(store, epochs, learned, lost, expected):
    usual = {"backbone": "vresnet3", "epochs": epochs}
    store("cifar100-20", "sgd", 70, 30, width=10, **usual)
    store("cifar100-20", "sgd", learned, lost, width=40, **usual)
    assert verdict(vresnet_causes, "narrow network") == expected


@pytest.mark.parametrize(("lost", "expected"), [(15, HOLDS), (17, UNDECIDED), (40, FAILS)])
def test_either_reading_of_espn_may_give_the_papers_forgetting(store, lost, expected):
    protocol = {"backbone": "gem-resnet18", "epochs": 20, "optimizer": "adam"}
    record = store("cifar100-20", "espn-shared", 70, lost, **protocol)
    record["accuracy_matrix"][-1][:2] += np.array([-3, 3])  # so that the interval has a width
    assert verdict(vresnet_tables, "stated on old tasks") == expected


def test_the_no_oracle_target_reads_the_score_without_the_oracle(store):
    scale = {"size": 224, "epochs": 5, "batch_size": 64}
    record = store("cifar100-10", "clr", 96, backbone="resnet50", route=True, **scale)
    for score, outcome in ((61.0, "Not met"), (85.0, "Met")):
        record["accuracy_without_task"] = score
        (row,) = (line for line in targets_table().splitlines() if "No oracle" in line)
        assert f"**{outcome}.** {score}" in row


def test_a_target_is_met_only_by_its_own_backbone(store):
    stored_runs().all = [r for r in stored_runs().all if "convnext" not in r["backbone"]]
    store("cifar100-10", "clr", 99, **HUGE)
    resnet, convnext = TARGETS[:2]
    assert resnet.ours().startswith("**Met.**") and convnext.ours().startswith("**Not run.**")
    store("cifar100-10", "clr", 96, backbone="convnext_tiny.fb_in22k")
    assert convnext.ours().startswith("**Not met.**")


def test_the_chapter_the_front_page_and_the_scorecard_quote_one_comparison():
    chapter = against_clr(Stored("06_many_domains", "laptop"), ["linear", "head2toe"])
    claims, front = clr_paper.claims(), findings()
    for method, words, key in (
        ("linear", "linear probe", "probe"),
        ("head2toe", "Head2Toe", "head2toe"),
    ):
        assert (
            str(chapter[method].gap()) == find(claims, words).ours == front[f"domains_over_{key}"]
        )


def test_what_the_front_page_says_of_its_numbers():
    page, found = (ROOT / "book" / "index.md").read_text("utf-8"), findings()
    assert set(re.findall(r"{{ (\w+) }}", page)) == {*found, "profile"}
    norms, probe = (duel("cifar100-10", "clr", method).gap() for method in ("bn-only", "linear"))
    assert norms.verdict == "undecided" and norms.high < probe.difference / 2
    alone = duel(DOMAINS, {"method": "clr", "train_norms": False}, "bn-only").gap()
    assert alone.verdict == "undecided" and abs(alone.difference) < 1
    assert races.published_lead("linear").verdict == "undecided"
    for pair in (duel(DOMAINS, "clr", "linear"), races.on_resnet50()):
        assert pair.gap().verdict == "undecided"
        gains = races.gains_over_probe(pair)
        assert races.correlation(gains) > 0.8 and set(gains.idxmax()) == {"blood_cells"}
    (card,) = (c for c in vresnet_tables.claims() if c.says.startswith("On VResNet1: local"))
    pooled = (vresnet_tables.protocol_run("VResNet1", pool=p) for p in ("avg", "global-avg"))
    assert compare(*pooled).high < float(found["pooling_published"]) == float(card.paper)
    wide, narrow = map(vresnet_tables.protocol_run, ("VResNet3", "VResNet1"))
    assert wide[0]["tasks"] == 5 and compare(wide, narrow).difference < 0.5
    assert compare(wide, published("vresnet_table1")["VResNet3"]).verdict == "lower"
    assert duel(DOMAINS, "clr", "head2toe").gap().difference < 0
    sgd, clr = largest(DOMAINS, "sgd", "clr")
    assert races.forgetting(sgd).low > 10 and not by_task(clr, "forgetting").any()


def test_the_front_figure_shows_the_largest_runs():
    with Image.open(FRONT) as figure:
        drawn = figure.info["Source"].split()
    assert drawn == [run["id"] for run in front_runs().values()], "Run python -m book.findings"


def test_the_readme_repeats_the_records():
    readme, found = (ROOT / "README.md").read_text("utf-8"), findings()
    cells = ["clr_accuracy", "bn_only_accuracy", "espn_accuracy", "espn_tuned_accuracy"]
    for name in (
        *cells,
        "domains_over_probe",
        "domains_over_probe_published",
        "resnet50_over_probe",
    ):
        assert f"| {found[name]} |" in readme
    convnext = TARGETS[1]
    assert f"| {convnext.of(convnext.run(convnext.backbone)):.1f}% |" in readme
    front = (ROOT / "book" / "index.md").read_text("utf-8")
    for line in re.findall(r"^- .+", front, re.M)[:3]:
        assert re.sub(r"{{ (\w+) }}", lambda name: found[name[1]], line) in readme
    assert "(book/front.png)" in readme and f"({found['front_scale']})" in readme
    assert f"takes {found['clr_minutes']} minutes" in readme
    assert f"undecided: {found['clr_over_bn_only']}" in readme


@pytest.mark.parametrize(
    ("benchmark", "search", "least"),
    [(DOMAINS, {"tasks": 4, "limit": 320}, 15), ("cifar100-10", {"epochs": 1}, 4)],
)
def test_the_racers_use_the_best_value_of_each_search(benchmark, search, least):
    found = searches(stored_runs().where(benchmark=benchmark, split="held-out", **search))
    methods = found.keys() & METHODS.keys() - {"icarl", "rps"}
    assert len(methods) >= least
    for method in methods:
        ((record, *_),) = largest(benchmark, {"method": method, "size": 64})
        assert record["settings"][found[method].setting] == found[method].best, method


def test_a_rate_is_chosen_on_held_out_images_and_never_at_an_edge(store):
    lab, held_out = Stored("13_today", "paper"), {"tasks": 4, "holdout": 0.2}
    scale = {"size": 224, "epochs": 10}
    store(DOMAINS, "lora", 99, lr=1e-4, **scale)
    store(DOMAINS, "lora", 70, lr=1e-3, **scale, **held_out)
    store(DOMAINS, "lora", 80, lr=3e-3, **scale, **held_out)
    with pytest.raises(MissingRecord):
        best_rate(lab, "lora")
    store(DOMAINS, "lora", 60, lr=1e-2, **scale, **held_out)
    assert best_rate(lab, "lora") == 3e-3
    finals = (made_up(lab.request("lora", lr=rate), 80) for rate in (3e-3, 1e-2))
    assert [had_best_rate(lab, record) for record in finals] == [True, False]


def test_the_paper_suite_holds_every_run_that_the_scorecard_waits_for(store):
    for request in load_suite("paper"):
        if isinstance(request, Request):
            learned = 70 if request.config.method == "linear" else 80
            record = keep(made_up(request, learned, lost=20 * (request.config.method == "sgd")))
            record |= {"oracle_free_accuracy": 60} if request.settings.get("route") else {}
    assert [claim.says for claim in everything() if claim.verdict in (NOT_RUN, UNTESTED)] == [
        "CLR reaches its score on 53 datasets."
    ]
    assert "Not run" not in targets_table()
