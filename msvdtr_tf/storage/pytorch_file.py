"""Reads the tensors of a file that `torch.save` wrote, without PyTorch and without running code.

Such a file holds a pickle, which names functions to call. None of them is imported here: the few
names that describe a tensor get stand-ins, and any other name is refused.
"""

import io
import math
import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

_TYPES = {
    "DoubleStorage": np.dtype("<f8"),
    "FloatStorage": np.dtype("<f4"),
    "HalfStorage": np.dtype("<f2"),
    "BFloat16Storage": np.dtype(ml_dtypes.bfloat16),
    "LongStorage": np.dtype("<i8"),
    "IntStorage": np.dtype("<i4"),
    "BoolStorage": np.dtype("?"),
}
_OLD_FORMAT_MARK = 0x1950A86A20F9469CFC6C


class _Storage(NamedTuple):
    """A flat array in the file, which several tensors may share."""

    key: str
    dtype: np.dtype[Any]


class _Tensor(NamedTuple):
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _TensorsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *fields: _Tensor(*fields[:4])
        if module == "torch" and name in _TYPES:
            return name
        raise ValueError(f"it asks to run {module}.{name}, and only tensors are read")

    def persistent_load(self, reference: Any) -> _Storage:
        _, type_name, key, *_ = reference
        return _Storage(str(key), _TYPES[type_name])


def read_pytorch_file(file: IO[bytes]) -> dict[str, np.ndarray]:
    """Return the tensors of a state dict by name, in their stored types.

    Raises:
        ValueError: The file is damaged, or holds anything but named tensors.
    """
    try:
        is_archive = file.read(2) == b"PK"
        file.seek(0)
        tensors, content_of = _open_archive(file) if is_archive else _open_old_format(file)
        contents = {key: content_of(key) for key in {t.storage.key for t in tensors.values()}}
        return {name: _array(each, contents[each.storage.key]) for name, each in tensors.items()}
    except ValueError:
        raise
    except Exception as error:  # a malformed pickle can raise anything
        raise ValueError(f"it is not a file of PyTorch's tensors ({error})") from error


def _open_archive(file: IO[bytes]) -> tuple[dict[str, _Tensor], Callable[[str], bytes]]:
    archive = zipfile.ZipFile(file)
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("it is compressed, which PyTorch's own files are not")
    root = archive.namelist()[0].partition("/")[0]
    tensors = _TensorsOnly(io.BytesIO(archive.read(f"{root}/data.pkl"))).load()
    return tensors, lambda key: archive.read(f"{root}/data/{key}")


def _open_old_format(file: IO[bytes]) -> tuple[dict[str, _Tensor], Callable[[str], bytes]]:
    """Read the format from before PyTorch 1.6: five pickles, then each storage after its length."""
    if _TensorsOnly(file).load() != _OLD_FORMAT_MARK:
        raise ValueError("it is not a file of PyTorch's tensors")
    _version, _system, tensors, keys = (_TensorsOnly(file).load() for _ in range(4))
    sizes = {each.storage.key: each.storage.dtype.itemsize for each in tensors.values()}
    contents = {}
    for key in keys:
        (length,) = struct.unpack("<Q", file.read(8))
        contents[key] = file.read(length * sizes[key])
    return tensors, contents.__getitem__


def _array(tensor: _Tensor, content: bytes) -> np.ndarray:
    """Return a view of a storage. NumPy refuses one that reaches outside it."""
    size = tensor.storage.dtype.itemsize
    if math.prod(tensor.shape) * size > len(content):
        raise ValueError("a tensor is larger than its data")
    strides = [stride * size for stride in tensor.strides]
    return np.ndarray(tensor.shape, tensor.storage.dtype, content, tensor.offset * size, strides)
