"""The few tokens that may continue each sentence of a beam, found in few passes over the logits."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import tensorflow as tf

from msvdtr_tf.decoding.processors import Forbidden, LogitProcessor
from msvdtr_tf.decoding.tensors import in_blocks
from msvdtr_tf.token_ids import EOS

_BLOCK = 32


class Candidates(NamedTuple):
    """`tokens` and their `log_probs` `[rows, some]`, and apart from them EOS's, `[rows]`."""

    tokens: tf.Tensor
    log_probs: tf.Tensor
    end: tf.Tensor


def best_tokens(
    logits: tf.Tensor, written: tf.Tensor, processors: Sequence[LogitProcessor], count: int
) -> Candidates:
    """Return at least the `count` likeliest tokens of each row that the processors allow."""
    if all(isinstance(process, Forbidden) for process in processors):
        banned = {id_ for each in processors if isinstance(each, Forbidden) for id_ in each.ids}
        best, tokens = top_k(logits, count + len(banned | {EOS}))
        # One probability gives all the others, and softmax is quicker than its logarithm.
        highest = tf.gather(tf.nn.softmax(logits), tokens[:, :1], batch_dims=1)
        shift = tf.math.log(highest) - best[:, :1]
        log_probs, end = best + shift, logits[:, EOS] + shift[:, 0] - (inf if EOS in banned else 0)
    else:
        banned, allowed = set(), tf.nn.log_softmax(logits)
        for process in processors:
            allowed = process(allowed, written)
        (log_probs, tokens), end = top_k(allowed, count + 1), allowed[:, EOS]
    unwanted = tf.reduce_any(tokens[:, :, None] == sorted(banned | {EOS}), axis=2)
    return Candidates(tokens, tf.where(unwanted, -inf, log_probs), end)


def top_k(rows: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """`tf.math.top_k` in two stages: the best values lie in the blocks with the best maxima."""
    columns = tf.shape(rows)[1]
    blocks = in_blocks(rows, _BLOCK, -inf)
    searched = tf.minimum(count, tf.shape(blocks)[1])
    chosen = tf.math.top_k(tf.reduce_max(blocks, axis=2), searched).indices
    inside = tf.reshape(tf.gather(blocks, chosen, batch_dims=1), [-1, searched * _BLOCK])
    values, places = tf.math.top_k(inside, tf.minimum(count, columns))
    indices = tf.gather(chosen, places // _BLOCK, batch_dims=1) * _BLOCK + places % _BLOCK
    return values, tf.minimum(indices, columns - 1)  # the filler ties with what is ruled out
