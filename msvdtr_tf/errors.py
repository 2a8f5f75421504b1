"""The exception for problems that a user can fix, and helpers for wording its messages."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A problem with the user's files or arguments. The message says how to fix it.

    Messages name parameters in backticks, as in `n_best` or `format='plain'`. The command line
    shows the matching flags instead, and exits with status 2.
    """


def name_some(names: Iterable[str], limit: int = 5) -> str:
    """List the first few names for a message, and count the rest."""
    listed = list(names)
    shown = ", ".join(listed[:limit])
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit} more"


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that suggests the closest known name, or else lists them all."""
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices)}."
