"""File locks that keep processes from writing to the same place at once.

The system frees a lock when its process dies.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.atomic import atomic_files, atomic_folder, writing


@contextmanager
def file_lock(lock_file: Path, *, wait: bool = True) -> Iterator[bool]:
    """Hold a lock for the length of a `with` block.

    Args:
        lock_file: The file that stands for the lock. It and its folder are made if need be.
        wait: Whether to wait for another process that holds the lock.

    Yields:
        Whether this process holds the lock, which it always does with `wait`.

    Raises:
        UserError: If the lock file cannot be made.
    """
    lock = FileLock(lock_file, blocking=wait)
    try:
        lock_file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        pass
    except OSError as error:
        raise UserError(f"Cannot write to {lock_file.parent}: {error.strerror}.") from error
    try:
        yield lock.is_locked
    finally:
        lock.release()


def claim(path: Path, wait: bool = True) -> AbstractContextManager[bool]:
    """Return a `file_lock` on a hidden file beside `path`, which need not exist yet."""
    return file_lock(_lock_file_beside(path), wait=wait)


@contextmanager
def exclusively(path: Path, lock_file: Path | None = None) -> Iterator[None]:
    """Keep other processes from making `path`, and leave no lock file behind.

    Args:
        path: The file or folder to make.
        lock_file: Where the lock is kept. By default it is a hidden file beside `path`.

    Raises:
        UserError: If another process is making `path`, or if a write in the block fails.
    """
    lock_file = lock_file or _lock_file_beside(path)
    with writing(path), file_lock(lock_file, wait=False) as held:
        if not held:
            raise UserError(f"Another process is making {path}. Wait for it to end.")
        try:
            yield
        finally:
            with suppress(OSError):
                lock_file.unlink()


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder to fill, and rename it to `folder` when the block succeeds.

    Raises:
        UserError: If `folder` is neither absent nor empty, if another process is making it, or if
            a write fails.
    """
    folder = folder.resolve()
    with exclusively(folder):
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} already exists and is left as it is. Choose another `out`.")
        with atomic_folder(folder, folder.with_name(f".partial-{folder.name}")) as draft:
            yield draft


@contextmanager
def fill_folder(folder: Path) -> Iterator[Path]:
    """Do as `new_folder` does, but keep a folder that exists and move the new files into it.

    Such a folder may be a mount point or the working directory, which cannot be replaced.

    Raises:
        UserError: If `folder` is neither absent nor empty, if another process is filling it, or if
            a write fails. Nothing of the new content is then left.
    """
    lock_file, draft = folder / ".filling.lock", folder / ".partial-filling"

    def refuse_used() -> None:
        if folder.exists() and (not folder.is_dir() or set(folder.iterdir()) - {lock_file, draft}):
            raise UserError(f"{folder} is in use, and nothing is overwritten. Choose a new folder.")

    refuse_used()
    if not folder.exists():
        with new_folder(folder) as whole:
            yield whole
        return
    with exclusively(folder, lock_file):
        refuse_used()
        with atomic_files(folder, draft):
            yield draft


def _lock_file_beside(path: Path) -> Path:
    return path.with_name(f".{path.name}.lock")
