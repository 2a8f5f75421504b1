"""The results of a grid's runs, pooled over seeds and tested against a baseline."""

import json
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.evaluate import Outputs
from msvdtr_tf.scoring import Estimate
from msvdtr_tf.scoring.bootstrap import RESAMPLES, SEED, count_units, number_units, resample
from msvdtr_tf.scoring.comparison import Drawn, estimate
from msvdtr_tf.scoring.metrics import Hypotheses, References, line_up
from msvdtr_tf.scoring.scores import measure
from msvdtr_tf.storage.atomic import write_text

_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Result:
    """A run's outputs on one split, stored as text so that any metric can be computed later."""

    outputs: Outputs
    parameters: int
    vocabulary: int

    @staticmethod
    def exists(folder: Path, split: str = "test") -> bool:
        return _file(folder, split).is_file()

    def write(self, folder: Path, split: str = "test") -> None:
        content = {"format_version": _FORMAT_VERSION, **asdict(self)}
        write_text(_file(folder, split), json.dumps(content, ensure_ascii=False) + "\n")

    @classmethod
    def read(cls, folder: Path, split: str = "test") -> Self:
        path = _file(folder, split)
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] > _FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer msvdtr-tf. Upgrade msvdtr-tf.")
            return cls(Outputs(**stored["outputs"]), stored["parameters"], stored["vocabulary"])
        except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
            raise UserError(
                f"{path} is damaged: {error!r}. Remove it, and the run is decoded again."
            ) from error


def _file(folder: Path, split: str) -> Path:
    return folder / ("result.json" if split == "test" else f"result-{split}.json")


def pair_up(outputs: Outputs) -> tuple[Hypotheses, References]:
    """Return the outputs and the references: captions keyed by clip, translations as rows."""
    if outputs.sources is not None:
        return outputs.hypotheses, outputs.references
    clips = outputs.clips or []
    return (
        dict(zip(clips, outputs.hypotheses, strict=True)),
        dict(zip(clips, outputs.references, strict=True)),
    )


@dataclass(frozen=True)
class Pooled:
    """One cell's scores by one metric. `estimate` describes their mean over seeds."""

    by_seed: tuple[float, ...]
    estimate: Estimate
    signature: str

    @property
    def deviation(self) -> float | None:
        """The sample standard deviation of the seeds' scores, or None if there is one seed."""
        return statistics.stdev(self.by_seed) if len(self.by_seed) > 1 else None


def pool(
    cells: Mapping[str, Sequence[Outputs]],
    baselines: Mapping[str, str | None],
    metrics: Sequence[str] | None,
    stock_meteor: bool = False,
) -> dict[str, dict[str, Pooled]]:
    """Score cells that share their references, and return the results as `[cell][metric]`."""
    runs = {f"{name} {i}": run for name, seeds in cells.items() for i, run in enumerate(seeds)}
    first = next(iter(runs.values()))
    captions = first.sources is None
    items = line_up({name: pair_up(run)[0] for name, run in runs.items()}, pair_up(first)[1])
    unit_of = number_units(items, None if captions else first.clips)
    count_units(unit_of)
    measurements = measure(
        items,
        language=first.language,
        metrics=metrics,
        tokenize=None,
        normalization=first.normalization if captions else None,
        stock_meteor=stock_meteor,
    )
    ends = np.cumsum([len(seeds) for seeds in cells.values()])
    rows_of = dict(zip(cells, np.split(np.arange(len(runs)), ends[:-1]), strict=True))
    pooled: dict[str, dict[str, Pooled]] = {name: {} for name in cells}
    for key, measured in measurements.items():
        samples = resample(measured, unit_of, RESAMPLES, SEED)
        scores = {name: tuple(map(measured.total, rows)) for name, rows in rows_of.items()}
        drawn = {
            name: _over_seeds(name, scores[name], samples[rows]) for name, rows in rows_of.items()
        }
        for name in cells:
            found = estimate(drawn[name], drawn.get(baselines[name] or ""))
            pooled[name][key] = Pooled(scores[name], found, measured.signature)
    return pooled


def _over_seeds(cell: str, scores: Sequence[float], samples: np.ndarray) -> Drawn:
    """Resample the seeds as well as the items, so that a lucky seed does not pass for a gain.

    Drawing n - 1 of the n seeds gives an unbiased variance of the mean; drawing n understates it.
    The draws depend only on the cell's name, so adding a row changes no other row's p-value.
    """
    seeds, resamples = samples.shape
    generator = np.random.default_rng([SEED, *cell.encode()])
    chosen = generator.integers(seeds, size=(max(1, seeds - 1), resamples))
    return statistics.fmean(scores), np.take_along_axis(samples, chosen, axis=0).mean(axis=0)
