"""Reads one file of outputs or references, with the corpus reader's formats and column names.

Unlike a corpus for training, such a file keeps its empty sentences and its exact spelling.
"""

import logging
import re
import sys
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msvdtr_tf.corpus import ReadOptions, decode_lines
from msvdtr_tf.corpus.languages import DEFAULT_SOURCE, DEFAULT_TARGET
from msvdtr_tf.corpus.lines import gunzip, read_bytes, read_stream
from msvdtr_tf.corpus.reading.columns import (
    ID,
    LANGUAGE,
    NOT_TEXT,
    TARGET,
    TEXT,
    UNNAMED,
    find_header,
    role_named,
    roles_from_cells,
    roles_from_header,
    sample_columns,
)
from msvdtr_tf.corpus.reading.delimited import PAIR_SIGN, PLAIN
from msvdtr_tf.corpus.reading.files import DataFile, Hints, split_named, words_of
from msvdtr_tf.corpus.reading.formats import (
    JSON,
    SUBTITLES,
    TMX,
    is_parquet,
    parquet_lines,
    read_text_table,
    structure_of,
)
from msvdtr_tf.corpus.reading.json_layouts import COCO
from msvdtr_tf.corpus.reading.layout import (
    Layout,
    LayoutFinder,
    RowMaker,
    count_titles,
    fit_to_columns,
    usual_width,
)
from msvdtr_tf.corpus.reading.table import Record, Table, filled, is_id, is_prose, share, too_long
from msvdtr_tf.corpus.reading.workbook import is_workbook, read_workbook
from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.language.codes import fold, language_code

logger = logging.getLogger(__name__)

_LINES_TO_JUDGE_LANGUAGE = 50
_LONGEST_DOCUMENT_MB = 200  # JSON on one line; the largest public caption files have 150
_NO_HINTS = Hints(None, None, ())  # a file's name decides neither its language nor its layout
# A table of results may have several columns of ids or text. These names decide among them.
_ID_NAMES = ("imageid", "videoid", "clipid", "image", "video", "clip", "filename", "file", "id")
_OUTPUT_NAMES = ("hypothesis", "hyp", "prediction", "output")
_TEXT_NAMES = (
    *("caption", "captions", "text", "sentence", "description", "translation"),
    *("reference", "references", "ref", *_OUTPUT_NAMES),
)


class Entry(NamedTuple):
    """A row's id (empty if the file has none), its sentences, and its place for messages."""

    id: str
    texts: list[str]
    place: str


@dataclass(frozen=True)
class TextFile:
    """A file's lines, and their layout if they can be read as a table.

    `is_table` is False if the lines could also be sentences: in `3 men run`, 3 may be no id.
    """

    name: str
    lines: list[str]
    layout: Layout | None = None
    is_table: bool = False

    @property
    def roles(self) -> list[str]:
        return self.layout.roles if self.layout else []

    @property
    def header(self) -> list[str] | None:
        return self.layout.header if self.layout and self.is_table else None

    @property
    def is_tabbed(self) -> bool:
        return self.layout is not None and self.layout.table.layout == "tab-separated"


def open_file(
    path: str | Path, format: str | None, encoding: str | None, lang: str | None, by_line: bool
) -> TextFile:
    """Read a file and find its layout. `by_line` says that the outputs have no ids."""
    name = "standard input" if str(path) == "-" else str(path)
    lines = _read_lines(path, name, encoding)
    if not lines:
        raise UserError(f"{name} is empty, so there is nothing to score.")
    file = DataFile(name, PurePosixPath(name), _NO_HINTS, bytes)
    asked = [lang or DEFAULT_TARGET, *_OUTPUT_NAMES]
    structure = structure_of(lines, file)
    if structure not in (None, JSON, TMX):
        if format == "plain":
            return TextFile(name, lines)
        if structure != SUBTITLES:
            raise UserError(
                f"{name} looks like {structure}, which cannot be read. Convert it to id<TAB>text "
                "lines, or pass `format='plain'` to score its lines as they are."
            )
    sign = None if structure else _sign_after_ids(lines, file.ending)
    is_table = bool(sign or structure)
    options = ReadOptions(delimiter=sign, max_line_length=max(map(len, lines)))
    top = re.sub(r"^# (?=\w+[;,]\w)", "", lines[0])  # NumPy writes a header as a comment
    try:
        table = read_text_table([top, *lines[1:]], file, options, asked)
        if table.repeated_keys:
            keys = name_some(dict.fromkeys(table.repeated_keys))
            raise UserError(f"{name} repeats the keys {keys}. Keep one of each.")
        for reason, count in Counter(reason for _, reason in table.dropped).items():
            logger.warning("%s: left out %d records (%s).", name, count, reason)
        layout = _find_layout(
            table, asked, is_table, format == "keyed" or (is_table and not by_line)
        )
    except UserError:
        if format == "keyed" or (is_table and format is None):
            raise
        return TextFile(name, lines)
    return TextFile(name, lines, layout, is_table or layout.header is not table.header)


