"""Reads the files of one scoring job through the corpus reader, and pairs them by id or by line.

Unlike a corpus for training, they keep their empty sentences and their exact spelling, and no
splits are drawn.
"""

import logging
import re
import sys
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from msvdtr_tf.corpus import Corpus, ReadOptions, Row, decode_lines, match_ids, msvd, read_lines
from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.languages import DEFAULT_SOURCE, DEFAULT_TARGET
from msvdtr_tf.corpus.lines import read_bytes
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
from msvdtr_tf.corpus.reading.delimited import PLAIN
from msvdtr_tf.corpus.reading.files import DataFile, Hints, split_named, words_of
from msvdtr_tf.corpus.reading.formats import is_json, is_workbook, read_text_table, read_workbook
from msvdtr_tf.corpus.reading.id_map import find_id_map
from msvdtr_tf.corpus.reading.json_layouts import COCO
from msvdtr_tf.corpus.reading.layout import (
    CAPTION_NUMBER,
    Layout,
    LayoutFinder,
    RowMaker,
    count_titles,
    fit_to_columns,
    usual_width,
)
from msvdtr_tf.corpus.reading.table import Record, Table, filled, is_id, is_prose, share, too_long
from msvdtr_tf.errors import UserError, name_some, suggest
from msvdtr_tf.language.codes import base_language, fold, language_code
from msvdtr_tf.scoring.metrics import Hypotheses, References, check_pairing

logger = logging.getLogger(__name__)

FORMATS = ("keyed", "plain")
_MEND = "Every output needs references; `subset` leaves out the references that have no output."
_LINES_TO_JUDGE_LANGUAGE = 50
_NO_HINTS = Hints(None, None, ())  # a file's name decides neither its language nor its layout
# A table of results may have several columns of ids or text. These names decide among them.
_ID_NAMES = ("imageid", "videoid", "clipid", "image", "video", "clip", "filename", "file", "id")
_OUTPUT_NAMES = ("hypothesis", "hyp", "prediction", "output")
_TEXT_NAMES = (
    *("caption", "captions", "text", "sentence", "description", "translation"),
    *("reference", "references", "ref", *_OUTPUT_NAMES),
)


@dataclass(frozen=True)
class Inputs:
    """Each file's outputs under its name, and what `score` and `compare` need beside them."""

    systems: dict[str, Hypotheses]
    references: References
    language: str
    groups: list[str] | None = None


