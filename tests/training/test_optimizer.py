import keras
import numpy as np
import pytest
import tensorflow as tf

from msvdtr_tf.config import TrainingSettings
from msvdtr_tf.training.optimizer import Optimizer, is_hidden_matrix
from tests.tiny_models import tiny_model


def test_adam_with_global_clipping_l2_and_averaging_follows_its_equations():
    random = np.random.default_rng(0)
    values = [random.normal(size=(3, 2)), random.normal(size=(2, 6))]
    weights = [
        keras.Variable(value.astype("float32"), name=name)
        for value, name in zip(values, ["kernel", "bias"], strict=True)  # a GRU's bias has 2 rows
    ]
    settings = TrainingSettings(clip_norm=1, l2=0.5, average_decay=0.22, adam_beta_2=0.98)
    optimizer = Optimizer(weights, settings)
    means, squares, averages = [0, 0], [0, 0], list(values)
    for step, decay in zip([1, 2, 3], [2 / 11, 0.22, 0.22], strict=True):
        gradients = [random.normal(size=value.shape) * step for value in values]
        as_tensors = [tf.constant(gradient, tf.float32) for gradient in gradients]
        optimizer.apply(as_tensors, tf.constant(0.1), tf.constant(float(step)))
        norm = np.sqrt(sum(np.sum(gradient**2) for gradient in gradients))
        for index, l2 in enumerate([0.5, 0]):
            gradient = gradients[index] / norm + l2 * values[index]
            means[index] = 0.9 * means[index] + 0.1 * gradient
            squares[index] = 0.98 * squares[index] + 0.02 * gradient**2
            direction = means[index] / (1 - 0.9**step) / np.sqrt(squares[index] / (1 - 0.98**step))
            values[index] = values[index] - 0.1 * direction
            averages[index] = decay * averages[index] + (1 - decay) * values[index]
    with optimizer.averaged_weights():
        for weight, average in zip(weights, averages, strict=True):
            np.testing.assert_allclose(weight.numpy(), average, atol=1e-4)
    for weight, value in zip(weights, values, strict=True):
        np.testing.assert_allclose(weight.numpy(), value, atol=1e-4)


@pytest.mark.parametrize("shape", [(3, 7), (7, 3)])
def test_muon_with_weight_decay_follows_its_equations(shape):
    random = np.random.default_rng(0)
    value, momentum = random.normal(size=shape), 0
    weight = keras.Variable(value.astype("float32"), name="kernel")
    optimizer = Optimizer([weight], TrainingSettings(optimizer="muon", weight_decay=0.5))
    for step in (1.0, 2.0, 3.0):
        gradient = random.normal(size=shape)
        optimizer.apply([tf.constant(gradient, tf.float32)], tf.constant(0.1), tf.constant(step))
        momentum = 0.95 * momentum + gradient
        left, singular, right = np.linalg.svd(gradient + 0.95 * momentum, full_matrices=False)
        singular /= np.linalg.norm(singular)
        for _ in range(5):
            singular = 3.4445 * singular - 4.775 * singular**3 + 2.0315 * singular**5
        assert np.all((singular > 0.65) & (singular < 1.25))
        value = value * (1 - 0.1 * 0.5) - 0.1 * 0.2 * 7**0.5 * (left * singular) @ right
        np.testing.assert_allclose(weight.numpy(), value, atol=1e-4)


def test_muon_leaves_biases_and_the_matrices_of_words_to_adam():
    model = tiny_model("lstm-captioner")
    chosen = [weight for weight in model.trainable_weights if is_hidden_matrix(weight)]
    cells = (model.encoder.cell, model.decoder.cell)
    wanted = [weight for cell in cells for weight in (cell.kernel, cell.recurrent_kernel)]
    assert set(map(id, chosen)) == set(map(id, wanted))
    assert not is_hidden_matrix(keras.Variable(np.ones((8, 2, 4)), name="kernel"))
