"""Samples sentences in the TensorFlow graph, from any model with `initial_state` and `step`."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import tensorflow as tf

from msvdtr_tf.decoding.processors import LogitProcessor, forbid, in_blocks, loose_shape, take_rows
from msvdtr_tf.models.encoder_decoder import EncoderDecoder, Tensors
from msvdtr_tf.token_ids import BOS, EOS, PAD

_BLOCK = 128


class Samples(NamedTuple):
    """The sentences that were sampled for each input.

    Attributes:
        ids: Token ids of shape `[batch, count, length]`. Each sentence ends with EOS, then padding.
        log_probs: Each token's log probability, in the same shape. It is 0 for padding.
    """

    ids: tf.Tensor
    log_probs: tf.Tensor


class _Open(NamedTuple):
    """The inputs that still have an unfinished sentence. `state` has one row per sentence."""

    places: tf.Tensor
    state: Tensors
    memory: Tensors


def sample(
    model: EncoderDecoder,
    memory: Tensors,
    limits: tf.Tensor,
    count: int,
    seed: tf.Tensor,
    *,
    temperature: float = 1.0,
    top_k: int = 0,
    top_p: float = 1.0,
    start_token: int = BOS,
    processors: Sequence[LogitProcessor] = (),
) -> Samples:
    """Sample sentences for each input.

    At each step the `processors` apply first, then `temperature`, `top_k` and `top_p`.

    Args:
        model: The model. Only its `initial_state` and `step` are used.
        memory: The result of `model.encode` for the batch.
        limits: Each input's maximum number of tokens, of shape `[batch]`.
        count: The number of sentences for each input.
        seed: Integers of shape `[2]`, or `[batch, 2]` to make each input's samples independent of
            the rest of the batch.
        temperature: The divisor of the logits. Values below 1 favour likely tokens.
        top_k: Sample only among this many of the most likely tokens. 0 keeps all.
        top_p: Sample only among the most likely tokens whose probabilities add up to this.
        start_token: The first token that the decoder reads.
        processors: Functions that adjust the log probabilities of the next token, such as `forbid`.

    Returns:
        The sentences, with the model's own log probabilities, which none of the options change.
    """
    batch = tf.shape(limits)[0]
    draws = _uniform_draws(seed, limits, count)
    processors = [forbid(PAD, BOS), *processors]

    def advance(
        step: tf.Tensor, search: _Open, ids: tf.Tensor, scores: tf.Tensor
    ) -> tuple[tf.Tensor, _Open, tf.Tensor, tf.Tensor]:
        rows = _rows_of(search.places, count)
        written = tf.gather(ids, rows)
        logits, state, _ = model.step(written[:, -1], search.state, search.memory)
        allowed = log_probs = tf.nn.log_softmax(tf.cast(logits, tf.float32))
        for process in processors:
            allowed = process(allowed, written[:, 1:])
        allowed = _without_empty_sentences(allowed, written)
        weights = _keep_likeliest(tf.nn.softmax(allowed / temperature), top_k, top_p)
        tokens = _draw(weights, tf.gather(draws[:, step], rows))
        tokens = tf.where(tf.gather(limits, rows // count) <= step, EOS, tokens)
        ended = tf.reduce_any(written[:, 1:] == EOS, axis=1)
        found = tf.where(ended, 0.0, tf.gather(log_probs, tokens, batch_dims=1))

        def append(history: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
            column = tf.scatter_nd(rows[:, None], new, [batch * count])  # PAD is 0
            return tf.concat([history, column[:, None]], axis=1)

        goes_on = tf.reduce_any(tf.reshape(~ended & (tokens != EOS), [-1, count]), axis=1)
        search = _keep_inputs(search._replace(state=state), goes_on, count)
        return step + 1, search, append(ids, tf.where(ended, PAD, tokens)), append(scores, found)

    state = take_rows(model.initial_state(memory), tf.range(batch * count) // count)
    search = _Open(tf.range(batch), state, memory)
    growing = tf.TensorShape([None, None])
    steps, _, ids, scores = tf.while_loop(
        lambda step, search, *_: tf.size(search.places) > 0,
        advance,
        (tf.constant(0), search, tf.fill([batch * count, 1], start_token), draws[:, :0, 0]),
        shape_invariants=(
            tf.TensorShape([]),
            tf.nest.map_structure(loose_shape, search),
            growing,
            growing,
        ),
    )
    shape = [batch, count, steps]
    return Samples(tf.reshape(ids[:, 1:], shape), tf.reshape(scores, shape))


def _uniform_draws(seed: tf.Tensor, limits: tf.Tensor, count: int) -> tf.Tensor:
    """Return two numbers for each token that may be drawn: `[batch * count, longest, 2]`."""
    seed, rows = tf.cast(seed, tf.int64), tf.size(limits) * count
    longest = tf.reduce_max(limits) + 1
    if seed.shape.rank == 1:
        return tf.random.stateless_uniform([rows, longest, 2], seed)

    def draw_for(one: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
        own_seed, limit = one
        draws = tf.random.stateless_uniform([count, limit, 2], own_seed)
        return tf.pad(draws, [[0, 0], [0, longest - limit], [0, 0]])

    draws = tf.map_fn(draw_for, (seed, limits), fn_output_signature=tf.float32)
    return tf.reshape(draws, [rows, longest, 2])


def _without_empty_sentences(log_probs: tf.Tensor, written: tf.Tensor) -> tf.Tensor:
    is_first = tf.shape(written)[1] == 1
    return tf.cond(is_first, lambda: forbid(EOS)(log_probs, written), lambda: log_probs)


def _keep_likeliest(probs: tf.Tensor, top_k: int, top_p: float) -> tf.Tensor:
    """Zero all but the `top_k` likeliest tokens, then all but the nucleus of mass `top_p`."""
    if not top_k and top_p == 1:
        return probs
    size = tf.shape(probs)[1]
    if top_k:
        best = tf.math.top_k(probs, tf.minimum(top_k, size)).values
        wanted = top_p * tf.reduce_sum(best, axis=1, keepdims=True)
    else:
        # Tokens below this share hold less than 1 - top_p together, so they need no sorting.
        matters = probs >= (1 - top_p) / tf.cast(size, tf.float32)
        most = tf.reduce_max(tf.math.count_nonzero(matters, axis=1, dtype=tf.int32))
        best, wanted = tf.math.top_k(probs, tf.maximum(most, 1)).values, top_p
    kept = tf.cumsum(best, axis=1, exclusive=True) < wanted
    least = tf.reduce_min(tf.where(kept, best, inf), axis=1, keepdims=True)
    return tf.where(probs >= least, probs, 0.0)


def _draw(weights: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    """Sample a block of tokens, then a token in it. Short cumulative sums are fast and accurate."""
    blocks = in_blocks(weights, _BLOCK, 0.0)
    totals = tf.reduce_sum(blocks, axis=2)
    block = _choose(totals, draws[:, :1])
    inside = _choose(tf.gather(blocks, block, batch_dims=1), draws[:, 1:])
    # A processor may have ruled every token out, and the weights are then NaN.
    return tf.where(tf.reduce_sum(totals, axis=1) > 0, block * _BLOCK + inside, EOS)


def _choose(weights: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    totals = tf.cumsum(weights, axis=1)
    passed = (totals > draws * totals[:, -1:]) & (weights > 0)
    return tf.argmax(passed, axis=1, output_type=tf.int32)


def _keep_inputs(search: _Open, keep: tf.Tensor, count: int) -> _Open:
    kept = tf.cast(tf.where(keep)[:, 0], tf.int32)
    return tf.cond(
        tf.reduce_all(keep),
        lambda: search,
        lambda: _Open(
            take_rows(search.places, kept),
            take_rows(search.state, _rows_of(kept, count)),
            take_rows(search.memory, kept),
        ),
    )


def _rows_of(inputs: tf.Tensor, count: int) -> tf.Tensor:
    return tf.reshape(inputs[:, None] * count + tf.range(count), [-1])
