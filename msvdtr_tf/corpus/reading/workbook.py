"""Excel workbooks."""

import datetime
import io
import warnings
from typing import Any

from msvdtr_tf.corpus.lines import room_for, too_large
from msvdtr_tf.corpus.reading.files import ZIP_ERRORS, open_zip
from msvdtr_tf.corpus.reading.table import Record, Table, filled
from msvdtr_tf.errors import UserError


def is_workbook(content: bytes, name: str) -> bool:
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{name} is an old or locked workbook. Save it as plain xlsx.")
    return content.startswith(b"PK\x03\x04")


def read_workbook(content: bytes, name: str, max_mb: int | None = None) -> list[Table]:
    """Return a table for each visible sheet that holds anything."""
    with open_zip(io.BytesIO(content), name) as archive:
        if sum(member.file_size for member in archive.infolist()) > room_for(max_mb):
            raise too_large(name, max_mb)
    try:
        sheets = _read_sheets(content, results=False)
        cells = (cell for records in sheets.values() for _, row in records for cell in row)
        if any(cell.startswith("=") for cell in cells):
            _put_results(sheets, _read_sheets(content, results=True))
    except (*ZIP_ERRORS, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise UserError(f"{name} is not a readable workbook ({error}). Save it as xlsx.") from error
    return [
        Table(name if len(sheets) == 1 else f"{name}[{title}]", "a workbook", records, sheet=title)
        for title, records in sheets.items()
        if any(filled(cells) for _, cells in records)
    ]


def _read_sheets(content: bytes, results: bool) -> dict[str, list[Record]]:
    from openpyxl import load_workbook  # slow to import
    from openpyxl.utils.escape import unescape

    sheets = {}
    with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=results)
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs state too small a size
                rows = enumerate(sheet.iter_rows(values_only=True), 1)
                sheets[sheet.title] = [(n, [unescape(_text(v)) for v in row]) for n, row in rows]
    return sheets


def _put_results(sheets: dict[str, list[Record]], results: dict[str, list[Record]]) -> None:
    """Replace formulas by their results. One that has no result was meant as text."""
    for title, records in sheets.items():
        for (_, cells), (_, values) in zip(records, results[title], strict=True):
            for column, value in enumerate(values):
                if value == "#NAME?" and cells[column].startswith("=-"):
                    cells[column] = cells[column][1:]  # an id such as -4wsuPCjDBc_5_15
                elif value:
                    cells[column] = value


def _text(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)
