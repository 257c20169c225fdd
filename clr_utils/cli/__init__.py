"""The `clr` command. Results go to standard output, and progress to standard error.

Each subcommand imports what it needs only when it is run, so that the quick ones start at once.
"""

import gc
import sys
from collections.abc import Callable

import typer

from clr_utils._util.errors import UserError, printable, printable_lines
from clr_utils.cli import models, runs

app = typer.Typer(
    help="Continual learning: on your own images, and on the papers' benchmarks.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
COMMANDS: list[Callable[..., None]] = [models.learn, models.evaluate, models.predict, models.export]
COMMANDS += [
    models.add,
    models.tasks,
    models.remove,
    runs.run,
    runs.results,
    runs.sweep,
    runs.fetch,
]
for command in COMMANDS:
    app.command()(command)


def main() -> None:
    # Importing torch makes very many lasting objects. By default the collector goes through them
    # again and again. It must still run at exit, or Triton's bindings print a list of leaks.
    gc.set_threshold(100_000)
    try:
        app(prog_name="clr")
    except UserError as error:
        sys.exit(printable_lines(error))
    except OSError as error:
        sys.exit(printable(f"{error.filename}: {error.strerror}." if error.filename else error))
