"""SmolVLM2, a pretrained captioner: an image encoder, and a language model that reads it."""

from pathlib import Path

from msvdtr_tf.config import Config, validate
from msvdtr_tf.models.published import Adjust, Family, Published
from msvdtr_tf.models.registry import build_model, complete_model_settings
from msvdtr_tf.models.smolvlm2.files import PUBLISHED, BaseFiles
from msvdtr_tf.models.smolvlm2.model import SmolVLM2
from msvdtr_tf.models.smolvlm2.proposals import QuestioningGenerator
from msvdtr_tf.models.smolvlm2.tokenizer import read_vocabulary
from msvdtr_tf.presets import changed
from msvdtr_tf.text import Tokenizer
from msvdtr_tf.video import feature_origin

# The search was chosen on the validation clips of MSVD, as was the architecture's default prompt.
_SETTINGS = {
    "task": "caption",
    "target": {"language": "en", "normalize": "cased", "max_length": 48},
    "video": {"frames": 1},
    "search": {
        "propose": True,
        "beam": 2,
        "alpha": 0.0,
        "begin_with": "A",
        "one_sentence": True,
        "batch_size": 8,
    },
}


def _open(base: str, adjust: Adjust) -> Published:
    """Build the published model that `base` names, under the settings that `adjust` returns."""
    # A folder is for working without a network, so it must not start a download.
    check = {"enabled": base in PUBLISHED}
    model_settings = {"architecture": "smolvlm2", "base": base}
    own = validate(Config, {**_SETTINGS, "model": model_settings, "check": check})
    config = SmolVLM2.complete_config(complete_model_settings(adjust(own)))
    # A question of the user's own is the only one that is asked.
    asked = config.model.arguments["prompt"], config.search.begin_with
    if asked != (SmolVLM2.Settings().prompt, own.search.begin_with):
        config = changed(config, {"search": {"propose": False}})
    files = BaseFiles.find(config.model.arguments["base"])
    tokenizer = Tokenizer(SmolVLM2.published_vocabulary(config), "en", config.target.normalize)
    width = files.config.feature_width
    model = build_model(config, tokenizer.vocabulary_size, feature_width=width)
    weights = Path(config.video.weights) if config.video.weights else None
    origin = feature_origin(files.backbone, config.video.frames, weights)
    chat = read_vocabulary(files.folder)
    return Published(QuestioningGenerator(model, config, tokenizer, chat=chat), origin)


FAMILY = Family(_open, fine_tuning_preset="caption-pretrained")
