"""The cross-entropy loss, summed over the tokens that are not padding."""

from collections.abc import Callable

import keras
import tensorflow as tf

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
    logits = tf.cast(output_layer(states), tf.float32)
    if temperature != 1:
        logits /= temperature
    losses = _cross_entropy(logits, rows, tf.reshape(labels, [-1]), smoothing)
    losses = tf.reshape(tf.where(real, losses, 0.0), tf.shape(labels))
    total = tf.reduce_sum(losses)
    return total if weights is None else tf.reduce_sum(weights[:, None] * losses), total


def _cross_entropy(
    logits: tf.Tensor, rows: tf.Tensor, labels: tf.Tensor, smoothing: float
) -> tf.Tensor:
    """Return each label's loss under its row of the logits. Several labels may share a row.

    TensorFlow's op is half as fast on a CPU and has no smoothing.
    """
    chosen = tf.stack([rows, tf.cast(labels, tf.int32)], axis=1)

    @tf.custom_gradient
    def losses(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        probabilities = tf.nn.softmax(logits)
        # log(sum(exp(logits))) is any logit minus its log probability. Take the largest,
        # whose probability cannot underflow.
        log_sum = tf.reduce_max(logits, 1) - tf.math.log(tf.reduce_max(probabilities, 1))
        if smoothing:
            log_sum -= smoothing * tf.reduce_mean(logits, 1)

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            by_row = tf.math.unsorted_segment_sum(upstream, rows, tf.shape(logits)[0])
            excess = probabilities - smoothing / logits.shape[1] if smoothing else probabilities
            scaled = excess * by_row[:, None]
            return tf.tensor_scatter_nd_sub(scaled, chosen, (1 - smoothing) * upstream)

        return tf.gather(log_sum, rows) - (1 - smoothing) * tf.gather_nd(logits, chosen), gradient

    return losses(logits)
