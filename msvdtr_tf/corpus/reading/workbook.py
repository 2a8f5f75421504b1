"""Reads the sheets of an xlsx workbook into tables."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Sequence
from itertools import islice
from typing import Any

from msvdtr_tf.corpus.lines import room_for, too_large
from msvdtr_tf.corpus.reading.files import ZIP_ERRORS, open_zip
from msvdtr_tf.corpus.reading.table import Record, Table, filled
from msvdtr_tf.errors import UserError

# xlsx writes _x000D_ for a character that XML cannot hold, and _x005F_ for the _ that opens such
# a code. No other code is decoded: openpyxl may already have removed the _x005F_ before it.
_ESCAPED = re.compile(r"_x((?i:00[01][0-9A-F]|005F|FFF[EF]))_")
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_MOST_BLANK_COLUMNS = 64


def is_workbook(content: bytes, name: str) -> bool:
    """Tell whether the content is xlsx, and refuse the older xls format."""
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{name} is an old or password-protected workbook. Save it as plain xlsx.")
    return content.startswith(b"PK\x03\x04")


def escape_cell(text: str) -> str:
    """Return what to store in a cell so that a spreadsheet program shows exactly `text`."""
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def read_workbook(content: bytes, name: str, max_mb: int | None = None) -> list[Table]:
    """Return a table for each visible sheet that is not empty."""
    with open_zip(io.BytesIO(content), name) as archive:
        if sum(member.file_size for member in archive.infolist()) > room_for(max_mb):
            raise too_large(name, max_mb)
    try:
        sheets = _read_sheets(content, results=False)
        cells = (cell for records in sheets.values() for _, row in records for cell in row)
        if any(cell.startswith("=") for cell in cells):
            _put_results(sheets, _read_sheets(content, results=True))
    except (*ZIP_ERRORS, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise UserError(f"{name} is not a readable workbook. Save it as xlsx.") from error
    return [
        Table(name if len(sheets) == 1 else f"{name}[{title}]", "a workbook", records, sheet=title)
        for title, records in sheets.items()
        if any(filled(cells) for _, cells in records)
    ]


def _read_sheets(content: bytes, results: bool) -> dict[str, list[Record]]:
    from openpyxl import load_workbook  # slow to import

    sheets = {}
    # Its warnings are about styles, which do not matter here.
    with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=results)
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs state too small a size
                rows = list(map(_cells, sheet.iter_rows(values_only=True)))
                # openpyxl's fast, read-only mode does not list the merged cells.
                for merged in _MERGED.findall(archive.read(sheet._worksheet_path)):
                    _fill_merged(rows, merged.decode())
                sheets[sheet.title] = list(enumerate(rows, 1))
    return sheets


def _cells(row: Sequence[Any]) -> list[str]:
    """Return a row as text. Formatting alone can pad a row to 16,384 cells, so those are cut."""
    used = (index for index, value in enumerate(row) if value is not None)
    width = max(islice(used, len(row) - row.count(None)), default=0) + 1
    return [_text(value) for value in row[: max(width, _MOST_BLANK_COLUMNS)]]


def _text(value: Any) -> str:
    if isinstance(value, str):
        return _ESCAPED.sub(lambda found: chr(int(found[1], 16)), value)
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


def _fill_merged(rows: list[list[str]], merged: str) -> None:
    """Copy the value of a merged range, such as A2:A4, into each of its rows that is in use."""
    from openpyxl.utils import range_boundaries

    column, top, _, bottom = range_boundaries(merged)
    if value := "".join(rows[top - 1][column - 1 : column]) if top <= len(rows) else "":
        for cells in filter(filled, rows[top:bottom]):
            cells += [""] * (column - len(cells))
            cells[column - 1] = value


def _put_results(sheets: dict[str, list[Record]], results: dict[str, list[Record]]) -> None:
    """Replace formulas by their results. A formula without a result was meant as text."""
    for title, records in sheets.items():
        for (_, cells), (_, values) in zip(records, results[title], strict=True):
            for column, value in enumerate(values):
                if value == "#NAME?" and cells[column].startswith("=-"):
                    cells[column] = cells[column][1:]  # an id such as -4wsuPCjDBc_5_15
                elif value:
                    cells[column] = value
