import csv
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import fmean, stdev

import nbformat
import psutil
import pytest
import submitit
from conftest import python, write_folders

from clr_utils import UserError, load_records
from clr_utils._util.tables import as_csv
from clr_utils.experiments import runner
from clr_utils.experiments.sweeps import fetch, local, slurm
from clr_utils.experiments.sweeps.estimate import training_flops
from clr_utils.experiments.sweeps.jobs import Outcome, carry_out
from clr_utils.experiments.sweeps.suite import load_suite
from clr_utils.experiments.sweeps.sweep import plan

SUITE = """
runs:
  - benchmark: starter
    method: [linear, sgd]
    backbone: gem-resnet18
    blocks: [1, 1]
    size: 16
    epochs: 1
    tasks: 2
    limit: 32
    lr: 1e-3
"""


LONGER = SUITE.replace("[linear, sgd]", "[sgd, espn]").replace("tasks: 2", "tasks: 5")
LONGER = LONGER.replace("limit: 32", "limit: 256\n    batch_size: 16")


SAVING_EVERY_TASK = (
    "from clr_utils.experiments import checkpoint; checkpoint.SECONDS = 0;"
    "from clr_utils.cli import main; main()"
)


def results(folder):
    return {record["id"]: record["loss_matrix"] for record in load_records(folder)}


def start(*arguments):
    command = [
        sys.executable,
        "-c",
        SAVING_EVERY_TASK,
        "sweep",
        "suite.yml",
        "--device",
        "cpu",
        *arguments,
    ]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def wait_for(condition):
    for _ in range(12_000):
        if condition():
            return
        time.sleep(0.01)
    raise TimeoutError


def test_a_sweep_plans_stops_and_resumes(clr, tmp_path, monkeypatch):
    (tmp_path / "suite.yml").write_text(SUITE)
    assert clr("sweep suite.yml --dry-run")[1].endswith("0 done, 2 to do, 0 failed\n")
    assert not (tmp_path / "runs").exists()

    with monkeypatch.context() as patch:
        # The clock gains a minute with each task, so time runs out within the second run.
        stage, minutes = runner._stage, []
        patch.setattr(runner, "_stage", lambda *a: minutes.append(1) or stage(*a))
        patch.setattr(runner.time, "time", lambda: 60 * len(minutes))
        assert clr("sweep suite.yml --minutes 2.5")[1].endswith("1 done, 1 to do, 0 failed\n")
        assert len(minutes) == 3
        assert clr("sweep suite.yml --dry-run")[1].endswith("1 done, 1 to do, 0 failed\n")
        assert clr("sweep suite.yml")[1].endswith("2 done, 0 to do, 0 failed\n")
        assert len(minutes) == 4
    assert {record["settings"]["lr"] for record in load_records("runs")} == {0.001}


def test_a_sweep_goes_on_past_a_failure(clr, tmp_path):
    suite = SUITE.replace("[linear, sgd]", "espn\n    budget: [0.01, 0.5]")
    (tmp_path / "suite.yml").write_text(suite)
    status, output = clr("sweep suite.yml")
    assert status == 1 and output.endswith("1 done, 0 to do, 1 failed\n")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs", "epoch", "runs entry 1: Unknown setting 'epoch'. Did you mean 'epochs'?"),
        ("runs", "run", "Did you mean 'runs'?"),
        ("limit", "size", "line 10: size is repeated"),
        ("1e-3", "", "lr has no value"),
        ("    size", "\tsize", "line 7"),
        ("method:", "metod:", "needs the key method. Is 'metod' that?"),
        (SUITE, "", "list of runs"),
    ],
)
def test_a_bad_suite_stops_before_any_work(old, new, message, clr, tmp_path):
    (tmp_path / "suite.yml").write_text(SUITE.replace(old, new))
    assert message in clr("sweep suite.yml")[0]
    assert not (tmp_path / "runs").exists()


def test_a_dry_run_forecasts_from_the_arithmetic(clr, tmp_path):
    (tmp_path / "suite.yml").write_text(SUITE.replace("epochs: 1", "epochs: 4"))
    assert "Training will take roughly" in clr("sweep suite.yml --dry-run")[1]
    linear, sgd = map(training_flops, load_suite("suite.yml"))
    assert sgd == 12 * linear > 0


