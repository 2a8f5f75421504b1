"""Opens the translator whose weights come with the package."""

from pathlib import Path

from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.models.published import Adjust, Family, Published
from msvdtr_tf.models.registry import load_model
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.text import load_tokenizer

WEIGHTS_FOLDER = Path(__file__).parents[1] / "weights"


def _open(name: str, adjust: Adjust) -> Published:
    files = RunFolder(WEIGHTS_FOLDER / name)
    config = adjust(files.read_config())
    target, source = (load_tokenizer(files.tokenizer(side)) for side in ("target", "source"))
    model = load_model(files.best_model, config.model.arguments, config.model.architecture)
    return Published(TextGenerator(model, config, target, source))


FAMILY = Family(_open)
