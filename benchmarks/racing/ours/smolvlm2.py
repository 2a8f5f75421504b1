"""SmolVLM2: captioning video files, and LoRA steps as `fit` takes them."""

import json
from itertools import count, cycle, islice
from pathlib import Path

import keras
import numpy as np

from msvdtr_tf import Captioner
from msvdtr_tf.corpus import read_corpus
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.models import SmolVLM2, build_model
from msvdtr_tf.models.registry import complete_model_settings
from msvdtr_tf.models.siglip.files import find_folder
from msvdtr_tf.models.smolvlm2.files import BaseFiles
from msvdtr_tf.models.smolvlm2.proposals import LONGEST_ANSWER, OF_SCENES
from msvdtr_tf.presets import resolve_config
from msvdtr_tf.storage.features import ArrayFeatures
from msvdtr_tf.text import Tokenizer
from msvdtr_tf.training.batches import FILLER, Batches
from msvdtr_tf.training.steps import Steps

from ..worker import Watch, Work

RATE = 1e-4
HANDED_BATCHES = 12  # more than any race takes


class Captioning:
    """A video file to its checked English caption, one file after the other."""

    def __init__(self, folder: str, base: str, videos: list[str]) -> None:
        self._captioner = Captioner(base)
        self._first, self._videos, self._captions = videos[0], cycle(videos), []

    def hand_over(self) -> dict[str, object]:
        """Return what the peer needs to ask the same questions and to make the same check."""
        config = self._captioner.model.config
        return {
            "base": str(BaseFiles.find(config.model.arguments["base"]).folder),
            "scorer": str(find_folder(config.check.model)),
            "questions": [(each.prompt, each.beginning) for each in OF_SCENES],
            "frames": config.check.frames,
            "beam": config.search.beam,
            "max_length": LONGEST_ANSWER,
            "precision": self._captioner.model.checker.precision,
        }

    def captions(self) -> list[str]:
        return self._captions

    def run(self, watch: Watch) -> Work:
        watch.warm_up(lambda: self._caption(self._first))
        self._captions.append(self._caption(next(self._videos)))
        return Work(1)

    def _caption(self, video: str) -> str:
        (result,) = self._captioner.caption([video], "en")
        return result.segments[0].captions["en"]


class Training:
    """One step of `caption-pretrained` a round, on real captions and generated features."""

    def __init__(self, folder: str, base: str, corpus: str, captions_per_clip: int) -> None:
        self._folder, random = Path(folder), np.random.default_rng(0)
        sizes = {
            "batch_size": 2 * captions_per_clip,
            "captions_per_clip": captions_per_clip,
            "captions_per_epoch": captions_per_clip,
        }
        own = {"model": {"base": base}, "target": {"language": "en"}, "training": sizes}
        config = complete_model_settings(resolve_config("caption-pretrained", own))
        config = SmolVLM2.complete_config(config)
        self._base = BaseFiles.find(base)
        width = self._base.config.feature_width
        rows = read_corpus(Path(corpus)).splits["train"]
        clips = [row.clip for row in rows]
        features = {
            clip: random.standard_normal((1, width), np.float32) for clip in sorted(set(clips))
        }
        self._examples = Examples(
            [row.texts["en"] for row in rows], None, clips, ArrayFeatures(features)
        )
        tokenizer = Tokenizer(SmolVLM2.published_vocabulary(config), "en", config.target.normalize)
        keras.utils.set_random_seed(0)
        model = build_model(config, tokenizer.vocabulary_size, feature_width=width)
        for weight in model.chat.decoder.lora_b.values():  # or a peer could skip the adapters
            weight.assign(random.normal(0, 0.002, weight.shape))
        self._generator = TextGenerator(model, config, tokenizer)
        self._batches = Batches(self._examples, self._generator, training=True)
        self._steps = Steps(model, config.training)
        self._stream, self._numbers = iter(self._batches.dataset()), count(1)
        self._losses: list[float] = []

    def hand_over(self) -> dict[str, object]:
        """Write the adapters, the settings and the first batches for a peer. Returns the sizes."""
        model, config = self._generator.model, self._generator.config
        targets, clips = self._examples.normalized(config.target), self._examples.clips
        batches = [
            {clips[group[0]]: [targets[row] for row in group if row != FILLER] for group in groups}
            for groups in islice(self._batches.sampler.batches(0), HANDED_BATCHES)
        ]
        job = {"config": config.model_dump(), "base": str(self._base.folder), "rate": RATE}
        (self._folder / "job.json").write_text(json.dumps({**job, "batches": batches}))
        features = {clip: self._examples.features[clip] for batch in batches for clip in batch}
        np.savez(self._folder / "features.npz", **features)
        np.savez(self._folder / "lora.npz", **{w.name: w.numpy() for w in model.trainable_weights})
        return {
            "parameters": model.count_trainable(),
            "captions_per_clip": self._batches.sampler.group_size,
        }

    def first_loss(self) -> float:
        """The loss per token of the first round's batch."""
        return self._losses[0]

    def run(self, watch: Watch) -> Work:
        batch = next(self._stream)
        small = {name: tensor[:1] for name, tensor in batch.items()}
        watch.warm_up(lambda: self._steps.train(small, 0.0, 1))  # a rate of 0 changes no weight
        loss, tokens = self._steps.train(batch, RATE, next(self._numbers))
        self._losses.append(loss / tokens)
        return Work(int(np.count_nonzero(batch["labels"][:, 0])))
