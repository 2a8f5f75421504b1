"""The corpus type that every task reads, and the options for reading one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from msvdtr_tf.errors import UserError

SPLITS = ("train", "val", "test")
SPLIT_OPTIONS = ("held_out", "split_seed")


@dataclass(frozen=True, slots=True)
class Row:
    """A caption, or a sentence with its translations.

    Attributes:
        clip: The id of the clip that the text describes, or None for text without video.
        texts: The text in each language, by language code.
        file: The file that the row was read from.
        line: Its line in that file. In JSON, TMX and Parquet, this counts records.
    """

    clip: str | None
    texts: Mapping[str, str]
    file: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)

    @property
    def place(self) -> str:
        """The row's file and line, for a message."""
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Clip:
    """A video or an image, or a time span of a video.

    Attributes:
        id: The name by which captions refer to the clip.
        path: The video or image file.
        start: Where the span starts, in seconds, or None for the whole file.
        end: Where the span ends, in seconds, or None for the whole file.
    """

    id: str
    path: Path
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Span:
    """A part of a longer video.

    Attributes:
        video: The id of the video.
        start: Where the part starts, in seconds.
        end: Where it ends, in seconds.
    """

    video: str
    start: float
    end: float

    @property
    def id(self) -> str:
        """The span's clip id, such as `talk_5_15` for seconds 5 to 15 of `talk`."""
        times = (f"{time:.3f}".rstrip("0").rstrip(".") for time in (self.start, self.end))
        return "_".join([self.video, *times])


@dataclass(frozen=True)
class Corpus:
    """Captions or sentence pairs, divided into train, val and test splits.

    Attributes:
        splits: The rows of each split. A split that the data lacks is absent.
        languages: The codes of the languages that occur in the rows.
        spans: The clips that are parts of a longer video, by clip id.
        aliases: A second name for a clip id, such as one from a mapping file.
        dropped: How many records of the files were left out, by reason.
    """

    splits: Mapping[str, list[Row]] = field(default_factory=dict)
    languages: tuple[str, ...] = ()
    spans: Mapping[str, Span] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    dropped: Mapping[str, int] = field(default_factory=dict, compare=False)

    def rows(self) -> Iterator[Row]:
        """Yield the rows of all splits."""
        for rows in self.splits.values():
            yield from rows

    def clip_ids(self) -> list[str]:
        """Return the id of each clip once, in the order of the rows."""
        return list(dict.fromkeys(row.clip for row in self.rows() if row.clip is not None))


# These types mark a default value. That tells it apart from an explicit `split_seed=0`, which
# overrides the seed that a run has stored.
class _DefaultInt(int):
    pass


class _DefaultFloat(float):
    pass


_DEFAULT_SHARE, _DEFAULT_SEED = _DefaultFloat(0.1), _DefaultInt(0)


@dataclass(frozen=True)
class ReadOptions:
    """How to read a corpus. The reader detects whatever is left as None.

    Attributes:
        source: The language that a translator reads, or the name of its column.
        target: The language that a model writes, or the name of its column.
        columns: What each column holds, in order, as in "id,-,en,tr". A "-" skips a column.
        header: Whether the first row names the columns.
        delimiter: `tab`, `comma`, `semicolon`, `bar`, `space`, `none`, `|||` or one character.
        encoding: The files' encoding, if it is not UTF-8, UTF-16 or Windows-1254.
        id_map: A file with two names for a clip on each line.
        held_out: The fraction that goes to val, and again to test, if the data has no splits.
        split_seed: The seed with which such splits are drawn.
        max_line_length: The most characters in a line or a text.
        max_unpacked_mb: The most megabytes that a compressed file may unpack to.
        max_json_depth: The most levels of nesting in JSON.

    Raises:
        UserError: If `held_out` is not below 0.5, or `source` and `target` are equal or `id`.
    """

    source: str | None = None
    target: str | None = None
    columns: str | None = None
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    id_map: str | None = None
    held_out: float = _DEFAULT_SHARE
    split_seed: int = _DEFAULT_SEED
    max_line_length: int = 100_000
    max_unpacked_mb: int = 1024
    max_json_depth: int = 64

    def __post_init__(self) -> None:
        if not 0 <= self.held_out < 0.5:
            raise UserError(f"`held_out` must be at least 0 and below 0.5, not {self.held_out}.")
        if self.source is not None and self.source == self.target:
            raise UserError(f"`source` and `target` are both {self.source}. Name two columns.")
        if "id" in (self.source, self.target):
            raise UserError(
                "id is the clips' column, and cannot be a language. Call Indonesian ind."
            )


def given_options(options: ReadOptions) -> dict[str, Any]:
    """Return the options that the user set, by name."""
    given = {}
    for option in fields(options):
        value = getattr(options, option.name)
        if option.name in SPLIT_OPTIONS:
            if not isinstance(value, _DefaultInt | _DefaultFloat):
                given[option.name] = value
        elif value != option.default:
            given[option.name] = value
    return given
