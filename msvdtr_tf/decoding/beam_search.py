"""Batched beam search in the TensorFlow graph, for any model with `initial_state` and `step`."""

from collections.abc import Sequence
from math import inf
from typing import NamedTuple

import tensorflow as tf

from msvdtr_tf.config import SearchSettings
from msvdtr_tf.decoding.contract import Decoder, Tensors
from msvdtr_tf.decoding.processors import Forbidden, LogitProcessor, forbid, loose_shape, take_rows
from msvdtr_tf.token_ids import BOS, EOS, PAD

_BLOCK = 32


class Beams(NamedTuple):
    """The sentences that beam search found for each input, best first.

    Attributes:
        ids: Token ids of shape `[batch, beam, length]`. Each sentence ends with EOS, then padding.
        scores: Log probabilities divided by the length penalty, of shape `[batch, beam]`.
    """

    ids: tf.Tensor
    scores: tf.Tensor


class _Open(NamedTuple):
    """The inputs still being searched. `state` has a row per hypothesis, the rest one per input."""

    places: tf.Tensor
    minimums: tf.Tensor
    limits: tf.Tensor
    alive: Beams
    state: Tensors
    memory: Tensors


def length_penalty(length: tf.Tensor, settings: SearchSettings) -> tf.Tensor:
    """Return the divisor of a sentence's log probability. `length` includes the EOS token."""
    length = tf.cast(length, tf.float32)
    return ((5 + length) / 6 if settings.length_penalty == "gnmt" else length) ** settings.alpha


def beam_search(
    model: Decoder,
    memory: Tensors,
    limits: tf.Tensor,
    settings: SearchSettings,
    start_token: int = BOS,
    processors: Sequence[LogitProcessor] = (),
    minimums: tf.Tensor | None = None,
) -> Beams:
    """Find the most likely sentences for each input by beam search.

    The search for an input ends once it has a full beam of finished sentences that no unfinished
    one outscores, so its result does not depend on the rest of the batch.

    Args:
        model: The model. Only its `initial_state` and `step` are used.
        memory: The result of `model.encode` for the batch.
        limits: Each input's maximum number of tokens, of shape `[batch]`. A limit of 0 gives the
            empty sentence.
        settings: The beam width and the length penalty.
        start_token: The first token that the decoder reads.
        processors: Functions that adjust the log probabilities of the next token, such as `forbid`.
        minimums: Each input's minimum number of tokens, of shape `[batch]`. The default is 1, and
            `limits` takes precedence.

    Returns:
        `settings.beam` sentences for each input, best first. If fewer sentences are possible, the
        remaining ones score minus infinity.
    """
    beam, batch = settings.beam, tf.shape(limits)[0]
    longest = tf.reduce_max(limits) + 1
    processors = [forbid(PAD, BOS), *processors]

    def advance(step: tf.Tensor, search: _Open, results: Beams) -> tuple[tf.Tensor, _Open, Beams]:
        count, width = tf.size(search.places), tf.shape(search.alive.scores)[1]
        written = tf.reshape(search.alive.ids, [count * width, step + 1])
        logits, state, _ = model.step(written[:, -1], search.state, search.memory)
        tokens = best_tokens(tf.cast(logits, tf.float32), written[:, 1:], processors, beam)
        candidates, parents = _extend(search, tokens, step, beam)

        ends = candidates.ids[:, :, -1] == EOS
        penalty = length_penalty(step + 1, settings)
        ended = Beams(
            tf.pad(candidates.ids[:, :beam, 1:], [[0, 0], [0, 0], [0, longest - step - 1]]),
            tf.where(ends, candidates.scores / penalty, -inf)[:, :beam],
        )
        finished = _keep_best(take_rows(results, search.places), ended, beam)
        results = tf.nest.map_structure(
            lambda old, new: tf.tensor_scatter_nd_update(old, search.places[:, None], new),
            results,
            finished,
        )

        scores, kept = tf.math.top_k(tf.where(ends, -inf, candidates.scores), beam)
        alive = Beams(tf.gather(candidates.ids, kept, batch_dims=1), scores)
        parent_rows = tf.gather(parents, kept, batch_dims=1) + width * tf.range(count)[:, None]
        goes_on = scores[:, 0] / penalty > finished.scores[:, -1]
        remaining = tf.where(goes_on)[:, 0]
        search = _Open(
            places=take_rows(search.places, remaining),
            minimums=take_rows(search.minimums, remaining),
            limits=take_rows(search.limits, remaining),
            alive=take_rows(alive, remaining),
            state=take_rows(state, tf.reshape(tf.gather(parent_rows, remaining), [-1])),
            memory=tf.cond(
                tf.reduce_all(goes_on),
                lambda: search.memory,
                lambda: take_rows(search.memory, remaining),
            ),
        )
        return step + 1, search, results

    # The first step needs only one hypothesis per input, since all of a beam would be identical.
    search = _Open(
        places=tf.range(batch),
        minimums=tf.minimum(1 if minimums is None else minimums, limits),
        limits=limits,
        alive=Beams(tf.fill([batch, 1, 1], start_token), tf.zeros([batch, 1])),
        state=model.initial_state(memory),
        memory=memory,
    )
    nothing = Beams(tf.fill([batch, beam, longest], PAD), tf.fill([batch, beam], -inf))
    shapes = tf.nest.map_structure(loose_shape, search)
    shapes = shapes._replace(alive=shapes.alive._replace(scores=tf.TensorShape([None, None])))
    steps, _, results = tf.while_loop(
        lambda step, search, _: tf.size(search.places) > 0,
        advance,
        (tf.constant(0), search, nothing),
        shape_invariants=(tf.TensorShape([]), shapes, tf.nest.map_structure(loose_shape, nothing)),
    )
    return Beams(results.ids[:, :, :steps], results.scores)


