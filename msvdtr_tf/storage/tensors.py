"""Reads the tensors of a published weights file."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.pytorch_file import read_pytorch_file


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
            yield Tensors(path, frozenset(file.keys()), file.get_tensor)
    except (OSError, SafetensorError) as error:
        raise _damaged(path, str(error)) from error


def _pytorch_tensors(path: Path) -> Tensors:
    try:
        with path.open("rb") as file:
            arrays = read_pytorch_file(file)
    except ValueError as error:
        raise _damaged(path, str(error)) from error
    return Tensors(path, frozenset(arrays), arrays.__getitem__)


def _damaged(path: Path, cause: str) -> UserError:
    return UserError(f"{path} is missing, damaged or another model's: {cause}. Copy it again.")
