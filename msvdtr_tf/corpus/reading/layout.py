"""Works out the layout of one table, and turns its records into rows of a corpus."""

import logging
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.languages import DEFAULT_SOURCE, DEFAULT_TARGET, can_identify, guess_language
from msvdtr_tf.corpus.model import ReadOptions, Row, Span
from msvdtr_tf.corpus.reading import columns as column_roles
from msvdtr_tf.corpus.reading.columns import (
    END,
    ID,
    LANGUAGE,
    NOT_TEXT,
    SKIP,
    SOURCE,
    SPLIT,
    START,
    TEXT,
    UNNAMED,
    find_header,
)
from msvdtr_tf.corpus.reading.delimited import PLAIN
from msvdtr_tf.corpus.reading.files import Hints, split_named
from msvdtr_tf.corpus.reading.records import count_unread, is_span_name, table_of
from msvdtr_tf.corpus.reading.structure import texts_of, value_of
from msvdtr_tf.corpus.reading.table import (
    TIME_SPAN,
    Record,
    Table,
    clean,
    filled,
    is_id,
    seconds,
    share,
    too_long,
)
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import canonical, fold, language_code

logger = logging.getLogger(__name__)

BLANK_ROW, BLANK_TEXT, _HEADER_AGAIN = "blank row", "blank text", "header repeated"
CAPTION_NUMBER = re.compile(r"(?<=\.(?:jpg|png|avi|mp4))#\d+$")  # Flickr8k's x.jpg#0
# A clip is sought only under --videos, so ../ and the folders of Label Studio's server say nothing.
_NO_FOLDER = re.compile(
    r"^((\.\.[/\\])+|/data/upload/\d+/([0-9a-f]{8}-)?|/data/local-files/\?d=)(?=.*\.\w+$)"
)
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True)
class Layout:
    """A table's header, the records below it, and the role of each column."""

    table: Table
    header: list[str] | None
    roles: list[str]
    records: list[Record]

    def describe(self) -> str:
        """Say how the table was understood, for the user to check."""
        names = self.header or [f"column {number + 1}" for number in range(len(self.roles))]
        used = [
            role
            if clean(name) == role or len(names) == 1 or self.table.layout == PLAIN
            else f"{role} = {clean(name)}"
            for name, role in zip(names, self.roles, strict=True)
            if role != SKIP
        ]
        unused = filled([clean(n) for n, r in zip(names, self.roles, strict=True) if r == SKIP])
        skipped = f"; not used: {', '.join(unused)}" if unused else ""
        return f"{self.table.layout}; {', '.join(used)}{skipped}"


