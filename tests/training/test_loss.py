import keras
import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf.training.loss import summed_loss

LABELS = np.array([[4, 1, 3], [3, 0, 0]])


@pytest.mark.parametrize("skip_padding", [True, False])
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("spread", [1, 300])  # at 300, most probabilities underflow
def test_the_loss_and_its_gradient_are_smoothed_cross_entropy(skip_padding, smoothing, spread):
    logits = tf.constant(spread * np.random.default_rng(0).normal(size=(2, 3, 5)), tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(logits)
        output_layer = keras.layers.Identity()
        total, _ = summed_loss(logits, tf.constant(LABELS), output_layer, smoothing, skip_padding)
        loss = total / 4

    weights = (LABELS != 0)[..., None] / 4
    wanted = (1 - smoothing) * np.eye(5)[LABELS] + smoothing / 5
    exact = logits.numpy().astype(float)
    log_probs = exact - np.logaddexp.reduce(exact, axis=-1, keepdims=True)
    assert float(loss) == pytest.approx(-(weights * wanted * log_probs).sum(), rel=1e-5)
    expected = weights * (np.exp(log_probs) - wanted)
    np.testing.assert_allclose(tape.gradient(loss, logits), expected, atol=1e-6)


@pytest.mark.parametrize("skip_padding", [True, False])
def test_weights_and_temperature_agree_with_tensorflows_cross_entropy(skip_padding):
    logits = tf.constant(np.random.default_rng(0).normal(size=(2, 3, 5)), tf.float32)
    options = {"skip_padding": skip_padding, "weights": tf.constant([2.0, -0.5]), "temperature": 3}
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(logits)
        found = summed_loss(logits, tf.constant(LABELS), keras.layers.Identity(), **options)
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(LABELS, logits / 3) * (LABELS != 0)
        expected = tf.reduce_sum(losses * [[2.0], [-0.5]]), tf.reduce_sum(losses)
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    gradients = (tape.gradient(each[0], logits) for each in (found, expected))
    np.testing.assert_allclose(*gradients, atol=1e-6)


@pytest.mark.parametrize("skip_padding", [True, False])
def test_a_share_of_nothing_but_padding_has_no_loss_and_no_gradient(skip_padding):
    logits = tf.ones([2, 3, 5])
    with tf.GradientTape() as tape:
        tape.watch(logits)
        labels = tf.zeros([2, 3], tf.int32)
        total, _ = summed_loss(logits, labels, keras.layers.Identity(), 0.1, skip_padding)
    assert float(total) == 0
    np.testing.assert_array_equal(tape.gradient(total, logits), 0)
