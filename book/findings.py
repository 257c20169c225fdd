"""The numbers and the figure of the front page, computed from the records."""

from pathlib import Path

import pandas as pd

from book.claims.vresnet_tables import GEM, VRESNETS, protocol_run
from clr_utils.chapters.display import markdown_table
from clr_utils.chapters.plots import accuracy
from clr_utils.chapters.plots.style import as_png
from clr_utils.chapters.races import (
    DOMAINS,
    duel,
    gains_alike,
    largest,
    mean,
    on_resnet50,
    published_lead,
    scale_of,
)
from clr_utils.experiments.comparisons import compare
from clr_utils.experiments.published import published
from clr_utils.experiments.records import Record

FRONT = Path(__file__).with_name("front.png")


def _cifar() -> dict[str, str]:
    (clr,) = largest("cifar100-10", "clr")
    norms, probe = (duel("cifar100-10", "clr", method) for method in ("bn-only", "linear"))
    return {
        "clr_accuracy": f"{mean(clr):.1f}%",
        "clr_published": f"{published('clr_table4').loc['CLR', 'avg_acc_pct']}%",
        "clr_scale": scale_of(clr),
        "clr_minutes": f"{clr[0]['seconds'] / 60:.0f}",
        "clr_kilobytes": f"{clr[0]['bytes_per_task'] / 1e3:.0f}",
        "clr_over_bn_only": str(norms.gap()),
        "bn_only_accuracy": f"{mean(norms.second):.1f}%",
        "linear_accuracy": f"{mean(probe.second):.1f}%",
    }


def _domains() -> dict[str, str]:
    probe, norms, head2toe = (duel(DOMAINS, "clr", m) for m in ("linear", "bn-only", "head2toe"))
    larger = on_resnet50()
    ((routed, *_),) = largest(DOMAINS, {"method": "clr", "route": True})
    statistics = duel(DOMAINS, "sgd", {"method": "sgd", "statistics": "frozen"})
    return {
        "front_forgetting": f"{front_runs()['Plain fine-tuning']['forgetting']:.0f}",
        "shared_forgetting": f"{mean(statistics.first, 'forgetting'):.0f}",
        "frozen_forgetting": f"{mean(statistics.second, 'forgetting'):.0f}",
        "domains_clr": f"{mean(head2toe.first):.1f}%",
        "domains_scale": head2toe.scale,
        "domains_over_probe": str(probe.gap()),
        "domains_over_probe_published": str(published_lead("linear")),
        "domains_correlation": gains_alike(probe),
        "resnet50_over_probe": str(larger.gap()),
        "resnet50_correlation": gains_alike(larger),
        "domains_over_bn_only": str(norms.gap()),
        "domains_over_ccll": str(duel(DOMAINS, "clr", "ccll").gap()),
        "domains_head2toe": f"{mean(head2toe.second):.1f}%",
        "domains_over_head2toe": str(head2toe.gap()),
        "right_task": f"{routed['task_accuracy']:.1f}%",
        "front_scale": scale_of(*([record] for record in front_runs().values())),
    }


def _espn() -> dict[str, str]:
    gem, gentler = protocol_run(GEM), protocol_run(GEM, penalty=0.1)
    table5 = published("vresnet_table5")
    theirs, lost = table5.loc[GEM, "avg_acc_pct"], table5.loc[GEM, "avg_forgetting"]
    shared = protocol_run(GEM, method="espn-shared")
    local, whole = (protocol_run("VResNet1", pool=pool) for pool in ("avg", "global-avg"))
    pooled = published("vresnet_table4").loc["VResNet1"]
    claimed = pooled["without_global_pool_acc_pct"] - pooled["with_global_pool_acc_pct"]
    rows = {"GEM ResNet-18": (gem[0]["tasks"], theirs, mean(gem))}
    for name in VRESNETS:
        if run := protocol_run(name):
            tasks = run[0]["tasks"]
            rows[name] = tasks, published("vresnet_table1")[name].head(tasks).mean(), mean(run)
    table = pd.DataFrame.from_dict(rows, "index", columns=["Tasks", "Published", "Ours"])
    return {
        "espn_accuracy": f"{mean(gem):.1f}%",
        "espn_tuned_accuracy": f"{mean(gentler):.1f}%",
        "espn_published": f"{theirs}%",
        "espn_shared_forgetting": f"{mean(shared, 'forgetting'):.0f}",
        "espn_published_forgetting": str(lost),
        "pooling_gain": str(compare(local, whole)),
        "pooling_published": f"{claimed:+.1f}",
        "espn_table": markdown_table(table.rename_axis("Accuracy (%)")),
    }


def findings() -> dict[str, str]:
    return _cifar() | _domains() | _espn()


def front_runs() -> dict[str, Record]:
    sgd, clr = largest(DOMAINS, "sgd", "clr")
    return {"Plain fine-tuning": sgd[0], "CLR": clr[0]}


def draw_front() -> None:
    """The README needs the figure as a file. It names its records, so a test can see it age."""
    runs = front_runs()
    source = {"Source": " ".join(record["id"] for record in runs.values())}
    FRONT.write_bytes(as_png(accuracy.over_time(runs), metadata=source))


if __name__ == "__main__":
    draw_front()
