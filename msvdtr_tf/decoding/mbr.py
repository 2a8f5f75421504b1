"""Minimum Bayes risk (MBR) decoding: picks the candidate that agrees best with the others."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import CHRF
from sacrebleu.metrics.helpers import extract_all_char_ngrams

from msvdtr_tf.config import Config
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.errors import UserError
from msvdtr_tf.language import normalize
from msvdtr_tf.scoring.fast_cider import DocumentFrequencies, pairwise_cider
from msvdtr_tf.storage.atomic import write_text
from msvdtr_tf.storage.run import RunFolder

logger = logging.getLogger(__name__)

# Takes sentences; returns at [i, j] the score of sentence i, were sentence j its reference.
Utility = Callable[[Sequence[str]], np.ndarray]
NGRAM_TABLE = "ngrams.json"
_EQUAL_WEIGHTS = DocumentFrequencies(2, {})


def mbr_rerank(sentences: Sequence[str], utility: Utility) -> list[int]:
    """Return the place of each distinct sentence, by its mean score against the others.

    A sentence that comes twice votes twice, and for its twin too. A tie goes to the earlier one.
    """
    votes = Counter(sentences)
    if not votes:
        return []
    distinct, scores = list(votes), utility(list(votes))
    totals = scores @ list(votes.values()) - scores.diagonal()
    # Rounded, so that the order of a sum cannot break a tie.
    order = np.argsort(-totals.round(9), kind="stable")
    return [sentences.index(distinct[place]) for place in order]


def cider_utility(frequencies: DocumentFrequencies, language: str) -> Utility:
    """CIDEr, whatever the sentences' case and punctuation."""

    def utility(sentences: Sequence[str]) -> np.ndarray:
        plain = [normalize(sentence, "caption", language) for sentence in sentences]
        return pairwise_cider(plain, frequencies)

    return utility


def chrf_utility(sentences: Sequence[str]) -> np.ndarray:
    """sacrebleu's sentence chrF, with one matrix product an order in place of a call a pair."""
    counted = [extract_all_char_ngrams(sentence, CHRF.CHAR_ORDER) for sentence in sentences]
    matches = np.stack([_shared_counts(bags) for bags in zip(*counted, strict=True)])
    totals = matches.diagonal(axis1=1, axis2=2)
    # Only the orders that both sentences are long enough for count.
    orders = np.maximum(((totals[:, :, None] > 0) & (totals[:, None, :] > 0)).sum(axis=0), 1)
    precision = (matches / np.maximum(totals, 1)[:, :, None]).sum(axis=0) / orders
    recall, weight = precision.T, CHRF.BETA**2
    return 100 * (1 + weight) * precision * recall / np.maximum(weight * precision + recall, 1e-16)


def _shared_counts(bags: Sequence[Counter[str]]) -> np.ndarray:
    """The size of each pair's intersection. An n-gram's second coming has a column of its own."""
    columns: dict[tuple[str, int], int] = {}
    held = [
        [columns.setdefault((ngram, n), len(columns)) for ngram in bag for n in range(bag[ngram])]
        for bag in bags
    ]
    table = np.zeros((len(bags), len(columns)))
    for row, places in zip(table, held, strict=True):
        row[places] = 1
    return table @ table.T


def write_ngram_table(run: RunFolder, config: Config, train: Examples) -> None:
    """Store in how many training clips, or a translator's sentences, each n-gram occurs.

    A translator's table is large and seldom wanted, so it is written only if its search needs it.
    Each further language of a captioner has a table of its own, under `also`.
    """
    if config.reads_text and config.search.consensus != "cider":
        return
    table = _count_ngrams(train, _language(config))
    if train.also:
        table["also"] = {name: _count_ngrams(further, name) for name, further in train.also.items()}
    text = json.dumps(table, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
    write_text(run.path / NGRAM_TABLE, text + "\n")


def _count_ngrams(train: Examples, language: str) -> dict[str, Any]:
    documents: dict[str | int, list[str]] = {}
    for place, text in enumerate(train.targets):
        key = train.clips[place] if train.clips else place
        documents.setdefault(key, []).append(normalize(text, "caption", language))
    counted = DocumentFrequencies.count(documents.values())
    return {"documents": counted.documents, "counts": counted.counts}


def load_utility(run: RunFolder, config: Config) -> Utility | None:
    """Return what `search.consensus` names."""
    if config.search.consensus == "cider":
        return cider_utility(_read_ngram_table(run, config), _language(config))
    return chrf_utility if config.search.consensus == "chrf" else None


def _read_ngram_table(run: RunFolder, config: Config) -> DocumentFrequencies:
    path = run.path / NGRAM_TABLE
    if not path.exists():
        logger.info("%s has no %s, so CIDEr weighs all n-grams alike.", run.path, NGRAM_TABLE)
        return _EQUAL_WEIGHTS
    try:
        table = json.loads(path.read_bytes())
        if config.target.also and config.target.language != run.read_config().target.language:
            table = table["also"][config.target.language]
        documents, counts = int(table["documents"]), dict(table["counts"])
        if not all(1 <= count <= documents for count in [1, *counts.values()]):
            raise ValueError("a count is not from 1 to the number of documents")
    except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise UserError(
            f"{path} is damaged: {error!r}. Restore it, or delete it to weigh all n-grams alike."
        ) from error
    return DocumentFrequencies(documents, counts)


def _language(config: Config) -> str:
    return config.target.language or ""
