"""Opens SmolVLM2 as it was published, to caption without any training."""

from collections.abc import Callable
from pathlib import Path

from msvdtr_tf.config import Config, validate
from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.models import SmolVLM2, build_model
from msvdtr_tf.models.registry import complete_model_settings
from msvdtr_tf.storage.run import PretrainedRun, RunFolder
from msvdtr_tf.storage.smolvlm2 import BaseFiles
from msvdtr_tf.text import Tokenizer
from msvdtr_tf.video import feature_origin

# The search was chosen on the validation clips of MSVD, as was the architecture's default prompt.
_SETTINGS = {
    "task": "caption",
    "target": {"language": "en", "normalize": "cased", "max_length": 48},
    "video": {"frames": 1},
    "search": {"beam": 4, "alpha": 0.0, "begin_with": "A", "one_sentence": True, "batch_size": 8},
}


def open_smolvlm2(base: str, adjust: Callable[[Config], Config]) -> tuple[RunFolder, TextGenerator]:
    """Build the published model that `base` names, under the settings that `adjust` returns."""
    own = validate(Config, {**_SETTINGS, "model": {"architecture": "smolvlm2", "base": base}})
    config = SmolVLM2.complete_config(complete_model_settings(adjust(own)))
    files = BaseFiles.find(config.model.arguments["base"])
    tokenizer = Tokenizer(SmolVLM2.published_vocabulary(config), "en", config.target.normalize)
    width = files.config.feature_width
    model = build_model(config, tokenizer.vocabulary_size, feature_width=width)
    weights = Path(config.video.weights) if config.video.weights else None
    origin = feature_origin(files.backbone, config.video.frames, weights)
    manifest = {
        "sources": Sources().to_dict(),
        "features": {"origin": origin.to_dict(), "width": width},
    }
    return PretrainedRun(Path(base), manifest, config), TextGenerator(model, config, tokenizer)
