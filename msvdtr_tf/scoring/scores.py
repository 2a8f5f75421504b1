"""Scores one system's outputs against references."""

import csv
import io
import json
import logging
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from msvdtr_tf.errors import UserError
from msvdtr_tf.language import normalize
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.scoring import coco, meteor, sacre
from msvdtr_tf.scoring.bootstrap import Groups, Interval, confidence_intervals, number_units
from msvdtr_tf.scoring.meteor import JavaError
from msvdtr_tf.scoring.metrics import (
    BLEU_ORDERS,
    KEYED_DEFAULTS,
    PLAIN_DEFAULTS,
    Hypotheses,
    Items,
    Measurement,
    MetricFunction,
    References,
    line_up,
    measure_with,
    split_metrics,
)
from msvdtr_tf.storage.atomic import write_text

logger = logging.getLogger(__name__)

_DELIMITERS = {".tsv": "\t", ".csv": ","}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Scores:
    """The result of `score`. All scores are unrounded and multiplied by 100.

    Attributes:
        scores: Each metric's score on the whole test set.
        signatures: For each metric, a string that records how it was computed.
        ids: The id of each item. Rows without ids are numbered from 1.
        item_scores: Each metric's score for each item, in the order of `ids`.
        intervals: Each score's 95% confidence interval as `(low, high)`, or None if there is only
            one clip or row. The dictionary is empty if no resamples were drawn.
    """

    scores: dict[str, float]
    signatures: dict[str, str]
    ids: list[Any] = field(repr=False)
    item_scores: dict[str, list[float]] = field(repr=False)
    intervals: dict[str, Interval | None] = field(default_factory=dict)

    @property
    def items(self) -> int:
        """The number of ids or rows that were scored."""
        return len(self.ids)

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `score --json` and `evaluate --json` print."""
        return {
            "scores": dict(self.scores),
            "signatures": dict(self.signatures),
            "items": self.items,
            **({"intervals": dict(self.intervals)} if self.intervals else {}),
        }

    def item_records(self) -> list[dict[str, Any]]:
        """Return a dictionary for each item, with its `id` and its score by each metric."""
        return [
            {"id": id, **{key: values[row] for key, values in self.item_scores.items()}}
            for row, id in enumerate(self.ids)
        ]

    def save_items(self, path: str | Path) -> None:
        """Write each item's scores to a file.

        Args:
            path: A `.tsv`, `.csv` or `.json` file. Any other extension gives JSON Lines.
        """
        write_records(Path(path), self.item_records())


def score(
    hypotheses: Hypotheses,
    references: References,
    *,
    language: str = "tr",
    metrics: Sequence[str | MetricFunction] | None = None,
    tokenize: str | None = None,
    normalization: str | None = None,
    stock_meteor: bool = False,
    resamples: int = 0,
    groups: Groups | None = None,
) -> Scores:
    """Score a system's outputs against references.

    Give two mappings for captions: they are paired by id and scored as coco-caption does. Give two
    sequences for translations: they are paired by position and scored as sacrebleu does.

    Args:
        hypotheses: The system's sentence for each id or row.
        references: One or more correct sentences for each id or row.
        language: The language code, used for lower-casing and for METEOR.
        metrics: Keys of `METRICS`. The default is bleu, meteor, rouge_l and cider for captions, and
            bleu and chrf for translations.
            A function `metric(hypothesis, references)` scores one normalised output against its
            references. Its mean over all items is reported, unscaled, under the function's name.
        tokenize: The name of a sacrebleu tokenizer. The default is none for captions and 13a for
            translations.
        normalization: `caption`, `cased` or `none`. The default is `caption` for captions and
            `none` for translations.
        stock_meteor: Whether to run METEOR as English whatever the language, as coco-caption does.
        resamples: How many test sets to draw, with replacement, to give each score a 95% confidence
            interval. 1,000 is usual. The default, 0, gives no intervals.
        groups: The clip of each row or id. Sentences about one clip are resampled together.

    Returns:
        The overall scores, their signatures and each item's scores.

    Raises:
        UserError: If the outputs and references cannot be paired, an option is invalid, or
            `metrics` names METEOR and Java fails. Under the default metrics, METEOR is then left
            out with a warning.

    Examples:
        >>> outputs, references = {"v1": "IŞIKTA bir kedi."}, {"v1": ["ışıkta bir kedi"]}
        >>> score(outputs, references, metrics=["rouge_l"]).scores
        {'rouge_l': 100.0}
    """
    if resamples < 0:
        raise UserError(f"`resamples` cannot be negative, and is {resamples}.")
    items = line_up({"the outputs": hypotheses}, references)
    unit_of = number_units(items, groups)
    measurements = measure(
        items,
        language=language,
        metrics=metrics,
        tokenize=tokenize,
        normalization=normalization,
        stock_meteor=stock_meteor,
    )
    intervals = confidence_intervals(measurements, unit_of, resamples) if resamples else {}
    return replace(collect_scores(measurements, items.ids, system=0), intervals=intervals)


def collect_scores(measurements: Mapping[str, Measurement], ids: list[Any], system: int) -> Scores:
    return Scores(
        scores={key: measured.total(system) for key, measured in measurements.items()},
        signatures={key: measured.signature for key, measured in measurements.items()},
        ids=ids,
        item_scores={key: measured.by_item(system) for key, measured in measurements.items()},
    )


def measure(
    items: Items,
    *,
    language: str,
    metrics: Sequence[str | MetricFunction] | None,
    tokenize: str | None,
    normalization: str | None,
    stock_meteor: bool,
) -> dict[str, Measurement]:
    """Measure every system by every metric. `score` documents the options."""
    defaults = KEYED_DEFAULTS if items.keyed else PLAIN_DEFAULTS
    asked, functions = split_metrics(defaults if metrics is None else metrics)
    keys = [key for key in asked if key not in functions]
    sacre.check_tokenizer(tokenize)
    language = base_language(language)
    normalization = normalization or ("caption" if items.keyed else "none")
    items = items.rewritten(partial(normalize, normalization=normalization, language=language))
    items = items.without_empty_references()
    if normalization == "none":
        _warn_of_decomposed_letters(items)

    found = {key: measure_with(function, key, items) for key, function in functions.items()}
    if "meteor" in keys:  # first, so that a problem with Java is reported at once
        try:
            found["meteor"] = _meteor(items, language, tokenize, stock_meteor)
        except JavaError as error:
            if metrics is not None:
                raise JavaError(f"METEOR cannot run: {error}") from error
            logger.warning("METEOR is left out: %s", error)
    found |= _bleu(items, keys, language, tokenize)
    for key, by_words in (("rouge_l", coco.rouge_l), ("cider", coco.cider)):
        if key in keys:
            words, prefix = _split_words(items, language, tokenize)
            found[key] = _signed(by_words(words), prefix)
    for key, by_text in (("chrf", sacre.chrf), ("ter", sacre.ter)):
        if key in keys:
            found[key] = by_text(items)

    prefix, suffix = f"text:{normalization}|lang:{language}|", f"|msvdtr-tf:{version('msvdtr-tf')}"
    return {key: _signed(found[key], prefix, suffix) for key in asked if key in found}


def _bleu(
    items: Items, keys: Sequence[str], language: str, tokenize: str | None
) -> Mapping[str, Measurement]:
    orders = {key: BLEU_ORDERS[key] for key in keys if key in BLEU_ORDERS}
    if not (orders and items.keyed):
        return {key: sacre.bleu(items, order, tokenize, language) for key, order in orders.items()}
    words, prefix = _split_words(items, language, tokenize)
    by_order = coco.bleu(words, list(orders.values()))
    return {key: _signed(by_order[order], prefix) for key, order in orders.items()}


def _meteor(items: Items, language: str, tokenize: str | None, stock: bool) -> Measurement:
    setup = meteor.ENGLISH if stock else meteor.setup_for(language)
    if setup.code == "other":
        logger.warning("METEOR has no stemmer for %r, so it counts exact matches only.", language)
    if setup is meteor.ENGLISH and tokenize is None:
        words, prefix = items, "tok:jar|"
    else:
        words, prefix = _split_words(meteor.without_separators(items), language, tokenize)
    return _signed(meteor.meteor(words, setup, language), prefix)


def _split_words(items: Items, language: str, tokenize: str | None) -> tuple[Items, str]:
    """Tokenize for a metric that splits at spaces. Also return the signature's `tok` field."""
    if items.keyed and tokenize is None:
        return items, "tok:none|"
    split, name = sacre.tokenizer(tokenize, language)
    return items.rewritten(split), f"tok:{name}|"


