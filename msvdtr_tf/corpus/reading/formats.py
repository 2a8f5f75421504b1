"""Recognises a file's format from its content and reads it into tables, or refuses it by name."""

import io
import json
import math
import re
from collections.abc import Sequence
from itertools import islice
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from msvdtr_tf.corpus.filenames import SUBTITLE_ENDINGS
from msvdtr_tf.corpus.lines import decode_text, gunzip, room_for, split_lines, too_large
from msvdtr_tf.corpus.model import ReadOptions
from msvdtr_tf.corpus.reading.delimited import read_delimited
from msvdtr_tf.corpus.reading.files import DataFile
from msvdtr_tf.corpus.reading.json_layouts import read_json
from msvdtr_tf.corpus.reading.subtitles import parse_name, read_subtitles
from msvdtr_tf.corpus.reading.table import Table
from msvdtr_tf.corpus.reading.text_marks import without_marks
from msvdtr_tf.corpus.reading.workbook import is_workbook, read_workbook
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import base_language, tag_language

SUBTITLES, JSON, TMX = "subtitles", "JSON", "TMX"
# How each format opens. Those after TMX are only recognised, so as not to be read as sentences.
_OPENINGS = {
    SUBTITLES: r"\[Script Info\]|(<[?!][^>]*>\s*)*<(\w+:)?tt\s",
    JSON: r'(\[\s*)?\{\s*"|\[\s*(\[\s*)?"[^\n]*"\s*[,\]]',
    TMX: r"(<[?!][^>]*>\s*)*<(!DOCTYPE\s+)?tmx[\s>]",
    "XML or HTML": r"""<\?xml|<![-dD]|<(?i:html)|<[\w:]+\s+[\w:-]+=["'][^<>]*>\s*(<|[^\n]*</seg>)"""
    r"|<(?!unk>)\w+>\s*(<\w+>\s*<|\n\s*<)\w|<(seg|doc) \w+=",
    "SRT or WebVTT under another file ending": r"WEBVTT|(\d+\n)?[\d:.,]+ --> \d",
    "timed text": r"[\d:]+:\d\d\.\d{3},[\d:]+:\d\d\.\d{3}\n|\{\d+\}\{\d+\}|\[\d+:\d\d[.:]\d+\]",
    "a gettext catalogue": r'(#[^\n]*\n)*msg(id|ctxt) "',
    "CoNLL-U": r"(#[^\n]*\n)*1(-\d+)?(\t[^\t\n]+){9}\n[12]\t(?=[^\n]*\t_)",
    "YAML": r"(---\n)?(- )?[\w-]+:[^\n]*\n +(- |[\w-]+:)|---\n(- |[\w-]+:)",
    "Python data": r"(\[\s*)?\{\s*'",
    "RTF": r"\{\\rtf",
    "PDF": r"%PDF-",
}
# These hold the source document's formatting. \0 marks a placeholder, such as a line break.
_TMX_CODES = {"bpt": "", "ept": "", "it": "", "ph": "\0", "ut": "\0"}
_BETWEEN_WORDS = re.compile(r"(?<=[\w.,:;!?])\0+(?=\w)")
_XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"


def read_tables(file: DataFile, options: ReadOptions, asked: Sequence[str] = ()) -> list[Table]:
    """Read a file of any format. Only a workbook gives more than one table."""
    content = gunzip(file.read(), file.name, options.max_unpacked_mb, math.inf)
    if is_workbook(content, file.name):
        return list(map(without_marks, read_workbook(content, file.name, options.max_unpacked_mb)))
    if is_parquet(content):
        lines = parquet_lines(content, file.name, options.max_unpacked_mb)
        table = read_json(lines, file.name, options.max_json_depth)
        table.layout = "Parquet"
        return [table]
    lines = split_lines(decode_text(content, file.name, options.encoding))
    return [read_text_table(lines, file, options, asked)]


