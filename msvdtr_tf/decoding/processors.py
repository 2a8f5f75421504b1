"""Logit processors, which restrict the next token, and tensor helpers that the searches share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

import tensorflow as tf

from msvdtr_tf.token_ids import EOS

# Takes log probabilities [rows, vocabulary] and the ids so far [rows, step]; returns new ones.
LogitProcessor = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


@dataclass(frozen=True)
class Forbidden:
    """Forbids token ids. Beam search reads `ids` directly, which saves a pass over the logits."""

    ids: tuple[int, ...]

    def __call__(self, log_probs: tf.Tensor, _: tf.Tensor) -> tf.Tensor:
        costs = tf.one_hot(list(self.ids), tf.shape(log_probs)[-1], on_value=-inf, off_value=0.0)
        return log_probs + tf.reduce_min(costs, axis=0)


def forbid(*ids: int) -> LogitProcessor:
    """Make a logit processor that stops tokens from being generated.

    Args:
        *ids: The ids of the forbidden tokens.

    Returns:
        A processor for the `processors` argument of `beam_search` or `sample`.
    """
    return Forbidden(ids)


def block_repeats(size: int) -> LogitProcessor:
    """Make a logit processor that blocks repeated n-grams within a sentence.

    Args:
        size: The number of tokens in an n-gram.

    Returns:
        A processor for the `processors` argument of `beam_search` or `sample`.
    """

    def process(log_probs: tf.Tensor, written: tf.Tensor) -> tf.Tensor:
        length = tf.shape(written)[1]
        starts = tf.range(tf.maximum(length - size + 1, 0))
        runs = tf.gather(written, starts[:, None] + tf.range(tf.minimum(size, length + 1)), axis=1)
        begun = written[:, None, tf.maximum(length - size + 1, 0) :]
        repeats = tf.where(tf.reduce_all(runs[:, :, :-1] == begun, axis=2))
        tokens = tf.cast(tf.gather_nd(runs[:, :, -1], repeats), tf.int64)
        places = tf.stack([repeats[:, 0], tokens], axis=1)
        return tf.tensor_scatter_nd_update(log_probs, places, tf.fill(tf.shape(tokens), -inf))

    return process


def loose_shape(tensor: tf.Tensor) -> tf.TensorShape:
    """Return a shape invariant that fixes only a float tensor's last size, which layers need."""
    sizes = [None] * tensor.shape.rank
    if tensor.dtype.is_floating and len(sizes) > 1:
        sizes[-1] = tensor.shape[-1]
    return tf.TensorShape(sizes)


def take_rows(tensors: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda tensor: tf.gather(tensor, rows), tensors)


def begin_with(ids: Sequence[int]) -> LogitProcessor:
    """Return a processor that makes every sentence start with `ids`."""

    def process(log_probs: tf.Tensor, written: tf.Tensor) -> tf.Tensor:
        step = tf.shape(written)[1]
        due = tf.gather(list(ids), tf.minimum(step, len(ids) - 1))
        allowed = (step >= len(ids)) | tf.equal(tf.range(tf.shape(log_probs)[1]), due)
        return tf.where(allowed, log_probs, -inf)

    return process


def end_after_one_sentence(detokenize: Callable[[tf.Tensor], tf.Tensor]) -> LogitProcessor:
    """Return a processor that allows only EOS after a full stop, question or exclamation mark.

    Args:
        detokenize: Turns ids `[rows, length]` into strings `[rows]`.
    """

    def process(log_probs: tf.Tensor, written: tf.Tensor) -> tf.Tensor:
        ended = tf.strings.regex_full_match(detokenize(written), r""".*[.!?]["')]*""")
        allowed = ~ended[:, None] | tf.equal(tf.range(tf.shape(log_probs)[1]), EOS)
        return tf.where(allowed, log_probs, -inf)

    return process
