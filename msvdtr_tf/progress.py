"""Progress bars. They appear only on a terminal, and only if the package logs at level INFO."""

import logging
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(
    items: Iterable[Any] | None, description: str, unit: str, total: int | None = None
) -> tqdm:
    """Wrap `items` in a bar on standard error; pass None to advance the bar with `update`."""
    wanted = logging.getLogger("msvdtr_tf").isEnabledFor(logging.INFO)
    return tqdm(
        items,
        desc=description,
        unit=unit,
        total=total,
        unit_scale=unit == "B",
        leave=False,
        disable=None if wanted else True,  # None: only on a terminal
    )
