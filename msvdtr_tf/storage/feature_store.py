"""A folder of one .npy file for each clip, and a manifest of what made them."""

import io
import os
import re
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

import numpy as np

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.atomic import write_bytes
from msvdtr_tf.storage.feature_files import NpyFeatures, array_files
from msvdtr_tf.storage.feature_origin import FeatureOrigin
from msvdtr_tf.storage.feature_set import Features
from msvdtr_tf.storage.locks import file_lock
from msvdtr_tf.storage.manifest import MANIFEST, read_manifest, write_manifest

KIND = "feature store"
FORMAT_VERSION = 1

_UNSAFE_IN_A_FILE_NAME = re.compile(r'[%/\\:*?"<>|\x00-\x1f]|^\.')


class FeatureStore:
    """An existing store. Any number of processes may fill it at once.

    Each file ends, after its array, with a line that identifies the video it was made from.
    NumPy ignores that line, and one rename replaces both, so the two can never disagree.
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

    def write(self, clip_id: str, features: np.ndarray, source: str) -> None:
        array = io.BytesIO()  # writing to a file itself, NumPy would hide why a write failed
        np.save(array, features.astype(np.float32), allow_pickle=False)
        write_bytes(self._path(clip_id), array.getvalue() + _source_line(source))

    def discard_outdated(self, clip_id: str, source: str) -> None:
        """Remove features of another video, so that they cannot outlive a failed extraction."""
        path = self._path(clip_id)
        try:
            if path.exists() and not self.holds(clip_id, source):
                path.unlink(missing_ok=True)
        except OSError as error:
            raise UserError(f"Cannot remove the outdated {path}: {error.strerror}.") from error

    def features(self) -> Features:
        """Return what the store holds now."""
        files = {unquote(path.stem): path for path in array_files(self.folder)}
        return NpyFeatures(dict(sorted(files.items())), str(self.folder), self.origin)

    def _path(self, clip_id: str) -> Path:
        if not clip_id:
            raise UserError("A clip's id cannot be empty.")
        name = _UNSAFE_IN_A_FILE_NAME.sub(lambda unsafe: f"%{ord(unsafe[0]):02X}", clip_id)
        return self.folder / f"{name}.npy"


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