def test_the_summary_has_means_and_spreads_over_seeds(clr, tmp_path):
    (tmp_path / "suite.yml").write_text(SUITE + "    seed: [0, 1, 2]\n")
    output = clr("sweep suite.yml")[1]
    with Path("runs/suite.summary.csv").open(encoding="utf-8-sig") as file:
        _, sgd = csv.DictReader(file)
    scores = [record["average_accuracy"] for record in load_records("runs", method="sgd")]
    expected = ("3", f"{fmean(scores):.2f}", f"{stdev(scores):.2f}")
    assert (sgd["seeds"], sgd["accuracy"], sgd["accuracy_sd"]) == expected
    assert "accuracy_sd" in output


def test_a_folders_name_stays_text(clr, tmp_path):
    for task in ("birds", "trees"):
        write_folders(tmp_path / "=1+1\x1b[2J" / task, {"": {"a": 5, "b": 5}})
    Path("suite.yml").write_text(SUITE.replace("starter", '"=1+1\\e[2J"'))
    status, output = clr("sweep suite.yml")
    assert status == 0 and "\x1b" not in output
    assert "\n'=1+1" in Path("runs/suite.summary.csv").read_text("utf-8-sig")
    assert as_csv([["-2.00", "-2+3", " @x"]]).endswith(b"-2.00,'-2+3,' @x\r\n")


def test_killed_and_rival_sweeps_give_an_undisturbed_sweeps_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("suite.yml").write_text(LONGER)
    straight, killed = start("--runs", "straight"), start()
    wait_for(lambda: list(Path("runs").glob("*.json")) and list(Path("runs").rglob("model.json")))
    killed.kill()
    killed.communicate()
    (finished,) = Path("runs").glob("*.json")
    written = finished.stat().st_mtime_ns
    rivals = [start(), start()]
    for sweep in (straight, *rivals):
        assert sweep.communicate()[0].endswith("2 done, 0 to do, 0 failed\n")
    assert results("runs") == results("straight")
    assert finished.stat().st_mtime_ns == written


def test_workers_share_out_the_hardware():
    first, second = local.shares(2, 9, ["4", "7"])
    assert (first["OMP_NUM_THREADS"], second["OMP_NUM_THREADS"]) == ("4", "4")
    assert (first["CUDA_VISIBLE_DEVICES"], second["CUDA_VISIBLE_DEVICES"]) == ("4", "7")
    with pytest.raises(UserError, match="1 at most"):
        local.shares(2, 8, ["0"])
    with pytest.raises(UserError, match="8 at most"):
        local.shares(9, 8, [])


def test_parallel_jobs_each_get_their_threads(clr, monkeypatch):
    Path("suite.yml").write_text(SUITE)
    monkeypatch.setattr(local, "hardware", lambda device: (2, []))
    assert clr("sweep suite.yml --jobs 2 --device cpu")[0] == 0
    assert [r["hardware"].endswith(", 1 thread") for r in load_records("runs")] == [True, True]


def test_a_worker_that_dies_fails_only_its_own_job(tmp_path, monkeypatch):
    (tmp_path / "fragile.py").write_text(
        "import os\ndef work(planned):\n    return planned if planned.job else os._exit(1)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    from fragile import work

    outcomes = local.in_parallel(work, [Outcome(0, "to do"), Outcome(1, "done")], [{}])
    assert [outcome.status for outcome in outcomes] == ["failed", "done"]


def test_a_grid_of_notebooks(clr, tmp_path):
    cells = [nbformat.v4.new_code_cell(code) for code in ("lr = 1.0", "print(repr(1 / lr))")]
    cells[0].metadata["tags"] = ["parameters"]
    kernel = {"name": "python3", "language": "python", "display_name": "Python 3"}
    nbformat.write(
        nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), "n.ipynb"
    )
    suite = "notebooks:\n  - {notebook: n.ipynb, lr: [0, 1e-3]}\n"
    Path("suite.yml").write_text(suite.replace("lr", "lrr"))
    assert "Did you mean 'lr'?" in clr("sweep suite.yml")[0]

    Path("suite.yml").write_text(suite)
    status, output = clr("sweep suite.yml")
    assert status == 1 and output.endswith("1 done, 0 to do, 1 failed\n")
    done, failed = sorted(Path("runs/notebooks").iterdir(), key=lambda file: len(file.name))
    assert nbformat.read(done, 4).cells[-1].outputs[0].text == "1000.0\n"
    assert "ZeroDivisionError" in failed.read_text() and str(tmp_path) not in done.read_text()
    assert clr("sweep suite.yml --dry-run")[1].endswith("1 done, 1 to do, 0 failed\n")


