"""Turns the bytes of a user's file into lines of text, within the limits on their size."""

import gzip
import io
import logging
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from bs4.dammit import UnicodeDammit

from msvdtr_tf.corpus.model import ReadOptions
from msvdtr_tf.errors import UserError

logger = logging.getLogger(__name__)

MEGABYTE = 2**20
LONGEST_LINE_MB = 16
_TURKISH = "windows-1254"
_DOCUMENT = re.compile(rb'(?:\xef\xbb\xbf|\xff\xfe)?[\s\0]*(?:[\[{][\[{\s\0]*"|<\0?[?t])')


def read_lines(path: Path, encoding: str | None = None) -> list[str]:
    """Read a text file as a list of lines.

    Args:
        path: The file, which may be gzipped.
        encoding: Its encoding, if that is not UTF-8, UTF-16 or Windows-1254.

    Returns:
        The lines without their line ends. Blank lines are kept.

    Raises:
        UserError: If the file cannot be read or decoded, or has a line of more than 16 MB.
    """
    return decode_lines(read_bytes(Path(path)), str(path), encoding)


def read_standard_input(encoding: str | None = None) -> list[str]:
    """Read standard input as `read_lines` reads a file."""
    name = "standard input"
    return decode_lines(read_stream(sys.stdin.buffer, name), name, encoding)


def decode_lines(content: bytes, name: str, encoding: str | None = None) -> list[str]:
    """Decode the content of a text file into lines.

    Args:
        content: The file's bytes, which may be gzipped.
        name: What to call the file in messages.
        encoding: Its encoding, if that is not UTF-8, UTF-16 or Windows-1254.

    Returns:
        The lines without their line ends. Blank lines are kept. A carriage return by itself ends
        a line only in a file that has no line feed.

    Raises:
        UserError: If the content is damaged or is not text in that encoding.
    """
    return split_lines(decode_text(gunzip(content, name), name, encoding))


def read_bytes(path: Path, document_mb: float = LONGEST_LINE_MB) -> bytes:
    """Read a file as `read_stream` reads a stream."""
    try:
        with path.open("rb") as stream:
            return read_stream(stream, str(path), document_mb)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error


def read_stream(stream: IO[bytes], name: str, document_mb: float = LONGEST_LINE_MB) -> bytes:
    """Read all bytes, and stop with an error as soon as a line is too long.

    JSON and TMX are often written on one line, so their lines may hold up to `document_mb`.
    """
    return b"".join(_chunks(stream, name, document_mb))


def _chunks(stream: IO[bytes] | gzip.GzipFile, name: str, document_mb: float) -> Iterator[bytes]:
    limit, line_length = 0.0, 0
    while chunk := stream.read(MEGABYTE):
        limit = limit or (document_mb if _DOCUMENT.match(chunk) else LONGEST_LINE_MB)
        last_end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
        line_length = line_length + len(chunk) if last_end < 0 else len(chunk) - last_end - 1
        if line_length > limit * MEGABYTE:
            raise _line_too_long(name, limit)
        yield chunk


def _line_too_long(name: str, limit: float) -> UserError:
    return UserError(
        f"{name} has a line of more than {limit:,.0f} MB. Put each sentence or record on a line "
        "of its own."
    )


def gunzip(
    content: bytes, name: str, max_mb: int | None = None, document_mb: float = LONGEST_LINE_MB
) -> bytes:
    """Unpack gzipped bytes, and return any others as they are."""
    if not content.startswith(b"\x1f\x8b"):
        return content
    room = room_for(max_mb)
    try:
        with gzip.open(io.BytesIO(content)) as stream:
            for chunk in _chunks(stream, name, document_mb):  # measured without being kept
                if (room := room - len(chunk)) < 0:
                    raise too_large(name, max_mb)
        return gzip.decompress(content)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{name} is a damaged gzip file: {error}.") from error


def room_for(max_mb: int | None) -> int:
    """Return how many bytes an archive may unpack to. None means the default limit."""
    return (ReadOptions.max_unpacked_mb if max_mb is None else max_mb) * MEGABYTE


def too_large(name: str, max_mb: int | None) -> UserError:
    """Return the error for an archive over its limit. None means that it cannot be raised."""
    flag = "" if max_mb is None else ", or raise `max_unpacked_mb`"
    limit = room_for(max_mb) // MEGABYTE
    return UserError(f"{name} unpacks to more than {limit:,} MB. Unpack it yourself{flag}.")


def decode_text(content: bytes, name: str, encoding: str | None) -> str:
    """Decode in the named encoding, or else in the one that `encoding_of` gives."""
    encoding = encoding or encoding_of(content, name)
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except (LookupError, UnicodeDecodeError) as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise _undecodable(f"{name}:{line}", encoding, error) from error


def encoding_of(content: bytes, name: str) -> str:
    """Let `UnicodeDammit` choose between Unicode and Windows-1254."""
    decoded = UnicodeDammit(content, user_encodings=["utf-8", _TURKISH])
    text, found = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise UserError(
            f"{name}:{line} holds a zero byte, so it is not text. If it is UTF-16 without a byte "
            "order mark, save it as UTF-8 or pass `encoding='utf-16-le'`."
        )
    is_known = found == _TURKISH or found.startswith("utf")
    if not is_known:
        raise UserError(
            f"{name} is not text in UTF-8, UTF-16 with a byte order mark, or Windows-1254. Save it "
            "as UTF-8, or name its encoding, as in `encoding='cp1251'`."
        )
    if found == _TURKISH:
        sample = next((line for line in split_lines(text) if not line.isascii()), "")
        logger.warning(
            "%s is not UTF-8, so it was read as Windows-1254 (Turkish). Check its letters: %.80s",
            name,
            sample,
        )
    return found


def stream_lines(stream: IO[bytes], name: str, encoding: str) -> Iterator[str]:
    """Yield the lines of a text that may be too large for memory."""
    number, longest = 0, LONGEST_LINE_MB * MEGABYTE
    try:
        text = io.TextIOWrapper(stream, encoding)
        while line := text.readline(longest + 1):
            number += 1
            if len(line) > longest:
                raise _line_too_long(name, LONGEST_LINE_MB)
            yield line.removeprefix("\ufeff").removesuffix("\n")
    except (LookupError, UnicodeError) as error:
        place = f"{name}, soon after line {number:,},"
        raise _undecodable(place, encoding, error) from error


def _undecodable(place: str, encoding: str, error: Exception) -> UserError:
    if isinstance(error, LookupError):
        return UserError(f"There is no encoding called {encoding}. Try utf-8 or cp1254.")
    return UserError(
        f"{place} is not valid {encoding}. Save the whole file as UTF-8, or name its encoding with "
        "`encoding`."
    )


def split_lines(text: str) -> list[str]:
    """Split at line feeds, or at carriage returns in a text that has no line feed."""
    lines = [line.rstrip("\r") for line in text.split("\n" if "\n" in text else "\r")]
    return lines if lines[-1] else lines[:-1]
