"""Draws the train, val and test splits that the data lacks, and finds clips that splits share."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import regex

from msvdtr_tf.corpus import msvd
from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.languages import DEFAULT_SOURCE, DEFAULT_TARGET
from msvdtr_tf.corpus.model import SPLITS, Corpus, ReadOptions, Row
from msvdtr_tf.language.codes import canonical

logger = logging.getLogger(__name__)

UNSPLIT = "unsplit"  # holds all rows of data that names no splits, until they are drawn
Splitter = Callable[[Corpus, ReadOptions], Corpus]

_ENOUGH_GROUPS = 10
# U+0307 is the dot that case folding leaves of İ.
_IGNORED_IN_SENTENCES = regex.compile(r"[\p{P}\s\u0307]+")


def draw_splits(corpus: Corpus, options: ReadOptions, legacy: bool = False) -> Corpus:
    """Draw all three splits if the data names none, or a val split if it lacks only that.

    Args:
        corpus: The rows as the data gives them.
        options: The share to hold out, the seed and the source language.
        legacy: Group rows as runs of format 1 did. They have no record of their splits.

    Returns:
        The corpus with its splits.
    """
    return draw_validation(split_unsplit(corpus, options, legacy), options, legacy)


def split_unsplit(corpus: Corpus, options: ReadOptions, legacy: bool = False) -> Corpus:
    """Draw train, val and test for data that names no splits. Other data stays as it is."""
    rows = corpus.splits.get(UNSPLIT)
    if not rows:
        return corpus
    if not options.held_out:
        return replace(corpus, splits={"train": rows})
    clips = [without_media_ending(row.clip or "") for row in rows]
    if all(clips) and (standard := msvd.standard_split(set(clips), corpus.aliases)):
        logger.info("The ids are MSVD's, so its standard split is used.")
        return with_splits(corpus, zip(rows, map(standard.__getitem__, clips), strict=True))
    unit, keys = _legacy_groups(rows, corpus, True) if legacy else _groups(rows, corpus, options)
    order = _shuffled(keys, options.split_seed)
    held = min(max(1, round(len(order) * options.held_out)), (len(order) - 1) // 2)
    places = dict.fromkeys(order[:held], "test") | dict.fromkeys(order[held : 2 * held], "val")
    logger.info(
        "The data has no splits, so it is split by %s with seed %d (`held_out`, `split_seed`).",
        unit,
        options.split_seed,
    )
    return with_splits(corpus, zip(rows, (places.get(key, "train") for key in keys), strict=True))


def draw_validation(corpus: Corpus, options: ReadOptions, legacy: bool = False) -> Corpus:
    """Hold a val split out of train, for data that has splits but not that one."""
    rows = corpus.splits.get("train")
    if not rows or "val" in corpus.splits or not options.held_out:
        return corpus
    _, keys = _legacy_groups(rows, corpus, False) if legacy else _groups(rows, corpus, options)
    order = _shuffled(keys, options.split_seed)
    if len(order) < 2:
        return corpus
    held = set(order[: max(1, round(len(order) * options.held_out))])
    splits: dict[str, list[Row]] = {"train": [], "val": []}
    for row, key in zip(rows, keys, strict=True):
        splits["val" if key in held else "train"].append(row)
    logger.info(
        "The data has no val split, so %d rows of train are held out (`held_out`, `split_seed`).",
        len(splits["val"]),
    )
    return replace(corpus, splits={**corpus.splits, **splits})


def with_splits(corpus: Corpus, placed: Iterable[tuple[Row, str]]) -> Corpus:
    """Return the corpus with only these rows, each in the split that is named beside it."""
    splits = defaultdict(list)
    for row, split in placed:
        splits[split].append(row)
    return replace(corpus, splits={split: splits[split] for split in SPLITS if split in splits})


def leaked_clips(corpus: Corpus) -> dict[str, list[str]]:
    """Return the splits of each clip that is in more than one."""
    places = defaultdict(list)
    for split, rows in corpus.splits.items():
        clips = {row.clip for row in rows if row.clip is not None}
        for clip in {without_media_ending(clip) for clip in clips}:
            places[clip].append(split)
    return {clip: splits for clip, splits in sorted(places.items()) if len(splits) > 1}


def sentence_key(text: str) -> str:
    """Return a sentence without case, punctuation and spaces, so that near copies are equal.

    Runs store digests of these keys, so the result must never change.
    """
    return _IGNORED_IN_SENTENCES.sub("", text.casefold().replace("ı", "i")) or text


def source_language(corpus: Corpus, options: ReadOptions) -> str:
    """Return the language that a translator would read, or else the only one."""
    for name in (options.source, canonical(options.source or "")):
        if name in corpus.languages:
            return name
    target = canonical(options.target or DEFAULT_TARGET)
    ranks = {name: (name == target, name != DEFAULT_SOURCE, name) for name in corpus.languages}
    return min(ranks, key=ranks.__getitem__, default=DEFAULT_SOURCE)


def _groups(rows: Sequence[Row], corpus: Corpus, options: ReadOptions) -> tuple[str, list[str]]:
    """Return what the rows are grouped by, and each row's group. A group stays in one split."""
    source = source_language(corpus, options)
    clips = [without_media_ending(row.clip or "") for row in rows]
    if corpus.spans:
        videos = [corpus.spans[clip].video if clip in corpus.spans else clip for clip in clips]
        if len(set(videos)) >= _ENOUGH_GROUPS:  # spans of one video look alike
            return "video", _or_sentences(videos, rows, source)
    elif len(corpus.languages) > 1 and (sentences := _sentences_of_ids(rows, source)):
        return "source sentence", _or_sentences([sentences.get(c, c) for c in clips], rows, source)
    return "clip" if any(clips) else "source sentence", _or_sentences(clips, rows, source)


def _sentences_of_ids(rows: Sequence[Row], source: str) -> dict[str, str]:
    """Return the source sentence of each id, if the ids seem only to number sentence pairs.

    They do if most have one source sentence, and none is the name of a video or an image.
    """
    by_id = defaultdict(set)
    for row in rows:
        if row.clip and row.clip != without_media_ending(row.clip):
            return {}
        if row.clip and source in row.texts:
            by_id[row.clip].add(row.texts[source])
    single = {clip: sentence_key(min(texts)) for clip, texts in by_id.items() if len(texts) == 1}
    is_numbering = 2 * len(single) > len(by_id) and len(set(single.values())) >= _ENOUGH_GROUPS
    return single if is_numbering else {}


def _or_sentences(keys: Sequence[str], rows: Sequence[Row], source: str) -> list[str]:
    """Give each row that has no key its source sentence as one."""
    return [
        key or sentence_key(row.texts.get(source) or row.texts[min(row.texts)])
        for key, row in zip(keys, rows, strict=True)
    ]


def _legacy_groups(rows: Sequence[Row], corpus: Corpus, by_video: bool) -> tuple[str, list[str]]:
    """Group rows as format 1 did. A change here would test old runs on their training rows."""
    keys = [
        without_media_ending(row.clip) if row.clip else row.texts[min(row.texts)] for row in rows
    ]
    videos = [corpus.spans[key].video if key in corpus.spans else key for key in keys]
    if by_video and corpus.spans and len(set(videos)) >= _ENOUGH_GROUPS:
        return "video", videos
    return "clip" if rows[0].clip else "sentence", keys


def _shuffled(keys: list[str], seed: int) -> list[str]:
    """A hash orders the same way on every machine, whatever the order of the rows."""
    return sorted(set(keys), key=lambda key: hashlib.sha256(f"{seed}:{key}".encode()).digest())
