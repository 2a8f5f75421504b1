"""Reads features from a folder of .npy files, an .npz archive or an HDF5 file."""

import re
import threading
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import TypeVar

import h5py
import numpy as np

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.feature_set import Features

Key = TypeVar("Key")

_MAX_UNPACKED_BYTES = 2**30
_MEDIA_ENDING = re.compile(r"(?<=.)\.(avi|mp4|mkv|webm|mov|m4v|mpe?g|gif|jpe?g|png)$", re.I)


class NpyFeatures(Features):
    """One memory-mapped .npy file for each id."""

    def _read(self, key: Path) -> np.ndarray:
        with _reading(key):
            return np.lib.format.open_memmap(key, mode="r")


class NpzFeatures(Features):
    """An archive from `numpy.savez`. Compressed arrays are kept unpacked, up to a budget."""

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
    """Hidden files are an operating system's litter, or writes that are still under way."""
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
            "It must be whole, and hold plain numbers."
        ) from error
