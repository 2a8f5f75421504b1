"""Reads and corrects the catalog that `caption` keeps in its output folder."""

import sqlite3
import unicodedata
from pathlib import Path

import numpy as np

from msvdtr_tf.archive.database import mark_changed, transaction
from msvdtr_tf.archive.result_files import turn_to_write, write_files
from msvdtr_tf.archive.rows import (
    Shot,
    Video,
    model_segment,
    read_result,
    read_shot,
    read_shots,
    read_suggestions,
    read_video,
)
from msvdtr_tf.archive.searching import Hit, Index
from msvdtr_tf.datasets.sources import PathLike
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.segments import CaptionedFile, Segment
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.models.siglip import SiglipScorer

LONGEST_CORRECTION = 1000  # characters
_LARGEST_ID = 2**63 - 1


class NotInCatalog(UserError):
    """A catalog has no video or shot with some id."""


class EditConflict(UserError):
    """Someone else corrected a shot since it was read.

    Attributes:
        shot: The shot as it is now.
    """

    def __init__(self, shot: Shot) -> None:
        super().__init__("Someone else has corrected this caption. Read theirs before you save.")
        self.shot = shot


class Catalog:
    """The videos, shots and corrections in an output folder of `caption`.

    Any number of threads and processes may use one catalog at once.

    Args:
        folder: The `output_dir` that `caption` was given.

    Raises:
        UserError: If the folder has no catalog that this release can read.
    """

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder)
        with transaction(self.folder):
            pass
        self._scorers: dict[str, SiglipScorer] = {}
        self._index = Index(self.folder, self._embed_query)

    def search(self, query: str, top: int = 10) -> list[Hit]:
        """Find shots by a phrase in Turkish or English, from their pictures and their captions.

        The first call reads the catalog into memory and loads the model. Later calls read only
        what has changed.

        Args:
            query: What the shot shows, such as `bisiklete binen adam`.
            top: The largest number of shots to return.

        Returns:
            The hits, best first.
        """
        return self._index.search(query, top)

    def _embed_query(self, scorer: str, query: str) -> np.ndarray:
        if scorer not in self._scorers:
            self._scorers[scorer] = SiglipScorer(scorer)
        return self._scorers[scorer].embed_texts([query])[0]

    def count_videos(self) -> int:
        """Return how many videos and images the catalog has."""
        with transaction(self.folder) as database:
            return database.execute("SELECT count(*) FROM videos").fetchone()[0]

    def videos(self, offset: int = 0, limit: int | None = None) -> list[Video]:
        """List the videos and images, a page at a time if need be.

        Args:
            offset: How many to pass over.
            limit: The largest number to return, or None for all.

        Returns:
            The videos in the order of their paths.
        """
        page = [-1 if limit is None else min(limit, _LARGEST_ID), min(offset, _LARGEST_ID)]
        with transaction(self.folder) as database:
            rows = database.execute(
                "SELECT * FROM videos ORDER BY path, is_timed LIMIT ? OFFSET ?", page
            )
            return [read_video(database, row, self.folder) for row in rows]

    def video(self, video: int) -> Video:
        """Look up a video.

        Args:
            video: Its `id`.

        Returns:
            The video, with its counts of shots and of doubtful captions.
        """
        with transaction(self.folder) as database:
            return read_video(database, _row(database, "video", video), self.folder)

    def shots(self, video: int) -> list[Shot]:
        """List a video's shots.

        Args:
            video: The video's `id`.

        Returns:
            The shots in order of time.
        """
        with transaction(self.folder) as database:
            return read_shots(database, _row(database, "video", video)["id"])

    def shot(self, shot: int) -> Shot:
        """Look up a shot.

        Args:
            shot: Its `id`.

        Returns:
            The shot, with its latest corrections.
        """
        with transaction(self.folder) as database:
            return read_shot(database, _row(database, "shot", shot))

    def result(self, video: int) -> CaptionedFile:
        """Read a video's captions in the form that `caption` returns.

        Args:
            video: The video's `id`.

        Returns:
            Its segments in all their languages, with any corrections.
        """
        with transaction(self.folder) as database:
            return read_result(database, _row(database, "video", video)["id"])

    def suggestions(self, segment: Segment) -> dict[str, str]:
        """Find the corrections that were made to shots with the same English caption.

        Args:
            segment: Any segment, whether or not it is in the catalog.

        Returns:
            The latest such correction in each language.
        """
        with transaction(self.folder) as database:
            return read_suggestions(database, segment)

    def correct(self, shot: Shot, language: str, text: str) -> list[Path]:
        """Replace a shot's caption in one language, and rewrite its video's result files.

        No model ever overwrites a correction.

        Args:
            shot: The shot, as it was read. Only its `id` and `version` are used.
            language: One of the languages in which it has a caption.
            text: The new caption. An empty one removes the subtitle.

        Returns:
            The result files that do not show the correction, because a person has edited them.

        Raises:
            EditConflict: If the shot was corrected since it was read. Nothing is changed.
            UserError: If there is no such shot or language, or the text is too long.
        """
        language, text = base_language(language), _as_caption(text)
        with turn_to_write(self.folder):
            with transaction(self.folder, writes=True) as database:
                row = _row(database, "shot", shot.id)
                current = read_shot(database, row)
                if current.segment.error or language not in current.segment.captions:
                    raise UserError(f"This shot has no caption in {language} to correct.")
                if current.version != shot.version:
                    raise EditConflict(current)
                database.execute(
                    "INSERT INTO corrections (shot, language, text, english) VALUES (?, ?, ?, ?)",
                    [shot.id, language, text, model_segment(row).captions.get("en") or None],
                )
                mark_changed(database, current.video)
            return write_files(self.folder, current.video)[1]


def search(folder: PathLike, query: str, top: int = 10) -> list[Hit]:
    """Find shots in an output folder of `caption` by a phrase in Turkish or English.

    Each call loads the model and the catalog. To load them once for many calls, use `Catalog`.

    Args:
        folder: The `output_dir` that `caption` was given.
        query: What the shot shows, such as `bisiklete binen adam`.
        top: The largest number of shots to return.

    Returns:
        The hits, best first.

    Raises:
        UserError: If the folder has no catalog, or the query has no word.
    """
    return Catalog(folder).search(query, top)


def _row(database: sqlite3.Connection, kind: str, key: int) -> sqlite3.Row:
    query = f"SELECT * FROM {kind}s WHERE id = ?"
    if row := 0 < key <= _LARGEST_ID and database.execute(query, [key]).fetchone():
        return row
    raise NotInCatalog(f"The catalog has no {kind} {key}. Its video may have been captioned again.")


def _as_caption(text: str) -> str:
    """Put a text on one line, without the control characters that would break a result file."""
    if len(text) > LONGEST_CORRECTION:
        raise UserError(f"A caption may have at most {LONGEST_CORRECTION:,} characters.")
    plain = (" " if unicodedata.category(each) in ("Cc", "Cs") else each for each in text)
    return " ".join(unicodedata.normalize("NFC", "".join(plain)).split())
