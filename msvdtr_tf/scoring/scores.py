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

from msvdtr_tf.language import normalize
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.scoring import coco, meteor, sacre
from msvdtr_tf.scoring.meteor import JavaError
from msvdtr_tf.scoring.metrics import (
    BLEU_ORDERS,
    KEYED_DEFAULTS,
    PLAIN_DEFAULTS,
    Hypotheses,
    Items,
    Measurement,
    References,
    check_metrics,
    line_up,
)
from msvdtr_tf.storage.atomic import write_text

logger = logging.getLogger(__name__)

_DELIMITERS = {".tsv": "\t", ".csv": ","}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Scores:
    """Scores by metric, unrounded and times 100.

    `item_scores[metric][i]` belongs to `ids[i]`. The ids of plain rows are their numbers, from 1.
    """

    scores: dict[str, float]
    signatures: dict[str, str]
    ids: list[Any] = field(repr=False)
    item_scores: dict[str, list[float]] = field(repr=False)

    @property
    def items(self) -> int:
        """How many ids or rows were scored."""
        return len(self.ids)

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return {
            "scores": dict(self.scores),
            "signatures": dict(self.signatures),
            "items": self.items,
        }

    def item_records(self) -> list[dict[str, Any]]:
        """One record for each item: its `id` and its score by each metric."""
        return [
            {"id": id, **{key: values[row] for key, values in self.item_scores.items()}}
            for row, id in enumerate(self.ids)
        ]

    def save_items(self, path: str | Path) -> None:
        """Write the item records as a table (`.tsv`, `.csv`), or else as JSON."""
        write_records(Path(path), self.item_records())


def score(
    hypotheses: Hypotheses,
    references: References,
    *,
    language: str = "tr",
    metrics: Sequence[str] | None = None,
    tokenize: str | None = None,
    normalization: str | None = None,
    stock_meteor: bool = False,
) -> Scores:
    """Score a system's outputs against one or more references for each.

    Two mappings are captions, paired by id and scored as coco-caption does. Two sequences are
    translations, paired by row and scored as sacrebleu does.

    Args:
        hypotheses: One sentence for each id or row.
        references: A sentence or a sequence of sentences for each id or row.
        language: The code of the text's language, for its casing and for METEOR.
        metrics: Keys of `METRICS`. By default bleu, meteor, rouge_l and cider for captions, and
            bleu and chrf for rows. If Java fails, a default METEOR is left out with a warning.
        tokenize: A sacrebleu tokeniser. By default none for captions and 13a for rows.
        normalization: `caption` (the default for captions), `cased` or `none` (for rows).
        stock_meteor: Run METEOR as coco-caption does: as English, whatever the language.

    >>> score({"v1": "IŞIKTA bir kedi."}, {"v1": ["ışıkta bir kedi"]}, metrics=["rouge_l"]).scores
    {'rouge_l': 100.0}
    """
    items = line_up({"the outputs": hypotheses}, references)
    measurements = measure(
        items,
        language=language,
        metrics=metrics,
        tokenize=tokenize,
        normalization=normalization,
        stock_meteor=stock_meteor,
    )
    return collect_scores(measurements, items.ids, system=0)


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
    metrics: Sequence[str] | None,
    tokenize: str | None,
    normalization: str | None,
    stock_meteor: bool,
) -> dict[str, Measurement]:
    """Measure every system by every metric. `score` documents the options."""
    defaults = KEYED_DEFAULTS if items.keyed else PLAIN_DEFAULTS
    keys = defaults if metrics is None else check_metrics(metrics)
    sacre.check_tokenizer(tokenize)
    language = base_language(language)
    normalization = normalization or ("caption" if items.keyed else "none")
    items = items.rewritten(partial(normalize, normalization=normalization, language=language))
    items = items.without_empty_references()
    if normalization == "none":
        _warn_of_decomposed_letters(items)

    found: dict[str, Measurement] = {}
    if "meteor" in keys:  # first, so that a Java that fails does so at once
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
    return {key: _signed(found[key], prefix, suffix) for key in keys if key in found}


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
    """Tokenise for a metric that splits at spaces; also return the signature's part."""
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
    """Write a table (`.tsv`, `.csv`), a JSON list (`.json`), or else one JSON object a line."""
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
    """A spreadsheet would run an id such as `-a_b_5_15` as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
