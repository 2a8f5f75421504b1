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
    """A caption or a sentence pair: raw text by language code, and its clip if it has one."""

    clip: str | None
    texts: Mapping[str, str]
    file: str = field(default="", compare=False)
    line: int = field(default=0, compare=False)

    @property
    def place(self) -> str:
        """Where the row was read, for a message. In a JSON file, `line` counts records."""
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Clip:
    """A video or image file, or a time span of a video in seconds."""

    id: str
    path: Path
    start: float | None = None
    end: float | None = None


@dataclass(frozen=True, slots=True)
class Span:
    """A part of the video with the id `video`, in seconds."""

    video: str
    start: float
    end: float

    @property
    def id(self) -> str:
        """The clip's id, spelled as MSVD spells its own: `video_5_15`."""
        times = (f"{time:.3f}".rstrip("0").rstrip(".") for time in (self.start, self.end))
        return "_".join([self.video, *times])


@dataclass(frozen=True)
class Corpus:
    """Rows by split. A split that the data lacks is absent.

    `spans` holds the clips that are parts of a longer video, `aliases` the other name that a
    mapping file gives an id, and `dropped` the number of rows left out, by reason.
    """

    splits: Mapping[str, list[Row]] = field(default_factory=dict)
    languages: tuple[str, ...] = ()
    spans: Mapping[str, Span] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    dropped: Mapping[str, int] = field(default_factory=dict, compare=False)

    def rows(self) -> Iterator[Row]:
        for rows in self.splits.values():
            yield from rows

    def clip_ids(self) -> list[str]:
        """Each clip once, in the order of the rows."""
        return list(dict.fromkeys(row.clip for row in self.rows() if row.clip is not None))


# The defaults have types of their own, so that an explicit `split_seed=0` can override a run's.
class _DefaultInt(int):
    pass


class _DefaultFloat(float):
    pass


_DEFAULT_SHARE, _DEFAULT_SEED = _DefaultFloat(0.1), _DefaultInt(0)


@dataclass(frozen=True)
class ReadOptions:
    """Overrides for what `read_corpus` finds out by itself, and its limits. All fit in JSON.

    `source` and `target` name a language and its column. `columns` names every column in order,
    as in "id,-,en,tr", where "-" skips one. `held_out` is the share of the clips that goes to
    each of val and test when the data has no splits.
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
