"""What every file format is first turned into."""

from dataclasses import dataclass, field

from msvdtr_tf.errors import UserError

Record = tuple[int, list[str]]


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
        "line, or raise --max-line-length."
    )
