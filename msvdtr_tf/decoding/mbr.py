"""Minimum Bayes risk (MBR) decoding: picks the candidate that agrees best with the others.

The ranking is made of graph ops, so that `decode` and an exported model run the same code.
"""

import json
import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from msvdtr_tf.config import Config
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.decoding.contract import Tensors
from msvdtr_tf.errors import UserError
from msvdtr_tf.language import normalize, rules_for
from msvdtr_tf.scoring.fast_cider import ORDERS, SIGMA, DocumentFrequencies
from msvdtr_tf.storage.atomic import write_text
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.text.segmenter import lookup_table
from msvdtr_tf.text.tokenizer import normalize_in_graph, repair_utf8

logger = logging.getLogger(__name__)

NGRAM_TABLE = "ngrams.json"
_CHRF_ORDERS, _CHRF_BETA = 6, 2  # the standard chrF, as sacreBLEU computes it
_EQUAL_WEIGHTS = DocumentFrequencies(2, {})
_WHITESPACE = r"[\pZ\t-\r\x1c-\x1f\x{85}]"  # what Python's str.split() splits on

# Takes sentences, and returns at [i, j] the score of sentence i with sentence j as its reference.
Utility = Callable[[Sequence[str]], np.ndarray]


def mbr_rerank(found: Tensors, utility: Utility) -> Tensors:
    """Order each input's candidates by their total utility against the other candidates.

    A sentence that was found twice counts twice as a reference, and is kept once. Of two sentences
    with equal totals, the earlier one comes first.

    Args:
        found: `text` and `score` `[batch, candidates]`, and any other tensors with those two
            leading axes. A candidate whose score is not finite takes no part.
        utility: The metric that compares two sentences.

    Returns:
        The same tensors in the new order. A slot that is left over has no text, and a score of
        minus infinity.
    """
    order = tf.map_fn(
        lambda row: _rank(row[0], row[1], utility),
        (found["text"], tf.math.is_finite(found["score"])),
        fn_output_signature=tf.TensorSpec(found["text"].shape[1:], tf.int32),
        parallel_iterations=1,
    )
    filled, places = order >= 0, tf.maximum(order, 0)
    ranked = {name: tf.gather(tensor, places, batch_dims=1) for name, tensor in found.items()}
    ranked["text"] = tf.where(filled, ranked["text"], "")
    ranked["score"] = tf.where(filled, ranked["score"], -math.inf)
    return ranked


def _rank(texts: tf.Tensor, finite: tf.Tensor, utility: Utility) -> tf.Tensor:
    """Return the places of one input's distinct candidates, best first, padded with -1."""
    places = tf.cast(tf.where(finite)[:, 0], tf.int32)
    distinct, groups, votes = tf.unique_with_counts(repair_utf8(tf.gather(texts, places)))
    scores = _pairwise(utility, distinct)
    totals = tf.linalg.matvec(scores, tf.cast(votes, tf.float64)) - tf.linalg.diag_part(scores)
    # Rounded, so that the order of a sum cannot break a tie.
    order = tf.math.top_k(tf.round(totals * 1e9), tf.size(totals)).indices
    ranked = tf.gather(tf.math.unsorted_segment_min(places, groups, tf.size(distinct)), order)
    ranked = tf.pad(ranked, [[0, tf.size(texts) - tf.size(ranked)]], constant_values=-1)
    return tf.ensure_shape(ranked, texts.shape)


def _pairwise(utility: Utility, sentences: tf.Tensor) -> tf.Tensor:
    if isinstance(utility, GraphUtility):
        return utility.pairwise(sentences)

    def in_python(encoded: np.ndarray) -> np.ndarray:
        scores = utility([text.decode() for text in encoded]) if len(encoded) else np.zeros((0, 0))
        return np.asarray(scores, np.float64)

    return tf.ensure_shape(tf.numpy_function(in_python, [sentences], tf.float64), [None, None])


class GraphUtility(tf.Module, ABC):
    """A utility that is made of graph ops, and so can be exported."""

    def __call__(self, sentences: Sequence[str]) -> np.ndarray:
        return self.pairwise(tf.constant(sentences, tf.string)).numpy()

    @abstractmethod
    def pairwise(self, sentences: tf.Tensor) -> tf.Tensor:
        """Return at `[i, j]` the score of sentence i with sentence j as its reference."""


