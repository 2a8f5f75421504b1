"""Finds the caption files in a folder or a zip, and reads splits and languages from their names."""

import logging
import math
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from io import BytesIO
from pathlib import Path, PurePosixPath

from msvdtr_tf.corpus.filenames import (
    MEDIA_ENDINGS,
    OTHER_ENDINGS,
    SUBTITLE_ENDINGS,
    TABLE_ENDINGS,
    is_litter,
)
from msvdtr_tf.corpus.lines import MEGABYTE, read_bytes, too_large
from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.language.codes import fold, language_code

logger = logging.getLogger(__name__)

_DEEPEST = 4
_STRAY_WORDS = {"readme", "license", "licence", "copying", "citation", "changelog", "credits"}
# What zipfile raises for a damaged, encrypted or strangely compressed archive.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trn", "trainval", "restval", "egitim"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dogrulama"), "val"),
    **dict.fromkeys(("dev", "devel", "development", "newsdev"), "val"),
    **dict.fromkeys(("test", "testing", "tst", "newstest"), "test"),
}
_SIDES = {"src": "source", "source": "source", "tgt": "target", "trg": "target", "target": "target"}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_STRAY_WORDS |= {"notes", "requirements", "manifest", "vocab", "vocabulary", "dict", "codes"}
_STRAY_WORDS |= {"checksums", "stats", "terms", "infos"}


@dataclass(frozen=True)
class Hints:
    """What a file's path says about its content.

    Attributes:
        split: The split that the path names, if any.
        language: The language that the path names, if it names exactly one.
        family: The path's words without the language. Parallel files have the same family.
        is_sentences: Whether the name is like train.en, which means sentences and no header.
    """

    split: str | None
    language: str | None
    family: tuple[str, ...]
    is_sentences: bool = False


@dataclass(frozen=True)
class DataFile:
    """A file on disk or in a zip. `path` is relative to the corpus, and `name` is for messages."""

    name: str
    path: PurePosixPath
    hints: Hints
    read: Callable[[], bytes]

    @property
    def ending(self) -> str:
        return PurePosixPath(self.path.name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_data(path: Path, asked: Sequence[str], max_mb: int) -> Iterator[list[DataFile]]:
    """Yield the files of a folder or a zip that may hold captions, or the one file given."""
    if not path.exists():
        raise UserError(f"There is no file or folder {path}.")
    if path.is_dir():
        paths = _files_under(path)
        files = _likely([_on_disk(file, file.relative_to(path), asked) for file in paths])
        zips = [file for file in paths if file.suffix.lower() == ".zip"]
        if files or len(zips) != 1:
            yield files
            return
        path = zips[0]
    if path.suffix.lower() != ".zip":
        yield [_on_disk(path, Path(path.name), asked)]
        return
    with open_zip(path, str(path)) as archive:
        files, sizes = [], {}
        for member in archive.infolist():
            inner = PurePosixPath(member.filename.replace("\\", "/"))
            if ".." in inner.parts or inner.is_absolute():
                logger.warning("Ignored %s in %s: it points outside the archive.", inner, path)
            elif inner.name and not member.is_dir() and not is_litter(inner):
                name = f"{path}/{inner}"
                read = partial(_read_member, archive, member, name)
                files.append(DataFile(name, inner, hints_from(inner, asked), read))
                sizes[files[-1]] = member.file_size  # zipfile reads no more than this
        files = _likely(files)
        if sum(sizes[file] for file in files) > max_mb * MEGABYTE:
            raise too_large(str(path), max_mb)
        yield files


def corpus_files(path: Path) -> Iterator[Path]:
    """Yield the files that a corpus may be read from, for a check that none is overwritten."""
    if not path.is_dir():
        yield path
        return
    files = [_on_disk(file, file.relative_to(path), ()) for file in _files_under(path)]
    files = list(filter(_may_hold_captions, files))
    # Beside files that are named for a split, the only other table that is read is an id map.
    has_splits = any(file.hints.split for file in files)
    for file in files:
        if file.hints.split or not has_splits or "map" in file.path.name.lower():
            yield Path(file.name)
    yield from path.glob("*.zip")


def open_zip(source: Path | BytesIO, name: str) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(source)
    except ZIP_ERRORS as error:
        raise UserError(f"{name} is damaged or incomplete: {error}. Copy it again.") from error


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> bytes:
    try:
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)
    except ZIP_ERRORS as error:
        raise UserError(f"Cannot unpack {name}: {error}. Unpack the zip yourself.") from error


