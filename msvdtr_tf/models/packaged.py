"""Opens models that come with a package as run folders, such as our own translator."""

from functools import partial
from pathlib import Path

from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.models.published import Adjust, Family, Published
from msvdtr_tf.models.registry import load_model
from msvdtr_tf.storage.features import FeatureOrigin
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.text import load_tokenizer

WEIGHTS_FOLDER = Path(__file__).parents[1] / "weights"


def packaged_runs(folder: Path) -> Family:
    """Return the family of the runs in a package's folder, for a plug-in to name.

    Args:
        folder: Holds a run for each model, in a subfolder of the model's name. `pack` writes one.

    Returns:
        The object for the entry-point group `msvdtr_tf.models`.
    """
    return Family(partial(_open, folder))


def _open(folder: Path, name: str, adjust: Adjust) -> Published:
    files = RunFolder(folder / name)
    config = adjust(files.read_config())
    target = load_tokenizer(files.tokenizer("target"))
    source = load_tokenizer(files.tokenizer("source")) if config.reads_text else None
    model = load_model(files.best_model, config.model.arguments, config.model.architecture)
    origin = (files.read_manifest()["features"] or {}).get("origin")
    generator = TextGenerator(model, config, target, source)
    return Published(generator, origin and FeatureOrigin.from_dict(origin))


FAMILY = packaged_runs(WEIGHTS_FOLDER)
