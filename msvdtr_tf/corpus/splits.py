"""Draws the train, val and test splits that the data lacks, and finds clips that splits share."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import regex

from msvdtr_tf.corpus import msvd
from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.model import SPLITS, Corpus, Row
from msvdtr_tf.corpus.options import ReadOptions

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
    unit, keys = _legacy_groups(rows, corpus, True)
    order = _shuffled(keys, options.split_seed)
    held = min(max(1, round(len(order) * options.held_out)), (len(order) - 1) // 2)
    places = dict.fromkeys(order[:held], "test") | dict.fromkeys(order[held : 2 * held], "val")
    logger.info(
        "The data has no splits, so it is split by %s with seed %d (--held-out, --split-seed).",
        unit,
        options.split_seed,
    )
    return with_splits(corpus, zip(rows, (places.get(key, "train") for key in keys), strict=True))


def draw_validation(corpus: Corpus, options: ReadOptions, legacy: bool = False) -> Corpus:
    """Hold a val split out of train, for data that has splits but not that one."""
    rows = corpus.splits.get("train")
    if not rows or "val" in corpus.splits or not options.held_out:
        return corpus
    _, keys = _legacy_groups(rows, corpus, False)
    order = _shuffled(keys, options.split_seed)
    if len(order) < 2:
        return corpus
    held = set(order[: max(1, round(len(order) * options.held_out))])
    splits: dict[str, list[Row]] = {"train": [], "val": []}
    for row, key in zip(rows, keys, strict=True):
        splits["val" if key in held else "train"].append(row)
    logger.info(
        "The data has no val split, so %d rows of train are held out (--held-out, --split-seed).",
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
