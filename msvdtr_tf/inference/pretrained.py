"""The pretrained models that can be named wherever a run folder can."""

import json
from collections.abc import Callable
from pathlib import Path

from msvdtr_tf.config import Config
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.inference.marian import is_marian_name, open_marian
from msvdtr_tf.inference.packaged import open_packaged
from msvdtr_tf.inference.smolvlm2 import open_smolvlm2
from msvdtr_tf.storage.manifest import MANIFEST
from msvdtr_tf.storage.run import RunFolder

# Takes a name or a published folder, and a function that lays the user's settings over the
# model's own. Returns the model, and what stands in for its run folder.
Opener = Callable[[str, Callable[[Config], Config]], tuple[RunFolder, TextGenerator]]

PRETRAINED: dict[str, Opener] = {
    "en-tr": open_packaged,
    "smolvlm2-256m": open_smolvlm2,
    "smolvlm2-500m": open_smolvlm2,
}
# For a folder in the layout of Hugging Face Transformers, by `model_type` in its config.json.
PUBLISHED_FOLDERS: dict[str, Opener] = {"marian": open_marian, "smolvlm": open_smolvlm2}


def find_opener(model: str | Path) -> Opener | None:
    """Return what opens a pretrained model's name or folder, or None for anything else.

    A run folder that has the name of a pretrained model is still a run.
    """
    path = Path(model)
    if (path / MANIFEST).exists():
        return None
    if str(model) in PRETRAINED:
        return PRETRAINED[str(model)]
    if is_marian_name(str(model)):
        return open_marian
    try:
        return PUBLISHED_FOLDERS.get(json.loads((path / "config.json").read_bytes())["model_type"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None