def _read_lines(path: str | Path, name: str, encoding: str | None) -> list[str]:
    if str(path) == "-":
        content = read_stream(sys.stdin.buffer, name, _LONGEST_DOCUMENT_MB)
    else:
        content = read_bytes(Path(path), _LONGEST_DOCUMENT_MB)
    if is_workbook(content, name):
        return _sheet_lines(content, name)
    if is_parquet(content):
        return parquet_lines(content, name)
    return decode_lines(gunzip(content, name, None, _LONGEST_DOCUMENT_MB), name, encoding)


def _sheet_lines(content: bytes, name: str) -> list[str]:
    """Return the rows of the sheet that is named for the test split, or else of the first."""
    sheets = sorted(read_workbook(content, name), key=lambda s: split_named(s.sheet) != "test")
    if len(sheets) > 1:
        logger.info("Of the sheets of %s, only %s is read.", name, sheets[0].sheet)
    rows = (cells for sheet in sheets[:1] for _, cells in sheet.records)
    return ["\t".join(" ".join(cell.split()) for cell in cells).rstrip("\t") for cells in rows]


def _sign_after_ids(lines: list[str], ending: str) -> str | None:
    """Return the delimiter if the lines are clearly a table and not sentences."""
    lines = filled(lines)
    if share(re.compile(r"\S+\t|[^\t]*\S *\t\s*\S").match, lines) >= 0.5:
        return "\t"
    if lines[1:] and all(f" {PAIR_SIGN} " in line for line in lines):
        return PAIR_SIGN
    # Sentences hold commas too, but not straight after the first word of every line.
    for sign in ";,":
        if ending in (".csv", ".tsv") and share(re.compile(rf"[^\s,;]*{sign}").match, lines) >= 0.5:
            return sign
        if lines[1:] and all(map(re.compile(rf"[^\s,;]+{sign}(\S|$)").match, lines)):
            return sign
    return None


def _find_layout(table: Table, asked: list[str], is_table: bool, keyed: bool) -> Layout:
    """Find the header and the columns. If `keyed`, two unnamed columns are an id and a text."""
    header, records = table.header, table.records
    if header is None and (at := _header_index(table, asked, is_table)) is not None:
        header = records[at][1]
        records = [record for record in records[at + 1 :] if record[1] != header]
    width = len(header) if header else usual_width(records)
    if table.header is None and (width > 1 or header is None):
        records = [record for record in records if filled(record[1])]
    if header is None and is_table and (titles := _count_titles(records)):
        logger.info("%s: skipped %d title lines at the top.", table.name, titles)
        records = records[titles:]
    columns = sample_columns(records, width)
    try:
        if table.roles is not None:
            roles = table.roles
        elif header is not None:
            roles = roles_from_header(header, columns, asked, table.name)
            roles = [TEXT if role in _OUTPUT_NAMES else role for role in roles]
        elif keyed and (width == 1 or (width == 2 and not _ends_with_ids(columns))):
            roles = [ID, TEXT]
        else:
            roles = roles_from_cells(columns, table.name)
    except UserError as error:
        raise UserError(
            f"It is unclear which column of {table.name} holds the text. Name the columns or "
            "fields, as in id<TAB>caption."
        ) from error
    return Layout(table, header, roles, records)


def _ends_with_ids(columns: list[list[str]]) -> bool:
    return share(is_prose, columns[0]) > 0.5 and share(is_id, columns[1]) == 1


def _header_index(table: Table, asked: list[str], is_table: bool) -> int | None:
    index = find_header(table.records, asked)
    if index is None or table.layout == PLAIN:
        return None
    names, below = filled(table.records[index][1]), table.records[index + 1 :]
    known = sum(role_named(name, asked) is not None for name in names)
    is_regular = 2 * sum(len(cells) >= len(names) for _, cells in below) >= len(below)
    # An id such as sent1 is no header, nor is a sentence such as "English, Turkish".
    is_header = is_table or (known >= min(len(names), 2) and is_regular)
    return index if is_header and (known == len(names) or not re.search(r"\d", names[0])) else None


def _count_titles(records: list[Record]) -> int:
    """Count the title lines at the top. A single word is an id with an empty sentence."""
    titles = takewhile(lambda record: not record[1][1:] and " " in record[1][0].strip(), records)
    return min(len(list(titles)), count_titles(records))


def language_of(file: TextFile, keyed: bool) -> str:
    """Return the only language that a file names, or else Turkish."""
    named = {role for role in file.roles if role not in NOT_TEXT + UNNAMED}
    if file.layout and not named:
        named = set(_row_languages(file.layout, DEFAULT_TARGET)) - {""}
    if len(named) == 1 and DEFAULT_TARGET not in named:
        logger.info("The language is %r, as %s says.", *named, file.name)
        return named.pop()
    is_long = len(file.lines) >= _LINES_TO_JUDGE_LANGUAGE
    if keyed and is_long and not re.search(r"[ıİğĞşŞ]|\\u01[135]", "".join(file.lines)):
        logger.warning(
            "%s is scored as Turkish but has none of its letters. Set `language`.",
            file.name,
        )
    return DEFAULT_TARGET


