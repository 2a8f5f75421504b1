"""Finds a file in the catalog, and stores its new captions around people's corrections."""

import json
import logging
import math
import os
import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

from msvdtr_tf.archive.database import EMBEDDING_TYPE, mark_changed
from msvdtr_tf.archive.identity import Content
from msvdtr_tf.archive.rows import model_segment, stored_clock
from msvdtr_tf.inference.segments import CaptionedFile, Segment

logger = logging.getLogger(__name__)

_SHORTEST_REMAINDER = 0.5  # seconds of a new shot that are worth keeping beside a corrected one


@dataclass(frozen=True)
class Recipe:
    """How a job makes its captions.

    Attributes:
        is_timed: Whether videos are divided into shots or windows.
        settings: The captioner and the way of dividing, as JSON values.
        translators: The same for each language's translator. None stands for the captioner.
    """

    is_timed: bool
    settings: dict[str, Any]
    translators: dict[str, Any]

    def captioned(self, row: sqlite3.Row) -> bool:
        """Tell whether a video was read to its end, divided and captioned in this way."""
        return row["error"] is None and json.loads(row["settings"]) == self.settings

    def translated(self, row: sqlite3.Row) -> bool:
        """Tell whether a video has all the languages, each from this recipe's translator."""
        stored = json.loads(row["translators"])
        return all(stored.get(code, False) == each for code, each in self.translators.items())


def stored_path(folder: Path, path: Path) -> bytes:
    """Return a path as the catalog holds it, so that an archive can move with its catalog."""
    path, folder = path.parent.resolve() / path.name, folder.resolve()
    return os.fsencode(path.relative_to(folder) if path.is_relative_to(folder) else path)


def find_video(
    database: sqlite3.Connection, folder: Path, content: Content, stem: PurePath, is_timed: bool
) -> sqlite3.Row | None:
    """Return the row of the file at this path, or else of the same file from an earlier place."""
    if row := database.execute(
        "SELECT * FROM videos WHERE path = ? AND is_timed = ?",
        [stored_path(folder, content.path), is_timed],
    ).fetchone():
        return row
    for row in database.execute(
        "SELECT *, EXISTS (SELECT 1 FROM files WHERE video = videos.id AND stem = ?) AS has_stem "
        "FROM videos WHERE size = ? AND is_timed = ? ORDER BY has_stem DESC",
        [os.fsencode(stem.as_posix()), content.size, is_timed],
    ):
        is_free = row["has_stem"] or not os.path.lexists(folder / os.fsdecode(row["path"]))
        if is_free and row["sha256"] == content.sha256:
            return row
    return None


def holds(row: sqlite3.Row, content: Content) -> bool:
    """Tell whether a video's row was made from this content."""
    is_untouched = row["changed"] == content.changed
    return row["size"] == content.size and (is_untouched or row["sha256"] == content.sha256)


def follow(
    database: sqlite3.Connection, folder: Path, row: sqlite3.Row, content: Content, name: str
) -> None:
    """Note the present place and times of a file whose content has not changed."""
    if (path := stored_path(folder, content.path)) != row["path"]:
        database.execute(
            "UPDATE videos SET path = ?, name = ?, given_path = ? WHERE id = ?",
            [path, os.fsencode(name), os.fsencode(content.path), row["id"]],
        )
    if content.changed != row["changed"]:
        database.execute("UPDATE videos SET changed = ? WHERE id = ?", [content.changed, row["id"]])


def record(
    database: sqlite3.Connection,
    folder: Path,
    row: sqlite3.Row | None,
    content: Content,
    recipe: Recipe,
    result: CaptionedFile,
) -> int:
    """Store a video's captions in place of those in `row`, and return the video's id."""
    is_same_file = row is not None and holds(row, content)
    translators, segments = recipe.translators, result.segments
    if row and is_same_file and json.loads(row["settings"]) == recipe.settings:
        earlier = {(old.start, old.end): old for _, old in stored_shots(database, row["id"])}
        if all((new.start, new.end) in earlier for new in segments):  # keep the other languages
            translators = json.loads(row["translators"]) | translators
            segments = [
                replace(new, captions=earlier[new.start, new.end].captions | new.captions)
                for new in segments
            ]
    values = {
        "path": stored_path(folder, content.path),
        "is_timed": recipe.is_timed,
        "name": os.fsencode(result.id),
        "given_path": os.fsencode(result.path),
        "size": content.size,
        "changed": content.changed,
        "sha256": row["sha256"] if row and is_same_file else content.sha256,
        "settings": json.dumps(recipe.settings),
        "translators": json.dumps(translators),
        "clock": stored_clock(result.timeline),
        "error": result.error and result.error.encode(errors="backslashreplace").decode(),
        "revision": 0,
    }
    video = _put(database, "videos", row["id"] if row else None, values)
    _replace_shots(database, video, segments, is_same_file, result.path)
    mark_changed(database, video)
    return video


