"""Finds a catalog's shots by a phrase, from their pictures and from the words of their captions."""

import json
import math
import re
import threading
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import numpy as np

from msvdtr_tf.archive.database import EMBEDDING_TYPE, transaction
from msvdtr_tf.archive.rows import Shot, read_shot, read_video
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import fold

LONGEST_QUERY = 500  # characters
# What a text that has all the query's words adds to the picture's cosine, which is about 0.15 for a
# good match. A model's words are a second opinion, and a person's are taken as true.
CAPTION_WEIGHT = 0.03
CORRECTION_WEIGHT = 0.3
# Words are compared by their beginnings, since Turkish inflects with suffixes.
_PREFIX_LENGTHS = (3, 4, 5)
_MOST_BLOCKS = 64

EmbedQuery = Callable[[str, str], np.ndarray]  # takes a scorer's name and the query


@dataclass(frozen=True)
class Hit:
    """A shot that a search found.

    Attributes:
        name: The id of its file, such as `1998/haber`.
        path: The file.
        shot: The shot, whose `segment` has the times and the captions.
        score: How well it matches. It only ranks the hits of one query.
    """

    name: str
    path: Path
    shot: Shot
    score: float

    def to_dict(self) -> dict[str, Any]:
        """Return the hit as `search --json` prints it."""
        fields = self.shot.segment.to_dict()
        return {"id": self.name, "path": str(self.path), **fields, "score": self.score}


@lru_cache(maxsize=100_000)
def _word_prefixes(word: str) -> frozenset[str]:
    folded = fold(word)
    return frozenset(folded[:length] for length in _PREFIX_LENGTHS)


def prefixes(text: str) -> set[str]:
    """Return the beginnings of a text's words, without case, accents or a name's suffix."""
    words = re.findall(r"([\w\u0300-\u036f]+)(?:['’]\w+)?", text)
    return set().union(*map(_word_prefixes, words))


class _Block:
    """The shots of some videos, in memory. When a video changes, a new block takes it over.

    Attributes:
        scorer: The model that made their embeddings, or None if they have none.
        postings: The positions of the shots whose captions have each word beginning.
        is_corrected: Whether each shot's words are a person's.
        is_current: Whether each shot is still as it was read.
    """

    def __init__(self, database: Connection, scorer: str | None, videos: list[int]) -> None:
        of_videos = "WHERE video IN (SELECT value FROM json_each(?))"
        chosen = [json.dumps(videos)]
        count, size = database.execute(
            f"SELECT count(*), max(length(embedding)) FROM shots {of_videos}", chosen
        ).fetchone()
        width = (size or 0) // np.dtype(EMBEDDING_TYPE).itemsize
        self.scorer = scorer if width else None
        self.shots, self.videos = np.zeros(count, np.int64), np.zeros(count, np.int64)
        self.embeddings = np.zeros((count, width), np.float32)
        self.is_corrected, self.is_current = np.zeros(count, bool), np.ones(count, bool)
        self.postings: dict[str, array[int]] = defaultdict(lambda: array("I"))
        rows = database.execute(
            "SELECT *, EXISTS (SELECT 1 FROM corrections WHERE shot = shots.id) AS is_corrected "
            f"FROM shots {of_videos}",
            chosen,
        )
        for position, row in enumerate(rows):
            self.shots[position], self.videos[position] = row["id"], row["video"]
            if row["embedding"]:
                self.embeddings[position] = np.frombuffer(row["embedding"], EMBEDDING_TYPE)
            texts = json.loads(row["captions"]).values()
            if row["is_corrected"] and (shot := read_shot(database, row)).corrected:
                texts = [shot.segment.captions[language] for language in shot.corrected]
                self.is_corrected[position] = True
            for prefix in prefixes(" ".join(texts)):
                self.postings[prefix].append(position)

    def scores(
        self, rarities: dict[str, float], query: np.ndarray | None, caption_weight: float
    ) -> np.ndarray:
        """Return each shot's score, which is 0 if nothing is known of it."""
        share = np.zeros(len(self.shots), np.float32)
        for prefix in rarities.keys() & self.postings.keys():
            share[np.frombuffer(self.postings[prefix], np.uint32)] += rarities[prefix]
        # Squaring keeps a common word or two from lifting a corrected shot over the others.
        words = np.where(self.is_corrected, CORRECTION_WEIGHT * share**2, caption_weight * share)
        return (words if query is None else words + self.embeddings @ query) * self.is_current


