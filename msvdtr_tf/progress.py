"""Progress bars. They appear only on a terminal, and only if the package logs at level INFO."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_hidden = ContextVar("hidden", default=False)


def progress_bar(
    items: Iterable[Any] | None,
    description: str,
    unit: str,
    total: int | None = None,
    layout: str | None = None,
) -> tqdm:
    """Wrap `items` in a bar on standard error; pass None to advance the bar with `update`."""
    return tqdm(
        items,
        desc=description,
        unit=unit,
        total=total,
        unit_scale=unit == "B",
        bar_format=layout,
        leave=False,
        disable=None if shows_progress() else True,  # None: only on a terminal
    )


def shows_progress() -> bool:
    return logging.getLogger("msvdtr_tf").isEnabledFor(logging.INFO) and not _hidden.get()


@contextmanager
def hidden_progress() -> Iterator[None]:
    """Hide the progress of the steps inside, for a caller that shows its own."""
    token = _hidden.set(True)
    try:
        yield
    finally:
        _hidden.reset(token)
