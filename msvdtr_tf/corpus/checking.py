"""Finds the faults in a corpus that would spoil training or scores."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from statistics import median

from msvdtr_tf.corpus.clips import find_clips, match_ids
from msvdtr_tf.corpus.languages import can_identify, foreign_language
from msvdtr_tf.corpus.media_files import media_files
from msvdtr_tf.corpus.model import Corpus, ReadOptions, Row
from msvdtr_tf.corpus.splits import leaked_clips, sentence_key, source_language
from msvdtr_tf.language import normalize
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.feature_set import Features

Plain = dict[str, dict[str, str]]  # each language's texts, without case and punctuation
VERY_UNEQUAL = 2.0
_CUSHION = 10  # characters added to both sides, since short sentences vary freely


@dataclass(frozen=True)
class Problem:
    """One kind of problem in a corpus.

    Attributes:
        count: How often it occurs.
        findings: A line of text for each occurrence.
    """

    count: int
    findings: list[str]


def check_corpus(
    corpus: Corpus,
    videos: Path | None = None,
    feature_ids: Iterable[str] | None = None,
    *,
    source: str | None = None,
) -> dict[str, Problem]:
    """Look for problems that would spoil training or scores, such as leaks between splits.

    Args:
        corpus: The corpus.
        videos: A folder of clips, to find the clips without captions and the reverse.
        feature_ids: The ids of precomputed features, to compare with in place of `videos`. Pass the
            opened features themselves to also compare the folders that a feature store records.
        source: The language whose sentences must each stay in one split. The default is English.

    Returns:
        Each kind of problem that was looked for, by name, even if its count is 0.

    Raises:
        UserError: If `videos` cannot be listed, or an id matches several files.
    """
    found: dict[str, Iterable[str]] = {}
    if videos is not None:
        clips = find_clips(corpus, videos)
        used = {clip.path for clip in clips.values()}
        files = media_files([videos]).values()
        found["clips_without_captions"] = [file.id for file in files if file.path not in used]
        found["captions_without_clips"] = [clip for clip in corpus.clip_ids() if clip not in clips]
    elif feature_ids is not None:
        available = set(feature_ids)
        locate = feature_ids.file_of if isinstance(feature_ids, Features) else lambda name: None
        matches = match_ids(corpus, available, locate)
        found["clips_without_captions"] = sorted(available - set(matches.values()))
        found["captions_without_clips"] = [
            clip for clip in corpus.clip_ids() if clip not in matches
        ]
    found["leaked_clips"] = [
        f"{clip} is in {' and '.join(splits)}" for clip, splits in leaked_clips(corpus).items()
    ]
    plain = {
        language: {text: normalize(text, "caption", language) for text in _texts(corpus, language)}
        for language in corpus.languages
    }
    found["leaked_pairs"] = _leaked_pairs(corpus, source_language(corpus, ReadOptions(source)))
    found["duplicates"] = _duplicates(corpus, plain)
    found["empty_rows"] = _empty(corpus, plain)
    found["wrong_language"] = _wrong_language(corpus)
    found["unequal_length"] = _unequal(corpus)
    problems = {kind: Problem(len(lines := list(each)), lines) for kind, each in found.items()}
    problems["dropped_rows"] = Problem(
        sum(corpus.dropped.values()), [f"{n:,} {reason}" for reason, n in corpus.dropped.items()]
    )
    return problems


def _texts(corpus: Corpus, language: str) -> set[str]:
    return {row.texts[language] for row in corpus.rows() if language in row.texts}


def _words(row: Row, plain: Plain) -> tuple[str, ...]:
    return tuple(texts.get(row.texts.get(language, ""), "") for language, texts in plain.items())


def _shown(row: Row) -> str:
    return " | ".join(text if len(text) <= 80 else text[:79] + "…" for text in row.texts.values())


def _leaked_pairs(corpus: Corpus, source: str) -> Iterator[str]:
    """Find source sentences in two splits. Clips may share a caption that has no translation."""
    first: dict[str, tuple[str, Row]] = {}
    for split, rows in corpus.splits.items():
        for row in rows:
            if len(row.texts) > 1 or row.clip is None:
                key = sentence_key(row.texts.get(source) or row.texts[min(row.texts)])
                other, earlier = first.setdefault(key, (split, row))
                if other != split:
                    yield f"{row.place} ({split}) is also {earlier.place} ({other}): {_shown(row)}"


def _duplicates(corpus: Corpus, plain: Plain) -> Iterator[str]:
    for rows in corpus.splits.values():
        first: dict[tuple[str | None, ...], Row] = {}
        for row in rows:
            earlier = first.setdefault((row.clip, *_words(row, plain)), row)
            if earlier is not row:
                yield f"{row.place} repeats line {earlier.line}: {_shown(row)}"


def _empty(corpus: Corpus, plain: Plain) -> Iterator[str]:
    """Find texts without words and, in a corpus of pairs, rows that lack a translation."""
    sizes = Counter(len(row.texts) == len(plain) for row in corpus.rows())
    is_parallel = sizes[True] >= sizes[False]
    for row in corpus.rows():
        for language, words in zip(plain, _words(row, plain), strict=True):
            if not words and (is_parallel or language in row.texts):
                yield f"{row.place} has no words in {language}: {_shown(row)}"


def _wrong_language(corpus: Corpus) -> Iterator[str]:
    for language in filter(can_identify, corpus.languages):
        texts = progress_bar(_texts(corpus, language), f"Checking {language}", "caption")
        foreign = {text: other for text in texts if (other := foreign_language(text, language))}
        for row in corpus.rows():
            if other := foreign.get(row.texts.get(language, "")):
                yield f"{row.place}: the {language} text looks like {other}: {_shown(row)}"


def _unequal(corpus: Corpus) -> Iterator[str]:
    for first, second in combinations(corpus.languages, 2):
        rows = [row for row in corpus.rows() if first in row.texts and second in row.texts]
        ratio = LengthRatio((row.texts[first], row.texts[second]) for row in rows)
        for row in rows:
            if ratio.inequality(row.texts[first], row.texts[second]) > VERY_UNEQUAL:
                yield f"{row.place}: {_shown(row)}"


class LengthRatio:
    """Compares the lengths of a sentence pair with what is usual in a corpus."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        ratios = [len(second) / len(first) for first, second in pairs if first and second]
        # A handful of pairs cannot say what is usual.
        self._usual = median(ratios) if len(ratios) >= 10 else 1.0

    def inequality(self, first: str, second: str) -> float:
        """Return how many times `second` is too long or too short. The usual length gives 1."""
        scale = math.sqrt(self._usual)
        ratio = (len(second) / scale + _CUSHION) / (len(first) * scale + _CUSHION)
        return max(ratio, 1 / ratio)
