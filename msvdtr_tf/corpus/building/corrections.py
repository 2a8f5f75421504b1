"""Reads a corrected review sheet."""

import logging
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from msvdtr_tf.corpus.building.sheet import DRAFT_HEADER, DROP, OK
from msvdtr_tf.corpus.lines import read_bytes
from msvdtr_tf.corpus.options import ReadOptions
from msvdtr_tf.corpus.reading.cells import clean, seconds
from msvdtr_tf.corpus.reading.files import DataFile
from msvdtr_tf.corpus.reading.formats import read_tables
from msvdtr_tf.corpus.reading.hints import Hints, split_named
from msvdtr_tf.corpus.reading.table import Table, filled
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import fold

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Correction:
    """A row of the sheet as the reviewer left it."""

    place: str
    number: int
    split: str
    clip: str
    alias: str
    start: str
    end: str
    sentence: str
    translation: str
    draft: str
    status: str
    is_set_aside: bool


@dataclass(frozen=True)
class Corrections:
    """`rows` are in the corpus's order. `missing` counts those deleted from the sheet."""

    source: str
    target: str
    rows: list[Correction]
    missing: int


def read_corrections(path: Path) -> Corrections:
    """Read the workbook, or a CSV or TSV copy of its sheet."""
    file = DataFile(
        str(path), PurePosixPath(path.name), Hints(None, None, ()), lambda: read_bytes(path)
    )
    rows: dict[int, Correction] = {}
    about = None
    for table in read_tables(file, ReadOptions()):
        for index, (_, cells) in enumerate(table.records[:20]):
            if found := next(filter(None, (DRAFT_HEADER.fullmatch(clean(c)) for c in cells)), None):
                about = found
                for row in _read_table(table, index, found[1], found[2], found[0]):
                    if (first := rows.setdefault(row.number, row)) is not row:
                        raise UserError(
                            f"{first.place} and {row.place} are both row {row.number}. Delete one."
                        )
                break
    if about is None:
        raise UserError(
            f"{path} is not a review sheet from `data draft`, or has lost its header or its hidden "
            "last column."
        )
    missing = max(int(about[3]) - len(rows), 0)
    if missing:
        logger.warning("%d of the %s rows are no longer in %s.", missing, about[3], path)
    return Corrections(about[1], about[2], [rows[number] for number in sorted(rows)], missing)


def _read_table(table: Table, top: int, source: str, target: str, draft: str) -> list[Correction]:
    header = [fold(clean(name)) for name in table.records[top][1]]
    needed = ("row", "split", source, target, "status", draft)
    if lost := [name for name in needed if fold(name) not in header]:
        raise UserError(f"{table.name} has lost its column {', '.join(lost)}. Put it back.")
    rows = []
    for line, cells in table.records[top + 1 :]:
        if not filled(cells):
            continue
        place = f"{table.name}:{line}"
        row = dict.fromkeys(("id", "alias", "start", "end", "doubt", *header), "")
        row.update(reversed(list(zip(header, map(clean, cells), strict=False))))
        split, status = split_named(row["split"]), fold(row["status"])
        if not row["row"].isdecimal() or split is None:
            raise UserError(
                f"{place} has lost its row number or its split. Undo that, or delete it."
            )
        if status not in ("", OK, DROP):
            raise UserError(f'{place}: the status "{row["status"]}" is not {OK}, {DROP} or blank.')
        if any(seconds(time) is None for time in filled([row["start"], row["end"]])):
            raise UserError(f"{place}: its start or end is not a time. Write seconds.")
        if row["id"] == "#NAME?":
            raise UserError(f"{place}: a spreadsheet took its id for a formula. Use the xlsx file.")
        rows.append(
            Correction(
                place=place,
                number=int(row["row"]),
                split=split,
                clip=row["id"],
                alias=row["alias"],
                start=row["start"],
                end=row["end"],
                sentence=row[fold(source)],
                translation=row[fold(target)],
                draft=row[fold(draft)],
                status=status,
                is_set_aside=not row["doubt"] and not row[fold(draft)],
            )
        )
    return rows
