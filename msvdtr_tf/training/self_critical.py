"""Self-critical training (Rennie et al., 2017), which rewards a captioner's samples with CIDEr.

Each sampled caption is compared with the mean reward of the other samples for its clip
(Luo, 2020), so no greedy caption has to be decoded as a baseline.
"""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice

import numpy as np
import tensorflow as tf

from msvdtr_tf.config import Config, TrainingSettings
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.decoding import TextGenerator, forbid
from msvdtr_tf.decoding.predictor import stack_frames
from msvdtr_tf.decoding.sampling import sample
from msvdtr_tf.models.encoder_decoder import Tensors
from msvdtr_tf.scoring.fast_cider import FastCider
from msvdtr_tf.token_ids import PAD
from msvdtr_tf.training.loss import summed_loss
from msvdtr_tf.training.state import Record, StepMetrics
from msvdtr_tf.training.steps import GradientStep, batch_specs

logger = logging.getLogger(__name__)

TOLERATED_RISE = 2.0  # in percent of the validation captions
_END = "\0"  # a word that no caption has


class SelfCriticalStage:
    """The second stage of training. A batch is a list of clips, and an epoch uses each once."""

    section = "self_critical"

    def __init__(
        self, generator: TextGenerator, examples: Examples, gradient_step: GradientStep
    ) -> None:
        config, model = generator.config, generator.model
        self._generator, self._examples, self._own = generator, examples, config.self_critical
        self.settings = _as_training_settings(config)
        self._clips = examples.distinct_clips
        self._reward = CiderReward(examples.captions_by_clip(config.target))
        self._shares = (
            tf.distribute.get_strategy().num_replicas_in_sync * self.settings.accumulation
        )
        self._states = model.without_output_layer()
        specs = {**batch_specs(model), "advantages": tf.TensorSpec([None], tf.float32)}
        signature = [specs["frames"], tf.TensorSpec([2], tf.int64)]
        self._sample = tf.function(self._draw, input_signature=signature, autograph=False)
        # Samples vary in length, and XLA would compile the step again for each length.
        self._learn = gradient_step.compile(self._loss, specs, xla=False)

    def count_batches(self, epoch: int) -> int:
        return math.ceil(len(self._clips) / self._own.clips)

    def batches(self, epochs: range, skip: int) -> Iterator[list[str]]:
        return islice(chain.from_iterable(map(self._epoch, epochs)), skip, None)

    def train(self, batch: list[str], rate: float, step: int) -> StepMetrics:
        count = self._own.samples
        frames = stack_frames(list(self._examples.arrays(batch) or ()))
        seed = tf.constant([self.settings.seed, step], tf.int64)
        labels, text, ended = (each.numpy() for each in self._sample(frames, seed))
        samples = [sentence.decode(errors="replace") for sentence in text]
        rewards = self._reward([clip for clip in batch for _ in range(count)], samples, ended)
        # In pycocoevalcap's unit, so that the gradient is about as large as under cross-entropy.
        weights = advantages(rewards.reshape(-1, count)).ravel() / 100

        fillers = -len(batch) % self._shares
        labels = np.pad(labels, [(0, fillers * count), (0, 0)], constant_values=PAD)
        start = self._generator.target_tokenizer.start_token
        tensors = {
            "frames": np.pad(frames, [(0, fillers), (0, 0), (0, 0)], mode="edge"),
            "targets": np.pad(labels[:, :-1], [(0, 0), (1, 0)], constant_values=start),
            "labels": labels,
            "advantages": np.pad(weights, (0, fillers * count)).astype(np.float32),
        }
        loss, tokens = self._learn(tensors, tf.constant(rate, tf.float32), tf.constant(float(step)))
        return StepMetrics(float(loss), int(tokens), float(rewards.sum()), len(rewards))

    def _epoch(self, epoch: int) -> list[list[str]]:
        order = np.random.default_rng([self.settings.seed, epoch]).permutation(len(self._clips))
        clips, size = [self._clips[index] for index in order], self._own.clips
        return [clips[start : start + size] for start in range(0, len(clips), size)]

    def _draw(self, frames: tf.Tensor, seed: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Return ids `[clips * samples, length]`, their text, and whether each sentence ended."""
        model, tokenizer, own = self._generator.model, self._generator.target_tokenizer, self._own
        limit = self._generator.config.target.max_length + 1
        limits = tf.fill(tf.shape(frames)[:1], limit)
        memory = model.encode({"frames": frames})
        ids, _ = sample(
            model,
            memory,
            limits,
            own.samples,
            seed,
            temperature=own.temperature,
            start_token=tokenizer.start_token,
            processors=[forbid(*tokenizer.language_ids)] if tokenizer.language_ids else [],
        )
        ids = tf.reshape(ids, [-1, tf.shape(ids)[2]])
        ended = tf.math.count_nonzero(ids, axis=1) <= limit
        # An end that the limit forced was not the model's choice, and must not be discouraged.
        ids = ids[:, :limit]
        return ids, tokenizer.detokenize(ids), ended

    def _loss(self, batch: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        """Return the samples' cross-entropy twice: weighted by their advantages, and unweighted."""
        model = self._generator.model
        inputs = {name: batch[name] for name in model.input}
        states = self._states(inputs, training=self._own.dropout)
        return summed_loss(
            states,
            batch["labels"],
            model.output_layer,
            weights=batch["advantages"],
            temperature=self._own.temperature,
        )


def warn_of_unfinished_captions(origin: Record, record: Record) -> None:
    before, now = origin.get("unfinished", 0.0), record["unfinished"]
    if now > before + TOLERATED_RISE:
        logger.warning(
            "%.1f%% of the validation captions now break off in mid-sentence, up from %.1f%%. "
            "The model may be gaming CIDEr: read its captions, and try a lower "
            "self_critical.learning_rate or fewer self_critical.epochs.",
            *(now, before),
        )


def _as_training_settings(config: Config) -> TrainingSettings:
    own = config.self_critical.model_dump(
        include={"epochs", "learning_rate", "schedule", "patience"}
    )
    fixed = {"stop_on": "cider", "min_steps": 0, "warmup_steps": 0}
    return config.training.model_copy(update={**own, **fixed})


class CiderReward:
    """CIDEr-D times 100, with document frequencies from the training captions.

    The end of a sentence counts as a word. Without it, "a man is playing a" would match as well as
    a whole sentence, and run no risk with the last word.
    """

    def __init__(self, captions: Mapping[str, Sequence[str]]) -> None:
        self._cider = FastCider({clip: _with_ends(texts) for clip, texts in captions.items()})

    def __call__(
        self, clips: Sequence[str], samples: Sequence[str], ended: Sequence[bool] | np.ndarray
    ) -> np.ndarray:
        """Return a reward for each sample. One that never ended gets none."""
        return np.where(ended, 100 * self._cider.score(clips, _with_ends(samples)), 0.0)


def advantages(rewards: np.ndarray) -> np.ndarray:
    """Subtract from each reward, `[clips, samples]`, the mean of its clip's other rewards."""
    others = (rewards.sum(axis=1, keepdims=True) - rewards) / (rewards.shape[1] - 1)
    return rewards - others


def _with_ends(sentences: Sequence[str]) -> list[str]:
    return [f"{sentence} {_END}" for sentence in sentences]
