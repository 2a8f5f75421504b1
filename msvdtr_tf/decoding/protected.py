"""Translates lines sentence by sentence, with their numbers, names and tags hidden from search."""

from collections.abc import Callable
from math import inf

import tensorflow as tf

from msvdtr_tf.config import Config
from msvdtr_tf.decoding.beam_search import length_penalty
from msvdtr_tf.decoding.contract import Tensors
from msvdtr_tf.decoding.slices import in_slices
from msvdtr_tf.text.protection import Parts, Protector
from msvdtr_tf.token_ids import PAD

# Returns `text`, `score` and `ids` for a batch, and the most tokens that each input's may have.
Search = Callable[[Tensors], tuple[Tensors, tf.Tensor]]


def inputs_of_parts(inputs: Tensors, parts: Parts) -> Tensors:
    """Return a batch with a row for each part. The parts of a line share its clip."""
    repeated = {name: tf.gather(rows, parts.line) for name, rows in inputs.items()}
    return {**repeated, "source": parts.source}


def translate_protected(
    search: Search, protector: Protector, config: Config, inputs: Tensors
) -> Tensors:
    """Return `text`, `score`, `doubtful` and `ids` for the lines in `inputs["source"]`."""
    settings, longest = config.search, config.target.max_length + 1

    def search_parts(rows: Tensors) -> Tensors:
        found, limits = search(rows)
        lengths = tf.math.count_nonzero(found["ids"], axis=2, dtype=tf.int32)
        mean = found["score"] * length_penalty(lengths, settings) / tf.cast(lengths, tf.float32)
        spare = longest - tf.shape(found["ids"])[2]
        found["ids"] = tf.pad(found["ids"], [[0, 0], [0, 0], [0, spare]], constant_values=PAD)
        found["doubtful"] = (mean < protector.lowest_score) | (lengths > limits[:, None])
        return {name: tf.reshape(found[name], [-1, *nothing[name].shape[1:]]) for name in nothing}

    shape = [0, settings.width]
    nothing = {
        "text": tf.zeros(shape, tf.string),
        "score": tf.zeros(shape),
        "doubtful": tf.zeros(shape, tf.bool),
        "ids": tf.zeros([*shape, longest], tf.int32),
    }
    parts = protector.hide(inputs["source"])
    # One line may hold any number of sentences.
    found = in_slices(search_parts, inputs_of_parts(inputs, parts), settings.batch_size, nothing)
    ids = found.pop("ids")
    lines, chosen = protector.restore(parts, found, distinct=settings.method == "beam")
    ids = _join_ids(tf.gather(ids, chosen, batch_dims=1), parts.line)
    return {**lines, "ids": tf.where(lines["score"][:, :, None] > -inf, ids, PAD)}


def _join_ids(ids: tf.Tensor, line: tf.Tensor) -> tf.Tensor:
    """Join the ids `[parts, K, length]` of each line's parts into `[lines, K, length]`."""
    width, lines = tf.shape(ids)[1], line[-1] + 1
    by_column = tf.transpose(ids, [1, 0, 2])
    places = tf.cast(tf.where(tf.not_equal(by_column, PAD)), tf.int32)
    rows = places[:, 0] * lines + tf.gather(line, places[:, 1])
    values = tf.gather_nd(by_column, places)
    joined = tf.RaggedTensor.from_value_rowids(values, rows, width * lines, validate=False)
    return tf.transpose(tf.reshape(joined.to_tensor(PAD), [width, lines, -1]), [1, 0, 2])
