"""A folder of one .npy file for each clip, and a manifest of what made them."""

import io
import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote, unquote_to_bytes

import numpy as np

from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.storage.atomic import atomic_path
from msvdtr_tf.storage.feature_files import NpyFeatures, array_files
from msvdtr_tf.storage.feature_origin import FeatureOrigin
from msvdtr_tf.storage.feature_set import Features
from msvdtr_tf.storage.locks import file_lock
from msvdtr_tf.storage.manifest import MANIFEST, read_manifest, write_manifest

KIND = "feature store"
FORMAT_VERSION = 1

_UNSAFE_IN_A_FILE_NAME = re.compile(r'[%/\\:*?"<>|\x00-\x1f]|^\.')
_FILE_LINE = re.compile(rb"\nfile (\S+)\nsource \S+\n\Z")
_LONGEST_ENDING = 16_384  # holds the longest path, percent-encoded


class FeatureStore:
    """An existing store. Any number of processes may fill it at once.

    Each file ends, after its array, with lines that give the path and the hash of its video. NumPy
    ignores them, and one rename replaces the whole file, so they cannot disagree with the array.
    The path is left out in the cache, and missing from files that older versions wrote.
    """

    def __init__(self, folder: Path) -> None:
        manifest = read_manifest(folder, KIND, FORMAT_VERSION)
        self.folder = folder
        try:
            self.origin = FeatureOrigin.from_dict(manifest)
        except UserError as error:
            raise UserError(f"{folder / MANIFEST}: {error}") from error

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / MANIFEST).is_file()

    @classmethod
    def open_or_create(cls, folder: Path, origin: FeatureOrigin) -> Self:
        """Open a store to add features of `origin`, refusing one that was made in another way."""
        if not cls.exists(folder):
            _create(folder, origin)
        store = cls(folder)
        if difference := store.origin.difference(origin):
            raise UserError(
                f"{folder} holds features made with {difference}. "
                "Use the store's settings, or extract to another folder."
            )
        return store

    def holds(self, clip_id: str, source: str) -> bool:
        """Tell whether the store has this clip's features, whole and made from `source`."""
        last_line = _source_line(source)
        try:
            with self._path(clip_id).open("rb") as file:
                file.seek(-len(last_line), os.SEEK_END)
                return file.read() == last_line
        except OSError:
            return False

    def write(
        self, clip_id: str, features: np.ndarray, source: str, file: Path | None = None
    ) -> None:
        """Store a clip's features, with the hash (`source`) and the path (`file`) of its video.

        Raises:
            UserError: If the id belongs to another file, or the features cannot be written.
        """
        content = io.BytesIO()  # writing to a file itself, NumPy would hide why a write failed
        np.save(content, features.astype(np.float32), allow_pickle=False)
        if file:
            content.write(f"\nfile {quote(os.fsencode(_absolute(file)))}".encode())
        content.write(_source_line(source))
        with ExitStack() as until_renamed, atomic_path(self._path(clip_id)) as partial:
            partial.write_bytes(content.getvalue())
            if file:  # another process may have taken the id since this one started
                until_renamed.enter_context(file_lock(self.folder / ".lock"))
                self.refuse_taken_ids({clip_id: (file, source)})

    def refuse_taken_ids(self, clips: Mapping[str, tuple[Path, str]]) -> None:
        """Refuse to replace the features of one file with those of another.

        Args:
            clips: The file and its hash, by id. A file that has only moved, or has only changed,
                is still the same file.

        Raises:
            UserError: If an id holds features of a file with another path and another hash.
        """
        taken = [
            f"{clip_id} is {recorded}, not {file}"
            for clip_id, (file, source) in clips.items()
            if not self.holds(clip_id, source)
            and (recorded := _recorded_file(self._path(clip_id))) not in (None, _absolute(file))
        ]
        if taken:
            raise UserError(
                f"{self.folder} has other files' features under the same ids: "
                f"{name_some(taken, 3)}. To keep both, extract the folder that holds both files, "
                "or use another store. To replace features, delete their .npy file first."
            )

    def discard_outdated(self, clip_id: str, source: str) -> bool:
        """Remove a changed video's features, so that they cannot outlive a failed extraction.

        Returns:
            Whether there were any to remove.
        """
        path = self._path(clip_id)
        try:
            if path.exists() and not self.holds(clip_id, source):
                path.unlink(missing_ok=True)
                return True
            return False
        except OSError as error:
            raise UserError(f"Cannot remove the outdated {path}: {error.strerror}.") from error

    def features(self) -> Features:
        """Return what the store holds now."""
        files = {unquote(path.stem): path for path in array_files(self.folder)}
        return _StoredFeatures(dict(sorted(files.items())), str(self.folder), self.origin)

    def _path(self, clip_id: str) -> Path:
        if not clip_id:
            raise UserError("A clip's id cannot be empty.")
        name = _UNSAFE_IN_A_FILE_NAME.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", clip_id)
        return self.folder / f"{name}.npy"


class _StoredFeatures(NpyFeatures):
    def file_of(self, clip_id: str) -> Path | None:
        return _recorded_file(self._keys[clip_id])


def _recorded_file(path: Path) -> Path | None:
    try:
        with path.open("rb") as stored:
            stored.seek(max(path.stat().st_size - _LONGEST_ENDING, 0))
            line = _FILE_LINE.search(stored.read())
    except OSError:
        return None
    return Path(os.fsdecode(unquote_to_bytes(line[1]))) if line else None


def _absolute(file: Path) -> Path:
    """A link keeps its own name, since its target changes whenever its content does."""
    return file.parent.resolve() / file.name


def _source_line(source: str) -> bytes:
    return f"\nsource {quote(source)}\n".encode()


def _create(folder: Path, origin: FeatureOrigin) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with file_lock(folder / ".lock"):
            if FeatureStore.exists(folder):  # another process came first
                return
            if array_files(folder):
                raise UserError(
                    f"{folder} holds .npy files of unknown origin. Extract to another folder."
                )
            write_manifest(folder, KIND, FORMAT_VERSION, origin.to_dict())
    except OSError as error:
        raise UserError(f"Cannot make a {KIND} at {folder}: {error.strerror}.") from error
