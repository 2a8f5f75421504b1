"""Writes the review sheet for a drafted corpus, and merges the corrected sheet into a corpus."""

import io
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.lines import read_bytes
from msvdtr_tf.corpus.model import ReadOptions, Span
from msvdtr_tf.corpus.reading.files import DataFile, Hints, split_named
from msvdtr_tf.corpus.reading.formats import read_tables
from msvdtr_tf.corpus.reading.table import Table, clean, filled, seconds
from msvdtr_tf.corpus.reading.workbook import escape_cell
from msvdtr_tf.corpus.translators import expect_languages
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import fold
from msvdtr_tf.storage.atomic import write_bytes, write_text
from msvdtr_tf.storage.locks import new_folder

logger = logging.getLogger(__name__)

MOST_ROWS = 1_048_575  # Excel's limit, less the header
_LONGEST_CELL = 32_767  # Excel's limit, in UTF-16 code units
OK, DROP = "ok", "drop"
DROPPED = "dropped"
REVIEW, SET_ASIDE = "review", "set aside"
# The hidden last column. Its name tells `merge` the languages and the size, even from a CSV copy.
DRAFT_HEADER = re.compile(r"draft from (.+) to (.+) of (\d+) rows")
_INSTRUCTIONS = (
    f'Correct the translations on the sheet "{REVIEW}". The most doubtful come first.',
    f'Set the status to "{OK}" if a translation is right, or "{DROP}" to leave the row out.',
    "A row that you change counts as reviewed without a status.",
    f'The sentences on "{SET_ASIDE}" were not translated. Translate one to bring it back.',
    "You may sort and filter whole rows, and add columns. Keep the first row as it is.",
    "Save the file, then run: msvdtr-tf data merge FILE --out FOLDER",
)
# What became of a row. The first three are the values of the column "review".
EDITED, APPROVED, UNREVIEWED = "edited", "approved", "unreviewed"


@dataclass(frozen=True)
class SheetRow:
    """A row of the review sheet. `number` is its position in the corpus, which survives sorting."""

    number: int
    split: str
    clip: str | None
    alias: str | None
    span: Span | None
    sentence: str
    draft: str
    doubt: float | None
    why: str


def cell_text(text: str, place: str) -> str:
    """Return what to store in a cell for `text`, and refuse a text that the cell would cut."""
    stored = escape_cell(text)
    if len(stored.encode("utf-16-le", "surrogatepass")) > 2 * _LONGEST_CELL:
        raise UserError(
            f"{place} has a text of {len(text):,} characters, too long for a spreadsheet cell, "
            f"which holds {_LONGEST_CELL:,}. Shorten or remove that row."
        )
    return stored


def write_sheet(path: Path, source: str, target: str, sheets: Mapping[str, list[SheetRow]]) -> None:
    """Write the workbook, with a sheet for each entry of `sheets` and one of instructions."""
    from openpyxl import Workbook  # slow to import
    from openpyxl.styles import Alignment, Font
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    total = sum(map(len, sheets.values()))
    widths = {"row": 8, "split": 7, "id": 24, "alias": 24, "start": 9, "end": 9}
    widths |= {source: 55, target: 55, "status": 9, "doubt": 8, "why": 24}
    widths[f"draft from {source} to {target} of {total} rows"] = 55
    letters = [get_column_letter(number + 1) for number in range(len(widths))]
    book = Workbook()
    book.remove(book.active)
    wrapped, bold = Alignment(wrap_text=True, vertical="top"), Font(bold=True)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        table = [list(_values(row)) for row in rows]
        for line, values in enumerate([list(widths), *table], 1):
            for column, (value, width) in enumerate(zip(values, widths.values(), strict=True), 1):
                if value is None:
                    continue
                cell = sheet.cell(line, column)
                if isinstance(value, str):
                    cell.value = cell_text(value, f"Row {values[0]} of the corpus") or None
                    cell.data_type = "s"  # or =1+1 would be a formula
                    cell.number_format = "@"  # and it stays text when it is edited
                else:
                    cell.value = value
                if line == 1:
                    cell.font = bold
                elif width > 50:
                    cell.alignment = wrapped
        for index, (letter, width) in enumerate(zip(letters, widths.values(), strict=True)):
            is_unused = all(values[index] is None for values in table) and bool(table)
            sheet.column_dimensions[letter].width = width
            sheet.column_dimensions[letter].hidden = is_unused or letter == letters[-1]
        sheet.freeze_panes = "A2"
        sheet.auto_filter.ref = f"A1:{letters[-1]}{len(rows) + 1}"
        status = letters[list(widths).index("status")]
        choice = DataValidation(type="list", formula1=f'"{OK},{DROP}"', allow_blank=True)
        choice.add(f"{status}2:{status}{len(rows) + 2}")
        sheet.add_data_validation(choice)
    instructions = book.create_sheet("instructions")
    for instruction in _INSTRUCTIONS:
        instructions.append([instruction])
    content = io.BytesIO()
    book.save(content)
    write_bytes(path, content.getvalue())


