"""Reads a run folder's parts, under the settings that may still change after training."""

import logging
from collections.abc import Mapping
from typing import Any

from msvdtr_tf.config import Config, SearchSettings
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.errors import UserError
from msvdtr_tf.models.loading import load_model
from msvdtr_tf.presets import user_settings
from msvdtr_tf.storage.features import FeatureOrigin
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.text import Tokenizer, load_tokenizer
from msvdtr_tf.workflows.fit_settings import changed
from msvdtr_tf.workflows.sources import FeatureNeeds

logger = logging.getLogger(__name__)

_OF_SAMPLING = ("temperature", "top_k", "top_p", "seed", "samples")
LANGUAGE = "target.language"
_ADJUSTABLE = (
    "search.",
    "degradation.",
    "source.max_length",
    "target.max_length",
    LANGUAGE,
    "video.weights",
    "video.max_pixels",
)


def open_generator(run: RunFolder, settings: Mapping[str, Any]) -> TextGenerator:
    config = changed(run.read_config(), user_settings(None, settings))
    for key in settings:
        if not key.startswith(_ADJUSTABLE):
            choices = ", ".join(name + "*" * name.endswith(".") for name in _ADJUSTABLE)
            raise UserError(f"{key} was fixed by training. These can still be set: {choices}.")
    tokenizers = load_tokenizers(run, config)
    if not run.best_model.is_file():
        raise UserError(
            f"{run.path} has no model yet: its first epoch has not ended. "
            f"To go on with it: fit --out {run.path} --resume"
        )
    model = load_model(run.best_model)
    return TextGenerator(model, config, tokenizers["target"], tokenizers.get("source"))


def warn_of_idle(settings: Mapping[str, Any], search: SearchSettings) -> None:
    given = [name for name in _OF_SAMPLING if f"search.{name}" in settings]
    if given and search.method != "sample":
        logger.warning("Beam search does not use search.%s. To sample, add --sample.", given[0])
    elif "samples" in given and search.consensus == "none":
        logger.warning("Only --consensus uses search.samples. To print several, give --n-best.")


def load_tokenizers(run: RunFolder, config: Config) -> dict[str, Tokenizer]:
    sides = ("source", "target") if config.reads_text else ("target",)
    return {side: load_tokenizer(run.tokenizer(side)) for side in sides}


def feature_needs(manifest: Mapping[str, Any]) -> FeatureNeeds | None:
    if not (stored := manifest["features"]):
        return None
    return FeatureNeeds(
        stored["origin"] and FeatureOrigin.from_dict(stored["origin"]), stored["width"]
    )
