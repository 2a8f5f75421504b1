"""Files and folders that one process makes, once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.atomic import atomic_folder, writing


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill, and rename it to `folder`, which must be absent or empty."""
    folder = folder.resolve()
    with exclusively(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} already exists and is left as it is. Choose another --out.")
        with atomic_folder(folder, folder.with_name(f".partial-{folder.name}")) as draft:
            yield draft


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Keep other processes from making `path`, and report a failed write as the user's to mend."""
    lock = FileLock(path.with_name(f".{path.name}.lock"), blocking=False)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout as error:
            raise UserError(f"Another process is making {path}. Wait for it to end.") from error
        try:
            yield
        finally:
            with suppress(OSError):  # it would be litter in the user's folder
                Path(lock.lock_file).unlink()
            lock.release()