class CiderUtility(GraphUtility):
    """CIDEr-D as pycocoevalcap computes it, on sentences without their case and punctuation."""

    def __init__(self, frequencies: DocumentFrequencies, language: str) -> None:
        super().__init__()
        self._rules, self._documents = rules_for("caption", language), frequencies.documents
        self._counts = lookup_table(frequencies.counts, default=1)

    def pairwise(self, sentences: tf.Tensor) -> tf.Tensor:
        words = tf.strings.split(normalize_in_graph(sentences, self._rules))
        cosines = []
        for order in range(1, ORDERS + 1):
            ngrams, counts = _count(tf.strings.ngrams(words, order))
            idf = tf.math.log(self._documents / tf.cast(self._counts.lookup(ngrams), tf.float64))
            norms = tf.norm(counts * idf, axis=1)
            overlaps = _clipped_overlaps(counts, counts * idf**2)
            cosines.append(tf.math.divide_no_nan(overlaps, norms[:, None] * norms))
        lengths = tf.cast(words.row_lengths(), tf.float64)
        penalty = tf.exp(-tf.square(lengths[:, None] - lengths) / (2 * SIGMA**2))
        return 10 / ORDERS * tf.add_n(cosines) * penalty


class ChrfUtility(GraphUtility):
    """chrF as sacrebleu computes it for one sentence."""

    def pairwise(self, sentences: tf.Tensor) -> tf.Tensor:
        joined = tf.strings.regex_replace(sentences, _WHITESPACE, "")
        characters = tf.strings.unicode_split(joined, "UTF-8")
        precisions, orders = [], []
        for order in range(1, _CHRF_ORDERS + 1):
            _, counts = _count(tf.strings.ngrams(characters, order, separator=""))
            totals = tf.reduce_sum(counts, axis=1)
            matches = _clipped_overlaps(counts, tf.ones_like(counts))
            precisions.append(tf.math.divide_no_nan(matches, totals[:, None]))
            # An order counts only if both sentences are long enough to have such an n-gram.
            orders.append(tf.sign(totals[:, None] * totals))
        precision = tf.math.divide_no_nan(tf.add_n(precisions), tf.add_n(orders))
        recall, weight = tf.transpose(precision), _CHRF_BETA**2
        product = 100 * (1 + weight) * precision * recall
        return tf.math.divide_no_nan(product, weight * precision + recall)


def _count(ngrams: tf.RaggedTensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the distinct n-grams, and how often each sentence holds each of them."""
    distinct, columns = tf.unique(ngrams.values, out_idx=tf.int64)
    rows, width = ngrams.nrows(), tf.size(distinct, tf.int64)
    cells = ngrams.value_rowids() * width + columns
    counts = tf.math.unsorted_segment_sum(tf.ones_like(cells, tf.float64), cells, rows * width)
    return distinct, tf.reshape(counts, [rows, width])


def _clipped_overlaps(counts: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    """Return at `[i, j]` the sum over n-grams of `min(counts[i], counts[j]) * weights[j]`.

    An n-gram gets a column for each time that it can occur, which makes this a matrix product.
    """
    most = tf.cast(tf.maximum(tf.reduce_max(counts, axis=0), 0), tf.int32)
    ngrams, times = tf.unstack(tf.where(tf.sequence_mask(most)), num=2, axis=1)
    held = tf.cast(tf.gather(counts, ngrams, axis=1) > tf.cast(times, tf.float64), tf.float64)
    return tf.matmul(held, held * tf.gather(weights, ngrams, axis=1), transpose_b=True)


def write_ngram_table(run: RunFolder, config: Config, train: Examples) -> None:
    """Store in how many training clips, or a translator's sentences, each n-gram occurs.

    CIDEr weighs an n-gram by how rare it is. A translator's table is large and seldom used, so it
    is written only if the run's own search needs it.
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


def load_utility(run: RunFolder, config: Config) -> GraphUtility | None:
    """Return the utility that `search.consensus` names, with the run's own n-gram weights."""
    if config.search.consensus == "cider":
        return CiderUtility(_read_ngram_table(run, config), _language(config))
    return ChrfUtility() if config.search.consensus == "chrf" else None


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
