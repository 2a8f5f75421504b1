"""A fast CIDEr-D for scoring many samples against the same references, which it indexes once.

The values are pycocoevalcap's, from 0 to 10. Sentences must be normalised already.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

ORDERS = 4
SIGMA = 6.0  # of the Gaussian penalty on a difference in length


@dataclass(frozen=True)
class DocumentFrequencies:
    """In how many documents each n-gram occurs. An n-gram not in `counts` occurs in one."""

    documents: int
    counts: Mapping[str, int]

    @classmethod
    def count(cls, documents: Iterable[Iterable[str]]) -> Self:
        """Count n-grams in documents, each of which is all the captions of one clip."""
        counts: Counter[str] = Counter()
        total = 0
        for sentences in documents:
            counts.update({ngram for sentence in sentences for ngram in _ngrams(sentence.split())})
            total += 1
        return cls(total, {ngram: count for ngram, count in counts.items() if count > 1})

    def weight(self, ngram: str) -> float:
        return math.log(self.documents / self.counts.get(ngram, 1))


class _Vectors(NamedTuple):
    """Sparse sentence vectors, with one entry per distinct n-gram and one length per sentence."""

    ngrams: list[str]
    rows: np.ndarray
    counts: np.ndarray
    weights: np.ndarray  # TF-IDF, of norm 1 within a sentence and an order
    lengths: np.ndarray


class FastCider:
    """Scores captions against their clips' references, which also give the document frequencies.

    >>> cider = FastCider({"a": ["a man plays the guitar"], "b": ["two dogs run"]})
    >>> cider.score(["a", "b"], ["a man plays the guitar", "a man"]).round(2).tolist()
    [10.0, 0.0]
    """

    def __init__(self, references: Mapping[str, Sequence[str]]) -> None:
        self._clips = {clip: number for number, clip in enumerate(references)}
        self._sizes = np.array([len(texts) for texts in references.values()], int)
        self._index = _Index(
            [text for texts in references.values() for text in texts],
            np.repeat(np.arange(len(references)), self._sizes),
            DocumentFrequencies.count(references.values()),
        )

    def score(self, clip_ids: Sequence[str], hypotheses: Sequence[str]) -> np.ndarray:
        """Return a score for each hypothesis. A clip may be named any number of times."""
        if len(clip_ids) != len(hypotheses):
            raise ValueError(f"There are {len(clip_ids)} clips and {len(hypotheses)} hypotheses.")
        clips = np.array([self._clips[clip] for clip in clip_ids], int)
        rows, _, terms = self._index.match(hypotheses, clips)
        return np.bincount(rows, terms, len(clips)) / np.maximum(self._sizes[clips], 1)


class _Index:
    """References in groups, with their entries sorted by group and n-gram."""

    def __init__(
        self, references: Sequence[str], groups: np.ndarray, frequencies: DocumentFrequencies
    ) -> None:
        self._frequencies = frequencies
        vectors = _vectorize(references, frequencies)
        self._ids = {ngram: id_ for id_, ngram in enumerate(dict.fromkeys(vectors.ngrams), 1)}
        keys = self._keys_of(vectors, groups)
        self._order = np.argsort(keys, kind="stable")
        self._keys, self._vectors = keys[self._order], vectors._replace(ngrams=[])

    def match(
        self, hypotheses: Sequence[str], groups: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each n-gram shared by a hypothesis and a reference: both rows, and its term."""
        own, other = _vectorize(hypotheses, self._frequencies), self._vectors
        keys = self._keys_of(own, groups)
        starts = np.searchsorted(self._keys, keys, "left")
        sizes = np.searchsorted(self._keys, keys, "right") - starts
        ours = np.repeat(np.arange(len(keys)), sizes)
        theirs = self._order[np.arange(len(ours)) + (starts + sizes - np.cumsum(sizes))[ours]]
        rows, columns = own.rows[ours], other.rows[theirs]
        # An n-gram's count is clipped to its count in the reference.
        clipped = own.weights[ours] * np.minimum(1, other.counts[theirs] / own.counts[ours])
        penalty = np.exp(-((own.lengths[rows] - other.lengths[columns]) ** 2) / (2 * SIGMA**2))
        return rows, columns, 10 / ORDERS * clipped * other.weights[theirs] * penalty

    def _keys_of(self, vectors: _Vectors, groups: np.ndarray) -> np.ndarray:
        ids = np.array([self._ids.get(ngram, 0) for ngram in vectors.ngrams], np.int64)
        return groups[vectors.rows] * (len(self._ids) + 1) + ids


def _vectorize(sentences: Sequence[str], frequencies: DocumentFrequencies) -> _Vectors:
    words = [sentence.split() for sentence in sentences]
    bags = [Counter(_ngrams(each)) for each in words]
    ngrams = [ngram for bag in bags for ngram in bag]
    rows = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
    counts = np.array([count for bag in bags for count in bag.values()], float)
    weights = counts * [frequencies.weight(ngram) for ngram in ngrams]
    parts = rows * ORDERS + np.array([ngram.count(" ") for ngram in ngrams], int)
    norms = np.sqrt(np.bincount(parts, weights**2))[parts]
    lengths = np.array([len(each) for each in words], int)
    return _Vectors(ngrams, rows, counts, weights / np.where(norms > 0, norms, 1), lengths)


def _ngrams(words: Sequence[str]) -> list[str]:
    return [
        " ".join(words[start : start + order])
        for order in range(1, ORDERS + 1)
        for start in range(len(words) - order + 1)
    ]
