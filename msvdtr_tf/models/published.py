"""Pretrained models, which can be named wherever a run folder can."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from msvdtr_tf import catalog
from msvdtr_tf.config import Config
from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.storage.features import FeatureOrigin
from msvdtr_tf.storage.manifest import MANIFEST
from msvdtr_tf.storage.run import PretrainedRun

Adjust = Callable[[Config], Config]


@dataclass(frozen=True)
class Published:
    """A pretrained model, loaded as it was published.

    Attributes:
        generator: The Keras model with its settings and tokenizers.
        features: How the features that it reads are made, for a model that sees clips.
    """

    generator: TextGenerator
    features: FeatureOrigin | None = None


@dataclass(frozen=True)
class Family:
    """Pretrained models that one piece of code opens.

    Attributes:
        open: Takes a model's name or the folder of its files, and a function that lays the user's
            settings over the model's own. Returns the loaded model.
        fine_tuning_preset: The preset with which `init_from` trains these models, for an
            architecture that reads its published weights from the setting `model.base`. By
            default, training starts from the loaded model's own settings.
    """

    open: Callable[[str, Adjust], Published]
    fine_tuning_preset: str | None = None


def find_family(model: str | Path) -> Family | None:
    """Return the family of a pretrained model's name or folder, or None for anything else.

    A run folder that has the name of a pretrained model is still a run.
    """
    path = Path(model)
    if (path / MANIFEST).exists():
        return None
    if family := catalog.MODELS.find(str(model)):
        return family
    if not path.exists():
        return catalog.family_on_the_hub(str(model))
    try:
        model_type = str(json.loads((path / "config.json").read_bytes())["model_type"])
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return None
    return catalog.MODEL_TYPES.find(model_type)


def stand_in_run(name: str, published: Published) -> PretrainedRun:
    """Describe a pretrained model as a run folder describes a trained one."""
    config, origin = published.generator.config, published.features
    width = published.generator.model.feature_width
    features = {"origin": origin and origin.to_dict(), "width": width}
    manifest = {"sources": Sources().to_dict(), "features": features if width else None}
    return PretrainedRun(Path(name), manifest, config)
