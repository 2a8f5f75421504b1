"""Samples sentences in the TensorFlow graph, from any model with `initial_state` and `step`."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import tensorflow as tf

from msvdtr_tf.decoding.contract import Decoder, Tensors
from msvdtr_tf.decoding.processors import LogitProcessor, forbid, loose_shape, take_rows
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
    model: Decoder,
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
        probs, numbers = tf.nn.softmax(allowed / temperature), tf.gather(draws[:, step], rows)
        if top_k:
            tokens = _draw(_keep_likeliest(probs, top_k, top_p), numbers)
        elif top_p < 1:
            tokens = _draw_from_nucleus(probs, top_p, numbers)
        else:
            tokens = _draw(probs, numbers)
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
    best = tf.math.top_k(probs, tf.minimum(top_k, tf.shape(probs)[1])).values
    wanted = top_p * tf.reduce_sum(best, axis=1, keepdims=True)
    kept = tf.cumsum(best, axis=1, exclusive=True) < wanted
    least = tf.reduce_min(tf.where(kept, best, inf), axis=1, keepdims=True)
    return tf.where(probs >= least, probs, 0.0)


def _draw_from_nucleus(probs: tf.Tensor, top_p: float, draws: tf.Tensor) -> tf.Tensor:
    """Sample among the likeliest tokens of mass `top_p` by rejection, which needs no sorting.

    A token is outside the nucleus if the likelier ones already hold that mass. Its row then draws
    again, among those likelier tokens alone.
    """

    def attempt(
        rows: tf.Tensor, probs: tf.Tensor, draws: tf.Tensor, tokens: tf.Tensor
    ) -> tuple[tf.Tensor, ...]:
        drawn = _draw(probs, draws)
        tokens = tf.tensor_scatter_nd_update(tokens, rows[:, None], drawn)
        own = tf.gather(probs, drawn[:, None], batch_dims=1)
        likelier = probs * tf.cast(probs > own, tf.float32)
        mass = tf.reduce_sum(likelier, axis=1)
        again = tf.where((mass >= top_p) & (mass > 0))[:, 0]
        return *take_rows((rows, likelier, _next_draws(draws)), again), tokens

    rows = tf.range(tf.shape(probs)[0])
    start = (rows, probs, draws, tf.zeros_like(rows))
    shapes = tf.nest.map_structure(loose_shape, start)
    return tf.while_loop(lambda rows, *_: tf.size(rows) > 0, attempt, start, shapes)[-1]


def _next_draws(draws: tf.Tensor) -> tf.Tensor:
    """Hash each row's two uniform numbers into two new ones, whatever the other rows hold."""
    bits = tf.bitcast(tf.reshape(tf.fingerprint(draws), [-1, 2, 4]), tf.int32)
    return tf.cast(bits % 2**24, tf.float32) / 2**24


def _draw(weights: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    """Sample a block of tokens, then a token in it. Short cumulative sums are fast and accurate."""
    count, columns = tf.shape(weights)[0], tf.shape(weights)[1]
    padded = tf.concat([weights, tf.zeros([count, -columns % _BLOCK])], axis=1)
    blocks = tf.reshape(padded, [count, -1, _BLOCK])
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
