"""Ensembles, which decode with the average of several models' token probabilities."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import keras
import tensorflow as tf

from msvdtr_tf.decoding.contract import Step, Tensors
from msvdtr_tf.decoding.generator import TextGenerator


class Ensemble(keras.layers.Layer):
    """Combines models into one that predicts the average of their token probabilities.

    It has `encode`, `initial_state` and `step`, so `beam_search` and `sample` accept it as a model.
    The attention weights that it reports are the first member's.

    Args:
        members: The models. They must have the same target vocabulary.
    """

    def __init__(self, members: Sequence[keras.Model]) -> None:
        super().__init__()
        self.members = list(members)
        self.feature_width = members[0].feature_width
        self.frame_mask = getattr(members[0], "frame_mask", None)
        limits = [member.max_frames for member in members if member.max_frames]
        self.max_frames = min(limits, default=None)
        self.built = True

    def encode(self, inputs: Tensors) -> Tensors:
        """Encode the inputs with every member.

        Args:
            inputs: The model inputs. A key such as `1/source` replaces `source` for member 1.

        Returns:
            All members' memories, under keys prefixed with the member's index, such as `1/keys`.
        """
        return _join(
            member.encode(inputs | _part(inputs, index))
            for index, member in enumerate(self.members)
        )

    def initial_state(self, memory: Tensors) -> Tensors:
        """Start every member's decoder.

        Args:
            memory: The result of `encode`.

        Returns:
            All members' states, under keys prefixed with the member's index.
        """
        return _join(
            member.initial_state(_part(memory, index)) for index, member in enumerate(self.members)
        )

    def step(self, token: tf.Tensor, state: Tensors, memory: Tensors) -> Step:
        """Advance every member's decoder by one token.

        Args:
            token: The previous token of each sentence, of shape `[rows]`.
            state: The result of `initial_state`, or the state from the previous step.
            memory: The result of `encode`.

        Returns:
            The logarithm of the average probabilities, the new state, and the attention weights.
        """
        steps = [
            member.step(token, _part(state, index), _part(memory, index))
            for index, member in enumerate(self.members)
        ]
        logits, states, attentions = zip(*steps, strict=True)
        log_probs = tf.stack([tf.nn.log_softmax(tf.cast(each, tf.float32)) for each in logits])
        mean = tf.reduce_logsumexp(log_probs, axis=0) - math.log(len(steps))
        return mean, _join(states), attentions[0]


@dataclass(frozen=True)
class EnsembleGenerator(TextGenerator):
    """Decodes with the first member's settings. Each member tokenizes the source in its own way."""

    members: tuple[TextGenerator, ...] = ()

    @classmethod
    def of(cls, members: Sequence[TextGenerator]) -> Self:
        first, model = members[0], Ensemble([member.model for member in members])
        return cls(
            model, first.config, first.target_tokenizer, first.source_tokenizer, tuple(members)
        )

    def model_inputs(self, inputs: Tensors) -> Tensors:
        own = [member.model_inputs(inputs) for member in self.members]
        return own[0] | _join(own)


def _join(parts: Iterable[Tensors]) -> Tensors:
    return {f"{index}/{name}": x for index, part in enumerate(parts) for name, x in part.items()}


def _part(tensors: Tensors, index: int) -> Tensors:
    prefix = f"{index}/"
    return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}
