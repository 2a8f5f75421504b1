"""What a user can tell the reader."""

from dataclasses import dataclass, fields
from typing import Any

from msvdtr_tf.errors import UserError

SPLIT_OPTIONS = ("held_out", "split_seed")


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
            raise UserError(f"--held-out must be at least 0 and below 0.5, not {self.held_out}.")
        if self.source is not None and self.source == self.target:
            raise UserError(f"--source and --target are both {self.source}. Name two columns.")
        if "id" in (self.source, self.target):
            raise UserError(
                "id is the clips' column, and cannot be a language. Call Indonesian ind."
            )


def given_options(options: ReadOptions) -> dict[str, Any]:
    """Return the options that the user set, by name."""
    given = {}
    for field in fields(options):
        value = getattr(options, field.name)
        if field.name in SPLIT_OPTIONS:
            if not isinstance(value, _DefaultInt | _DefaultFloat):
                given[field.name] = value
        elif value != field.default:
            given[field.name] = value
    return given
