import json

import pytest
from conftest import python

from clr_utils import load_records
from clr_utils.experiments import runner
from clr_utils.experiments.sweeps.suite import BUILT_IN, load_suite

SMALL = "--backbone gem-resnet18 --size 16 --epochs 1 --tasks 2 --set width=8 --set limit=32"


def test_run_then_results(clr):
    status, output = clr(f"run starter --method sgd {SMALL} --json")
    record = json.loads(output)
    assert status == 0 and record["settings"]["width"] == 8
    assert clr("results --runs runs --json") == (0, output)
    assert f"{record['average_accuracy']:.2f}" in clr("results --runs runs")[1]
    assert clr(f"{record['command'].removeprefix('clr')} --json") == (0, output)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run cifar100-10 --method crl", "Valid: clr, bn-only"),
        ("run cifar100", "Valid: starter, cifar100-10"),
        ("run cifar100-10 --set learning_rate=1", "batch_size, optimizer, lr"),
        ("run cifar100-10 --set epoch=1", "Did you mean 'epochs'?"),
        ("run cifar100-10 --set recipe=mine", "Valid: default, authors"),
        ("run cifar100-10 --set pool=max", "Unknown setting 'pool'"),
        ("run cifar100-10 --backbone resnet-18", "Did you mean 'resnet18'?"),
        ("run cifar100-10 --set lr=fast", "lr must be a number"),
        ("run cifar100-10 --set lr=nan", "lr must be a number"),
        ("run cifar100-10 --set batch_size=2.5", "a whole number"),
        ("run cifar100-10 --set flip=maybe", "true or false"),
        ("run cifar100-10 --set lr", "KEY=VALUE"),
        ("run cifar100-10 --size 100000", "from 16 to 1024"),
        ("run cifar100-10 --tasks 11", "has 10 tasks"),
        ("run cifar100-10 --epochs 1 --set epochs=2", "given twice"),
        ("run starter --device tpu", "cpu"),
        ("sweep desktop", "Valid: laptop, paper"),
        ("results --runs nowhere", "no folder"),
    ],
)
def test_mistakes_stop_at_once_in_two_lines(line, message, clr, tmp_path):
    status, output = clr(line)
    assert message in status and len(status.splitlines()) <= 2
    assert output == "" and not list(tmp_path.iterdir())


def test_reading_records_needs_no_torch():
    result = python("-X", "importtime", "-m", "clr_utils", "results")
    assert result.returncode == 0 and "cifar100-10" in result.stdout
    assert "torch" not in result.stderr


def test_progress_goes_to_standard_error(tmp_path, monkeypatch):
    monkeypatch.delenv("TQDM_DISABLE")
    result = python(
        "-m", "clr_utils", "run", "starter", *SMALL.split(), "--runs", tmp_path, "--json"
    )
    assert json.loads(result.stdout)["tasks"] == 2
    assert "left, task 2 of 2" in result.stderr and "Warning" not in result.stderr
    assert "leaked" not in result.stderr


def test_every_reference_record_is_in_a_suite_and_its_command_asks_for_it(clr, monkeypatch):
    in_suites = [request for suite in BUILT_IN for request in load_suite(suite)]
    for record in load_records():
        assert any(request.matches(record) for request in in_suites), record["command"]
        asked = []
        monkeypatch.setattr(runner, "execute", lambda r, *_, a=asked, x=record: a.append(r) or x)
        clr(record["command"].removeprefix("clr"))
        assert asked[0].matches(record), record["command"]
