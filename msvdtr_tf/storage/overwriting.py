"""The check that keeps a command from writing over what it reads."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msvdtr_tf.errors import UserError


def refuse_overwrite(
    outputs: Iterable[str | Path | None], inputs: Iterable[str | Path | None]
) -> None:
    """Refuse to write a file that is also an input, under whatever name or link.

    Args:
        outputs: The files that are about to be written. None is skipped.
        inputs: The files that are read, with `-` for standard input. A folder stands for every
            file in it. They are only looked at if an output already exists.

    Raises:
        UserError: If an output is one of the inputs.
    """
    existing = [Path(path) for path in outputs if path and Path(path).is_file()]
    for source in filter(None, inputs if existing else ()):
        for output in existing:
            if _holds(source, output):
                name = "standard input" if source == "-" else source
                raise UserError(
                    f"Writing {output} would replace an input ({name}). Choose another name."
                )


def _holds(source: str | Path, output: Path) -> bool:
    with suppress(OSError, ValueError):  # a missing input is reported when it is read
        found = os.fstat(sys.stdin.fileno()) if source == "-" else Path(source).stat()
        places = [output, *output.resolve().parents]
        return any(os.path.samestat(found, place.stat()) for place in places)
    return False
