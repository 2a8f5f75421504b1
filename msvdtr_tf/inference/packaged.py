"""Opens the translator whose weights come with the package."""

from collections.abc import Callable
from pathlib import Path

from msvdtr_tf.config import Config
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.models.registry import load_model
from msvdtr_tf.storage.run import PretrainedRun, RunFolder
from msvdtr_tf.text import load_tokenizer

WEIGHTS_FOLDER = Path(__file__).parents[1] / "weights"


def open_packaged(name: str, adjust: Callable[[Config], Config]) -> tuple[RunFolder, TextGenerator]:
    """Load the packaged translator called `name`, under the settings that `adjust` returns."""
    files = RunFolder(WEIGHTS_FOLDER / name)
    config = adjust(files.read_config())
    target, source = (load_tokenizer(files.tokenizer(side)) for side in ("target", "source"))
    model = load_model(files.best_model, config.model.arguments, config.model.architecture)
    run = PretrainedRun(Path(name), files.read_manifest(), config)
    return run, TextGenerator(model, config, target, source)
