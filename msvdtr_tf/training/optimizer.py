"""The optimisers, Adam and Muon, and the learning rate schedules.

Keras's optimisers are not used. They make several passes over each weight, and on several
devices they clip each device's share of the gradient instead of the total.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import keras
import tensorflow as tf

from msvdtr_tf.config import TrainingSettings

BETA_1 = 0.9
EPSILON = 1e-8
MOMENTUM = 0.95
# Muon's Newton-Schulz coefficients. Five rounds bring singular values of about 0.002 or more to
# between 0.7 and 1.2.
LINEAR, CUBIC, QUINTIC = 3.4445, -4.7750, 2.0315
ROUNDS = 5
# About the root mean square of Adam's updates, so one rate serves both (Liu et al., 2025).
UPDATE_SIZE = 0.2


class Optimizer:
    """Adam or Muon, with clipping, weight decay and an optional moving average of the weights."""

    def __init__(self, weights: Sequence[keras.Variable], settings: TrainingSettings) -> None:
        self._settings = settings
        self._weights = [weight.value for weight in weights]
        self._decays = [len(weight.shape) > 1 and "bias" not in weight.name for weight in weights]
        self._by_muon = [settings.optimizer == "muon" and is_hidden_matrix(w) for w in weights]
        self._means = [tf.Variable(tf.zeros(weight.shape)) for weight in weights]
        self._squares = [
            tf.Variable(tf.zeros(() if by_muon else weight.shape))
            for weight, by_muon in zip(weights, self._by_muon, strict=True)
        ]
        averaged = weights if settings.average_decay else []
        self._averages = [tf.Variable(weight.numpy()) for weight in averaged]

    @property
    def variables(self) -> list[tf.Variable]:
        return [*self._means, *self._squares, *self._averages]

    def apply(self, gradients: Sequence[tf.Tensor], rate: tf.Tensor, step: tf.Tensor) -> None:
        """Take step number `step`, counted from 1, on this replica's copy of the weights."""
        settings = self._settings
        if settings.clip_norm:
            gradients, _ = tf.clip_by_global_norm(gradients, settings.clip_norm)
        powers = {"beta1_power": BETA_1**step, "beta2_power": settings.adam_beta_2**step}
        for index, (gradient, weight) in enumerate(zip(gradients, self._weights, strict=True)):
            if self._decays[index] and settings.l2:
                gradient += settings.l2 * weight
            if self._decays[index] and settings.weight_decay:
                _descend(weight, rate * settings.weight_decay, weight)
            if self._by_muon[index]:
                _descend(weight, rate, muon_update(gradient, self._means[index]))
                continue
            tf.raw_ops.ResourceApplyAdam(
                var=weight.handle,
                m=self._means[index].handle,
                v=self._squares[index].handle,
                lr=rate,
                beta1=BETA_1,
                beta2=settings.adam_beta_2,
                epsilon=EPSILON,
                grad=gradient,
                **powers,
            )
        # The decay starts low, so that the initial random weights soon leave the average.
        pull = 1 - tf.minimum(settings.average_decay, (1 + step) / (10 + step))
        for average, weight in zip(self._averages, self._weights, strict=False):
            _descend(average, pull, average - weight)

    @contextmanager
    def averaged_weights(self) -> Iterator[None]:
        """Use the moving average as the model's weights inside this block, if there is one."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    def _swap(self) -> None:
        for average, weight in zip(self._averages, self._weights, strict=False):
            current = weight.numpy()
            weight.assign(average.numpy())
            average.assign(current)


def _descend(variable: tf.Variable, rate: tf.Tensor, direction: tf.Tensor) -> None:
    tf.raw_ops.ResourceApplyGradientDescent(var=variable.handle, alpha=rate, delta=direction)


def is_hidden_matrix(weight: keras.Variable) -> bool:
    """Return whether Muon updates a weight. Adam updates biases, embeddings and the output."""
    is_matrix = weight.name.endswith("kernel") and len(weight.shape) == 2
    return is_matrix and not weight.path.endswith("output/kernel")


def muon_update(gradient: tf.Tensor, momentum: tf.Variable) -> tf.Tensor:
    """Add a gradient to its Nesterov momentum, and return the direction to descend in."""
    velocity = MOMENTUM * momentum + gradient
    tf.raw_ops.AssignVariableOp(resource=momentum.handle, value=velocity)  # this replica's copy
    return UPDATE_SIZE * max(gradient.shape) ** 0.5 * orthogonalize(gradient + MOMENTUM * velocity)


def orthogonalize(matrix: tf.Tensor) -> tf.Tensor:
    """Keep the singular vectors and even out the singular values, by Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:  # the Gram matrix of the shorter side is cheaper
        return tf.transpose(orthogonalize(tf.transpose(matrix)))
    matrix /= tf.norm(matrix) + 1e-12
    for _ in range(ROUNDS):
        gram = tf.matmul(matrix, matrix, transpose_b=True)
        matrix = LINEAR * matrix + (CUBIC * gram + QUINTIC * gram @ gram) @ matrix
    return matrix


def learning_rate(settings: TrainingSettings, step: int, done: float, plateaus: int) -> float:
    """Return the learning rate for step number `step`, counted from 1.

    `done` is the fraction of training that is complete, and `plateaus` counts how often validation
    has stalled. Every schedule rises linearly during the warm-up.
    """
    warmup = max(settings.warmup_steps, 1)
    decay = {
        "constant": 1.0,
        "plateau": settings.plateau_factor**plateaus,
        "inverse-sqrt": math.sqrt(warmup / max(step, warmup)),
        "cosine": (1 + math.cos(math.pi * done)) / 2,
    }[settings.schedule]
    return settings.learning_rate * min(1.0, step / warmup) * decay
