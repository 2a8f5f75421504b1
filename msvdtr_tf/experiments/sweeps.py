"""Sweeps: a list of values for a setting turns one cell of a grid into one cell for each value."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product
from typing import Any, get_args, get_origin

from msvdtr_tf.config import Config
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.experiments.grids import Grid
from msvdtr_tf.models.registry import find_architecture

Dotted = dict[str, Any]
MAX_COMBINATIONS = 1000


@dataclass(frozen=True)
class Variant:
    """A cell with one value chosen for each swept setting. `settings` includes those values."""

    cell: str
    swept: Dotted
    preset: str
    settings: Dotted

    @property
    def name(self) -> str:
        """The cell's name and the chosen values, as in `word,model.dropout=0.2`."""
        return ",".join([self.cell, *(f"{key}={_text(v)}" for key, v in self.swept.items())])


def combinations(settings: Dotted, architecture: str | None = None) -> list[Dotted]:
    """Return every combination of the swept values. Without a sweep, that is one empty dict."""
    swept = {}
    for key, value in settings.items():
        if not isinstance(value, list | tuple):
            continue
        # A setting whose value is a list anyway is swept by a list of lists.
        is_nested = bool(value) and all(isinstance(each, list | tuple) for each in value)
        if is_nested or not _allows_list(_type_of(key, architecture)):
            if not value:
                raise UserError(f"The sweep over {key} has no values. Give at least one.")
            swept[key] = value
    if (count := math.prod(map(len, swept.values()))) > MAX_COMBINATIONS:
        raise UserError(
            f"The sweep over {', '.join(swept)} has {count:,} combinations, and the limit is "
            f"{MAX_COMBINATIONS:,}. Give fewer values, or divide them among several cells."
        )
    return [dict(zip(swept, values, strict=True)) for values in product(*swept.values())]


def _type_of(key: str, architecture: str | None) -> Any:
    section, _, name = key.partition(".")
    owner: Any = getattr(Config.model_fields.get(section), "annotation", None)
    if section == "model" and architecture:
        owner = find_architecture(architecture).Settings
    return getattr(getattr(owner, "model_fields", {}).get(name), "annotation", None)


def _allows_list(annotation: Any) -> bool:
    is_list = (get_origin(annotation) or annotation) in (list, tuple, Sequence)
    return is_list or any(map(_allows_list, get_args(annotation)))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def cell_pattern(pattern: str) -> str:
    """Return the part of a pattern that selects cells, without the part that selects values."""
    cell = pattern.partition(",")[0]
    return "*" if "=" in cell else cell


def select(variants: Sequence[Variant], patterns: Sequence[str]) -> list[Variant]:
    """Return the variants that match a pattern by their own name or by their cell's."""

    def matches(variant: Variant, pattern: str) -> bool:
        names = (variant.cell, variant.name)
        return pattern in names or any(fnmatchcase(name, pattern) for name in names)

    for pattern in patterns:
        if not any(matches(variant, pattern) for variant in variants):
            advice = suggest(pattern, (variant.name for variant in variants))
            raise UserError(f"No cell matches {pattern!r}. {advice}")
    return [each for each in variants if any(matches(each, p) for p in patterns or ["*"])]


def expand(grid: Grid, variants: Sequence[Variant]) -> Grid:
    """Return the grid with a cell for each variant and a column for each swept setting."""
    keys = list(dict.fromkeys(key for variant in variants for key in variant.swept))
    if not keys:
        return grid
    by_cell = {name: [each for each in variants if each.cell == name] for name in grid.cells}
    cells = {}
    for variant in variants:
        values = [_text(variant.swept[key]) if key in variant.swept else "–" for key in keys]
        baseline = _baseline(variant, grid.cells[variant.cell].baseline, by_cell)
        changes = {"labels": (*grid.labels(variant.cell), *values), "baseline": baseline}
        cells[variant.name] = grid.cells[variant.cell].model_copy(update=changes)
    averages = tuple(
        average.model_copy(
            update={
                "labels": (*average.labels, *[""] * len(keys)),
                "cells": tuple(each.name for name in average.cells for each in by_cell[name]),
            }
        )
        for average in grid.averages
        if all(by_cell[name] for name in average.cells)
    )
    columns = (*grid.columns, *keys)
    return grid.model_copy(update={"columns": columns, "cells": cells, "averages": averages})


def _baseline(
    variant: Variant, declared: str | None, by_cell: Mapping[str, Sequence[Variant]]
) -> str | None:
    """Return the declared baseline's variant with the same values, or else the cell's first."""
    if declared is None:
        first = by_cell[variant.cell][0]
        return None if first is variant else first.name

    def shared_values(other: Variant) -> int:
        return sum(other.swept.get(key) == value for key, value in variant.swept.items())

    return max(by_cell[declared], key=shared_values).name if by_cell[declared] else declared
