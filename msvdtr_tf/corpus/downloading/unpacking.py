"""Unpacks a zip or a tar: plain files only, and only inside the folder."""

import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

from msvdtr_tf.corpus.filenames import is_litter
from msvdtr_tf.corpus.lines import MEGABYTE, too_large
from msvdtr_tf.errors import UserError
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.locks import new_folder


class DamagedArchive(UserError):
    """Fetching the archive again may mend it."""


def unpack(archive: Path, folder: Path, max_mb: int) -> None:
    members = _zip_members(archive) if archive.suffix == ".zip" else _tar_members(archive)
    room = max_mb * MEGABYTE
    with new_folder(folder) as partial:
        try:
            for name, size, content in progress_bar(members, f"Unpacking {archive.name}", "file"):
                inner = PurePosixPath(name.replace("\\", "/"))
                if ".." in inner.parts or PureWindowsPath(name).anchor:
                    raise UserError(f"Refused {archive}: its member {name} points outside it.")
                if (room := room - size) < 0:
                    raise too_large(str(archive), max_mb)
                if not is_litter(inner):
                    (partial / inner).parent.mkdir(parents=True, exist_ok=True)
                    with (partial / inner).open("wb") as file:
                        shutil.copyfileobj(content, file)
        except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, RuntimeError) as error:
            raise DamagedArchive(
                f"{archive} is damaged, or is not an archive ({str(error).splitlines()[0]})."
            ) from error


Member = tuple[str, int, IO[bytes]]


def _zip_members(archive: Path) -> Iterator[Member]:
    with zipfile.ZipFile(archive) as opened:
        for member in opened.infolist():
            if not member.is_dir():  # a link comes out as a small file that names its target
                with opened.open(member) as content:
                    yield member.filename, member.file_size, content


def _tar_members(archive: Path) -> Iterator[Member]:
    with tarfile.open(archive) as opened:
        for member in opened:
            if member.isfile() and (content := opened.extractfile(member)):
                yield member.name, member.size, content
            elif not member.isdir():
                raise UserError(f"Refused {archive}: its member {member.name} is not a plain file.")
        # tarfile takes a cut between two members for the end, which is marked by blocks of zeros.
        if archive.stat().st_size < opened.offset + tarfile.BLOCKSIZE and _is_bare(archive):
            raise tarfile.ReadError("it ends early")


def _is_bare(archive: Path) -> bool:
    with archive.open("rb") as file:
        return file.read(262).endswith(b"ustar")
