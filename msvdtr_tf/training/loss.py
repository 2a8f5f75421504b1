"""The cross-entropy loss, summed over the tokens that are not padding."""

from collections.abc import Callable

import keras
import tensorflow as tf

from msvdtr_tf.layers.core import TiedOutput
from msvdtr_tf.token_ids import PAD


def summed_loss(
    states: tf.Tensor,
    labels: tf.Tensor,
    output_layer: keras.layers.Layer,
    smoothing: float = 0.0,
    skip_padding: bool = True,
    *,
    weights: tf.Tensor | None = None,
    temperature: float = 1.0,
    places: tf.Tensor | None = None,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Apply the output layer, and sum the cross-entropy of every label that is not padding.

    Args:
        states: The decoder's outputs, `[sentences, length, width]`.
        labels: The correct token ids, `[sentences, length]`.
        output_layer: Turns states into logits.
        smoothing: The share of each label's probability that is spread over the vocabulary.
        skip_padding: Leave padding out of the output layer, the largest matrix product. This
            saves time, but XLA cannot compile it, because the shapes depend on the data.
        weights: A factor for each sentence's loss, `[sentences]`. By default 1.
        temperature: The logits are divided by this.
        places: If `states` is packed into `[1, N, width]`, the position in it for each label.

    Returns:
        The weighted sum, which training minimises, and the unweighted sum, which it reports.
    """
    states, real = tf.reshape(states, [-1, states.shape[-1]]), tf.reshape(labels != PAD, [-1])
    if places is None and skip_padding:
        # The first position always stays, because a device's share may be nothing but padding.
        kept = real | (tf.range(tf.size(real)) == 0)
        states = tf.gather_nd(states, tf.where(kept))
        places = tf.cumsum(tf.cast(kept, tf.int32)) - 1
    rows = tf.range(tf.size(labels)) if places is None else tf.reshape(places, [-1])
    flat = tf.cast(tf.reshape(labels, [-1]), tf.int32)
    if type(output_layer) is TiedOutput and output_layer.compute_dtype == "float32":
        states, matrix = _as_one_product(states, output_layer)
        losses = _fused_cross_entropy(states / temperature, matrix, rows, flat, smoothing)
    else:
        logits = tf.cast(output_layer(states), tf.float32)
        logits = logits if temperature == 1 else logits / temperature
        losses = _cross_entropy(logits, rows, flat, smoothing)
    losses = tf.reshape(tf.where(real, losses, 0.0), tf.shape(labels))
    total = tf.reduce_sum(losses)
    return total if weights is None else tf.reduce_sum(weights[:, None] * losses), total


def _cross_entropy(
    logits: tf.Tensor, rows: tf.Tensor, labels: tf.Tensor, smoothing: float
) -> tf.Tensor:
    """Return each label's loss under its row of the logits. Several labels may share a row.

    TensorFlow's op is half as fast on a CPU and has no smoothing.
    """
    chosen = tf.stack([rows, labels], axis=1)

    @tf.custom_gradient
    def losses(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        probabilities, log_sum = _softmax_and_log_sum(logits)
        if smoothing:
            log_sum -= smoothing * tf.reduce_mean(logits, 1)

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            by_row = tf.math.unsorted_segment_sum(upstream, rows, tf.shape(logits)[0])
            excess = probabilities - smoothing / logits.shape[1] if smoothing else probabilities
            scaled = excess * by_row[:, None]
            return tf.tensor_scatter_nd_sub(scaled, chosen, (1 - smoothing) * upstream)

        return tf.gather(log_sum, rows) - (1 - smoothing) * tf.gather_nd(logits, chosen), gradient

    return losses(logits)


def _as_one_product(states: tf.Tensor, layer: TiedOutput) -> tuple[tf.Tensor, tf.Tensor]:
    """Return states and a matrix `[vocabulary, width]` whose product is the layer's logits."""
    matrix = tf.convert_to_tensor(layer.embedding.embeddings)
    if not layer.use_bias:
        return states, matrix
    with_ones = tf.pad(states, [[0, 0], [0, 1]], constant_values=1)
    return with_ones, tf.concat([matrix, layer.bias[:, None]], axis=1)


def _fused_cross_entropy(
    states: tf.Tensor, matrix: tf.Tensor, rows: tf.Tensor, labels: tf.Tensor, smoothing: float
) -> tf.Tensor:
    """Do the same as `_cross_entropy`, for logits that are the product of states and a matrix.

    The labels, the smoothing and the gradient's factors are all applied to those two, which are
    far smaller than the logits.
    """

    @tf.custom_gradient
    def log_sums(states: tf.Tensor, matrix: tf.Tensor) -> tuple[tf.Tensor, Callable]:
        probabilities, log_sum = _softmax_and_log_sum(tf.matmul(states, matrix, transpose_b=True))

        def gradient(upstream: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            by_row = tf.convert_to_tensor(upstream)[:, None]
            for_matrix = tf.matmul(probabilities, states * by_row, transpose_a=True)
            return (probabilities @ matrix) * by_row, for_matrix

        return log_sum, gradient

    wanted = (1 - smoothing) * tf.gather(matrix, labels) + smoothing * tf.reduce_mean(matrix, 0)
    wanted_logits = tf.reduce_sum(tf.gather(states, rows) * wanted, 1)
    return tf.gather(log_sums(states, matrix), rows) - wanted_logits


def _softmax_and_log_sum(logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Return the probabilities, and log(sum(exp(logits))) of each row."""
    probabilities = tf.nn.softmax(logits)
    # The log sum is any logit minus its log probability. Take the largest, whose probability
    # cannot underflow.
    return probabilities, tf.reduce_max(logits, 1) - tf.math.log(tf.reduce_max(probabilities, 1))
