"""Writes files safely: whole or not at all, and never over one of the inputs."""

import os
import shutil
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from msvdtr_tf.errors import UserError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn an OSError, such as a full disk, into a UserError that names `path`."""
    try:
        yield
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`, with the same ending, and rename it on success."""
    partial = _unique_beside(path, path.suffix)
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            yield partial
            _flush(partial)
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def atomic_folder(folder: Path, draft: Path | None = None) -> Iterator[Path]:
    """Yield a hidden folder to fill, and rename it to `folder`, which must be absent or empty.

    A caller that holds a lock can give the hidden folder a fixed name, `draft`, so that one left by
    a killed process is cleared. An OSError is passed on unchanged.
    """
    draft = draft or _unique_beside(folder)
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        yield draft
        for path in filter(Path.is_file, draft.rglob("*")):
            _flush(path)
        draft.replace(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def atomic_files(folder: Path, draft: Path) -> Iterator[None]:
    """Make the folder `draft` to be filled with files, and move all of them or none to `folder`.

    The caller holds a lock, and has checked that `folder` has no files of the same names.
    """
    moved = []
    try:
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        yield
        for path in sorted(draft.iterdir()):
            _flush(path)
            moved.append(path.replace(folder / path.name))
    except BaseException:
        for path in moved:
            path.unlink()
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def write_bytes(path: Path, content: bytes) -> None:
    with atomic_path(path) as partial:
        partial.write_bytes(content)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def _unique_beside(path: Path, ending: str = "") -> Path:
    return path.with_name(f".partial-{uuid.uuid4().hex[:12]}{ending}")


def _flush(path: Path) -> None:
    """Force a file onto the disk, so that a power cut after renaming cannot leave it empty."""
    with path.open("rb") as written:
        os.fsync(written.fileno())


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


def cache_folder() -> Path:
    """Return $MSVDTR_CACHE, or else this program's folder in the user's cache."""
    chosen = os.environ.get("MSVDTR_CACHE")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("msvdtr-tf")
