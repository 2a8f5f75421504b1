"""Prepares the text as each metric expects it, and takes the measurements."""

import logging
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version

from msvdtr_tf.language import normalize
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.scoring import coco, meteor, sacre
from msvdtr_tf.scoring.items import Items
from msvdtr_tf.scoring.java import JavaError
from msvdtr_tf.scoring.metrics import (
    BLEU_ORDERS,
    KEYED_DEFAULTS,
    PLAIN_DEFAULTS,
    Measurement,
    check_metrics,
)

logger = logging.getLogger(__name__)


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
            "do not match their usual form; --normalize cased makes them equal.",
            count,
        )
