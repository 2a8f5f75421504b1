"""Compares systems by paired bootstrap resampling (Koehn 2004)."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from msvdtr_tf.errors import UserError
from msvdtr_tf.scoring.bootstrap import (
    RESAMPLES,
    SEED,
    Groups,
    count_units,
    interval_of,
    number_units,
    resample,
)
from msvdtr_tf.scoring.metrics import Hypotheses, MetricFunction, References, line_up
from msvdtr_tf.scoring.scores import Scores, collect_scores, measure, write_records

Drawn = tuple[float, np.ndarray]  # the score on the test set, and on each resample of it


@dataclass(frozen=True)
class Estimate:
    """One system's score by one metric, and its difference from the baseline.

    Attributes:
        score: The score on the whole test set.
        interval: The score's 95% confidence interval.
        difference: The score minus the baseline's. This and the next two are None for the baseline.
        difference_interval: The difference's 95% confidence interval.
        p_value: The p-value of the paired bootstrap test, as sacrebleu computes it.
    """

    score: float
    interval: tuple[float, float]
    difference: float | None = None
    difference_interval: tuple[float, float] | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`.

    Attributes:
        estimates: An `Estimate` for each system and metric, as `estimates[system][metric]`. The
            baseline comes first.
        signatures: For each metric, a string that records how it was computed.
        units: The number of groups that were resampled, or of items if there are no groups.
        resamples: The number of resampled test sets.
        scores: For each system, the result that `score` gives.
    """

    estimates: dict[str, dict[str, Estimate]]
    signatures: dict[str, str]
    units: int
    resamples: int
    scores: dict[str, Scores] = field(repr=False)

    @property
    def baseline(self) -> str:
        """The name of the system that the others are compared with."""
        return next(iter(self.estimates))

    @property
    def items(self) -> int:
        """The number of ids or rows that were scored."""
        return self.scores[self.baseline].items

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `msvdtr-tf compare --json` prints."""
        return {
            "baseline": self.baseline,
            "systems": {
                name: {key: asdict(found) for key, found in estimates.items()}
                for name, estimates in self.estimates.items()
            },
            "signatures": dict(self.signatures),
            "items": self.items,
            "units": self.units,
            "resamples": self.resamples,
        }

    def save_items(self, path: str | Path) -> None:
        """Write every system's score for each item to a file.

        Args:
            path: A `.tsv`, `.csv` or `.json` file. Any other extension gives JSON Lines.
        """
        records = [
            {"system": name, **record}
            for name, scores in self.scores.items()
            for record in scores.item_records()
        ]
        write_records(Path(path), records)


def compare(
    systems: Mapping[str, Hypotheses],
    references: References,
    *,
    groups: Groups | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    language: str = "tr",
    metrics: Sequence[str | MetricFunction] | None = None,
    tokenize: str | None = None,
    normalization: str | None = None,
    stock_meteor: bool = False,
) -> Comparison:
    """Test whether systems differ from a baseline, by paired bootstrap resampling.

    Args:
        systems: Each system's outputs by name, in the form that `score` takes. The first system is
            the baseline.
        references: The references, as for `score`.
        groups: The clip of each row or id. Sentences about one clip are not independent, so they
            are resampled together.
        resamples: The number of test sets to draw, with replacement.
        seed: The random seed for resampling. The default is the same as sacrebleu's.
        language: As for `score`.
        metrics: As for `score`.
        tokenize: As for `score`.
        normalization: As for `score`.
        stock_meteor: As for `score`.

    Returns:
        Each score with its 95% confidence interval, and each difference with its p-value.

    Raises:
        UserError: If outputs, references and groups cannot be paired, there are fewer than two
            groups or items, or an option is invalid.
    """
    if not isinstance(systems, Mapping) or not systems:
        raise UserError("Give the systems as a mapping from name to outputs, the baseline first.")
    if resamples < 1 or seed < 0:
        raise UserError(f"Give at least 1 resample and no negative seed, not {resamples}, {seed}.")
    items = line_up(systems, references)
    unit_of = number_units(items, groups)
    units = count_units(unit_of)
    measurements = measure(
        items,
        language=language,
        metrics=metrics,
        tokenize=tokenize,
        normalization=normalization,
        stock_meteor=stock_meteor,
    )
    estimates: dict[str, dict[str, Estimate]] = {name: {} for name in systems}
    for key, measured in measurements.items():
        samples = resample(measured, unit_of, resamples, seed)
        drawn_scores = [(measured.total(system), row) for system, row in enumerate(samples)]
        for system, name in enumerate(systems):
            baseline = drawn_scores[0] if system else None
            estimates[name][key] = estimate(drawn_scores[system], baseline)
    drawn = f"bs:{resamples}|seed:{seed}|unit:{'item' if groups is None else 'clip'}|"
    return Comparison(
        estimates=estimates,
        signatures={key: drawn + measured.signature for key, measured in measurements.items()},
        units=units,
        resamples=resamples,
        scores={name: collect_scores(measurements, items.ids, i) for i, name in enumerate(systems)},
    )


def estimate(system: Drawn, baseline: Drawn | None) -> Estimate:
    score, samples = system
    interval = interval_of(samples)
    if baseline is None:
        return Estimate(score, interval)
    difference, differences = score - baseline[0], samples - baseline[1]
    # This is sacrebleu's test with ties counted, so a system compared with itself gets p = 1.
    by_chance = np.abs(differences) - np.abs(differences).mean()
    as_large = np.count_nonzero(by_chance >= abs(difference) - 1e-9)
    p_value = (int(as_large) + 1) / (len(differences) + 1)
    return Estimate(score, interval, difference, interval_of(differences), p_value)
