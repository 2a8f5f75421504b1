"""The catalog's SQLite file: its tables, its format version, and access to it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msvdtr_tf.errors import UserError

FILE_NAME = "catalog.sqlite"
FORMAT_VERSION = 1
EMBEDDING_TYPE = "<f2"  # half the space of float32, and a cosine changes by less than 0.001
_APPLICATION = int.from_bytes(b"MSVD")
_SECONDS_TO_WAIT = 120  # for another process's transaction

# Names and paths are bytes, because they need not be UTF-8. An id is never used twice.
_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS videos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL,         -- relative to the catalog's folder if inside it, else absolute
    is_timed INTEGER NOT NULL,  -- 0 for the row that has one caption for the whole file
    name BLOB NOT NULL,         -- the id and the path that results show
    given_path BLOB NOT NULL,
    size INTEGER NOT NULL,
    changed TEXT NOT NULL,      -- the file's times, which spare reading it again
    sha256 TEXT NOT NULL,
    settings TEXT NOT NULL,     -- JSON: the captioner, and how the video was divided
    translators TEXT NOT NULL,  -- JSON: each language's translator, or null for the captioner's own
    clock TEXT,                 -- JSON: its span, frame rate, own clock and first timecode
    error TEXT,                 -- why a part of it could not be read
    revision INTEGER NOT NULL,  -- set above all others at each change, for search to catch up
    UNIQUE (path, is_timed)
);
CREATE INDEX IF NOT EXISTS videos_by_size ON videos (size);
CREATE INDEX IF NOT EXISTS videos_by_revision ON videos (revision);
CREATE TABLE IF NOT EXISTS shots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    video INTEGER NOT NULL REFERENCES videos,
    start REAL,
    end REAL,
    captions TEXT NOT NULL,     -- JSON: the models' sentence in each language
    kind TEXT NOT NULL,
    confidence REAL,
    doubtful INTEGER NOT NULL,
    embedding BLOB,
    error TEXT                  -- set for a span that is missing or unreadable
);
CREATE INDEX IF NOT EXISTS shots_by_video ON shots (video, start);
-- Rows are only added. A shot's latest row in a language is its caption.
CREATE TABLE IF NOT EXISTS corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    shot INTEGER REFERENCES shots ON DELETE SET NULL,
    language TEXT NOT NULL,
    text TEXT NOT NULL,
    english TEXT                -- the model's English for the shot when it was corrected
);
CREATE INDEX IF NOT EXISTS corrections_by_shot ON corrections (shot);
CREATE INDEX IF NOT EXISTS corrections_by_english ON corrections (english, language);
-- The result files that are kept up to date. A stem is a file's name without its endings.
CREATE TABLE IF NOT EXISTS files (
    stem BLOB NOT NULL,
    languages TEXT NOT NULL,
    format TEXT NOT NULL,
    video INTEGER NOT NULL REFERENCES videos,
    PRIMARY KEY (stem, languages, format)
);
CREATE INDEX IF NOT EXISTS files_by_video ON files (video);
-- Everything that was ever written to a result file. Any other content is a person's.
CREATE TABLE IF NOT EXISTS written (
    name BLOB NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (name, sha256)
);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def create(folder: Path) -> None:
    """Give a folder an empty catalog, unless it has one."""
    with _connection(folder / FILE_NAME, "rwc") as database:
        if not database.execute("SELECT 1 FROM sqlite_master").fetchone():
            database.executescript(_TABLES)


@contextmanager
def transaction(folder: Path, *, writes: bool = False) -> Iterator[sqlite3.Connection]:
    """Open a folder's catalog for one transaction, which is committed if the block succeeds.

    Raises:
        UserError: The folder has no catalog, or it is damaged, newer or cannot be written.
    """
    path = folder / FILE_NAME
    if not path.is_file():
        raise UserError(
            f"{folder} has no catalog. Give the folder that was the `output_dir` of caption."
        )
    with _connection(path, "rw") as database:
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
        if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise UserError(f"{path} is not a catalog of msvdtr-tf. Choose another folder.")
        if (version := database.execute("PRAGMA user_version").fetchone()[0]) > FORMAT_VERSION:
            raise UserError(
                f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade msvdtr-tf."
            )
        yield database
        database.execute("COMMIT")


def mark_changed(database: sqlite3.Connection, video: int) -> None:
    database.execute(
        "UPDATE videos SET revision = (SELECT max(revision) + 1 FROM videos) WHERE id = ?", [video]
    )


@contextmanager
def _connection(path: Path, mode: str) -> Iterator[sqlite3.Connection]:
    address = f"{path.absolute().as_uri()}?mode={mode}"
    try:
        connection = sqlite3.connect(address, _SECONDS_TO_WAIT, isolation_level=None, uri=True)
        with closing(connection):
            connection.row_factory = sqlite3.Row
            yield connection
    except sqlite3.DatabaseError as error:
        raise UserError(f"Cannot use the catalog {path}: {error}.") from error
