"""Turns the catalog's rows into videos and shots, with people's corrections laid over them."""

import json
import os
import sqlite3
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import numpy as np

from msvdtr_tf.archive.database import EMBEDDING_TYPE
from msvdtr_tf.inference.segments import CaptionedFile, Segment
from msvdtr_tf.video.timeline import Span, Timeline


@dataclass(frozen=True)
class Video:
    """A video or an image in a catalog.

    Attributes:
        id: Its number in the catalog.
        name: The id that its results show, such as `1998/haber`.
        path: Where the file was when it was last seen.
        size: How many bytes it had then.
        languages: The codes of the languages in which it has captions.
        shots: How many shots it has.
        doubtful: How many of them are doubtful and not yet corrected.
        error: Why a part of it could not be read, or None.
    """

    id: int
    name: str
    path: Path
    size: int
    languages: tuple[str, ...]
    shots: int
    doubtful: int
    error: str | None


@dataclass(frozen=True)
class Shot:
    """A captioned part of a video in a catalog.

    Attributes:
        id: Its number in the catalog.
        video: The number of its video.
        segment: Its times and its captions, with any corrections in place of the models'. A
            corrected segment is not doubtful and has no confidence.
        corrected: The languages in which a person corrected it.
        version: A number that changes with each correction. `Catalog.correct` asks for it.
        suggestions: For each other language, the latest correction of a shot that had the same
            English caption, if there is one.
    """

    id: int
    video: int
    segment: Segment
    corrected: tuple[str, ...]
    version: int
    suggestions: dict[str, str]


def read_video(database: sqlite3.Connection, row: sqlite3.Row, folder: Path) -> Video:
    shots, doubtful = database.execute(
        "SELECT count(*), total(doubtful AND NOT EXISTS "
        "(SELECT 1 FROM corrections WHERE shot = shots.id)) FROM shots WHERE video = ?",
        [row["id"]],
    ).fetchone()
    name, path = os.fsdecode(row["name"]), folder / os.fsdecode(row["path"])
    languages = tuple(json.loads(row["translators"]))
    return Video(row["id"], name, path, row["size"], languages, shots, int(doubtful), row["error"])


def model_segment(row: sqlite3.Row) -> Segment:
    """Return a shot as the models captioned it."""
    stored = row["embedding"]
    embedding = None if stored is None else np.frombuffer(stored, EMBEDDING_TYPE).astype(np.float32)
    fields = {name: row[name] for name in ("start", "end", "kind", "confidence", "error")}
    captions, doubtful = json.loads(row["captions"]), bool(row["doubtful"])
    return Segment(captions=captions, doubtful=doubtful, embedding=embedding, **fields)


def read_shot(database: sqlite3.Connection, row: sqlite3.Row) -> Shot:
    segment, corrected, version = model_segment(row), {}, 0
    for correction in database.execute(
        "SELECT * FROM corrections WHERE shot = ? ORDER BY id", [row["id"]]
    ):
        version = correction["id"]
        if correction["language"] in segment.captions:
            corrected[correction["language"]] = correction["text"]
    offers = read_suggestions(database, segment)
    suggestions = {code: text for code, text in offers.items() if code not in corrected}
    if corrected:
        kind = "scene" if segment.kind == "blank" and any(corrected.values()) else segment.kind
        captions = segment.captions | corrected
        segment = replace(segment, captions=captions, kind=kind, confidence=None, doubtful=False)
    return Shot(row["id"], row["video"], segment, tuple(corrected), version, suggestions)


def read_suggestions(database: sqlite3.Connection, segment: Segment) -> dict[str, str]:
    suggestions = {}
    for language, caption in segment.captions.items():
        latest = database.execute(
            "SELECT text FROM corrections WHERE english = ? AND language = ? ORDER BY id DESC",
            [segment.captions.get("en"), language],
        ).fetchone()
        if latest and latest["text"] not in ("", caption):
            suggestions[language] = latest["text"]
    return suggestions


def read_shots(database: sqlite3.Connection, video: int) -> list[Shot]:
    rows = database.execute("SELECT * FROM shots WHERE video = ? ORDER BY start", [video])
    return [read_shot(database, row) for row in rows]


def read_result(database: sqlite3.Connection, video: int) -> CaptionedFile:
    """Return a video's captions in all its languages, as `caption` returns them."""
    row = database.execute("SELECT * FROM videos WHERE id = ?", [video]).fetchone()
    name, path = os.fsdecode(row["name"]), Path(os.fsdecode(row["given_path"]))
    segments = [shot.segment for shot in read_shots(database, video)]
    return CaptionedFile(name, path, segments, row["error"], _timeline(row["clock"]))


def stored_clock(timeline: Timeline | None) -> str | None:
    """Return what the catalog keeps of a timeline, to write timecodes without the video."""
    if timeline is None:
        return None
    exact = [str(number) for number in (*timeline.span, timeline.frame_rate)]
    return json.dumps([*exact, timeline.start_time, timeline.timecode])


def _timeline(clock: str | None) -> Timeline | None:
    if clock is None:
        return None
    *exact, start_time, timecode = json.loads(clock)
    start, end, frame_rate = map(Fraction, exact)
    return Timeline(Span(start, end), frame_rate, start_time, timecode)