class Candidates(NamedTuple):
    """Next `tokens` and their `log_probs`, `[rows, count]`, and EOS's log probability, `[rows]`."""

    tokens: tf.Tensor
    log_probs: tf.Tensor
    end: tf.Tensor


def _extend(search: _Open, best: Candidates, step: tf.Tensor, beam: int) -> tuple[Beams, tf.Tensor]:
    """Return the best continuations, and the index of the hypothesis that each one extends.

    There are twice as many as the beam is wide, so a full beam remains even if every hypothesis
    ends.
    """
    alive = search.alive
    count, width = tf.shape(alive.scores)[0], tf.shape(alive.scores)[1]
    may_end, may_go_on = step >= search.minimums, step < search.limits
    end = tf.where(may_end[:, None, None], tf.reshape(best.end, [count, width, 1]), -inf)
    rest = tf.where(may_go_on[:, None, None], tf.reshape(best.log_probs, [count, width, -1]), -inf)
    totals = tf.concat([end, rest], axis=2) + alive.scores[:, :, None]
    tokens = tf.pad(best.tokens, [[0, 0], [1, 0]], constant_values=EOS)

    spare = [[0, 0], [0, 2 * beam]]  # the first step, or a small vocabulary, offers too few
    scores, choices = tf.math.top_k(
        tf.pad(tf.reshape(totals, [count, -1]), spare, constant_values=-inf), 2 * beam
    )
    parents = tf.minimum(choices // tf.shape(totals)[2], width - 1)
    tokens = tf.gather(tf.pad(tf.reshape(tokens, [count, -1]), spare), choices, batch_dims=1)
    ids = tf.concat([tf.gather(alive.ids, parents, batch_dims=1), tokens[:, :, None]], axis=2)
    return Beams(ids, scores), parents


def _keep_best(first: Beams, second: Beams, count: int) -> Beams:
    scores, order = tf.math.top_k(tf.concat([first.scores, second.scores], axis=1), count)
    return Beams(tf.gather(tf.concat([first.ids, second.ids], 1), order, batch_dims=1), scores)


def best_tokens(
    logits: tf.Tensor, written: tf.Tensor, processors: Sequence[LogitProcessor], count: int
) -> Candidates:
    """Return at least the `count` likeliest tokens of each row that the processors allow."""
    if all(isinstance(process, Forbidden) for process in processors):
        banned = {id_ for each in processors if isinstance(each, Forbidden) for id_ in each.ids}
        best, tokens = top_k(logits, count + len(banned | {EOS}))
        end = logits[:, EOS] - (inf if EOS in banned else 0)
        # Softmax is faster than log-softmax, and one probability fixes the offset of all logits.
        with tf.control_dependencies([best, end]):  # as their last reader, it can overwrite them
            highest = tf.gather(tf.nn.softmax(logits), tokens[:, :1], batch_dims=1)
        shift = tf.math.log(highest) - best[:, :1]
        log_probs, end = best + shift, end + shift[:, 0]
    else:
        banned, allowed = set(), tf.nn.log_softmax(logits)
        for process in processors:
            allowed = process(allowed, written)
        (log_probs, tokens), end = top_k(allowed, count + 1), allowed[:, EOS]
    unwanted = tf.reduce_any(tokens[:, :, None] == sorted(banned | {EOS}), axis=2)
    return Candidates(tokens, tf.where(unwanted, -inf, log_probs), end)


def top_k(rows: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor]:
    """A faster `tf.math.top_k`, which searches only the blocks with the largest maxima.

    The blocks are cut from all rows laid end to end, since padding each row would copy it. The
    columns at a row's two ends that fill no block of their own are always searched.
    """
    height, columns = tf.shape(rows)[0], tf.shape(rows)[1]
    whole = tf.maximum((columns + 1) // _BLOCK - 1, 0)  # every row holds this many blocks
    starts = tf.range(tf.cast(height, tf.int64))[:, None] * tf.cast(columns, tf.int64)
    first_block = tf.cast(-(-starts // _BLOCK), tf.int32)
    first_column = tf.cast(-starts % _BLOCK, tf.int32)
    flat = tf.reshape(rows, [-1])[: tf.size(rows, tf.int64) // _BLOCK * _BLOCK]
    maxima = tf.reduce_max(tf.reshape(flat, [-1, _BLOCK]), axis=1)
    maxima = tf.gather(maxima, first_block + tf.range(whole))
    chosen = tf.math.top_k(maxima, tf.minimum(count, whole)).indices
    inside = tf.reshape(chosen[:, :, None] * _BLOCK + tf.range(_BLOCK), [height, -1])
    ends = tf.tile(tf.range(whole * _BLOCK, columns)[None], [height, 1])
    searched = first_column + tf.concat([inside, ends], axis=1)
    searched %= columns  # past its end, a row goes on with its first columns
    candidates = tf.gather(rows, searched, batch_dims=1)
    values, places = tf.math.top_k(candidates, tf.minimum(count, columns))
    return values, tf.gather(searched, places, batch_dims=1)