def read_inputs(
    outputs: Sequence[str | Path],
    references: Sequence[str | Path],
    *,
    format: str | None = None,
    language: str | None = None,
    clips: str | Path | None = None,
    subset: bool = False,
    encoding: str | None = None,
    max_line_length: int = ReadOptions.max_line_length,
) -> Inputs:
    """Read the outputs of one or more systems, and their references.

    Args:
        outputs: One file for each system. `-` is standard input.
        references: One or more files of references.
        format: `keyed` pairs by id and `plain` by line. By default the files decide.
        language: The text's language, which selects a table's column or rows. By default the
            only language that the references name, or else `tr`.
        clips: A file with the clip id of each item, one a line, for `Inputs.groups`. Plain
            outputs scored against a corpus's table take its ids by default.
        subset: Leave out the references of ids that the first system lacks.
        encoding: Of every file, where it is not UTF-8, UTF-16 or Windows-1254.
        max_line_length: The most characters in a caption of a keyed file. ROUGE-L's time and
            memory grow with its square.

    Returns:
        The arguments for `score` and `compare`. Ids are spelled as the first system spells them.

    Raises:
        UserError: If a file cannot be read, or the outputs and references do not pair up.
    """
    if format not in (None, *FORMATS):
        raise UserError(f"There is no format called {format!r}. {suggest(format or '', FORMATS)}")
    if not outputs or not references:
        raise UserError("Name at least one file of outputs and one of references.")
    language = base_language(language) if language else None
    output_files = [_open(path, format, encoding, language, by_line=False) for path in outputs]
    by_line = not any(ID in file.roles for file in output_files)
    reference_files = [_open(path, format, encoding, language, by_line) for path in references]
    files = [*output_files, *reference_files]
    keyed = format == "keyed" if format else _are_keyed(output_files, reference_files)
    language = language or _language_of(reference_files[0], keyed)

    systems: Sequence[Hypotheses]
    pooled: References
    groups = None
    if keyed:
        first, *others = (_keyed_outputs(file, language, max_line_length) for file in output_files)
        systems = [first, *(_respelled(system, first) for system in others)]
        pooled = _keyed_references(reference_files, language, max_line_length, first, subset)
    else:
        columns = [_by_line(file, files, language, format == "plain") for file in files]
        _trim_blank_ends(files, columns)
        systems = [[_only_output(entry) for entry in rows] for rows in columns[: len(outputs)]]
        for file, rows in zip(reference_files, columns[len(outputs) :], strict=True):
            check_pairing(files[0].name, systems[0], file.name, [entry.texts for entry in rows])
        by_row = zip(*columns[len(outputs) :], strict=True)
        pooled = [tuple(text for entry in row for text in entry.texts) for row in by_row]
        if any(entry.id for entry in columns[len(outputs)]):
            groups = [entry.id for entry in columns[len(outputs)]]

    named: dict[str, Hypotheses] = {}
    source = ", ".join(file.name for file in reference_files)
    for number, (file, system) in enumerate(zip(output_files, systems, strict=True), 1):
        check_pairing(file.name, system, source, pooled, mend=_MEND)
        named[f"{file.name} ({number})" if file.name in named else file.name] = system
    if clips is not None:
        groups = _read_clips(Path(clips), len(pooled), encoding)
    return Inputs(named, pooled, language, groups)


class _Entry(NamedTuple):
    """A row's id (empty if the file has none), its sentences, and its place for messages."""

    id: str
    texts: list[str]
    place: str