def read_text_table(
    lines: list[str], file: DataFile, options: ReadOptions, asked: Sequence[str] = ()
) -> Table:
    """Read the lines of a text file as subtitles, JSON, TMX, delimited cells or sentences."""
    structure = structure_of(lines, file)
    if file.ending in SUBTITLE_ENDINGS or (structure == SUBTITLES and options.delimiter is None):
        if file.hints.clip:
            return read_subtitles(lines, file.name, file.hints.clip)
        return read_subtitles(lines, file.name, *parse_name(file.path, asked)[:2])
    if structure is None or options.delimiter is not None:
        return without_marks(read_delimited(lines, file, options, asked))
    if structure == JSON:
        return read_json(lines, file.name, options.max_json_depth)
    if structure == TMX:
        return _read_tmx(lines, file.name)
    raise UserError(
        f"{file.name} looks like {structure}, which cannot be read. Convert it to TSV, JSON, TMX "
        "or an .srt file. If its lines really are sentences, pass `delimiter='none'`."
    )


def structure_of(lines: list[str], file: DataFile) -> str | None:
    """Name the format of a text file, or return None for delimited cells and plain sentences."""
    if file.ending in SUBTITLE_ENDINGS:
        return SUBTITLES
    if file.ending in (".json", ".jsonl", ".ndjson"):
        return JSON
    opening = "\n".join(line[:1000] for line in islice(filter(str.strip, lines), 30)).lstrip()
    found = next((name for name, start in _OPENINGS.items() if re.match(start, opening)), None)
    if found == JSON and file.hints.is_sentences and not file.hints.clip:
        return None
    return found or {".xml": "XML", ".yaml": "YAML", ".yml": "YAML"}.get(file.ending)


def is_parquet(content: bytes) -> bool:
    """Tell whether the content is a Parquet file."""
    return content.startswith(b"PAR1\x15") or (content[:4] == content[-4:] == b"PAR1")


def parquet_lines(content: bytes, name: str, max_mb: int | None = None) -> list[str]:
    """Return the rows of a Parquet file as JSON Lines, without pictures, which hold zero bytes."""
    try:
        import pyarrow.parquet
    except ImportError as error:
        raise UserError(
            f"Reading {name} needs pyarrow. Install it, in msvdtr-tf's source folder, with: "
            "pip install '.[parquet]'"
        ) from error

    def as_text(value: object) -> str | None:
        if not isinstance(value, bytes):
            return str(value)
        return None if b"\0" in value else value.decode(errors="surrogateescape")

    lines, room = [], room_for(max_mb)
    try:
        for batch in pyarrow.parquet.ParquetFile(io.BytesIO(content)).iter_batches(256):
            for row in batch.to_pylist():
                lines.append(json.dumps(row, default=as_text, ensure_ascii=False))
                if (room := room - len(lines[-1])) < 0:
                    raise too_large(name, max_mb)
    except (pyarrow.ArrowException, OSError, ValueError) as error:
        raise UserError(f"{name} is a damaged Parquet file ({error}). Copy it again.") from error
    return lines


def _read_tmx(lines: list[str], name: str) -> Table:
    """Read a translation memory: a record for each unit, and a column for each language."""
    units: list[dict[str, str]] = []
    dropped = []
    try:
        # The file's own entities are allowed, and Expat limits how far they may expand.
        source = io.StringIO("\n".join(lines).lstrip())
        for _, unit in ElementTree.iterparse(source, forbid_entities=False):
            if _tag(unit) == "tu":
                units.append(texts := {})
                for variant in unit.iterfind("{*}tuv"):
                    tag = variant.get(_XML_LANG) or variant.get("lang") or ""
                    language = tag_language(tag) or base_language(tag)
                    if not language or language in texts:
                        dropped.append((len(units), "text without a language of its own"))
                    else:
                        text = " ".join(map(_segment, variant.iterfind("{*}seg")))
                        texts[language] = _BETWEEN_WORDS.sub(" ", text).replace("\0", "")
                unit.clear()
    except (ParseError, DefusedXmlException, RecursionError) as error:
        raise UserError(f"{name} is not valid TMX: {error}.") from error
    header = list(dict.fromkeys(language for texts in units for language in texts))
    records = [(n, [texts.get(key, "") for key in header]) for n, texts in enumerate(units, 1)]
    return Table(name, TMX, records, header, roles=header, dropped=dropped)


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _segment(element: Element) -> str:
    inner = (_TMX_CODES.get(_tag(e), _segment(e)) + (e.tail or "") for e in element)
    return (element.text or "") + "".join(inner)
