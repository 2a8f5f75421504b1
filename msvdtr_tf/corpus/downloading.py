"""Downloads and unpacks the MSVD-Turkish data set."""

import logging
import os
import re
import shutil
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO

import requests

from msvdtr_tf.corpus.filenames import is_litter
from msvdtr_tf.corpus.lines import MEGABYTE, too_large
from msvdtr_tf.errors import UserError
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.atomic import write_text
from msvdtr_tf.storage.locks import exclusively, new_folder

logger = logging.getLogger(__name__)

CAPTIONS_URL = "https://hucvl.github.io/MSVD-Turkish/en_tr.lc.nopunc.tsv.zip"
CLIPS_URL = "https://www.cs.utexas.edu/users/ml/clamp/videoDescription/YouTubeClips.tar"
CREDIT = """\
Turkish captions: Citamak, Caglayan, Kuyu, Erdem, Erdem, Madhyastha and Specia, "MSVD-Turkish: A
  Comprehensive Multimodal Dataset for Integrated Vision and Language Research in Turkish",
  arXiv:2012.07098. https://hucvl.github.io/MSVD-Turkish/
Clips and English captions: MSVD, by Chen and Dolan (2011).
  https://www.cs.utexas.edu/users/ml/clamp/videoDescription/
Terms: this is research data, and msvdtr-tf grants no rights to it. The clips come from YouTube and
  belong to their owners. Read the publishers' terms before you share it or use it commercially,
  and cite both works.
"""
_TIMEOUT = 30
_FIRST_WAIT = 1.0
_WORTH_RETRYING = {408, 429, 500, 502, 503, 504}
Member = tuple[str, int, IO[bytes]]


@dataclass(frozen=True)
class Download:
    """Where a download was unpacked.

    Attributes:
        captions: The folder to give to `fit` as `data`.
        clips: The folder to give as `videos`, or None if the clips were not asked for.
    """

    captions: Path
    clips: Path | None


def download_msvd_turkish(
    folder: Path,
    clips: bool = False,
    mirror: str | None = None,
    retries: int = 5,
    max_unpacked_mb: int = 8192,
) -> Download:
    """Download and unpack MSVD-Turkish. After an interruption, the same call continues.

    Args:
        folder: Where to put the archives and their content.
        clips: Whether to download the video clips as well as the captions.
        mirror: The address of a folder that has the publishers' files under their own names.
        retries: How often to try again after a failure that brought no new bytes.
        max_unpacked_mb: The most megabytes in an archive, packed or unpacked.

    Returns:
        The folders of the captions and the clips.

    Raises:
        UserError: If a download fails, or an archive is damaged, unsafe or too large.
    """
    folder = Path(folder)
    write_text(folder / "CREDIT.txt", CREDIT)
    logger.info("%s", CREDIT)
    wanted = {"captions": CAPTIONS_URL} | ({"clips": CLIPS_URL} if clips else {})
    for part, url in wanted.items():
        name = url.rpartition("/")[2]
        archive, unpacked = folder / name, folder / part
        if unpacked.is_dir() and any(unpacked.iterdir()):
            logger.info("%s is already there.", unpacked)
            continue
        was_there = archive.exists()
        if not was_there:
            fetch(
                f"{mirror.rstrip('/')}/{name}" if mirror else url, archive, retries, max_unpacked_mb
            )
        try:
            unpack(archive, unpacked, max_unpacked_mb)
        except DamagedArchive as error:
            if was_there:  # it may be the user's own copy
                raise UserError(f"{error} Delete it, and run the command again.") from error
            archive.unlink()
            raise UserError(f"{error} Run the command again, or name a `mirror`.") from error
    return Download(folder / "captions", folder / "clips" if clips else None)


def fetch(url: str, path: Path, retries: int, max_mb: int) -> None:
    """Download `url` to `path`, which appears only when it is whole."""
    partial = path.with_name(path.name + ".part")
    version = path.with_name(f".{path.name}.version")
    with exclusively(path):
        failures = 0
        furthest = _size(partial)
        while not path.exists():
            try:
                _continue(url, partial, version, max_mb)
            except requests.RequestException as error:
                if isinstance(error, ValueError):  # the address itself
                    raise UserError(f"Cannot download {url}: {error}") from error
                failures = 1 if _size(partial) > furthest else failures + 1
                furthest = max(furthest, _size(partial))
                cause = (
                    str(error) if isinstance(error, requests.HTTPError) else type(error).__name__
                )
                if failures > retries:
                    raise UserError(
                        f"Cannot download {url}: {cause}. Run the command again to go on from "
                        "where it stopped, or name a `mirror`."
                    ) from error
                wait = min(_FIRST_WAIT * 2 ** (failures - 1), 60)
                logger.warning("Downloading %s failed (%s). Retrying in %g s.", url, cause, wait)
                time.sleep(wait)
            else:
                partial.replace(path)
        version.unlink(missing_ok=True)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def _continue(url: str, partial: Path, version: Path, max_mb: int) -> None:
    offset = _size(partial) if version.exists() else 0
    headers = {"Accept-Encoding": "identity"}  # so that offsets count the file's own bytes
    if offset:
        headers["Range"] = f"bytes={offset}-"
        if known := version.read_text():  # a server whose file has changed then sends it all
            headers["If-Range"] = known
    with requests.get(url, headers=headers, stream=True, timeout=_TIMEOUT) as response:
        status = response.status_code
        sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
        if offset and (status == 416 or (status == 206 and not (sent and int(sent[1]) == offset))):
            version.unlink()
            return _continue(url, partial, version, max_mb)
        if status in _WORTH_RETRYING:
            raise requests.HTTPError(f"the server answered {status}")
        if status not in (200, 206):
            raise UserError(
                f"Cannot download {url}: the server answered {status}. Name a `mirror`."
            )
        if status == 200 or not offset:
            offset = 0
            partial.write_bytes(b"")
            tag = response.headers.get("ETag", "W/")  # If-Range takes no weak tag
            write_text(
                version, response.headers.get("Last-Modified", "") if tag[:2] == "W/" else tag
            )
        length = response.headers.get("Content-Length", "")
        total = int(sent[2]) if sent else int(length) if length.isdigit() else None
        _append(response, partial, total, max_mb)
        if total is not None and _size(partial) < total:
            raise requests.ConnectionError("the file ended early")
        return None


def _append(response: requests.Response, partial: Path, total: int | None, max_mb: int) -> None:
    with partial.open("ab") as file, progress_bar(None, partial.stem, "B", total) as bar:
        bar.update(file.tell())
        for chunk in response.iter_content(2**16):
            if max(file.tell() + len(chunk), total or 0) > max_mb * MEGABYTE:
                raise UserError(f"{response.url} is over {max_mb:,} MB. Raise `max_unpacked_mb`.")
            bar.update(file.write(chunk))
        file.flush()
        os.fsync(file.fileno())


class DamagedArchive(UserError):
    """An archive cannot be unpacked, and downloading it again may help."""


def unpack(archive: Path, folder: Path, max_mb: int) -> None:
    """Unpack a zip or tar file into a new folder, and refuse members that point outside it."""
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
        # tarfile does not notice a cut between two members. A whole file ends in zero blocks.
        if archive.stat().st_size < opened.offset + tarfile.BLOCKSIZE and _is_plain(archive):
            raise tarfile.ReadError("it ends early")


def _is_plain(archive: Path) -> bool:
    """Tell whether a tar file is uncompressed."""
    with archive.open("rb") as file:
        return file.read(262).endswith(b"ustar")
