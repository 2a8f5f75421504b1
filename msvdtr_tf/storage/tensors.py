"""Reads the tensors of a published weights file."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.pytorch_file import read_pytorch_file

ALIGNMENT = 64  # TensorFlow can use memory without a copy if its address is a multiple of this
_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Tensors:
    """The tensors of an open file. Call it with a name to read one of them as float32."""

    path: Path
    names: Collection[str]
    read_as_stored: Callable[[str], np.ndarray]

    def __call__(self, name: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
        """Read a tensor, and check that it has the `shape` that the model's settings give."""
        if name not in self.names:
            raise _damaged(self.path, f"it lacks {name}")
        tensor = self.read_as_stored(name)
        if shape not in (None, tensor.shape):
            raise _damaged(self.path, f"{name} has the shape {tensor.shape}, not {shape}")
        return tensor.astype(np.float32, copy=False)

    def by_layer(self, pattern: str, layers: int, shape: tuple[int, ...]) -> np.ndarray:
        """Stack the tensors whose names are `pattern` with a layer's number in place of `{}`."""
        stack = _aligned((layers, *shape))
        for layer in range(layers):
            stack[layer] = self(pattern.format(layer), shape)
        return stack


@contextmanager
def open_tensors(path: Path) -> Iterator[Tensors]:
    """Open a safetensors file, or one of PyTorch's whose name ends in `.bin`.

    Raises:
        UserError: The file is damaged, or a tensor is missing or has another shape.
    """
    try:
        if path.suffix == ".bin":
            yield _pytorch_tensors(path)
            return
        with safe_open(path, "np") as file:
            yield Tensors(path, frozenset(file.keys()), partial(_read_tensor, file))
    except (OSError, SafetensorError) as error:
        raise _damaged(path, str(error)) from error


def _read_tensor(file: Any, name: str) -> np.ndarray:
    """Copy a large tensor a few rows at a time, so that it is never in memory twice."""
    stored = file.get_slice(name)
    shape = stored.get_shape()
    if prod(shape) <= _VALUES_AT_ONCE:
        return file.get_tensor(name)
    tensor, step = _aligned(shape), max(_VALUES_AT_ONCE // prod(shape[1:]), 1)
    for row in range(0, len(tensor), step):
        tensor[row : row + step] = stored[row : min(row + step, len(tensor))]
    return tensor


def _aligned(shape: Sequence[int]) -> np.ndarray:
    memory = np.empty(4 * prod(shape) + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start - ALIGNMENT].view(np.float32).reshape(shape)


def _pytorch_tensors(path: Path) -> Tensors:
    try:
        with path.open("rb") as file:
            arrays = read_pytorch_file(file)
    except ValueError as error:
        raise _damaged(path, str(error)) from error
    return Tensors(path, frozenset(arrays), arrays.__getitem__)


def _damaged(path: Path, cause: str) -> UserError:
    return UserError(f"{path} is missing, damaged or another model's: {cause}. Copy it again.")
