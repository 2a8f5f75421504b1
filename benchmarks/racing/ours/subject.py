"""A preset's model with seeded weights, and real sentences for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np

from msvdtr_tf.config import Config
from msvdtr_tf.corpus import Corpus, ReadOptions, read_corpus
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.datasets.sources import Sources
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.models import build_model
from msvdtr_tf.presets import changed, resolve_config, user_settings
from msvdtr_tf.storage.features import open_features
from msvdtr_tf.training.fit import build_tokenizers
from msvdtr_tf.training.settings import before_data

SHRUNKEN_ROWS = 600
SHRUNKEN_MODEL = {"width": 32, "feed_forward": 48, "units": 24, "embedding": 16}


@dataclass(frozen=True)
class Subject:
    preset: str
    corpus: str
    source: str | None
    target: str
    settings: Mapping[str, Any]
    shrunken: bool

    @cached_property
    def config(self) -> Config:
        """As `fit` would settle it, XLA's default included."""
        languages = {"source.language": self.source, "target.language": self.target}
        own = user_settings(None, {**languages, **self.settings})
        config = before_data(resolve_config(self.preset, own), own, Sources(self.corpus))
        if not self.shrunken:
            return config
        sizes = config.model.arguments
        model = {key: size for key, size in SHRUNKEN_MODEL.items() if key in sizes}
        model |= {key: min(sizes[key], 2) for key in sizes if key.endswith("_layers")}
        training = {"batch_size": min(config.training.batch_size, 256)}
        return changed(config, {"model": model, "training": training})

    @cached_property
    def _corpus(self) -> Corpus:
        return read_corpus(Path(self.corpus), ReadOptions(source=self.source, target=self.target))

    def examples(self, split: str) -> Examples:
        rows = self._corpus.splits[split][: SHRUNKEN_ROWS if self.shrunken else None]
        return Examples(
            [row.texts[self.target] for row in rows],
            [row.texts[self.source] for row in rows] if self.source else None,
            [row.clip for row in rows] if self.config.reads_video else None,
        )

    def generator(self, train: Examples, feature_width: int | None = None) -> TextGenerator:
        """No weight is left at 0 or 1, so that a peer that skipped it would not agree with us."""
        tokenizers = build_tokenizers(self.config, train)
        source, target = tokenizers.get("source"), tokenizers["target"]
        keras.utils.set_random_seed(0)
        model = build_model(
            self.config, target.vocabulary_size, source and source.vocabulary_size, feature_width
        )
        random = np.random.default_rng(0)
        for weight in model.trainable_weights:
            if len(weight.shape) == 1 or "bias" in weight.name:
                weight.assign_add(random.normal(0, 0.1, weight.shape))
        return TextGenerator(model, self.config, target, source)


def with_features(examples: Examples, folder: Path, shape: Sequence[int]) -> Examples:
    """Give each clip generated features, in a file of its own."""
    if examples.clips is None:
        return examples
    folder.mkdir(parents=True)
    random = np.random.default_rng(0)
    for clip in examples.distinct_clips:
        np.save(folder / f"{clip}.npy", random.random(shape, np.float32))
    return replace(examples, features=open_features(folder))
