"""Errors that the user can fix."""

from collections.abc import Collection
from difflib import get_close_matches


class UserError(ValueError):
    """A mistake in the input. The command prints its message without a traceback."""


class OutOfTime(Exception):
    """A sweep's deadline passed between two tasks. The run goes on from there next time."""


def suggestion(name: object, valid: Collection[str]) -> str:
    """A sentence offering the nearest valid name, or nothing when none is near."""
    near = get_close_matches(str(name).lower(), valid, n=1)
    return f" Did you mean {near[0]!r}?" if near else ""


def check_name(kind: str, name: object, valid: Collection[str]) -> None:
    """Refuse a name that is not among the valid ones, and list them."""
    if not isinstance(name, str) or name not in valid:
        choices = ", ".join(valid) or "none yet"
        raise UserError(f"Unknown {kind} {name!r}.{suggestion(name, valid)}\nValid: {choices}.")


def first_line(error: BaseException) -> str:
    """The gist of a library's error, short enough to quote in one of ours."""
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
