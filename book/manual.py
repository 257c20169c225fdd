"""The parts of the manual that are generated from the code."""

import ast
import inspect
from dataclasses import fields
from itertools import pairwise
from typing import Annotated, Any, Literal, get_args, get_origin

from typer.testing import CliRunner

from clr_utils.cli import app
from clr_utils.data.benchmarks import Selection
from clr_utils.methods.clr import CLRSettings
from clr_utils.methods.espn import EspnSettings
from clr_utils.methods.packnet import PackSettings
from clr_utils.models.vresnet import Shape
from clr_utils.training.settings import Training
from data_scripts.skill_table import skill_table


def _allowed(kind: Any) -> str:
    options = get_args(kind)
    if get_origin(kind) is Literal:
        return ", ".join(f"`{option}`" for option in options)
    if get_origin(kind) is Annotated:
        limits = options[1]
        return f"{limits.low} to {limits.high}" if limits.high < 1e9 else f"{limits.low} or more"
    return _allowed(options[0]) if options else "`true`, `false`"


def settings_table(kind: Any) -> str:
    """The settings that a dataclass itself declares, each with the string that follows it."""
    declared = {field.name: field for field in fields(kind)}
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    rows = ["| Setting | Default | Meaning |", "|---|---|---|"]
    for line, following in pairwise(definition.body):
        if isinstance(line, ast.AnnAssign) and isinstance(following, ast.Expr):
            field, meaning = declared[ast.unparse(line.target)], ast.literal_eval(following.value)
            default = "" if field.default is None else f"`{str(field.default).lower()}`"
            rows.append(f"| `{field.name}` | {default} | {meaning} ({_allowed(field.type)}) |")
    return "\n".join(rows)


def command_help(command: str) -> str:
    result = CliRunner().invoke(app, [command, "--help"], prog_name="clr", terminal_width=80)
    return f"```text\n{result.output}```"


def manual() -> dict[str, str]:
    kinds = (Training, Selection, Shape, CLRSettings, PackSettings, EspnSettings)
    tables = {f"settings_{kind.__name__}": settings_table(kind) for kind in kinds}
    tables["skill_table"] = skill_table()
    return tables | {f"help_{name}": command_help(name) for name in ("run", "results", "sweep")}
