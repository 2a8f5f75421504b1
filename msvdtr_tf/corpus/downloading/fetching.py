"""Downloads one file, with retries, from where an earlier attempt stopped."""

import logging
import os
import re
import time
from pathlib import Path

import requests

from msvdtr_tf.corpus.lines import MEGABYTE
from msvdtr_tf.errors import UserError
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.atomic import write_text
from msvdtr_tf.storage.locks import exclusively

logger = logging.getLogger(__name__)

_TIMEOUT = 30
_FIRST_WAIT = 1.0
_WORTH_RETRYING = {408, 429, 500, 502, 503, 504}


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
                        "where it stopped, or name a --mirror."
                    ) from error
                wait = min(_FIRST_WAIT * 2 ** (failures - 1), 60)
                logger.warning("Downloading %s failed (%s). Again in %g s.", url, cause, wait)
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
                f"Cannot download {url}: the server answered {status}. Name a --mirror."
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
                raise UserError(f"{response.url} is over {max_mb:,} MB. Raise --max-unpacked-mb.")
            bar.update(file.write(chunk))
        file.flush()
        os.fsync(file.fileno())
