"""Turns a table's records into rows, counting each one that is left out."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.model import Row, Span
from msvdtr_tf.corpus.reading.cells import clean, seconds
from msvdtr_tf.corpus.reading.headers import END, ID, LANGUAGE, NOT_TEXT, SPLIT, START
from msvdtr_tf.corpus.reading.hints import split_named
from msvdtr_tf.corpus.reading.layout import Layout
from msvdtr_tf.corpus.reading.table import filled, too_long
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import fold, language_code

BLANK_ROW, BLANK_TEXT = "blank row", "blank text"
CAPTION_NUMBER = re.compile(r"(?<=\.(?:jpg|png|avi|mp4))#\d+$")  # Flickr8k's x.jpg#0
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass
class RowMaker:
    """Gathers the spans and the dropped rows of all the tables of a corpus."""

    max_length: int
    spans: dict[str, Span] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    first_dropped: dict[str, str] = field(default_factory=dict)
    _ids: dict[str, str] = field(default_factory=dict)

    def drop(self, reason: str, place: str) -> None:
        self.dropped[reason] += 1
        self.first_dropped.setdefault(reason, place)

    def rows(self, layout: Layout, split: str | None) -> dict[str | None, list[Row]]:
        """Return the rows by split. Blank ones stay for now, to keep parallel files in step."""
        name, roles = layout.table.name, layout.roles
        at = {role: roles.index(role) for role in NOT_TEXT if role in roles}
        texts = [(index, role) for index, role in enumerate(roles) if role not in NOT_TEXT]
        # Several columns in one language are several captions, not translations.
        groups = [texts] if len({role for _, role in texts}) == len(texts) else [[t] for t in texts]
        by_split: dict[str | None, list[Row]] = defaultdict(list)
        for line, cells in layout.records:
            if len(cells) != len(roles):
                cells = fit_to_columns(cells, layout, line, single_text=len(texts) == 1)
            if len(roles) > 1 and not "".join(cells).strip():
                self.drop(BLANK_ROW, f"{name}:{line}")
                continue
            if cells == layout.header and layout.table.header is None:
                self.drop("header repeated", f"{name}:{line}")
                continue
            clip = self.clip(cells, at, name, line) if ID in at else None
            if clip == "":
                continue
            if LANGUAGE in at:
                named = clean(cells[at[LANGUAGE]])
                groups = [[(texts[0][0], language_code(named) or fold(named) or "unnamed")]]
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
            raise UserError(f"{name}:{line} holds half of an escaped emoji. Mend or remove it.")
        return clean(cell)

    def clip(self, cells: list[str], at: dict[str, int], name: str, line: int) -> str:
        """Return the row's clip, or "" after counting the row as dropped."""
        cell = cells[at[ID]]
        if cell not in self._ids:
            self._ids[cell] = CAPTION_NUMBER.sub("", self._text(cell, name, line))
        clip = self._ids[cell]
        if not clip or clip in ("#NAME?", "#AD?"):
            self.drop("id lost by a spreadsheet" if clip else "blank id", f"{name}:{line}")
            return ""
        if START not in at or not filled([cells[at[START]], cells[at[END]]]):
            return clip
        start, end = (_time(cells[at[role]], role, name, line) for role in (START, END))
        if end <= start:
            self.drop("end is not after start", f"{name}:{line}")
            return ""
        # The id may already be the span's, as in video_5_15.
        video = without_media_ending(clip).removesuffix(Span("", start, end).id)
        span = Span(video, start, end)
        return self.spans.setdefault(span.id, span).id


def fit_to_columns(cells: list[str], layout: Layout, line: int, single_text: bool) -> list[str]:
    """Pad a short record, and join a last caption that was cut at its delimiter."""
    width, joiner = len(layout.roles), layout.table.joiner
    extra = filled(cells[width:])
    if not extra:
        return cells[:width] + [""] * (width - len(cells))
    if single_text and joiner and layout.roles[-1] not in NOT_TEXT:  # a caption with bare commas
        return [*cells[: width - 1], joiner.join([cells[width - 1], *extra])]
    raise UserError(
        f"{layout.table.name}:{line} has {len(cells)} cells, and the table has {width} columns. "
        "Quote a cell that holds the delimiter, name each column in the header, or set "
        "--delimiter."
    )


def _time(cell: str, role: str, name: str, line: int) -> float:
    time = seconds(cell)
    if time is None:
        raise UserError(
            f"{name}:{line}: the {role} {cell[:40]!r} is not a time. Write seconds or "
            "hours:minutes:seconds, or skip the column with --columns."
        )
    return time


def _split(cell: str, of_file: str | None, name: str, line: int) -> str | None:
    if not cell.strip():
        return of_file
    split = split_named(cell)
    if split is None:
        raise UserError(
            f"{name}:{line}: the split {cell[:40]!r} is not train, val or test. Mend it, or skip "
            "the column with --columns."
        )
    return split