@dataclass
class LayoutFinder:
    """Finds the layouts of a corpus's tables.

    It remembers the languages that it identified, so that a small val file agrees with train.
    """

    options: ReadOptions
    asked: list[str]
    _guessed: dict[object, list[str]] = field(default_factory=dict)

    def find(self, table: Table, hints: Hints, ending: str) -> Layout:
        """Find a table's header, the roles of its columns and the languages of its text."""
        layout = self._find_roles(table, hints, ending, self.options.columns)
        if hints.clip:
            layout = _with_clip(layout, hints.clip)
        if table.layout != PLAIN or hints.clip:  # parallel files must keep their lines in step
            layout = self._unpack(layout, hints, ending)
        table, header, roles, records = layout.table, layout.header, layout.roles, layout.records
        columns = column_roles.sample_columns(records, len(roles))
        if (START in roles) != (END in roles) or (START in roles and ID not in roles):
            cause = "a span of a video needs an id, a start and an end column"
            raise column_roles.ambiguous(table.name, cause, "id,start,end,tr")
        texts = [role for role in roles if role not in NOT_TEXT]
        if LANGUAGE not in roles or (len(texts) > 1 and set(texts) != {TEXT}):
            roles = [SKIP if role == LANGUAGE else role for role in roles]
            roles = self._name_languages(roles, columns, hints, table.name)
        return Layout(table, header, roles, records)

    def _find_roles(self, table: Table, hints: Hints, ending: str, given: str | None) -> Layout:
        header, records = self._take_header(table, ending)
        width = len(header) if header is not None else usual_width(records)
        columns = column_roles.sample_columns(records, width)
        is_id_list = header is None and width == 1 and share(is_id, columns[0]) >= 0.95
        if (is_id_list and not hints.is_sentences) or (width == 1 and ending in (".id", ".ids")):
            roles = [ID]
        elif given is not None and not (table.layout == PLAIN and hints.language):
            roles = column_roles.roles_given(given, width, table.name)
        elif table.roles is not None:
            roles = table.roles
        elif header is not None:
            roles = column_roles.roles_from_header(header, columns, self.asked, table.name)
        else:
            roles = column_roles.roles_from_cells(columns, table.name)
        return Layout(table, header, roles, records)

    def _unpack(self, layout: Layout, hints: Hints, ending: str) -> Layout:
        """Take apart the lists, records and time spans in a table's cells, if there are any."""
        table, roles = layout.table, layout.roles
        names = layout.header if layout.header and self.options.columns is None else roles
        texts = [index for index, role in enumerate(roles) if role not in NOT_TEXT]
        spans = [i for i, name in enumerate(names) if is_span_name(name)]
        spans = spans if ID in roles and START not in roles else []
        are_captions = ID in roles and len(texts) == 1
        holds_structure = table.roles is None and any(
            TIME_SPAN.fullmatch(cells[i].strip()) or value_of(cells[i]) is not cells[i]
            if i in spans
            else texts_of(cells[i], are_captions) is not cells[i]
            for _, cells in layout.records
            for i in texts + spans
            if i < len(cells)
        )
        if not holds_structure:
            return layout
        # Spaces at the end keep the names of two columns apart, and are ignored everywhere else.
        keys = [name.strip() + " " * names[:i].count(name) for i, name in enumerate(names)]
        records, repeated = [], []
        for line, cells in layout.records:
            if cells == layout.header:
                repeated.append((line, _HEADER_AGAIN))
                continue
            record = {}
            for i, cell in enumerate(fit_to_columns(cells, layout, line, len(texts) == 1)):
                if i in spans or roles[i] in (ID, START, END, LANGUAGE):
                    record[keys[i]] = value_of(cell.strip())
                elif names[i] != SKIP:
                    record[keys[i]] = texts_of(cell, are_captions) if i in texts else cell
            records.append((line, record))
        unpacked = table_of(records, table.name, table.layout)
        count_unread(unpacked, records)
        unpacked.dropped += table.dropped + repeated
        unpacked.aliases = table.aliases
        return self._find_roles(unpacked, hints, ending, None)

    def _take_header(self, table: Table, ending: str) -> tuple[list[str] | None, list[Record]]:
        records = table.records
        if table.header is not None:
            return table.header, records
        # In parallel text, a line that reads "English" is a sentence.
        is_plain = table.layout == PLAIN and ending not in (".csv", ".tsv")
        may_have = not is_plain if self.options.header is None else self.options.header
        index = find_header(records, self.asked) if may_have else None
        if index is None and self.options.header:
            index = next((i for i, (_, cells) in enumerate(records) if filled(cells)), 0)
        start = count_titles(records) if index is None else index
        if titles := [cells for _, cells in records[:start] if filled(cells)]:
            logger.info("%s: skipped %d title lines at the top.", table.name, len(titles))
        if index is None:
            return None, records[start:]
        header, below = records[index][1], records[index + 1 :]
        # A delimiter at the end of the header makes a column only if something stands in it.
        return header[: max(_width(header), usual_width(below))], below

    def _name_languages(
        self, roles: list[str], columns: list[list[str]], hints: Hints, name: str
    ) -> list[str]:
        if roles.count(TEXT) == sum(role not in NOT_TEXT for role in roles) and hints.language:
            roles = [hints.language if role == TEXT else role for role in roles]
        key = (tuple(roles), tuple(word for word in hints.family if not split_named(word)))
        if key in self._guessed:
            return self._guessed[key]
        languages: dict[str, str] = {}
        taken = [role for role in roles if role not in NOT_TEXT + UNNAMED]
        for role in filter(roles.__contains__, UNNAMED):
            texts = [text for i, r in enumerate(roles) if r == role for text in columns[i]]
            languages[role] = self.language(role, texts)
        named = [*taken, *languages.values()]
        if languages and len(set(named)) < len(named):
            cause = f"two of its columns seem to be in one language ({named[-1]})"
            raise column_roles.ambiguous(name, cause)
        self._guessed[key] = [languages.get(role, role) for role in roles]
        return self._guessed[key]

    def language(self, role: str, texts: list[str]) -> str:
        """Return the language that the user asked for, unless the text is clearly in another."""
        source, target = self.options.source, self.options.target
        if role == TEXT:
            given, usual = [target, source], [DEFAULT_TARGET, DEFAULT_SOURCE]
        else:
            given, usual = (
                ([source], [DEFAULT_SOURCE]) if role == SOURCE else ([target], [DEFAULT_TARGET])
            )
        expected = [canonical(name) for name in given if name is not None] or usual
        if not all(map(can_identify, expected)):
            return expected[0]
        return guess_language(texts, expected)


