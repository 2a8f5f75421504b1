"""Draws test sets with replacement, to see how much a score depends on the choice of items."""

import logging
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.scoring.metrics import Items, Measurement

logger = logging.getLogger(__name__)

Groups = Mapping[Any, Hashable] | Sequence[Hashable]
Interval = tuple[float, float]

RESAMPLES = 1000
SEED = 12345  # the same as sacrebleu's
_FEW_UNITS = 30


def number_units(items: Items, groups: Groups | None) -> np.ndarray:
    """Return the number of each item's group. Without groups, each item is a group of its own."""
    if groups is None:
        return np.arange(len(items.ids))
    if isinstance(groups, Mapping):
        if lacking := [str(id) for id in items.ids if id not in groups]:
            raise UserError(f"These ids have no clip among the groups: {name_some(lacking)}.")
        groups = [groups[id] for id in items.ids]
    if len(groups) != len(items.ids):
        raise UserError(
            f"There are {len(groups)} clip ids for {len(items.ids)} items. Give one for each."
        )
    if lacking := [str(id) for id, group in zip(items.ids, groups, strict=True) if group is None]:
        raise UserError(f"The clip of these items is None: {name_some(lacking)}. Give each an id.")
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(group, len(numbers)) for group in groups])


def count_units(unit_of: np.ndarray) -> int:
    """Count the groups to resample. Refuse fewer than two, and warn if there are few."""
    units = int(unit_of.max()) + 1
    if units < 2:
        raise UserError("Resampling needs at least two clips or lines, and there is only one.")
    if units < _FEW_UNITS:
        logger.warning(
            "With only %d clips or lines, intervals and any p-values are unreliable.", units
        )
    return units


def resample(measured: Measurement, unit_of: np.ndarray, resamples: int, seed: int) -> np.ndarray:
    """Return scores `[systems, resamples]`. The same seed gives every metric the same resamples."""
    systems, _, width = measured.statistics.shape
    units = unit_of.max() + 1
    by_unit = np.zeros((systems, units, width))
    for system in range(systems):
        np.add.at(by_unit[system], unit_of, measured.statistics[system])
    generator = np.random.default_rng(seed)
    samples = np.empty((systems, resamples))
    for sample in range(resamples):
        times_drawn = np.bincount(generator.integers(units, size=units), minlength=units)
        sums = times_drawn.astype(float) @ by_unit
        samples[:, sample] = [measured.score_sum(counts) for counts in sums.tolist()]
    return samples


def interval_of(samples: np.ndarray) -> Interval:
    """Return the range that holds the middle 95% of the resampled scores."""
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(low), float(high)


def confidence_intervals(
    measurements: Mapping[str, Measurement], unit_of: np.ndarray, resamples: int
) -> dict[str, Interval | None]:
    """Return the first system's 95% interval by each metric, or None if there is only one group."""
    if not unit_of.any():
        return dict.fromkeys(measurements)
    count_units(unit_of)
    return {
        key: interval_of(resample(measured, unit_of, resamples, SEED)[0])
        for key, measured in measurements.items()
    }