def _on_disk(file: Path, relative: Path, asked: Sequence[str]) -> DataFile:
    path = PurePosixPath(relative.as_posix())
    return DataFile(str(file), path, hints_from(path, asked), partial(read_bytes, file, math.inf))


def _files_under(folder: Path, depth: int = 1) -> list[Path]:
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        if depth == 1:
            raise UserError(f"Cannot list {folder}: {error.strerror}.") from error
        logger.warning("Ignored %s: %s.", folder, error.strerror)
        return []
    files = []
    for entry in entries:
        if entry.suffix.lower() in MEDIA_ENDINGS or is_litter(Path(entry.name)):
            continue
        if not entry.is_dir():
            files.append(entry)
        elif depth < _DEEPEST:
            files += _files_under(entry, depth + 1)
    return files


def _likely(files: list[DataFile]) -> list[DataFile]:
    """Leave out files such as a README, and those in folders below the train, val and test."""
    files = sorted(filter(_may_hold_captions, files), key=lambda file: file.path)
    if strays := [file for file in files if _is_stray(file)]:
        logger.info("Ignored %s.", name_some(file.name for file in strays))
        files = [file for file in files if not _is_stray(file)]
    top = min((len(file.path.parts) for file in files if file.hints.split), default=_DEEPEST)

    def is_below(file: DataFile) -> bool:
        return len(file.path.parts) > top and file.ending not in SUBTITLE_ENDINGS

    if below := [file.name for file in files if is_below(file)]:
        logger.info("Ignored %s, in deeper folders.", name_some(below))
    return [file for file in files if not is_below(file)]


def _may_hold_captions(file: DataFile) -> bool:
    if file.ending in SUBTITLE_ENDINGS:
        return True
    if file.ending in OTHER_ENDINGS | MEDIA_ENDINGS:
        return False
    named = file.hints.split or file.hints.language or file.ending in (".id", ".ids")
    first, _, second = file.ending[1:].partition("-")  # as in corpus.en-tr
    is_pair = language_code(first) and language_code(second)
    return file.ending in TABLE_ENDINGS or bool(named or is_pair)


def _is_stray(file: DataFile) -> bool:
    is_named_so = not _STRAY_WORDS.isdisjoint(words_of(file.path.name))
    return is_named_so and file.ending not in SUBTITLE_ENDINGS


@lru_cache(maxsize=64)
def split_named(name: str) -> str | None:
    """Return the split that a word such as "dev" or "Training" stands for, or None."""
    return _SPLIT_NAMES.get(fold(name.strip()).rstrip("0123456789_"))


def words_of(name: str) -> list[str]:
    """Split a name into lower-case words, so that videoID and video_id give the same ones."""
    words = []
    for run in re.findall(r"[^\W_]+", name):
        words += _WORD.findall(run) if run.isascii() else [run]
    return [fold(word) for word in words]


def hints_from(path: PurePosixPath, asked: Sequence[str]) -> Hints:
    """Find a split and a language in a file's name, or else in the names of its folders."""

    def language(word: str) -> str | None:
        own = next((name for name in asked if fold(name) == word), None)
        return language_code(word) or own or _SIDES.get(word)

    if path.suffix.lower() == ".gz":
        path = path.with_suffix("")
    is_sentences = language(fold(path.suffix[1:])) is not None
    if path.suffix.lower() in TABLE_ENDINGS:
        path = path.with_suffix("")
    names = [words_of(part) for part in reversed(path.parts)]
    splits = [_SPLIT_NAMES[word] for words in names for word in words if word in _SPLIT_NAMES]
    # In train.en-tr.en the ending decides; en_tr.train.tsv names no one language.
    found = [{language(fold(path.suffix[1:]))}, *({*map(language, words)} for words in names)]
    languages = next((named - {None} for named in found if named - {None}), set())
    family = tuple(word for words in names for word in words if not language(word))
    return Hints(
        splits[0] if splits else None,
        languages.pop() if len(languages) == 1 else None,
        family,
        is_sentences,
    )