def _with_clip(layout: Layout, clip: str) -> Layout:
    """Give a table the clip that its file is named after, unless it names clips itself."""
    roles = layout.roles
    if ID in roles:
        ids = ["".join(cells[roles.index(ID) :][:1]) for _, cells in layout.records]
        if (
            START not in roles
            or share(str.isdigit, ids) < 1
            or len(set(ids)) < len(ids)
            or ids == [clip]
        ):
            return layout
        roles = [SKIP if role == ID else role for role in roles]  # it numbers the spans
    records = [(line, [clip, *cells]) for line, cells in layout.records if filled(cells)]
    return Layout(layout.table, layout.header and ["clip", *layout.header], [ID, *roles], records)


def _width(cells: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(cells) if cell.strip()), default=0)


def usual_width(records: list[Record]) -> int:
    """Return the most common number of cells, not counting last columns that are always blank."""
    rows = [cells for _, cells in records[:: len(records) // 2000 + 1] if filled(cells)]
    widest = max(map(_width, rows), default=1)
    counts = Counter(min(len(cells), widest) for cells in rows)
    return max(counts, key=lambda width: (counts[width], width), default=1)


def count_titles(records: list[Record]) -> int:
    """Count the comment and title lines above a table that has no header."""
    for index, (_, cells) in enumerate(records[:20]):
        if len(filled(cells)) > 1 and cells[0].strip() != "#":
            above = [filled(title) for _, title in records[:index]]
            # Above sentence pairs, a single cell may also be a sentence without its translation.
            is_set_off = above[-1:] == [[]] or all(t[0][:1] == "#" for t in above if t)
            is_title = is_set_off or is_id(clean(cells[0]))
            return index if is_title and not any(map(_opens_with_id, above)) else 0
    return 0


def _opens_with_id(cells: list[str]) -> bool:
    return bool(cells) and is_id(clean(cells[0]))


@dataclass
class RowMaker:
    """Turns each record of a corpus into rows, or counts it as dropped with a reason."""

    max_length: int
    spans: dict[str, Span] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    first_dropped: dict[str, str] = field(default_factory=dict)
    _ids: dict[str, str] = field(default_factory=dict)

    def drop(self, reason: str, place: str) -> None:
        """Count a record that is left out."""
        self.dropped[reason] += 1
        self.first_dropped.setdefault(reason, place)

    def rows(self, layout: Layout, split: str | None) -> dict[str | None, list[Row]]:
        """Return the rows by split. Blank ones stay for now, to keep parallel files in step."""
        name, roles = layout.table.name, layout.roles
        at = {role: roles.index(role) for role in NOT_TEXT if role in roles}
        texts = [(index, role) for index, role in enumerate(roles) if role not in NOT_TEXT]
        # Several columns in one language are several captions, not translations.
        groups = [texts] if len({role for _, role in texts}) == len(texts) else [[t] for t in texts]
        header = [] if layout.table.header else list(map(_header_key, layout.header or []))
        for line, reason in layout.table.dropped:
            self.drop(reason, f"{name}:{line}")
        by_split: dict[str | None, list[Row]] = defaultdict(list)
        for line, cells in layout.records:
            if len(cells) != len(roles):
                cells = fit_to_columns(cells, layout, line, single_text=len(texts) == 1)
            if len(roles) > 1 and not "".join(cells).strip():
                self.drop(BLANK_ROW, f"{name}:{line}")
                continue
            if header and _repeats_header(cells, header, name, line):
                self.drop(_HEADER_AGAIN, f"{name}:{line}")
                continue
            clip = self.clip(cells, at, layout, line) if ID in at else None
            if clip == "":
                continue
            if LANGUAGE in at:
                named = clean(cells[at[LANGUAGE]])
                code = language_code(named) or fold(named) or "unnamed"
                groups = [[(index, code)] for index, _ in texts]
            rows = by_split[_split(cells[at[SPLIT]], split, name, line) if SPLIT in at else split]
            made = [
                {
                    language: text
                    for i, language in group
                    if (text := self._text(cells[i], name, line))
                }
                for group in groups
            ]
            rows += [Row(clip, row, name, line) for row in made if row] or [
                Row(clip, {}, name, line)
            ]
        return by_split

    def _text(self, cell: str, name: str, line: int) -> str:
        if len(cell) > self.max_length:
            raise too_long(f"{name}:{line}", len(cell), self.max_length)
        if not cell.isprintable() and _SURROGATE.search(cell):
            raise UserError(
                f"{name}:{line} holds half of an escaped emoji, or bytes that are not UTF-8. Fix "
                "or remove it."
            )
        return clean(cell)

    def clip(self, cells: list[str], at: dict[str, int], layout: Layout, line: int) -> str:
        """Return the row's clip, or "" after counting the row as dropped."""
        cell, name = cells[at[ID]], layout.table.name
        if cell not in self._ids:
            written = CAPTION_NUMBER.sub("", self._text(cell, name, line))
            self._ids[cell] = _NO_FOLDER.sub("", written)
        clip = self._ids[cell]
        if not clip or clip in ("#NAME?", "#AD?"):
            self.drop("id lost by a spreadsheet" if clip else "blank id", f"{name}:{line}")
            return ""
        if START not in at or not filled([cells[at[START]], cells[at[END]]]):
            return clip
        start, end = (_time(cells, at[role], layout, line) for role in (START, END))
        if end <= start:
            self.drop("end is not after start", f"{name}:{line}")
            return ""
        # The id may already be the span's, as in video_5_15.
        video = without_media_ending(clip).removesuffix(Span("", start, end).id)
        span = Span(video, start, end)
        return self.spans.setdefault(span.id, span).id


def _header_key(cell: str) -> str:
    return clean(cell).strip('"').casefold()  # `clean` removes the BOM of an appended file


def _repeats_header(cells: list[str], header: list[str], name: str, line: int) -> bool:
    """Tell whether a record is the header again, as happens where files were concatenated."""
    if len(cells[0]) > 100 or _header_key(cells[0]) not in header:
        return False
    names = list(map(_header_key, cells))
    if names != header and sorted(names) == sorted(header):
        raise UserError(
            f"{name}:{line} repeats the header with the columns in another order. Use one order "
            "for the whole file."
        )
    return names == header


def fit_to_columns(cells: list[str], layout: Layout, line: int, single_text: bool) -> list[str]:
    """Pad a short record, or rejoin a last caption that was cut at an unquoted delimiter."""
    width, joiner = len(layout.roles), layout.table.joiner
    extra = filled(cells[width:])
    if not extra:
        return cells[:width] + [""] * (width - len(cells))
    if single_text and joiner and layout.roles[-1] not in NOT_TEXT:  # a caption with bare commas
        return [*cells[: width - 1], joiner.join([cells[width - 1], *extra])]
    raise UserError(
        f"{layout.table.name}:{line} has {len(cells)} cells, and the table has {width} columns. "
        "Quote a cell that holds the delimiter, name each column in the header, or set "
        "`delimiter`."
    )


def _time(cells: list[str], column: int, layout: Layout, line: int) -> float:
    cell = cells[column]
    time = seconds(cell)
    if time is None:
        raise UserError(
            f"{layout.table.name}:{line}: the {layout.roles[column]} {cell[:40]!r} is not a time. "
            "Write seconds or hours:minutes:seconds, or skip the column with `columns`."
        )
    if layout.header and ":" not in cell and "s" not in cell:
        return round(time * column_roles.seconds_per_unit(layout.header[column]), 3)
    return time


def _split(cell: str, of_file: str | None, name: str, line: int) -> str | None:
    if not cell.strip():
        return of_file
    split = split_named(cell)
    if split is None:
        raise UserError(
            f"{name}:{line}: the split {cell[:40]!r} is not train, val or test. Correct it, or "
            "skip the column with `columns`."
        )
    return split
