import errno
import os
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def read_only_folders():
    """Inside, pathlib changes nothing on disk. Permissions would not stop root."""
    open_file = Path.open

    def refuse(*_, **__):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    def only_read(path, mode="r", *arguments, **options):
        return (open_file if mode in ("r", "rb") else refuse)(path, mode, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        for change in ("mkdir", "unlink", "replace"):
            patch.setattr(Path, change, refuse)
        patch.setattr(Path, "open", only_read)
        yield
