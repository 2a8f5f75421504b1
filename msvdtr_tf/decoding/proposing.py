"""A captioner that proposes several captions for a clip, so that the check can choose one."""

from abc import ABC, abstractmethod
from typing import TypeGuard

import tensorflow as tf

from msvdtr_tf.decoding.contract import Tensors
from msvdtr_tf.decoding.generator import TextGenerator, end_and_pad


class ProposingGenerator(TextGenerator, ABC):
    """With `search.propose`, it writes the best of several proposals."""

    def generate(self, inputs: Tensors) -> Tensors:
        if not proposes(self):
            return super().generate(inputs)
        features = inputs["features"]
        found = self.propose(features, tf.zeros(tf.shape(features)[:1], tf.bool))
        scores, order = tf.math.top_k(found["score"], self.config.search.beam)
        text = tf.gather(found["text"], order, batch_dims=1)
        ids = end_and_pad(self.target_tokenizer(tf.reshape(text, [-1])))
        ids = tf.reshape(ids, tf.concat([tf.shape(text), [-1]], 0))
        return {"text": text, "score": scores, "ids": ids}

    @abstractmethod
    def propose(self, features: tf.Tensor, are_texts: tf.Tensor) -> Tensors:
        """Write candidates for each clip, from one reading of its frames.

        Args:
            features: Float32 of shape `[batch, frames, width]`.
            are_texts: For each clip, whether to read the words in it instead of describing it.

        Returns:
            `text`, `score` and `unsupported`, each `[batch, candidates]`. A repeated or unusable
            candidate scores minus infinity. Words that the model is sure to have read score 0. A
            caption is unsupported if its subject is missing from the other questions' answers.
        """


def proposes(generator: TextGenerator) -> TypeGuard[ProposingGenerator]:
    """Tell whether a generator writes by proposing. Sampling and MBR use the one prompt."""
    search = generator.config.search
    is_plain_beam = search.method == "beam" and search.consensus == "none"
    return isinstance(generator, ProposingGenerator) and search.propose and is_plain_beam
