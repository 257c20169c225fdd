"""Suites: YAML lists of runs, in which a list of values stands for a run with each."""

import math
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from clr_utils.errors import UserError, check_name, first_line
from clr_utils.experiments.request import Request

BUILT_IN = {file.stem: file for file in sorted(Path(__file__).with_name("suites").glob("*.yml"))}
MOST_RUNS = 10_000


class _Loader(yaml.SafeLoader):
    """Refuses a key given twice, of which YAML would silently keep the last."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for index, (key, _) in enumerate(node.value):
            if key.value in keys[:index]:
                raise yaml.MarkedYAMLError(None, None, f"{key.value} is repeated", key.start_mark)
        return super().construct_mapping(node, deep)


def load_suite(name: str) -> list[Request]:
    """Every run of a built-in suite or a suite file, in order, each checked and listed once."""
    file = BUILT_IN.get(name, Path(name))
    if not file.is_file():
        check_name("suite or suite file", name, BUILT_IN)
    try:
        suite = yaml.load(file.read_bytes(), _Loader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise UserError(f"{name}, line {line}: {error.problem}.") from error
    except yaml.YAMLError as error:
        raise UserError(f"{name} is not UTF-8 text: {first_line(error)}.") from error
    for key in suite if isinstance(suite, dict) else ():
        check_name("key", key, ["runs"])
    if not isinstance(suite, dict) or not isinstance(suite.get("runs"), list) or not suite["runs"]:
        raise UserError(f"{name} must have the key runs, with a list of runs under it.")
    requests: dict[str, Request] = {}
    for number, row in enumerate(suite["runs"], 1):
        try:
            for request in _expand(row):
                requests.setdefault(repr(request.as_json()), request)
        except UserError as error:
            raise UserError(f"{name}, entry {number}: {error}") from error
    return list(requests.values())


def _expand(row: Any) -> list[Request]:
    if not isinstance(row, dict) or not {"benchmark", "method"} <= row.keys():
        raise UserError("Each entry needs the keys benchmark and method.")
    options = {str(k): v if isinstance(v, list) else [v] for k, v in row.items()}
    if empty := [key for key, values in options.items() if values in ([], [None])]:
        raise UserError(f"{empty[0]} has no value.")
    if math.prod(map(len, options.values())) > MOST_RUNS:
        raise UserError(f"An entry may expand to {MOST_RUNS:,} runs at most.")
    # A network's blocks are a list themselves; only a list of lists is a grid of them.
    if all(isinstance(count, int) for count in options.get("blocks", [None])):
        options["blocks"] = [options["blocks"]]
    grid = (dict(zip(options, values, strict=True)) for values in product(*options.values()))
    return [Request.of(run.pop("benchmark"), run.pop("method"), **run) for run in grid]
