"""Numbered versions of a model, each of which appears whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.atomic import atomic_folder
from msvdtr_tf.storage.locks import file_lock

# Neither is a number, so a server that watches the folder passes them over.
_DRAFT, _LOCK = ".unfinished", ".export-lock"


@contextmanager
def new_version(base: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a hidden folder to fill, and the next version's path, which it gets on success.

    Exports to one folder take turns, so a draft that is found there was left by a killed one.
    """
    try:
        if (base / "saved_model.pb").exists():
            raise UserError(
                f"{base} is one version of a model. Give --out the folder that holds the versions."
            )
        with file_lock(base / _LOCK):
            numbers = [int(path.name) for path in base.iterdir() if path.name.isdecimal()]
            version = base / str(max(numbers, default=0) + 1)
            with atomic_folder(version, base / _DRAFT) as draft:
                yield draft, version
    except OSError as error:
        raise UserError(f"Cannot write to {base}: {error.strerror or error}.") from error
