"""The names of the metrics, and the pairing of outputs with their references."""

import logging
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from numbers import Real
from typing import Any

import numpy as np

from msvdtr_tf.errors import UserError, name_some, suggest

logger = logging.getLogger(__name__)

# Each metric's key, and its usual name in papers.
METRICS = {
    "bleu": "BLEU",
    "bleu_1": "BLEU-1",
    "bleu_2": "BLEU-2",
    "bleu_3": "BLEU-3",
    "bleu_4": "BLEU-4",
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    "chrf": "chrF",
    "ter": "TER",
}
BLEU_ORDERS = {"bleu": 4, "bleu_1": 1, "bleu_2": 2, "bleu_3": 3, "bleu_4": 4}
KEYED_DEFAULTS = ("bleu", "meteor", "rouge_l", "cider")
PLAIN_DEFAULTS = ("bleu", "chrf")
# Sentences come as a mapping from ids ("keyed") or as a sequence of rows ("plain").
Hypotheses = Mapping[Any, str] | Sequence[str]
References = Mapping[Any, str | Sequence[str]] | Sequence[str | Sequence[str]]
# A user's own metric: the score of one output, given its references.
MetricFunction = Callable[[str, list[str]], float]


@dataclass(frozen=True)
class Measurement:
    """One metric's statistics for each system and item.

    The statistics add up over items, so any resample is scored without reading the text again.
    """

    statistics: np.ndarray  # [systems, items, counts]
    score_sum: Callable[[Sequence[float]], float]
    score_item: Callable[[Sequence[float]], float]
    signature: str

    def total(self, system: int) -> float:
        return self.score_sum(self.statistics[system].sum(axis=0).tolist())

    def by_item(self, system: int) -> list[float]:
        return [self.score_item(row) for row in self.statistics[system].tolist()]


def check_metrics(names: str | Iterable[str]) -> tuple[str, ...]:
    """Check metric names and convert them to keys of `METRICS`.

    Args:
        names: The names in any letter case, as a list or as one comma-separated string.

    Returns:
        The keys in the given order, without duplicates.

    Raises:
        UserError: If a name is unknown, or there is none.

    Examples:
        >>> check_metrics("BLEU, ROUGE-L")
        ('bleu', 'rouge_l')
    """
    listed = names.split(",") if isinstance(names, str) else names
    keys = [name.strip().lower().replace("-", "_") for name in listed if name.strip()]
    if not keys:
        raise UserError(f"No metric is named. Choose from: {', '.join(METRICS)}.")
    for key in keys:
        if key not in METRICS:
            raise UserError(f"There is no metric called {key!r}. {suggest(key, METRICS)}")
    return tuple(dict.fromkeys(keys))


@dataclass(frozen=True)
class Items:
    """Outputs paired with their references. Rows without ids are numbered from 1."""

    keyed: bool
    ids: list[Any]
    systems: list[list[str]]  # [system][item]
    references: list[list[str]]  # [item][reference]

    @property
    def reference_count(self) -> str:
        """The number of references per item, for a signature. It is `var` if the number varies."""
        counts = {len(texts) for texts in self.references}
        return str(counts.pop()) if len(counts) == 1 else "var"

    def rewritten(self, rewrite: Callable[[str], str]) -> "Items":
        """Rewrite every sentence, and leave single spaces between its words."""
        apply = cache(lambda text: " ".join(rewrite(text).split()))
        return replace(
            self,
            systems=[[apply(text) for text in system] for system in self.systems],
            references=[[apply(text) for text in texts] for texts in self.references],
        )

    def without_empty_references(self) -> "Items":
        """Drop empty references, which could otherwise cancel BLEU's brevity penalty."""
        kept = [[text for text in texts if text] for texts in self.references]
        if not any(kept):
            raise UserError("Every reference is empty, so there is nothing to score against.")
        if bare := [str(id) for id, texts in zip(self.ids, kept, strict=True) if not texts]:
            logger.warning(
                "No output can match these %s, whose references have no words: %s.",
                "ids" if self.keyed else "lines",
                name_some(bare),
            )
        pairs = zip(self.references, kept, strict=True)
        if dropped := sum(len(given) - len(texts) for given, texts in pairs if texts):
            logger.info("References left out because they have no words: %d.", dropped)
        return replace(self, references=[texts or [""] for texts in kept])


