"""BLEU, chrF, TER and the word tokenisers of sacrebleu."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF, TER

from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.scoring.metrics import Items, Measurement

# sacrebleu's SentencePiece tokenisers are left out: they download a model.
TOKENIZERS = ("13a", "none", "intl", "char", "zh", "ja-mecab", "ko-mecab")


def check_tokenizer(name: str | None) -> None:
    """Refuse a tokeniser that does not exist or is not installed."""
    if name is None:
        return
    if name not in TOKENIZERS:
        raise UserError(f"There is no tokeniser called {name!r}. {suggest(name, TOKENIZERS)}")
    tokenizer(name, language="")


def tokenizer(name: str | None, language: str) -> tuple[Callable[[str], str], str]:
    """Return a tokenizer and its name. The default is sacrebleu's choice for the language."""
    metric = _bleu_metric(name, language)
    return metric.tokenizer, metric.tokenizer_signature


def bleu(items: Items, order: int, tokenize: str | None, language: str) -> Measurement:
    build = partial(_bleu_metric, tokenize, language, order)
    settings = "" if order == 4 else f"order:{order}|"
    return _measure(items, build(), build(for_sentences=True), settings)


def chrf(items: Items) -> Measurement:
    return _measure(items, CHRF(), CHRF())


def ter(items: Items) -> Measurement:
    return _measure(items, TER(), TER())


def _bleu_metric(
    tokenize: str | None, language: str, order: int = 4, for_sentences: bool = False
) -> BLEU:
    try:
        return BLEU(
            tokenize=tokenize,
            trg_lang="" if tokenize else language,
            max_ngram_order=order,
            effective_order=for_sentences,
            force=True,  # no complaint about text that is already tokenised
        )
    except RuntimeError as error:  # the MeCab tokenisers say which package they lack
        raise UserError(" ".join(str(error).split())) from error


def _measure(items: Items, metric: Any, item_metric: Any, settings: str = "") -> Measurement:
    # Missing references are padded with None; sacrebleu would take "" for a real one.
    streams = list(zip_longest(*items.references))
    # sacrebleu has no public call for statistics. Its own paired tests use this private one.
    statistics = [metric._extract_corpus_statistics(system, streams) for system in items.systems]
    signature = metric.get_signature().format().replace("version:", f"{settings}sacrebleu:")
    return Measurement(
        np.array(statistics, float),
        partial(_score, metric),
        partial(_score, item_metric),
        signature,
    )


def _score(metric: Any, counts: Sequence[float]) -> float:
    return metric._compute_score_from_stats(counts).score