@dataclass(frozen=True)
class _File:
    """A file's lines, and their layout if they can be read as a table.

    `is_table` is False where they may as well be sentences, as in `3 adam koşuyor`.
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


def _open(
    path: str | Path, format: str | None, encoding: str | None, lang: str | None, by_line: bool
) -> _File:
    name = "standard input" if str(path) == "-" else str(path)
    content = sys.stdin.buffer.read() if str(path) == "-" else read_bytes(Path(path))
    is_sheet = is_workbook(content, name)
    lines = _sheet_lines(content, name) if is_sheet else decode_lines(content, name, encoding)
    if not lines:
        raise UserError(f"{name} is empty, so there is nothing to score.")
    file = DataFile(name, PurePosixPath(name), _NO_HINTS, lambda: content)
    asked = [lang or DEFAULT_TARGET, *_OUTPUT_NAMES]
    sign = None if is_json(lines, file) else _sign_after_ids(lines, file.ending)
    is_table = bool(sign) or is_json(lines, file)
    options = ReadOptions(delimiter=sign, max_line_length=max(map(len, lines)))
    top = re.sub(r"^# (?=\w+[;,]\w)", "", lines[0])  # NumPy writes a header as a comment
    try:
        table = read_text_table([top, *lines[1:]], file, options, asked)
        if table.repeated_keys:
            keys = name_some(table.repeated_keys)
            raise UserError(f"{name} repeats the keys {keys}. Keep one of each.")
        layout = _find_layout(
            table, asked, is_table, format == "keyed" or (is_table and not by_line)
        )
    except UserError:
        if format == "keyed" or (is_table and format is None):
            raise
        return _File(name, lines)
    return _File(name, lines, layout, is_table or layout.header is not table.header)


def _sheet_lines(content: bytes, name: str) -> list[str]:
    """Return the rows of the sheet that is named for the test split, or else of the first."""
    sheets = sorted(read_workbook(content, name), key=lambda s: split_named(s.sheet) != "test")
    if len(sheets) > 1:
        logger.info("Of the sheets of %s, only %s is read.", name, sheets[0].sheet)
    rows = (cells for sheet in sheets[:1] for _, cells in sheet.records)
    return ["\t".join(" ".join(cell.split()) for cell in cells).rstrip("\t") for cells in rows]


def _sign_after_ids(lines: list[str], ending: str) -> str | None:
    """Return the delimiter of lines that clearly open with an id and cannot be sentences."""
    lines = filled(lines)
    if share(re.compile(r"\S+\t|[^\t]*\S *\t\s*\S").match, lines) >= 0.5:
        return "\t"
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
        if header is not None:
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
    """Count the lone cells at the top. One word is no title but an id with an empty sentence."""
    titles = takewhile(lambda record: not record[1][1:] and " " in record[1][0].strip(), records)
    return min(len(list(titles)), count_titles(records))


def _are_keyed(outputs: Sequence[_File], references: Sequence[_File]) -> bool:
    files = [*outputs, *references]
    if all(ID in file.roles for file in files) and not _open_with_counts(outputs[0], references[0]):
        if any(file.is_table for file in files):
            return True
        logger.warning(
            "The files are paired by line. If they open with ids, pass `format='keyed'`."
        )
    with_ids = [file for file in outputs if file.is_table and ID in file.roles]
    with_ids += [file for file in references if file.is_table and not _has_row_for_line(file)]
    if with_ids and (plain := next((file for file in files if ID not in file.roles), None)):
        raise UserError(
            f"{with_ids[0].name} has ids, but {plain.name} has none. Give both as id<TAB>text, or "
            "pass `format='plain'` to pair whole lines in order."
        )
    return False


def _open_with_counts(outputs: _File, references: _File) -> bool:
    """Whether the numbers that open the outputs are words of theirs, unknown to the references."""
    starts = {line.split()[0] for line in filled(outputs.lines) if not outputs.is_table}
    is_numbered = bool(starts) and all(map(str.isdigit, starts))
    return is_numbered and starts.isdisjoint(re.findall(r"\w+", " ".join(references.lines)))


def _has_row_for_line(file: _File) -> bool:
    """Whether a table's rows can be paired with plain lines: a list of captions has no order."""
    is_headed = file.layout is not None and file.header is not file.layout.table.header
    is_parallel = sum(role not in NOT_TEXT for role in file.roles) > 1
    return file.is_table and (is_headed or is_parallel or ID not in file.roles)


def _language_of(file: _File, keyed: bool) -> str:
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


def _entries(file: _File, language: str, as_clips: bool = False) -> list[_Entry]:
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
                    f"{place} is not id<TAB>text: {' '.join(found)[:60]!r}. Mend the line, or pass "
                    "`format='plain'` to pair the files line by line."
                )
            if layout.table.header and re.fullmatch(r"\d+\.0", id):  # a data frame's JSON
                id = id.removesuffix(".0")
            if as_clips:
                id = maker.clip(cells, at, file.name, line) or id
        texts = filled([cells[column].strip() for column in columns])
        entries.append(_Entry(id, texts or [""], place))
    return entries


def _captions(file: _File, language: str, max_length: int, as_clips: bool = False) -> list[_Entry]:
    if ID not in file.roles:
        raise UserError(f"{file.name} has no ids. Give id<TAB>text lines or COCO's JSON.")
    entries = _entries(file, language, as_clips)
    for entry in entries:
        if (length := max(map(len, entry.texts))) > max_length:
            raise too_long(entry.place, length, max_length)
    return entries


def _only_output(entry: _Entry) -> str:
    if len(entry.texts) > 1:
        raise UserError(f"{entry.place} holds several outputs. Keep one column of text.")
    return entry.texts[0]


def _keyed_outputs(file: _File, language: str, max_length: int) -> dict[str, str]:
    entries = _captions(file, language, max_length)
    if len({entry.id for entry in entries}) < len(entries):  # perhaps spans of one video
        entries = _captions(file, language, max_length, as_clips=True)
    first: dict[str, _Entry] = {}
    for entry in entries:
        if first.setdefault(entry.id, entry) is not entry:
            raise UserError(
                f"{entry.place} is a second output for the id {entry.id!r}, after "
                f"{first[entry.id].place}. Keep one for each id; only references may repeat an id."
            )
    return {id: _only_output(entry) for id, entry in first.items()}