def split_metrics(
    metrics: Iterable[str | MetricFunction],
) -> tuple[tuple[str, ...], dict[str, MetricFunction]]:
    """Return the keys of all the metrics in order, and the functions among them by key."""
    if isinstance(metrics, str):
        return check_metrics(metrics), {}
    keys: list[str] = []
    functions: dict[str, MetricFunction] = {}
    for metric in [metrics] if callable(metrics) else metrics:
        if callable(metric):
            named = metric.func if isinstance(metric, partial) else metric
            keys.append(getattr(named, "__name__", type(named).__name__))
            functions[keys[-1]] = metric
        elif metric.strip():
            keys += check_metrics([metric])
    for key in functions:
        if keys.count(key) > 1:
            raise UserError(f"Two of `metrics` are called {key}. Give each function its own name.")
    return tuple(dict.fromkeys(keys)) or check_metrics([]), functions


def measure_with(function: MetricFunction, key: str, items: Items) -> Measurement:
    """Score each item with a user's function. A system's score is the mean over its items."""
    statistics = np.ones((len(items.systems), len(items.ids), 2))  # a value and a count of 1
    for system, hypotheses in enumerate(items.systems):
        for row, hypothesis in enumerate(hypotheses):
            value = function(hypothesis, list(items.references[row]))
            if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
                raise UserError(
                    f"The metric {key} returned {value!r} for item {items.ids[row]}. It must "
                    "return one finite number for an output and the list of its references."
                )
            statistics[system, row, 0] = value

    def mean(counts: Sequence[float]) -> float:
        return counts[0] / counts[1]

    return Measurement(statistics, mean, mean, f"nrefs:{items.reference_count}|function:{key}")


def line_up(systems: Mapping[str, Hypotheses], references: References) -> Items:
    """Pair each named system's outputs with the references, by id or by row."""
    for name, hypotheses in systems.items():
        check_pairing(name, hypotheses, "the references", references)
    if not len(references):
        raise UserError("There is nothing to score: no outputs and no references.")
    ids = list(references if isinstance(references, Mapping) else range(1, len(references) + 1))

    def in_order(texts: References) -> list[Any]:
        return [texts[id] for id in ids] if isinstance(texts, Mapping) else list(texts)

    items = Items(
        keyed=isinstance(references, Mapping),
        ids=ids,
        systems=[in_order(hypotheses) for hypotheses in systems.values()],
        references=[_as_list(row) for row in in_order(references)],
    )
    for name, system in zip(systems, items.systems, strict=True):
        for id, text in zip(ids, system, strict=True):
            if not isinstance(text, str):
                raise UserError(f"Item {id} of {name} is {text!r}. Give one string for each item.")
    for id, texts in zip(ids, items.references, strict=True):
        if not texts or not all(isinstance(text, str) for text in texts):
            raise UserError(f"The references of item {id} are {texts!r}. Give one or more strings.")
    return items


def check_pairing(
    name: str,
    hypotheses: Hypotheses,
    source: str,
    references: References,
    mend: str = "Both sides must hold the same ids.",
) -> None:
    """Check that outputs and references pair up. `name` and `source` identify them in errors."""
    if isinstance(hypotheses, str) or isinstance(references, str):
        raise UserError("Give the outputs and the references as lists or mappings, not one string.")
    if isinstance(hypotheses, Mapping) and isinstance(references, Mapping):
        faults = []
        if lacking := [repr(id) for id in references if id not in hypotheses]:
            faults.append(f"Ids in {source} but not in {name}: {name_some(lacking)}.")
        if surplus := [repr(id) for id in hypotheses if id not in references]:
            faults.append(f"Ids in {name} but not in {source}: {name_some(surplus)}.")
        if faults:
            raise UserError(" ".join([*faults, mend]))
    elif isinstance(hypotheses, Mapping) or isinstance(references, Mapping):
        raise UserError(f"Only one of {name} and {source} has ids. Give ids to both or to neither.")
    elif len(hypotheses) != len(references):
        raise UserError(
            f"Unequal line counts: {len(hypotheses)} in {name}, {len(references)} in {source}. "
            "Lines are paired in order, so keep an empty line where an output is empty."
        )


def _as_list(references: Any) -> list[Any]:
    many = isinstance(references, Iterable) and not isinstance(references, str)
    return list(references) if many else [references]