def _row_languages(layout: Layout, asked: str) -> list[str]:
    """Return each row's language, or nothing if no column gives it."""
    if LANGUAGE not in layout.roles:
        return []
    at = layout.roles.index(LANGUAGE)
    cells = ["".join(cells[at : at + 1]).strip() for _, cells in layout.records]
    names = {cell: re.sub(r"[-_][A-Z]\w+$", "", cell) for cell in set(cells)}  # tr-TR
    codes = {cell: language_code(name) or fold(name) for cell, name in names.items()}
    is_about_text = any(code == asked or language_code(code) for code in codes.values())
    return [codes[cell] for cell in cells] if is_about_text else []


def _text_columns(layout: Layout, names: list[str], language: str) -> list[int]:
    roles = layout.roles
    if language in names:
        return [names.index(language)]
    usual = [index for index, name in enumerate(names) if name in _TEXT_NAMES]
    unnamed = [index for index, role in enumerate(roles) if role in UNNAMED]
    if language not in roles:
        if len(usual) == 1 or len(unnamed) == 1:
            return usual if len(usual) == 1 else unnamed
        if TARGET in roles:  # a source and a target, whose languages the corpus reader tells apart
            options = ReadOptions(target=None if language == DEFAULT_SOURCE else language)
            roles = LayoutFinder(options, []).find(layout.table, _NO_HINTS, "").roles
        elif len(usual) < 2 or set(_OUTPUT_NAMES).isdisjoint(names):  # caption1, caption2, ...
            roles = [language if role == TEXT else role for role in roles]
    if language not in roles:
        raise UserError(
            f"{layout.table.name} has {', '.join(filled(layout.header or roles))}, and none of "
            f"them is clearly the {language!r} text. Choose a column with `language`, or "
            "name the column `caption`."
        )
    return [index for index, role in enumerate(roles) if role == language]


def read_entries(file: TextFile, language: str, as_clips: bool = False) -> list[Entry]:
    """Return a table's rows in one language, with ids as written or as `fit` names its clips."""
    layout = file.layout
    assert layout is not None
    names = ["".join(words_of(name)) for name in layout.header or []]
    columns = _text_columns(layout, names, language)
    at = {role: layout.roles.index(role) for role in NOT_TEXT if role in layout.roles}
    id_names = ["id"] if layout.table.layout == COCO else _ID_NAMES
    id_at = next((names.index(name) for name in id_names if name in names), at.get(ID))
    records = layout.records
    if layout.roles[columns[0]] != language and (listed := _row_languages(layout, language)):
        records = [row for row, code in zip(records, listed, strict=True) if code == language]
        if not records:
            raise UserError(
                f"{file.name} has no {language!r} rows, only {name_some(sorted(set(listed)))}. "
                "Choose the language with `language`."
            )
        logger.info("%s: %d of %d rows are in %r.", file.name, len(records), len(listed), language)
    maker, entries = RowMaker(sys.maxsize), []
    for line, found in records:
        place, id = f"{file.name}:{line}", ""
        if filled(found[len(layout.roles) :]) and (file.is_tabbed or columns[-1] < len(names) - 1):
            raise UserError(
                f"{place} has {len(found)} columns, not {len(layout.roles)}. Remove the extra "
                "separator, or name every column in a first line, such as id<TAB>en<TAB>tr."
            )
        cells = fit_to_columns(found, layout, line, single_text=True)
        if id_at is not None:
            # Ids come from file names, which macOS stores with their letters decomposed.
            id = unicodedata.normalize("NFC", cells[id_at].strip().strip('"'))
            if not id or (len(found) == 1 and " " in id):
                raise UserError(
                    f"{place} is not id<TAB>text: {' '.join(found)[:60]!r}. Fix the line, or pass "
                    "`format='plain'` to pair the files line by line."
                )
            if layout.table.header and re.fullmatch(r"\d+\.0", id):  # a data frame's JSON
                id = id.removesuffix(".0")
            if as_clips:
                id = maker.clip(cells, at, layout, line) or id
        texts = filled([cells[column].strip() for column in columns])
        entries.append(Entry(id, texts or [""], place))
    return entries


def read_captions(
    file: TextFile, language: str, max_length: int, as_clips: bool = False
) -> list[Entry]:
    """Return the rows of a file that must have ids, and refuse overlong captions."""
    if ID not in file.roles:
        raise UserError(f"{file.name} has no ids. Give id<TAB>text lines or COCO's JSON.")
    entries = read_entries(file, language, as_clips)
    for entry in entries:
        if (length := max(map(len, entry.texts))) > max_length:
            raise too_long(entry.place, length, max_length)
    return entries
