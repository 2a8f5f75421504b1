"""Video captioning and multimodal translation into Turkish, in Keras and TensorFlow.

Each public name is imported on first use, so importing this package does not load TensorFlow.
"""

import importlib
from typing import Any

import lazy_loader

# __init__.pyi lists the public names.
_public, _list_public, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("msvdtr-tf")
    return _public(name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_list_public(), "__version__"})
