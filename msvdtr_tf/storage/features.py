"""Opens frame features: a feature store, a folder of .npy files, an .npz or an HDF5 file."""

import io
import os
import re
import threading
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import Self, TypeVar
from urllib.parse import quote, unquote, unquote_to_bytes

import h5py
import numpy as np

from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.storage.atomic import atomic_path
from msvdtr_tf.storage.feature_set import ArrayFeatures, FeatureOrigin, Features
from msvdtr_tf.storage.locks import file_lock
from msvdtr_tf.storage.manifest import MANIFEST, read_manifest, write_manifest

__all__ = ["ArrayFeatures", "FeatureOrigin", "Features", "open_features"]
_FORMS = "Give a feature store, a folder of <id>.npy files, or an .npz or HDF5 file keyed by id."
Key = TypeVar("Key")
_MAX_UNPACKED_BYTES = 2**30
_MEDIA_ENDING = re.compile(r"(?<=.)\.(avi|mp4|mkv|webm|mov|m4v|mpe?g|gif|jpe?g|png)$", re.I)
KIND = "feature store"
FORMAT_VERSION = 1
_UNSAFE_IN_A_FILE_NAME = re.compile(r'[%/\\:*?"<>|\x00-\x1f]|^\.')
_FILE_LINE = re.compile(rb"\nfile (\S+)\nsource \S+\n\Z")
_LONGEST_ENDING = 16_384  # holds the longest path, percent-encoded


def open_features(path: Path) -> Features:
    """Open precomputed features. An array is only read when it is asked for.

    Args:
        path: A feature store, a folder of `<id>.npy` or `<id>.avi.npy` files, or an .npz or HDF5
            file whose arrays are named by clip id.

    Returns:
        The features, by clip id.

    Raises:
        UserError: If the path cannot be read, is of another kind, or holds no features.
    """
    try:
        features = _open(Path(path))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror or error}. {_FORMS}") from error
    if not features.ids:
        raise UserError(f"{path} holds no features. {_FORMS}")
    return features


def _open(path: Path) -> Features:
    if path.is_dir():
        return FeatureStore(path).features() if FeatureStore.exists(path) else open_npy_folder(path)
    path.open("rb").close()  # the format checks below would hide why a file cannot be read
    if h5py.is_hdf5(path):
        return Hdf5Features(path)
    if zipfile.is_zipfile(path):
        return NpzFeatures(path)
    raise UserError(f"{path} is not a complete .npz or HDF5 file. {_FORMS}")


class NpyFeatures(Features):
    """One memory-mapped .npy file for each id."""

    def _read(self, key: Path) -> np.ndarray:
        with _reading(key):
            return np.lib.format.open_memmap(key, mode="r")


class NpzFeatures(Features):
    """An archive from `numpy.savez`. Up to 1 GB of unpacked arrays is kept in memory."""

    def __init__(self, path: Path) -> None:
        with _reading(path):
            self._archive = zipfile.ZipFile(path)
        members = [(PurePosixPath(member.filename), member) for member in self._archive.infolist()]
        arrays = ((name.stem, member) for name, member in members if is_array_file(name))
        super().__init__(_by_id(arrays, path), str(path))
        self._unpacked: dict[str, np.ndarray] = {}
        self._room = _MAX_UNPACKED_BYTES
        self._lock = threading.Lock()

    def _read(self, key: zipfile.ZipInfo) -> np.ndarray:
        with self._lock:
            if key.filename in self._unpacked:
                return self._unpacked[key.filename]
            with _reading(f"{key.filename} in {self.name}"), self._archive.open(key) as member:
                array = np.lib.format.read_array(member, allow_pickle=False)
            if key.compress_type != zipfile.ZIP_STORED and array.nbytes <= self._room:
                self._unpacked[key.filename] = array
                self._room -= array.nbytes
            return array


class Hdf5Features(Features):
    """An HDF5 file with a data set for each id, at `<id>`, `<group>/<id>` or `<id>/<name>`."""

    def __init__(self, path: Path) -> None:
        names: list[str] = []
        with _reading(path):
            self._file = h5py.File(path, "r")
            self._file.visit_links(names.append)
            found = [PurePosixPath(n) for n in names if isinstance(self._file.get(n), h5py.Dataset)]
        group_for_each_id = len(found) > 1 and len({where.name for where in found}) == 1
        arrays = [((w.parent if group_for_each_id else w).name, str(w)) for w in found]
        super().__init__(_by_id(arrays, path), str(path))

    def _read(self, key: str) -> np.ndarray:
        with _reading(f"{key} in {self.name}"):
            return self._file[key][()]


def open_npy_folder(folder: Path) -> Features:
    """Open a folder of `<id>.npy` or `<id>.avi.npy` files."""
    return NpyFeatures(_by_id(((p.stem, p) for p in array_files(folder)), folder), str(folder))


def array_files(folder: Path) -> list[Path]:
    with _reading(folder):
        return sorted(filter(is_array_file, folder.iterdir()))


def is_array_file(path: Path | PurePosixPath) -> bool:
    """Tell whether a file is a .npy file. Hidden ones are system files or unfinished writes."""
    return path.suffix.lower() == ".npy" and not path.name.startswith(".")


def _by_id(named: Iterable[tuple[str, Key]], place: Path) -> dict[str, Key]:
    keys: dict[str, Key] = {}
    names: dict[str, str] = {}
    for name, key in named:
        clip_id = _MEDIA_ENDING.sub("", name)
        if clip_id in keys:
            raise UserError(
                f"{place} has two arrays for the id {clip_id}: {names[clip_id]} and {name}. "
                "Remove one."
            )
        keys[clip_id], names[clip_id] = key, name
    return keys


@contextmanager
def _reading(what: object) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"Cannot read features from {what}: {str(error).rstrip('.')}. "
            "The file must be complete and hold only numbers."
        ) from error


class FeatureStore:
    """A folder of features that `extract` made. Many processes may fill it at once.

    Each clip's .npy file ends with text lines that give the path and the hash of its video. NumPy
    ignores these lines. They are in the same file so that they cannot disagree with the array.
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
        """Tell whether the store has complete features for this id, with the hash `source`."""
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
        content = io.BytesIO()  # NumPy's own file writing would hide why a write failed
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

    def select(self, stored_ids: Mapping[str, str]) -> Features:
        """Return some features under new ids, `{new id: id here}`, without listing the folder."""
        files = {clip_id: self._path(stored) for clip_id, stored in stored_ids.items()}
        return _StoredFeatures(files, str(self.folder), self.origin)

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
    """Make a path absolute. A linked file is not resolved: git-annex names targets by content."""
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
