"""The errors that a user can mend."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in a user's files or arguments. The message names the cause and how to fix it.

    A message names a parameter in backticks, as `n_best` or `format='plain'`. The command line
    shows the matching flag in its place.
    """


def name_some(names: Iterable[str], limit: int = 5) -> str:
    """List the first few names for a message, and count the rest."""
    listed = list(names)
    shown = ", ".join(listed[:limit])
    return shown if len(listed) <= limit else f"{shown} and {len(listed) - limit} more"


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest known name, or all of them."""
    choices = sorted(known)
    close = difflib.get_close_matches(name, choices, n=1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(choices)}."
