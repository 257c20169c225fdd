"""The `clr` command. Results go to standard output, and progress to standard error."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from clr_utils.errors import UserError
from clr_utils.methods import METHODS
from clr_utils.training.memory import keep_freed_memory

app = typer.Typer(
    help="Continual learning: run methods on benchmarks and read their records.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

Runs = Annotated[Path, typer.Option(metavar="DIR", help="The folder of run records.")]
Device = Annotated[str | None, typer.Option(help="cuda, mps or cpu.  [default: the best at hand]")]
AsJson = Annotated[bool, typer.Option("--json", help="Print each record as a line of JSON.")]


@app.command()
def run(
    benchmark: Annotated[
        str, typer.Argument(help="starter, cifar100-10, cifar100-20 or cifar100-20-random.")
    ],
    method: Annotated[str, typer.Option(help=f"{', '.join(METHODS)}.")] = "clr",
    backbone: Annotated[str | None, typer.Option(help="A name or a weights file.")] = None,
    size: Annotated[int | None, typer.Option(help="The side of an image, in pixels.")] = None,
    epochs: Annotated[float | None, typer.Option(help="Passes over each task.")] = None,
    tasks: Annotated[int | None, typer.Option(help="Use only the first so many tasks.")] = None,
    seed: Annotated[int | None, typer.Option(help="[default: 0]")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Any other setting. May be repeated."),
    ] = None,
    runs: Runs = Path("runs"),
    device: Device = None,
    as_json: AsJson = False,
) -> None:
    """Run a method on a benchmark. An interrupted run goes on; a finished one is not repeated."""
    from clr_utils.experiments.request import Request

    given = {"backbone": backbone, "size": size, "epochs": epochs, "tasks": tasks, "seed": seed}
    choices = {name: value for name, value in given.items() if value is not None}
    choices = _pairs("--set", settings, choices)
    request = Request.of(benchmark, method, **choices)

    from clr_utils.experiments.runner import execute

    _show([execute(request, runs, device)], as_json)


@app.command()
def results(
    runs: Annotated[
        Path | None, typer.Option(metavar="DIR", help="[default: the reference records]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List the project's reference records, or those in a folder."""
    from clr_utils.experiments.records import load_records

    order = ("benchmark", "split", "method", "backbone", "size", "epochs", "command")
    _show(sorted(load_records(runs), key=lambda record: [record[key] for key in order]), as_json)


@app.command()
def sweep(
    suite: Annotated[str, typer.Argument(help="laptop, paper, search or a YAML file.")],
    runs: Runs = Path("runs"),
    minutes: Annotated[
        float | None, typer.Option(min=0, help="Start no task after this long.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the jobs and forecast their time.")
    ] = False,
    jobs: Annotated[int | None, typer.Option(min=1, help="Run this many jobs at once.")] = None,
    slurm: Annotated[bool, typer.Option("--slurm", help="Send the jobs to Slurm.")] = False,
    sbatch: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="An option for sbatch. May be repeated."),
    ] = None,
    device: Device = None,
) -> None:
    """Carry out a suite of runs and notebooks, skipping what is finished."""
    from clr_utils.sweeps import sweep as sweeps

    if sbatch and not slurm:
        raise UserError("--sbatch needs --slurm.")
    options = _pairs("--sbatch", sbatch, {}) if slurm else None
    if dry_run:
        sweeps.dry_run(suite, runs, device)
    elif not sweeps.sweep(suite, runs, device, minutes, jobs, options):
        raise typer.Exit(1)


def _pairs(option: str, pairs: list[str] | None, given: dict[str, Any]) -> dict[str, Any]:
    """`given`, with each KEY=VALUE added."""
    for pair in pairs or ():
        name, equals, value = (part.strip() for part in pair.partition("="))
        name = name.replace("-", "_")
        if not equals:
            raise UserError(f"{option} takes KEY=VALUE, not {pair!r}.")
        if name in given:
            raise UserError(f"{name} is given twice.")
        given = given | {name: value}
    return given


def _show(records: list[dict], as_json: bool) -> None:
    from clr_utils.experiments.tables import results_table

    for line in map(json.dumps, records) if as_json else [results_table(records)]:
        print(line)


def main() -> None:
    keep_freed_memory()
    try:
        app(prog_name="clr")
    except (UserError, OSError) as error:
        sys.exit(str(error))
