"""The table that every file format is read into, and tests for what a cell holds."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.errors import UserError
from msvdtr_tf.language import normalize

Record = tuple[int, list[str]]
_TIME = re.compile(
    r"(?:(?:(\d+):)?(\d+):)?((?:\d+(?:[.,]\d*)?|\.\d+)(?:[eE][-+]\d\d)?)\s*(?:s|sec|sn)?"
)
_CLOCK = r"\d+(?::\d+){0,2}(?:[.,]\d+)?"
# As in 0.5 4.2, [00:01 - 00:04] or 1.5s --> 4s.
TIME_SPAN = re.compile(rf"[\[(]?({_CLOCK})s?(?:\s*(?:-->|->|-|–)\s*|,?\s+)({_CLOCK})s?[\])]?")
_ID = re.compile(r"[\w./\\#@+=-]*[\d_][\w./\\#@+=-]*(?<!\.)", re.ASCII)
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")


@dataclass
class Table:
    """The records of one file or sheet, with every cell as text.

    Whatever the format, each record of the file is either in `records` or in `dropped`.

    Attributes:
        name: The file, for messages.
        layout: The format in words, such as "tab-separated".
        records: Each record's line number and cells.
        header: The column names, for formats that always name their fields.
        joiner: The text that rejoins a caption that was cut at an unquoted delimiter.
        sheet: The name of the sheet, in a workbook.
        aliases: Second names for clips, such as COCO's image numbers.
        repeated_keys: The keys that one JSON object has twice. Only the last value is read.
        roles: What each column holds, for formats that leave no doubt about it.
        dropped: The line number and the reason of each record that was left out.
    """

    name: str
    layout: str
    records: list[Record]
    header: list[str] | None = None
    joiner: str | None = None
    sheet: str = ""
    aliases: dict[str, str] = field(default_factory=dict)
    repeated_keys: list[str] = field(default_factory=list)
    roles: list[str] | None = None
    dropped: list[tuple[int, str]] = field(default_factory=list)


def filled(cells: list[str]) -> list[str]:
    """Return the cells that are not blank."""
    return [cell for cell in cells if cell.strip()]


def too_long(place: str, length: int, limit: int) -> UserError:
    """Return the error for a text that is over `max_line_length`."""
    return UserError(
        f"{place} holds {length:,} characters, and the limit is {limit:,}. Put one sentence on a "
        "line, or raise `max_line_length`."
    )


def clean(text: str) -> str:
    """Apply Unicode NFC, and turn each run of spaces of any kind into one plain space."""
    if text.isprintable() and "  " not in text and unicodedata.is_normalized("NFC", text):
        return text.strip()  # a fast path that nearly every cell takes
    return unicodedata.normalize("NFC", normalize(text, "cased", ""))


def seconds(cell: str) -> float | None:
    """Read a time such as 62.5, 62,5, 6.25E+01, 1:02.5 or 00:01:02,500, or return None."""
    found = _TIME.fullmatch(cell.strip())
    if not found:
        return None
    hours, minutes, rest = (float(part.replace(",", ".")) for part in found.groups("0"))
    return round(hours * 3600 + minutes * 60 + rest, 3)


def is_id(cell: str) -> bool:
    """Tell whether a cell looks like an id, such as vid7, 007, -a_b_5_15 or my cat.mp4."""
    is_word = len(cell) < 256 and _ID.fullmatch(cell)
    return bool(is_word) or without_media_ending(cell) != cell


def is_prose(cell: str) -> bool:
    """Tell whether a cell holds several words and is not an id."""
    return (" " in cell or bool(_UNSPACED_SCRIPT.search(cell))) and not is_id(cell)


def share(test: Callable[[str], object], cells: Sequence[str]) -> float:
    """Return the fraction of the cells that pass a test."""
    return sum(1 for cell in cells if test(cell)) / len(cells) if cells else 0.0
