"""Runs a function on a few rows at a time inside the graph, so that memory stays bounded."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def in_slices(function: Callable[[Any], Any], rows: Any, size: int, nothing: Any) -> Any:
    """Call `function` on each `size` rows, and join the results.

    `rows` and the results are tensors or dicts of them. `nothing` is the result for no rows.
    """
    count = tf.shape(tf.nest.flatten(rows)[0])[0]

    def advance(start: tf.Tensor, done: Any) -> tuple[tf.Tensor, Any]:
        new = function(tf.nest.map_structure(lambda tensor: tensor[start : start + size], rows))
        return start + size, tf.nest.map_structure(_append, done, new)

    shapes = tf.nest.map_structure(lambda empty: tf.TensorShape([None, *empty.shape[1:]]), nothing)
    return tf.while_loop(
        lambda start, _: start < count,
        advance,
        (tf.constant(0), nothing),
        shape_invariants=(tf.TensorShape([]), shapes),
        parallel_iterations=1,
    )[1]


def _append(done: tf.Tensor, new: tf.Tensor) -> tf.Tensor:
    return tf.concat([done, new], axis=0)
