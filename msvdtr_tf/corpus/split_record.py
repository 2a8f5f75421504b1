"""The record of which rows a run trained on and held out. It holds digests, not the rows."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from msvdtr_tf.corpus.filenames import without_media_ending
from msvdtr_tf.corpus.model import SPLITS, Corpus, Row
from msvdtr_tf.corpus.splits import sentence_key
from msvdtr_tf.language.codes import base_language

Places = Mapping[str, str]  # the split of each key


@dataclass(frozen=True)
class RowKeys:
    """Identifies a row by the model's input, so that a corrected caption is still the same row.

    Attributes:
        corpus: The corpus that the rows belong to.
        reads_video: Whether the model sees clips.
        source: The column that the model reads, or None for a captioner.
        target: The column that the model writes.
    """

    corpus: Corpus
    reads_video: bool
    source: str | None
    target: str

    def identity(self, row: Row) -> list[str]:
        """Return the keys by which a row is recognised, the most specific first."""
        if self.reads_video:
            return self._clip(row) + self.video(row)
        # A translator's ids may be mere row numbers, so an id alone identifies nothing.
        sentence = self._sentence(row, self.source)
        context = self._clip(row) or self._sentence(row, self.target)
        return [_digest(each, key) for key in sentence for each in context] + sentence

    def inputs(self, row: Row) -> list[str]:
        """Return the keys of all that the model is given for a row."""
        return (self.identity(row) if self.reads_video else []) + self._sentence(row, self.source)

    def stored(self, row: Row) -> list[str]:
        """Return the keys to record. A model may be fine-tuned to translate the other way."""
        if self.source is None or base_language(self.source) == base_language(self.target):
            return self.identity(row) + self._sentence(row, self.source)
        sentences = self._sentence(row, self.source) + self._sentence(row, self.target)
        return self.identity(row) + sentences

    def video(self, row: Row) -> list[str]:
        """Return the key of the video that a row's clip is a span of, if it is one."""
        span = self.corpus.spans.get(row.clip or "")
        return [_digest("video", span.video)] if span else []

    def _clip(self, row: Row) -> list[str]:
        name = without_media_ending(row.clip or "")
        return [_digest("clip", each) for each in (name, self.corpus.aliases.get(name)) if each]

    def _sentence(self, row: Row, column: str | None) -> list[str]:
        if column is None or column not in row.texts:
            return []
        return [_digest("text", base_language(column), sentence_key(row.texts[column]))]


@dataclass(frozen=True)
class SplitRecord:
    """The split of every row that a run's data held.

    Attributes:
        own: The keys of the run's own data.
        inherited: The keys of the runs that it was fine-tuned from, back to the first.
        is_complete: False if the training rows of one of these runs are not known.
    """

    own: Places = field(default_factory=dict)
    inherited: Places = field(default_factory=dict)
    is_complete: bool = True

    @classmethod
    def of(cls, keys: RowKeys, parent: "SplitRecord | None" = None) -> Self:
        """Record the splits of `keys.corpus`, together with those of the `parent` run."""
        stored, videos = [], []
        for split, rows in keys.corpus.splits.items():
            stored.append({key: split for row in rows for key in keys.stored(row)})
            videos.append({key for row in rows for key in keys.video(row)})
        own = merge_places(stored)
        for key in set().union(*videos):
            if sum(key in each for each in videos) > 1:  # its spans were split one by one
                own.pop(key, None)
        return cls(own, parent.known(), parent.is_complete) if parent else cls(own)

    def known(self) -> Places:
        """Return the run's own keys together with the inherited ones."""
        return merge_places([self.own, self.inherited])

    def to_dict(self) -> dict[str, Any]:
        """Return the record as JSON data."""
        own, inherited = (
            {split: sorted(key for key in places if places[key] == split) for split in SPLITS}
            for places in (self.own, self.inherited)
        )
        return {"own": own, "inherited": inherited, "is_complete": self.is_complete}

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Self:
        """Read what `to_dict` returned."""
        own, inherited = (
            {key: split for split in SPLITS for key in stored[part][split]}
            for part in ("own", "inherited")
        )
        return cls(own, inherited, stored["is_complete"])


def merge_places(several: Iterable[Places]) -> dict[str, str]:
    """Join records. For a key in several splits, train comes before val, and val before test."""
    merged: dict[str, str] = {}
    for places in several:
        for key, split in places.items():
            merged[key] = min(split, merged.get(key, split), key=SPLITS.index)
    return merged


def split_of(row: Row, keys: RowKeys, places: Places) -> str | None:
    """Return the split in which a row was recorded, or None if it is new."""
    return next((places[key] for key in keys.identity(row) if key in places), None)


def _digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=8).hexdigest()
