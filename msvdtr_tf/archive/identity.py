"""Tells whether a video or a model is the one from which stored captions were made."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from keras import ops

from msvdtr_tf.inference.trained import TrainedModel

_VALUES_FROM_EACH_WEIGHT = 64
# These settings change no sentence, or only by rounding, as another processor would.
_IRRELEVANT: dict[str, Any] = {
    "training": True,
    "search": {"batch_size"},
    "check": {"precision"},
    "video": {"max_pixels"},
}


@dataclass(frozen=True)
class Content:
    """A file as it was before it was captioned. Reading it may raise an OSError.

    Attributes:
        changed: Its times of change. While they stay the same, it need not be read again.
    """

    path: Path
    size: int
    changed: str

    @classmethod
    def of(cls, path: Path) -> Self:
        status = path.stat()
        # A copy can be given the modification time of the file that it replaces, but not its ctime.
        return cls(path, status.st_size, f"{status.st_mtime_ns} {status.st_ctime_ns}")

    @cached_property
    def sha256(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


def describe(model: TrainedModel) -> dict[str, Any]:
    """Return, as JSON values, everything about a model that decides what it writes."""
    digest = hashlib.sha256()
    for weight in model.model.weights:  # training changes nearly every value, so a sample will do
        values = ops.reshape(weight, [-1])
        step = len(values) // _VALUES_FROM_EACH_WEIGHT + 1
        digest.update(ops.convert_to_numpy(values[::step]).tobytes())
    return {
        "weights": digest.hexdigest(),
        "settings": model.config.model_dump(mode="json", exclude=_IRRELEVANT, exclude_none=True),
        **({"glossary": model.generator.glossary.checksum()} if model.glossary else {}),
    }