class Index:
    """Holds what search needs of a catalog in memory, and catches up with changes at each query."""

    def __init__(self, folder: Path, embed_query: EmbedQuery) -> None:
        self._folder, self._embed_query = folder, embed_query
        self._blocks: list[_Block] = []
        self._revision = 0
        self._lock = threading.Lock()

    def search(self, query: str, top: int, caption_weight: float = CAPTION_WEIGHT) -> list[Hit]:
        """Return the `top` best shots, best first."""
        if not prefixes(query) or len(query) > LONGEST_QUERY:
            raise UserError(f"A query needs a word, and may have {LONGEST_QUERY} characters.")
        if top < 1:
            raise UserError(f"`top` must be at least 1, not {top}.")
        with self._lock:
            self._catch_up()
            scorers = {block.scorer for block in self._blocks if block.scorer}
            vectors = {scorer: self._embed_query(scorer, query) for scorer in scorers}
            rarities = self._rarities(prefixes(query))
            ranked: list[tuple[float, int]] = []
            for block in self._blocks:
                scores = block.scores(rarities, vectors.get(block.scorer or ""), caption_weight)
                known = np.flatnonzero(scores)
                if len(known) > 2 * top:  # a short clip may be there whole and as a shot
                    known = known[np.argpartition(-scores[known], 2 * top)[: 2 * top]]
                ranked += zip(scores[known].tolist(), block.shots[known].tolist(), strict=True)
        return self._hits(sorted(ranked, key=lambda each: (-each[0], each[1])), top)

    def _catch_up(self) -> None:
        in_use = sum(np.count_nonzero(block.is_current) for block in self._blocks)
        held = sum(len(block.shots) for block in self._blocks)
        if len(self._blocks) > _MOST_BLOCKS or held > 2 * in_use:
            self._blocks, self._revision = [], 0
        with transaction(self._folder) as database:
            changed = database.execute(
                "SELECT id, revision, json_extract(settings, '$.captioner.settings.check.model') "
                "FROM videos WHERE revision > ?",
                [self._revision],
            ).fetchall()
            by_scorer = defaultdict(list)
            for video, _, scorer in changed:
                by_scorer[scorer].append(video)
            added = [_Block(database, scorer, videos) for scorer, videos in by_scorer.items()]
        for block in self._blocks if changed else ():
            block.is_current &= ~np.isin(block.videos, [row["id"] for row in changed])
        self._blocks += added
        self._revision = max([self._revision, *(row["revision"] for row in changed)])

    def _rarities(self, wanted: Iterable[str]) -> dict[str, float]:
        """Return each word beginning's inverse document frequency, scaled to a sum of 1."""
        total = sum(len(block.shots) for block in self._blocks)
        rarities = {}
        for prefix in wanted:
            found = sum(len(block.postings.get(prefix, ())) for block in self._blocks)
            rarities[prefix] = math.log((total + 2) / (found + 1))
        return {prefix: rarity / sum(rarities.values()) for prefix, rarity in rarities.items()}

    def _hits(self, ranked: Iterable[tuple[float, int]], top: int) -> list[Hit]:
        hits: dict[tuple[Any, ...], Hit] = {}
        with transaction(self._folder) as database:
            for score, key in ranked:
                row = database.execute("SELECT * FROM shots WHERE id = ?", [key]).fetchone()
                if row is None:  # its video was captioned again just now
                    continue
                of_video = "SELECT * FROM videos WHERE id = ?"
                stored = database.execute(of_video, [row["video"]]).fetchone()
                video = read_video(database, stored, self._folder)
                hit = Hit(video.name, video.path, read_shot(database, row), score)
                hits.setdefault((video.path, row["start"], row["end"]), hit)
                if len(hits) == top:
                    break
        return list(hits.values())
