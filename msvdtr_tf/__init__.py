"""Video captioning and multimodal translation into Turkish, in Keras and TensorFlow.

Each public name is imported on first use, so importing this package does not load TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from msvdtr_tf.corpus import ReadOptions
    from msvdtr_tf.errors import UserError
    from msvdtr_tf.inference.captioner import Captioner
    from msvdtr_tf.inference.captioning import caption
    from msvdtr_tf.inference.evaluate import evaluate
    from msvdtr_tf.inference.trained import TrainedModel, load
    from msvdtr_tf.scoring import compare, score
    from msvdtr_tf.serving.export import export
    from msvdtr_tf.training.fit import fit

__version__: str

_HOMES = {
    "Captioner": "inference.captioner",
    "ReadOptions": "corpus",
    "TrainedModel": "inference.trained",
    "UserError": "errors",
    "caption": "inference.captioning",
    "compare": "scoring",
    "evaluate": "inference.evaluate",
    "export": "serving.export",
    "fit": "training.fit",
    "load": "inference.trained",
    "score": "scoring",
}
__all__ = [
    "Captioner",
    "ReadOptions",
    "TrainedModel",
    "UserError",
    "caption",
    "compare",
    "evaluate",
    "export",
    "fit",
    "load",
    "score",
]


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return importlib.import_module("importlib.metadata").version("msvdtr-tf")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__, "__version__"]
