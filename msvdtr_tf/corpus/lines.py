"""The one place where a user's bytes become lines."""

import codecs
import gzip
import io
import logging
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from bs4.dammit import UnicodeDammit

from msvdtr_tf.corpus.model import ReadOptions
from msvdtr_tf.errors import UserError

logger = logging.getLogger(__name__)

MEGABYTE = 2**20
_TURKISH = "windows-1254"
_LONGEST_STREAMED_LINE = 16 * MEGABYTE


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """Return a text file's lines, as `decode_lines` does."""
    return decode_lines(read_bytes(Path(path)), str(path), encoding)


def decode_lines(content: bytes, name: str, encoding: str | None = None) -> list[str]:
    """Return the lines of UTF-8, UTF-16 or Windows-1254 text, gzipped or not, without their ends.

    Blank lines are kept. A lone carriage return ends a line only in a file with no line feed.
    """
    return split_lines(decode_text(gunzip(content, name), name, encoding))


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def gunzip(content: bytes, name: str, max_mb: int | None = None) -> bytes:
    """Unpack gzipped bytes, and return any others as they are."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    room = room_for(max_mb)
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            # Seeking measures the content without holding it.
            if stream.seek(room + 1) > room:
                raise too_large(name, max_mb)
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{name} is a damaged gzip file: {error}.") from error


def room_for(max_mb: int | None) -> int:
    """The bytes that an archive may unpack to. None stands for a command without the flag."""
    return (ReadOptions.max_unpacked_mb if max_mb is None else max_mb) * MEGABYTE


def too_large(name: str, max_mb: int | None) -> UserError:
    flag = "" if max_mb is None else ", or raise `max_unpacked_mb`"
    limit = room_for(max_mb) // MEGABYTE
    return UserError(f"{name} unpacks to more than {limit:,} MB. Unpack it yourself{flag}.")


def decode_text(content: bytes, name: str, encoding: str | None) -> str:
    """Decode in the named encoding, or else let `UnicodeDammit` choose Unicode or Windows-1254."""
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeDecodeError) as error:
            line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise _undecodable(f"{name}:{line}", encoding, error) from error
    if content in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return ""  # the library takes an empty text for a failure
    decoded = UnicodeDammit(content, user_encodings=["utf-8", _TURKISH])
    text, found = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    is_known = found == _TURKISH or found.startswith("utf")
    if not is_known or decoded.contains_replacement_characters or "\0" in text:
        raise UserError(
            f"{name} is not text in UTF-8, UTF-16 with a byte order mark, or Windows-1254. Save it "
            "as UTF-8, or name its encoding, as in `encoding='utf-16-le'`."
        )
    if found == _TURKISH:
        sample = next((line for line in split_lines(text) if not line.isascii()), "")
        logger.warning(
            "%s is not UTF-8, so it was read as Windows-1254 (Turkish). Check its letters: %.80s",
            name,
            sample,
        )
    return text


def stream_lines(stream: IO[bytes], name: str, encoding: str | None = None) -> Iterator[str]:
    """Yield the lines of text that is too large to hold. It is UTF-8 unless `encoding` is given."""
    number = 0
    try:
        text = io.TextIOWrapper(stream, encoding or "utf-8-sig")
        while line := text.readline(_LONGEST_STREAMED_LINE):
            number += 1
            yield line.removesuffix("\n")
    except (LookupError, UnicodeError) as error:
        place = f"{name}, soon after line {number:,},"
        raise _undecodable(place, encoding or "utf-8", error) from error


def _undecodable(place: str, encoding: str, error: Exception) -> UserError:
    if isinstance(error, LookupError):
        return UserError(f"There is no encoding called {encoding}. Try utf-8 or cp1254.")
    return UserError(
        f"{place} is not valid {encoding}. Save the whole file as UTF-8, or name its encoding with "
        "`encoding`."
    )


def split_lines(text: str) -> list[str]:
    lines = [line.rstrip("\r") for line in text.split("\n" if "\n" in text else "\r")]
    return lines if lines[-1] else lines[:-1]
