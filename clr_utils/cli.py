"""The `clr` command. Results go to standard output, and progress to standard error."""

import sys
from collections.abc import Callable

import typer

from clr_utils.commands import models, runs
from clr_utils.errors import UserError
from clr_utils.training.memory import keep_freed_memory

app = typer.Typer(
    help="Continual learning: on your own images, and on the papers' benchmarks.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
COMMANDS: list[Callable[..., None]] = [models.learn, models.evaluate, models.predict, models.export]
COMMANDS += [models.add, models.tasks, models.remove, runs.run, runs.results, runs.sweep]
for command in COMMANDS:
    app.command()(command)


def main() -> None:
    keep_freed_memory()
    try:
        app(prog_name="clr")
    except (UserError, OSError) as error:
        sys.exit(str(error))
