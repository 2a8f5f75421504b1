"""The table that every file format is read into, and tests of what its cells hold."""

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
_ID = re.compile(r"[\w./\\#@+=-]*[\d_][\w./\\#@+=-]*(?<!\.)", re.ASCII)
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")


@dataclass
class Table:
    """Cells as text, each record with its line number.

    `header` is set by formats that always name their fields. `joiner` is the text between two
    cells, where a caption may have been cut at one. `repeated_keys` are those that a JSON object
    holds twice; only their last value is in the records.
    """

    name: str
    layout: str
    records: list[Record]
    header: list[str] | None = None
    joiner: str | None = None
    sheet: str = ""
    aliases: dict[str, str] = field(default_factory=dict)
    repeated_keys: list[str] = field(default_factory=list)


def filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def too_long(place: str, length: int, limit: int) -> UserError:
    return UserError(
        f"{place} holds {length:,} characters, and the limit is {limit:,}. Put one sentence on a "
        "line, or raise `max_line_length`."
    )


def clean(text: str) -> str:
    """Compose letters and make all spaces plain and single."""
    if text.isprintable() and "  " not in text and unicodedata.is_normalized("NFC", text):
        return text.strip()  # nearly every cell, at a fraction of the cost
    return unicodedata.normalize("NFC", normalize(text, "cased", ""))


def seconds(cell: str) -> float | None:
    """Read 62.5, 62,5, 6.25E+01, 1:02.5 or 00:01:02,500."""
    found = _TIME.fullmatch(cell.strip())
    if not found:
        return None
    hours, minutes, rest = (float(part.replace(",", ".")) for part in found.groups("0"))
    return round(hours * 3600 + minutes * 60 + rest, 3)


def is_id(cell: str) -> bool:
    """Whether a cell can hardly be a sentence: vid7, 007, -a_b_5_15, my cat.mp4."""
    is_word = len(cell) < 256 and _ID.fullmatch(cell)
    return bool(is_word) or without_media_ending(cell) != cell


def is_prose(cell: str) -> bool:
    return (" " in cell or bool(_UNSPACED_SCRIPT.search(cell))) and not is_id(cell)


def share(test: Callable[[str], object], cells: Sequence[str]) -> float:
    return sum(1 for cell in cells if test(cell)) / len(cells) if cells else 0.0
