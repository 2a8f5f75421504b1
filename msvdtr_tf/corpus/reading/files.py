"""Finds the caption files in a folder or a zip, and reads splits and languages from their names."""

import logging
import math
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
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
    without_media_ending,
)
from msvdtr_tf.corpus.lines import MEGABYTE, read_bytes, too_large
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import fold, language_code

logger = logging.getLogger(__name__)

_TAR = re.compile(r"(?i)\.(tar(\.(gz|bz2|xz|zst))?|tgz)$")
_STRAY_WORDS = {"readme", "license", "licence", "copying", "citation", "changelog", "credits"}
# What zipfile raises for a damaged, encrypted or strangely compressed archive.
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, OSError)
_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trn", "trainval", "restval", "egitim"), "train"),
    **dict.fromkeys(("val", "valid", "validate", "validation", "dogrulama"), "val"),
    **dict.fromkeys(("dev", "devel", "development", "newsdev"), "val"),
    **dict.fromkeys(("test", "testing", "tst", "newstest", "devtest"), "test"),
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
        clip: The video or image that the file is named after, if any.
        is_variant: Whether the file, as talk.en.sdh.srt does, only adds to another.
    """

    split: str | None
    language: str | None
    family: tuple[str, ...]
    is_sentences: bool = False
    clip: str | None = None
    is_variant: bool = False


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


class Media:
    """The videos and images in a corpus's own folder or zip."""

    def __init__(self, paths: Iterable[PurePosixPath]) -> None:
        media = (str(path) for path in paths if path.suffix.lower() in MEDIA_ENDINGS)
        self._paths = {unicodedata.normalize("NFC", path).rpartition(".")[0] for path in media}
        self.names = Counter(path.rpartition("/")[2] for path in self._paths)

    def id_of(self, clip: str, file: DataFile) -> str:
        """Put a file's folder before the clip beside it, if a clip elsewhere has the same name."""
        if self.names[without_media_ending(clip).rpartition("/")[2]] < 2:
            return clip
        path = unicodedata.normalize("NFC", str(file.path.parent / clip))
        return path if without_media_ending(path) in self._paths else clip


@contextmanager
def open_data(
    path: Path, asked: Sequence[str], max_mb: int
) -> Iterator[tuple[list[DataFile], Media]]:
    """Yield the files of a folder or a zip that may hold captions, or the one file given."""
    if not path.exists():
        raise UserError(f"There is no file or folder {path}.")
    if path.is_dir():
        paths = _files_under(path)
        files = _candidates(paths, path, asked)
        archives = [file for file in paths if file.suffix.lower() == ".zip"]
        archives = archives or [file for file in paths if _TAR.search(file.name)][:1]
        if not all(map(is_stray, files)) or len(archives) != 1:
            yield files, Media(PurePosixPath(file.relative_to(path).as_posix()) for file in paths)
            return
        path = archives[0]
    if _TAR.search(path.name):
        raise UserError(f"{path} is a tar archive. Unpack it into a folder, and give that folder.")
    if path.suffix.lower() != ".zip":
        beside = path.parent.glob("*") if path.suffix.lower() in SUBTITLE_ENDINGS else ()
        yield [_on_disk(path, path.parent, asked)], Media(PurePosixPath(p.name) for p in beside)
        return
    with open_zip(path, str(path)) as archive:
        files, size = [], 0
        for member in archive.infolist():
            inner = PurePosixPath(member.filename.replace("\\", "/"))
            if ".." in inner.parts or inner.is_absolute():
                logger.warning("Ignored %s in %s: it points outside the archive.", inner, path)
            elif inner.name and not member.is_dir() and not is_litter(inner):
                name = f"{path}/{inner}"
                read = partial(_read_member, archive, member, name)
                files.append(DataFile(name, inner, hints_from(inner, asked), read))
                size += member.file_size * _may_hold_captions(files[-1])  # zipfile reads no more
        if size > max_mb * MEGABYTE:
            raise too_large(str(path), max_mb)
        yield list(filter(_may_hold_captions, files)), Media(file.path for file in files)


def corpus_files(path: Path) -> Iterator[Path]:
    """Yield the files that a corpus may be read from, for a check that none is overwritten."""
    if not path.is_dir():
        yield path
        return
    files = _candidates(_files_under(path), path, ())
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


def _on_disk(file: Path, folder: Path, asked: Sequence[str]) -> DataFile:
    path = PurePosixPath(file.relative_to(folder).as_posix())
    return DataFile(str(file), path, hints_from(path, asked), partial(read_bytes, file, math.inf))


def _candidates(paths: list[Path], folder: Path, asked: Sequence[str]) -> list[DataFile]:
    others = (path for path in paths if path.suffix.lower() not in MEDIA_ENDINGS)
    return list(filter(_may_hold_captions, (_on_disk(path, folder, asked) for path in others)))


def _files_under(folder: Path, above: tuple[Path, ...] = ()) -> list[Path]:
    """List a folder's files at any depth. A link that leads back up is not followed."""
    real = folder.resolve()
    if any(each.is_relative_to(real) for each in above):
        return []
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        if not above:
            raise UserError(f"Cannot list {folder}: {error.strerror}.") from error
        logger.warning("Ignored %s: %s.", folder, error.strerror)
        return []
    files = []
    for entry in entries:
        if not is_litter(Path(entry.name)):
            is_folder = entry.suffix.lower() not in MEDIA_ENDINGS and entry.is_dir()
            files += _files_under(entry, (*above, real)) if is_folder else [entry]
    return files


def _may_hold_captions(file: DataFile) -> bool:
    if file.ending in SUBTITLE_ENDINGS:
        return True
    if file.ending in OTHER_ENDINGS | MEDIA_ENDINGS:
        return False
    named = file.hints.split or file.hints.language or file.ending in (".id", ".ids")
    first, _, second = file.ending[1:].partition("-")  # as in corpus.en-tr
    is_pair = language_code(first) and language_code(second)
    return file.ending in TABLE_ENDINGS or bool(named or is_pair)


def is_stray(file: DataFile) -> bool:
    """Tell whether a file is named as a README and the like are."""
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