def _values(row: SheetRow) -> Iterator[Any]:
    yield from (row.number, row.split, row.span.video if row.span else row.clip, row.alias)
    yield from (row.span.start, row.span.end) if row.span else (None, None)
    yield from (row.sentence, row.draft, "", row.doubt, row.why, row.draft)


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
    """The sheet's rows, in the corpus's order. `missing` counts the rows deleted from it."""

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


@dataclass(frozen=True)
class MergeReport:
    """What became of the rows of a review sheet.

    Attributes:
        written: Rows written to the new corpus.
        edited: Rows whose translation the reviewer changed.
        approved: Unchanged rows with the status "ok".
        unreviewed: Unchanged rows without a status.
        dropped: Rows with the status "drop", or with their text cleared.
        set_aside: Noisy sentences that were never translated.
        missing: Rows that were deleted from the sheet.
        edit_rate: The translation edit rate (TER): word edits per 100 words of the reviewed rows.
            None if no row was reviewed.
    """

    written: int
    edited: int
    approved: int
    unreviewed: int
    dropped: int
    set_aside: int
    missing: int
    edit_rate: float | None


def merge_sheet(
    sheet: Path,
    folder: Path,
    reviewed_only: bool = False,
    source: str | None = None,
    target: str | None = None,
) -> MergeReport:
    """Turn a corrected review sheet into a corpus of train, val and test files.

    Args:
        sheet: The workbook that `draft_sheet` wrote, or a CSV or TSV copy of its first sheet.
        folder: A new folder for the corpus. Its column `review` says how each row was reviewed.
        reviewed_only: Leave out the rows that were neither edited nor approved.
        source: If given, the sheet must be from this language.
        target: If given, the sheet must be into this language.

    Returns:
        The counts of rows and the edit rate.

    Raises:
        UserError: If the sheet is damaged, has other languages or no rows to write, or if the
            folder is in use.
    """
    corrections = read_corrections(Path(sheet))
    expect_languages(sheet, (corrections.source, corrections.target), source, target)
    outcomes = [(row, _outcome(row)) for row in corrections.rows]
    wanted = (EDITED, APPROVED) if reviewed_only else (EDITED, APPROVED, UNREVIEWED)
    kept = [(row, outcome) for row, outcome in outcomes if outcome in wanted]
    if not kept:
        kind = "reviewed" if reviewed_only else "translated"
        raise UserError(f"{sheet} has no {kind} rows. Correct some, or set their status to {OK}.")
    with new_folder(Path(folder)) as partial:
        _write(corrections, kept, partial)
    counts = Counter(outcome for _, outcome in outcomes)
    return MergeReport(
        written=len(kept),
        edited=counts[EDITED],
        approved=counts[APPROVED],
        unreviewed=counts[UNREVIEWED],
        dropped=counts[DROPPED],
        set_aside=counts[SET_ASIDE],
        missing=corrections.missing,
        edit_rate=_edit_rate([row for row, outcome in kept if outcome != UNREVIEWED]),
    )


def _outcome(row: Correction) -> str:
    if row.is_set_aside and not row.translation:
        return SET_ASIDE
    if row.status == DROP or not row.translation or not row.sentence:
        return DROPPED
    if row.translation != row.draft:
        return EDITED
    return APPROVED if row.status == OK else UNREVIEWED


def _write(corrections: Corrections, kept: list[tuple[Correction, str]], folder: Path) -> None:
    header = ["id", "start", "end", corrections.source, corrections.target, "review"]
    table = [
        [row.clip, row.start, row.end, row.sentence, row.translation, outcome]
        for row, outcome in kept
    ]
    used = [index for index in range(len(header)) if any(cells[index] for cells in table)]
    splits: dict[str, list[list[str]]] = defaultdict(lambda: [header])
    for (row, _), cells in zip(kept, table, strict=True):
        splits[row.split].append(cells)
    for split, lines in splits.items():
        text = "".join("\t".join(cells[index] for index in used) + "\n" for cells in lines)
        write_text(folder / f"{split}.tsv", text)
    pairs = {
        without_media_ending(row.clip): row.alias for row, _ in kept if row.alias and not row.start
    }
    if pairs:
        text = "".join(f"{clip}\t{alias}\n" for clip, alias in pairs.items())
        write_text(folder / "id_mapping.txt", text)


def _edit_rate(reviewed: list[Correction]) -> float | None:
    from sacrebleu.metrics import TER  # slow to import

    rows = [row for row in reviewed if not row.is_set_aside]
    if not rows:
        return None
    drafts, corrected = [row.draft for row in rows], [row.translation for row in rows]
    return TER(case_sensitive=True).corpus_score(drafts, [corrected]).score