def _replace_shots(
    database: sqlite3.Connection,
    video: int,
    segments: Sequence[Segment],
    is_same_file: bool,
    path: Path,
) -> None:
    """A corrected shot keeps its id and its times, and the new shots fill the time around it."""
    kept, detached = [], 0
    for shot, old in stored_shots(database, video):
        if database.execute("SELECT 1 FROM corrections WHERE shot = ?", [shot]).fetchone():
            new = max(segments, key=lambda segment: _overlap(segment, old))
            if is_same_file or _is_same_shot(old, new):
                _put_shot(database, video, shot, replace(new, start=old.start, end=old.end))
                kept.append(old)
                continue
            detached += 1
        database.execute("DELETE FROM shots WHERE id = ?", [shot])
    for segment in segments:
        for remainder in _around(segment, kept):
            _put_shot(database, video, None, remainder)
    if detached:
        logger.warning(
            "%s has changed, and %d of its corrected shots are no longer in it. The catalog keeps "
            "those corrections, and offers them wherever the same English caption recurs.",
            *(path, detached),
        )


def stored_shots(database: sqlite3.Connection, video: int) -> list[tuple[int, Segment]]:
    """Return a video's shots as the models captioned them, each with its id."""
    rows = database.execute("SELECT * FROM shots WHERE video = ? ORDER BY start", [video])
    return [(row["id"], model_segment(row)) for row in rows]


def _span(segment: Segment) -> tuple[float, float]:
    return segment.start or 0.0, math.inf if segment.end is None else segment.end


def _overlap(first: Segment, second: Segment) -> float:
    starts, ends = zip(_span(first), _span(second), strict=True)
    return min(ends) - max(starts)


def _is_same_shot(old: Segment, new: Segment) -> bool:
    """Tell whether a changed file, such as one that is now whole, still has a shot."""
    shared = old.captions.items() & new.captions.items()
    return bool(shared) and _overlap(old, new) >= (_span(old)[1] - _span(old)[0]) / 2


def _around(segment: Segment, kept: Sequence[Segment]) -> Iterator[Segment]:
    """Yield the parts of a segment that lie outside the `kept` ones, which are in order."""
    inside = [_span(other) for other in kept if _overlap(segment, other) > 0]
    if not inside:
        yield segment
        return
    edges = [_span(segment)[0], *(time for span in inside for time in span), _span(segment)[1]]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        if end - start >= _SHORTEST_REMAINDER:
            yield replace(segment, start=start, end=end)


def _put_shot(database: sqlite3.Connection, video: int, shot: int | None, new: Segment) -> None:
    embedding = None if new.embedding is None else new.embedding.astype(EMBEDDING_TYPE).tobytes()
    values = {"video": video, "captions": json.dumps(new.captions), "embedding": embedding}
    for name in ("start", "end", "kind", "confidence", "doubtful", "error"):
        values[name] = getattr(new, name)
    _put(database, "shots", shot, values)


def _put(database: sqlite3.Connection, table: str, key: int | None, values: dict[str, Any]) -> int:
    """Update the row with the id `key`, or add a row if that is None. Return the row's id."""
    columns, marks = ", ".join(values), ", ".join(f":{name}" for name in values)
    if key is None:
        added = database.execute(f"INSERT INTO {table} ({columns}) VALUES ({marks})", values)
        return added.lastrowid or 0
    database.execute(f"UPDATE {table} SET ({columns}) = ({marks}) WHERE id = {key:d}", values)
    return key
