"""Reads grids, which list the models that a table compares. The paper's are in this folder."""

import tomllib
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, StringConstraints, model_validator

from msvdtr_tf.config import Section, validate
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.scoring import METRICS

Side = Literal["source", "target"]
Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]{0,99}$")]  # it names a folder
# A printed figure is a number, or a mean and its deviation.
Figure = Annotated[
    tuple[float, ...],
    BeforeValidator(lambda value: value if isinstance(value, list) else [value]),
    Field(min_length=1, max_length=2),
]
SIZES = ("parameters", "vocabulary")


class Segmenter(Section):
    """A subword model, learned once for all cells on the training split or a separate corpus."""

    segmentation: Literal["bpe", "spm-unigram", "spm-bpe"]
    size: PositiveInt
    text: Literal["training", "outside"] = "training"


class Cell(Section):
    """One model, trained once for each seed."""

    preset: str
    labels: tuple[str, ...] = ()
    settings: dict[str, Any] = Field(default_factory=dict)
    segmenters: dict[Side, str] = Field(default_factory=dict)
    baseline: str | None = None
    paper: dict[str, Figure] = Field(default_factory=dict)


class Average(Section):
    """A table row that shows the mean of several cells' scores."""

    labels: tuple[str, ...]
    cells: Annotated[tuple[str, ...], Field(min_length=1)]
    paper: dict[str, Figure] = Field(default_factory=dict)


class Grid(Section):
    title: str = ""
    columns: Annotated[tuple[str, ...], Field(min_length=1)] = ("Model",)
    seeds: PositiveInt = 3
    metrics: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    segmenters: dict[Name, Segmenter] = Field(default_factory=dict)
    cells: Annotated[dict[Name, Cell], Field(min_length=1)]
    averages: tuple[Average, ...] = ()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        _require("metric", self.metrics or (), list(METRICS))
        for cell in self.cells.values():
            _require("cell", [cell.baseline] if cell.baseline else [], list(self.cells))
            _require("segmenter", list(cell.segmenters.values()), list(self.segmenters))
        for average in self.averages:
            _require("cell", average.cells, list(self.cells))
        rows: list[Cell | Average] = [*self.cells.values(), *self.averages]
        for row in rows:
            _require("figure", list(row.paper), [*METRICS, *SIZES])
            if row.labels and len(row.labels) != len(self.columns):
                raise UserError(f"Give one label for each of the columns, not {list(row.labels)}.")
        return self

    def labels(self, name: str) -> tuple[str, ...]:
        return self.cells[name].labels or (name, *[""] * (len(self.columns) - 1))

    def select(self, patterns: Sequence[str]) -> list[str]:
        """Return the names of the cells that match any pattern, or all names if there is none."""
        for pattern in patterns:
            if not any(fnmatchcase(name, pattern) for name in self.cells):
                raise UserError(f"No cell matches {pattern!r}. {suggest(pattern, self.cells)}")
        return [name for name in self.cells if any(fnmatchcase(name, p) for p in patterns or "*")]


_NAMED_PARTS: dict[str, type[Section]] = {"cells": Cell, "segmenters": Segmenter}


def find_grid(grid: str | Path) -> Path:
    """Return the file of one of the paper's tables, or the user's own."""
    built_in = {path.stem: path for path in Path(__file__).parent.glob("*.toml")}
    path = built_in.get(str(grid), Path(grid))
    if not path.is_file():
        choices = ", ".join(sorted(built_in))
        raise UserError(f"There is no grid called {grid}. Give a TOML file, or one of {choices}.")
    return path


def read_grid(path: Path) -> Grid:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"))
        # Each cell first, so that a misspelt key is answered with the keys of a cell.
        for key, part in _NAMED_PARTS.items():
            for name, fields in values[key].items() if isinstance(values.get(key), dict) else ():
                validate(part, fields, f"{key}.{name}.")
        return validate(Grid, values)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}.") from error
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _require(kind: str, names: Sequence[str], known: Sequence[str]) -> None:
    for name in names:
        if name not in known:
            advice = suggest(name, known) if known else f"Define it under [{kind}s]."
            raise UserError(f"There is no {kind} called {name!r}. {advice}")
