"""Writes a video's subtitles and tables from the catalog, never over a file of a person's."""

import hashlib
import json
import logging
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import count
from pathlib import Path, PurePath

from msvdtr_tf.archive.database import transaction
from msvdtr_tf.archive.rows import read_result
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.writers import Writer
from msvdtr_tf.storage.atomic import write_bytes
from msvdtr_tf.storage.locks import file_lock

logger = logging.getLogger(__name__)

_LONGEST_NAME = 255  # bytes, on the usual file systems


def turn_to_write(folder: Path) -> AbstractContextManager[bool]:
    """Return the lock under which a change to the catalog and its result files go together."""
    return file_lock(folder / ".catalog.lock")


def file_languages(writer: Writer, languages: Sequence[str]) -> list[str]:
    """Return the language part of each file's name: subtitles have a file for each language."""
    return list(languages) if writer.writes_subtitles else ["-".join(languages)]


def name_fits(stem: PurePath, writer: Writer, languages: Sequence[str]) -> bool:
    names = (f"{stem.name}.{part}.{writer.format}" for part in file_languages(writer, languages))
    return all(len(os.fsencode(name)) <= _LONGEST_NAME for name in names)


def assign_files(
    database: sqlite3.Connection,
    video: int,
    path: Path,
    stem: PurePath,
    writer: Writer,
    languages: Sequence[str],
) -> None:
    """Give a video its result files: at `stem`, unless another video's results have that name."""
    for place in _places(stem, path):
        key = os.fsencode(place.as_posix())
        if not database.execute(
            "SELECT 1 FROM files JOIN videos AS owner ON owner.id = video, videos AS this "
            "WHERE stem = ? AND this.id = ? AND owner.path != this.path "
            "AND owner.sha256 != this.sha256",
            [key, video],
        ).fetchone():
            break
    added = database.executemany(
        "INSERT INTO files VALUES (?, ?, ?, ?) "
        "ON CONFLICT DO UPDATE SET video = excluded.video WHERE video != excluded.video",
        [(key, part, writer.format, video) for part in file_languages(writer, languages)],
    )
    if place != stem and added.rowcount:
        logger.warning(
            "The results of %s are named %s, because %s is another video's.", path, place, stem
        )


def _places(stem: PurePath, path: Path) -> Iterator[PurePath]:
    yield stem
    if len(stem.parts) == 1:
        yield path.parent.resolve().name / stem
    for number in count(2):
        yield stem.with_name(f"{stem.name} ({number})")


def write_files(folder: Path, video: int) -> tuple[list[Path], list[Path]]:
    """Bring a video's result files up to date. The caller holds `turn_to_write`.

    Returns:
        The files that were written, and those that were left because a person wrote or edited them.
    """
    outdated, kept = {}, []
    with transaction(folder, writes=True) as database:
        for name, content in _contents(database, video):
            path, key = folder / name, os.fsencode(name)
            if PurePath(name).anchor or ".." in PurePath(name).parts:
                raise UserError(f"The catalog in {folder} names a file outside it: {name}.")
            found, digest = _digest_of(path), hashlib.sha256(content).hexdigest()
            if found == digest:
                continue
            is_ours = "SELECT 1 FROM written WHERE name = ? AND sha256 = ?"
            if os.path.lexists(path) and not database.execute(is_ours, [key, found]).fetchone():
                kept.append(path)
            else:
                # This is committed first, so that a kill cannot leave our file looking edited.
                database.execute("INSERT OR IGNORE INTO written VALUES (?, ?)", [key, digest])
                outdated[path] = content
    for path, content in outdated.items():
        write_bytes(path, content)
    for path in kept:
        logger.warning(
            "%s is left as it is, because it was edited or was not written from this catalog. "
            "Delete it to get the catalog's captions.",
            path,
        )
    return list(outdated), kept


def _contents(database: sqlite3.Connection, video: int) -> Iterator[tuple[str, bytes]]:
    result = read_result(database, video)
    for row in database.execute(
        "SELECT files.*, is_timed, translators FROM files JOIN videos ON id = video WHERE id = ?",
        [video],
    ).fetchall():
        languages, writer = row["languages"].split("-"), Writer(row["format"], row["is_timed"])
        name = f"{os.fsdecode(row['stem'])}.{row['languages']}.{writer.format}"
        if set(languages) <= set(json.loads(row["translators"])):
            yield name, writer.header(languages) + writer.render(result.in_languages(languages))
        else:
            logger.warning("%s is out of date. Add its language to `target` to redo it.", name)


def _digest_of(path: Path) -> str | None:
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None
