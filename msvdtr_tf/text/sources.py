"""Streams the sentences of a large text corpus, such as a Wikipedia dump."""

import bz2
import codecs
import gzip
import html
import io
import json
import logging
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import IO, Any
from xml.etree import ElementTree

import mwparserfromhell
from mwparserfromhell.nodes import Tag, Wikilink
from mwparserfromhell.wikicode import Wikicode

from msvdtr_tf.corpus.lines import encoding_of, stream_lines
from msvdtr_tf.errors import UserError

logger = logging.getLogger(__name__)

SAMPLE_BYTES = 16 * 2**20  # how much of a file's start is used to find its encoding
_OPENERS: dict[str, Callable[..., Any]] = {".bz2": bz2.open, ".gz": gzip.open, ".xz": lzma.open}
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}
_TABLES = {".tsv", ".csv", ".json", ".tmx", ".srt", ".vtt"}
_DUMP_START = re.compile(rb"[^<\w]*(?:<[?!][^>]*>\s*)*<mediawiki[\s>]")
_ARTICLE_NAMESPACE = "0"
_NOT_PROSE = {"ref", "references", "table", "gallery", "math", "source", "syntaxhighlight"}
# Files, categories and other languages. Each wiki names them in its own language.
_OTHER_NAMESPACE = re.compile(r"\s*[\w-]+:\S")
_BOLD_OR_SWITCH = re.compile(r"'{2,}|__\w+__")
_HTML_TAG = re.compile(r"</?[a-z]+(?:\s[^<>]*|/)?>")


def stream_text(paths: Iterable[Path], encoding: str | None = None) -> Iterator[str]:
    """Read the sentences or paragraphs of a text corpus, without holding it in memory.

    Args:
        paths: Files, or folders of files. Each is plain text, WikiExtractor output or a MediaWiki
            dump, and may be compressed as `.gz`, `.bz2` or `.xz`.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1254.

    Yields:
        One line or paragraph at a time, without markup.

    Raises:
        UserError: If a file is missing, damaged or cannot be decoded.
    """
    files = [file for path in paths for file in _files(Path(path))]
    for path in files:
        try:
            with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as stream:
                yield from _read(stream, str(path), encoding)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or f"it is damaged or cut short ({error})"
            raise UserError(f"Cannot read {path}: {cause}.") from error


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise UserError(f"Cannot read {path}: there is no such file or folder.")
    if not path.is_dir():
        return [path]
    files = [
        file
        for file in sorted(path.rglob("*"))
        if file.is_file() and not any(map(_is_litter, file.relative_to(path).parts))
    ]
    if not files:
        raise UserError(f"The folder {path} holds no file to read.")
    return files


def _is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


def _read(stream: IO[bytes], name: str, encoding: str | None) -> Iterator[str]:
    head = stream.read(SAMPLE_BYTES) + stream.readline(SAMPLE_BYTES)
    if head.startswith(codecs.BOM_UTF16_LE):
        head += stream.read(len(head) % 2)  # the second byte of the line feed
    whole = io.BufferedReader(_Rejoined(head, stream))
    if _DUMP_START.match(head[:4096].replace(b"\0", b"")):  # UTF-16 has a NUL beside each letter
        return dump_paragraphs(whole, name)
    lines = stream_lines(whole, name, encoding or encoding_of(head, name))

    first = list(islice(dropwhile(lambda line: not line.strip(), lines), 1))
    lines = chain(first, lines)
    if first and first[0].startswith("<doc "):
        return tagged_paragraphs(lines)
    if first and re.match(r'\{.*"text":', first[0]):
        return json_paragraphs(lines, name)
    if _TABLES.intersection(Path(name.lower()).suffixes):
        logger.warning(
            f"{name} is read as plain text, including any ids. To read one column, give it as "
            "`data`."
        )
    return lines


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot be rewound."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head, self._rest = io.BytesIO(head), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._head.read(len(buffer)) or self._rest.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)


def dump_paragraphs(stream: IO[bytes], name: str) -> Iterator[str]:
    """Yield the paragraphs of each article's last revision, holding one page at a time."""
    events = ElementTree.iterparse(stream, ("start", "end"))
    markup, articles, skipped = "", 0, 0
    try:
        _, root = next(events)
        for event, element in events:
            tag = element.tag.rpartition("}")[2] if event == "end" else None
            if tag == "revision":
                markup = element.findtext("{*}text", "")
                element.clear()
            elif tag == "page":
                namespace = element.findtext("{*}ns", _ARTICLE_NAMESPACE)
                if namespace == _ARTICLE_NAMESPACE and element.find("{*}redirect") is None:
                    articles += 1
                    yield from _prose(markup)
                else:
                    skipped += 1
                markup = ""
                root.clear()
    except ElementTree.ParseError as error:
        raise UserError(f"{name} is a damaged dump ({error}). Download it again.") from error
    logger.info(f"{name}: articles read: {articles:,}; redirects and other pages: {skipped:,}.")


def _prose(markup: str) -> Iterator[str]:
    # Unbalanced quotes for bold and italics would derail the parser.
    code = mwparserfromhell.parse(markup, skip_style_tags=True)
    _drop_all_but_prose(code)
    for line in _BOLD_OR_SWITCH.sub("", code.strip_code()).split("\n"):
        if line.strip():
            yield line.strip()


def _drop_all_but_prose(code: Wikicode) -> None:
    kept = []
    for node in code.nodes:
        if isinstance(node, Wikilink) and _OTHER_NAMESPACE.match(str(node.title)):
            continue
        if isinstance(node, Tag):
            if str(node.tag).lower() in _NOT_PROSE:
                continue
            _drop_all_but_prose(node.contents)
        kept.append(node)
    code.nodes = kept


def tagged_paragraphs(lines: Iterable[str]) -> Iterator[str]:
    """Yield the paragraphs of WikiExtractor's `<doc>` format."""
    for line in lines:
        if not line.startswith("<doc ") and (
            text := _HTML_TAG.sub(" ", html.unescape(line)).strip()
        ):
            yield text


def json_paragraphs(lines: Iterable[str], name: str) -> Iterator[str]:
    """Yield the paragraphs of WikiExtractor's `--json` format."""
    for number, line in enumerate(lines, 1):
        try:
            text = json.loads(line)["text"] if line.strip() else ""
            text.encode()  # rejects a lone surrogate, which JSON allows
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(
                f'{name}, line {number}: not a JSON object with a "text". Fix or remove the line.'
            ) from error
        yield from tagged_paragraphs(text.split("\n"))