def _signed(measurement: Measurement, prefix: str, suffix: str = "") -> Measurement:
    return replace(measurement, signature=prefix + measurement.signature + suffix)


def _warn_of_decomposed_letters(items: Items) -> None:
    texts = (text for group in (*items.systems, *items.references) for text in group)
    if count := sum(not unicodedata.is_normalized("NFC", text) for text in texts):
        logger.warning(
            "Sentences with letters in decomposed form (ş as s and a cedilla): %d. Such letters "
            "do not match their usual form; `normalization='cased'` makes them equal.",
            count,
        )


def write_records(path: Path, records: Sequence[Mapping[str, Any]]) -> None:
    """Write a table (`.tsv`, `.csv`), a JSON list (`.json`), or otherwise JSON Lines."""
    ending = path.suffix.lower()
    if ending in _DELIMITERS:
        table = io.StringIO()
        writer = csv.writer(table, delimiter=_DELIMITERS[ending], lineterminator="\n")
        writer.writerow(records[0])
        writer.writerows(map(_keep_as_text, record.values()) for record in records)
        write_text(path, table.getvalue())
        return
    lines = [json.dumps(record, ensure_ascii=False, default=str) for record in records]
    write_text(
        path, "[" + ",\n".join(lines) + "]\n" if ending == ".json" else "\n".join(lines) + "\n"
    )


def _keep_as_text(cell: Any) -> Any:
    """Add a quote to an id such as `-a_b_5_15`, which a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