def test_a_pre_empted_job_resumes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("suite.yml").write_text(
        LONGER.replace("[sgd, espn]", "espn").replace("epochs: 1", "epochs: 6")
    )
    executor, runs = submitit.LocalExecutor("logs"), Path("runs")
    executor.update_parameters(timeout_min=10)
    Path("hasty.py").write_text(
        "from clr_utils.experiments import checkpoint\n"
        "from clr_utils.experiments.sweeps import jobs\n"
        "def carry_out(*a, **k):\n    checkpoint.SECONDS = 0\n    return jobs.carry_out(*a, **k)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    work = slurm.Resumable(partial(import_module("hasty").carry_out, runs=runs, device="cpu"))
    job = executor.submit(work, *plan("suite.yml", runs))
    wait_for(lambda: list(runs.rglob("model.json")))
    (task,) = psutil.Process(int(job.job_id)).children()
    task.send_signal(signal.SIGUSR2)  # what Slurm sends before it takes the node
    assert job.result().status == "done"
    assert "Requeued job" in job.stdout()
    assert len(load_records(runs)[0]["accuracy_matrix"]) == 5


def test_jobs_go_through_an_executor_as_one_array(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("suite.yml").write_text(SUITE)
    work, runs = partial(carry_out, runs=Path("runs"), device="cpu"), Path("runs")
    work(plan("suite.yml", runs)[0])
    executor = submitit.LocalExecutor("logs")
    outcomes = slurm.on_cluster(work, plan("suite.yml", runs), executor)
    assert [outcome.status for outcome in outcomes] == ["done", "done"]
    assert len(list(Path("logs").glob("*_submitted.pkl"))) == 1


def test_slurm_missing_is_said(clr, monkeypatch):
    Path("suite.yml").write_text(SUITE)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert "not on the PATH" in clr("sweep suite.yml --slurm")[0]
    assert "needs --slurm" in clr("sweep suite.yml --sbatch partition=gpu")[0]


def test_a_login_node_without_a_gpu_sees_that_jobs_are_done(clr, monkeypatch):
    Path("suite.yml").write_text(SUITE)
    clr("sweep suite.yml")
    monkeypatch.setattr(slurm, "executor_for", lambda *_: None)
    status, output = clr("sweep suite.yml --slurm --device cuda")
    assert status == 0 and output.endswith("2 done, 0 to do, 0 failed\n")


def test_fetch_gets_each_benchmark_and_backbone_once_and_trains_nothing(clr, monkeypatch):
    asked = []
    monkeypatch.setattr(fetch, "load_benchmark", lambda name, tasks: asked.append((name, tasks)))
    monkeypatch.setattr(fetch, "load_backbone", lambda name, _: asked.append(name))
    chapter = Path(__file__).parents[1] / "notebooks" / "04_clr_cifar100.ipynb"
    Path("suite.yml").write_text(
        "runs:\n- {benchmark: domains-14, method: [clr, supsup], backbone: resnet50, tasks: [2, 3]}"
        f"\nnotebooks:\n- {{notebook: {chapter}, profile: laptop}}"
    )
    assert clr("fetch suite.yml")[0] == 0 and not Path("runs").exists()
    assert asked == [("domains-14", 3), ("starter", 5), ("cifar100-10", 10), "resnet50", "resnet18"]


def test_a_bare_machine_trains_without_the_books_libraries(tmp_path):
    absent = [
        "platformdirs",
        "seaborn",
        "papermill",
        "nbformat",
        "IPython",
        "matplotlib",
        "pandas",
    ]
    write_folders(tmp_path / "tasks" / "a", {"": {"a": 5, "b": 5}})
    (suite := tmp_path / "suite.yml").write_text(
        SUITE.replace("starter", str(tmp_path / "tasks")).replace("tasks: 2", "tasks: 1")
    )
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); {SAVING_EVERY_TASK}"
    arguments = ["sweep", suite, "--runs", tmp_path / "runs"]
    result = python("-c", program, *arguments, CLR_CACHE="", XDG_CACHE_HOME=str(tmp_path))
    assert result.returncode == 0, result.stderr
    assert list(tmp_path.glob("clr_utils/decoded/*.pixels"))