def _keyed_references(
    files: Sequence[_File], language: str, max_length: int, outputs: Collection[str], subset: bool
) -> dict[str, list[str]]:
    """Pool the references under the outputs' ids. Ids that agree as written are left alone."""
    written = [_captions(file, language, max_length) for file in files]
    agree = {entry.id for entries in written for entry in entries}.issuperset(outputs)
    pooled: dict[str, list[str]] = {}
    for file, entries in zip(files, written, strict=True):
        matches: dict[str, str] = {}
        if not (agree and (subset or any(entry.id in outputs for entry in entries))):
            entries = _captions(file, language, max_length, as_clips=True)
            aliases = file.layout.table.aliases if file.layout else {}
            if entries and msvd.is_msvd_id(without_media_ending(entries[0].id)):
                aliases = aliases or find_id_map(Path(file.name).parent)
            matches = _match((entry.id for entry in entries), outputs, aliases)
        for entry in entries:
            pooled.setdefault(matches.get(entry.id, entry.id), []).extend(entry.texts)
    if not subset:
        return pooled
    kept = {id: texts for id, texts in pooled.items() if id in outputs}
    logger.info("Scoring %d of the references' %d ids.", len(kept), len(pooled))
    return kept


def _match(ids: Iterable[str], outputs: Iterable[str], aliases: dict[str, str]) -> dict[str, str]:
    """Map ids to the outputs' ids for the same clips, as `fit` maps them to video files."""
    spelled = {CAPTION_NUMBER.sub("", id): id for id in outputs}
    clips = {id: CAPTION_NUMBER.sub("", id) for id in ids}
    rows = [Row(clip, {}, "", 0) for clip in clips.values()]
    matches = match_ids(Corpus({"test": rows}, (), {}, aliases, {}), spelled)
    return {id: spelled[matches[clip]] for id, clip in clips.items() if clip in matches}


def _respelled(system: dict[str, str], first: Mapping[str, str]) -> dict[str, str]:
    """Give a system the first system's ids, unless two of its own would become one."""
    matches = _match(system, first, {})
    respelled = {matches.get(id, id): text for id, text in system.items()}
    return respelled if system.keys() != first.keys() and len(respelled) == len(system) else system


def _by_line(file: _File, files: Sequence[_File], language: str, forced: bool) -> list[_Entry]:
    """Return a table's rows, or whole lines where `forced` or the other files call for them."""
    is_table = _has_row_for_line(file)
    if forced:  # outputs that are themselves JSON or CSV can be scored as text
        is_table &= bool(file.header) and any(f.is_tabbed or not f.header for f in files)
    if file.layout and file.layout.table.joiner and len(file.roles) == 1:
        # The first line of a lone column is a sentence if another file has a partner for it.
        rows = (f.layout.records if f.layout and f.header else f.lines for f in files)
        is_table &= len(file.lines) not in map(len, rows)
    if is_table:
        return _entries(file, language)
    return [_Entry("", [line], file.name) for line in file.lines]


def _trim_blank_ends(files: Sequence[_File], columns: Sequence[list[_Entry]]) -> None:
    """Remove the blank lines that a file has beyond the end of the shortest one."""
    shortest = min(map(len, columns))
    for file, column in zip(files, columns, strict=True):
        if column[shortest:] and not any(filled(entry.texts) for entry in column[shortest:]):
            logger.info("%s: left out the blank lines after line %d.", file.name, shortest)
            del column[shortest:]


def _read_clips(path: Path, items: int, encoding: str | None) -> list[str]:
    clips = [line.strip() for line in read_lines(path, encoding)]
    if len(clips) != items:
        raise UserError(
            f"{path} has {len(clips)} lines for {items} items. Give each item's clip id on a line."
        )
    if "" in clips:
        raise UserError(f"{path}:{clips.index('') + 1} is blank. Give that item's clip id.")
    return clips
