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

    Returns:
        The weighted sum, which training minimises, and the unweighted sum, which it reports.
    """
    if weights is not None:
        weights = tf.repeat(weights, tf.shape(labels)[1])
    states, labels = tf.reshape(states, [-1, states.shape[-1]]), tf.reshape(labels, [-1])
    if skip_padding:
        real = tf.where(labels != PAD)
        states, labels = tf.gather_nd(states, real), tf.gather_nd(labels, real)
        weights = None if weights is None else tf.gather_nd(weights, real)
    logits = tf.cast(output_layer(states), tf.float32)
    if temperature != 1:
        logits /= temperature
    losses = tf.where(labels != PAD, _cross_entropy(logits, labels, smoothing), 0.0)
    total = tf.reduce_sum(losses)
    return total if weights is None else tf.reduce_sum(weights * losses), total


def _cross_entropy(logits: tf.Tensor, labels: tf.Tensor, smoothing: float) -> tf.Tensor:
    """Return each row's loss. TensorFlow's op is half as fast on a CPU and has no smoothing."""
    rows = tf.range(tf.shape(labels)[0])
    chosen = tf.stack([rows, tf.cast(labels, tf.int32)], axis=1)

    @tf.custom_gradient
    def losses(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        probabilities = tf.nn.softmax(logits)
        # log(sum(exp(logits))) is any logit minus its log probability. Take the largest,
        # whose probability cannot underflow.
        log_sum = tf.reduce_max(logits, 1) - tf.math.log(tf.reduce_max(probabilities, 1))
        wanted = (1 - smoothing) * tf.gather_nd(logits, chosen)
        if smoothing:
            wanted += smoothing * tf.reduce_mean(logits, 1)

        def gradient(upstream: tf.Tensor) -> tf.Tensor:
            excess = probabilities - smoothing / logits.shape[1] if smoothing else probabilities
            scaled = excess * upstream[:, None]
            return tf.tensor_scatter_nd_sub(scaled, chosen, (1 - smoothing) * upstream)

        return log_sum - wanted, gradient

    return losses(logits)
