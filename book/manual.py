"""The parts of the manual that are generated from the code."""

import ast
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import fields
from itertools import pairwise
from typing import Annotated, Any, Literal, get_args, get_origin

from typer.testing import CliRunner

from clr_utils._util.tables import markdown
from clr_utils.cli import COMMANDS, app
from clr_utils.config import OWN_DATA, Config
from clr_utils.data.benchmarks import Selection
from clr_utils.experiments.tables import spelling
from clr_utils.methods import METHODS, method_class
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


def _default(name: str, fallback: Any, methods: Sequence[str]) -> str:
    """The value that these methods take, each on its own backbone. Exceptions are named."""
    takers: dict[str, list[str]] = {}
    for method in methods:
        takers.setdefault(spelling(Config.resolve(method, {}).settings[name]), []).append(method)
    if not takers:
        return "" if fallback is None else f"`{spelling(fallback)}`"
    usual, *others = sorted(takers, key=lambda value: -len(takers[value]))
    listed = (f"`{value}` for `{'`, `'.join(takers[value])}`" for value in others)
    alone = f" for `{takers[usual][0]}`" if others and len(takers[usual]) == 1 else ""
    return "; ".join([f"`{usual}`{alone}", *listed])


def settings_table(kind: Any, methods: Sequence[str] = ()) -> str:
    """The settings that a dataclass itself declares, each with the string that follows it."""
    declared = {field.name: field for field in fields(kind)}
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    rows = []
    for line, following in pairwise(definition.body):
        field = isinstance(line, ast.AnnAssign) and declared.get(ast.unparse(line.target))
        if field and isinstance(following, ast.Expr):
            meaning = f"{ast.literal_eval(following.value)} ({_allowed(field.type)})"
            rows.append((f"`{field.name}`", _default(field.name, field.default, methods), meaning))
    return markdown(["Setting", "Default", "Meaning"], rows)


def command_help(command: str) -> str:
    result = CliRunner().invoke(app, [command, "--help"], prog_name="clr", terminal_width=74)
    return f"```text\n{result.output}```"


def method_settings() -> str:
    """A table for each class of settings beyond the common ones, under the methods that take it."""
    takers: dict[type, list[str]] = {}
    for method in METHODS:
        lineage = method_class(method).Settings.__mro__
        for kind in reversed(lineage[: lineage.index(Training)]):
            takers.setdefault(kind, []).append(method)
    return "\n\n".join(
        f"**For `{'`, `'.join(methods)}`:**\n\n{settings_table(kind, methods)}"
        for kind, methods in takers.items()
    )


def _spelled(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"`{name}={spelling(value)}`" for name, value in settings.items())


def method_defaults() -> str:
    """Where each method's defaults differ from those in the table of common settings."""
    rows, common = [], Training().as_json()
    for method in METHODS:
        own, fixed = Config.resolve(method, {}).settings, method_class(method).fixed
        changed = {k: own[k] for k, value in common.items() if own[k] != value and k not in fixed}
        if changed or fixed:
            rows.append((f"`{method}`", _spelled(changed), _spelled(fixed)))
    return markdown(["Method", "Defaults", "Cannot be changed"], rows)


def manual() -> dict[str, str]:
    tables = {f"settings_{k.__name__}": settings_table(k) for k in (Training, Selection, Shape)}
    helps = {f"help_{command.__name__}": command_help(command.__name__) for command in COMMANDS}
    return (
        tables
        | helps
        | {
            "method_settings": method_settings(),
            "method_defaults": method_defaults(),
            "own_defaults": ", ".join(f"`{name}={value:g}`" for name, value in OWN_DATA.items()),
            "skill_table": skill_table(),
        }
    )
