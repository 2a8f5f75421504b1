"""The compiled training and validation steps, in full or mixed precision."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from msvdtr_tf.config import TrainingSettings
from msvdtr_tf.layers.dropout import hashed_masks
from msvdtr_tf.models.encoder_decoder import EncoderDecoder, Tensors
from msvdtr_tf.token_ids import PAD
from msvdtr_tf.training.distributed import sum_over_parts, sum_over_replicas
from msvdtr_tf.training.loss import summed_loss
from msvdtr_tf.training.optimizer import Optimizer

# Takes a batch, and returns two sums over its tokens: the loss to minimise and the one to report.
Loss = Callable[[Tensors], tuple[tf.Tensor, tf.Tensor]]
FIRST_SCALE = 2.0**15
STEPS_BEFORE_DOUBLING = 2000


class Steps:
    """Trains and validates a model on batches. Create it in the model's strategy scope."""

    def __init__(self, model: EncoderDecoder, settings: TrainingSettings) -> None:
        self._model, self._settings = model, settings
        packed = model.on_packed_targets() if settings.packing else None
        self._states = packed or model.without_output_layer()
        self._strategy = tf.distribute.get_strategy()
        self.gradient_step = GradientStep(model, settings)
        self.optimizer = self.gradient_step.optimizer
        specs = batch_specs(self._states)
        loss = partial(self._loss, training=True)
        self._train = self.gradient_step.compile(loss, specs, bool(settings.xla))
        self._validate = tf.function(
            self._validation_step, input_signature=[specs], autograph=False
        )

    @property
    def traces(self) -> int:
        return self._train.experimental_get_tracing_count()

    def train(self, batch: Tensors, rate: float, step: int) -> tuple[float, int]:
        """Update the weights. Returns the batch's summed loss and its number of real tokens."""
        loss, tokens = self._train(batch, tf.constant(rate, tf.float32), tf.constant(float(step)))
        return float(loss), int(tokens)

    def validate(self, batch: Tensors) -> tuple[float, int]:
        """Return the summed loss, with no dropout or smoothing, and the number of real tokens."""
        loss, tokens = self._validate(batch)
        return float(loss), int(tokens)

    def _validation_step(self, batch: Tensors) -> tuple[tf.Tensor, tf.Tensor]:
        def loss(part: Tensors) -> tf.Tensor:
            return self._loss(part, training=False)[1]

        def on_replica(share: Tensors) -> tf.Tensor:
            return sum_over_parts(loss, share, self._settings.accumulation, tf.TensorShape([]))

        return sum_over_replicas(self._strategy, on_replica, batch), count_tokens(batch)

    def _loss(self, batch: Tensors, training: bool) -> tuple[tf.Tensor, tf.Tensor]:
        inputs = {name: batch[name] for name in self._states.input}
        xla = bool(training and self._settings.xla)
        with hashed_masks(xla and bool(self._settings.packing)):
            states = self._states(inputs, training=training)
        return summed_loss(
            states,
            batch["labels"],
            self._model.output_layer,
            smoothing=self._settings.label_smoothing if training else 0.0,
            skip_padding=not xla,
            places=batch.get("places"),
        )


def batch_specs(model: keras.Model) -> dict[str, tf.TensorSpec]:
    specs = {name: tf.TensorSpec(x.shape, x.dtype) for name, x in model.input.items()}
    return {**specs, "labels": specs["targets"]}


def count_tokens(batch: Tensors) -> tf.Tensor:
    return tf.reduce_sum(tf.cast(batch["labels"] != PAD, tf.float32))


class GradientStep:
    """Computes and applies one batch's gradients. Create it in the model's strategy scope.

    Keras's `model.fit` is not used, because it fails under MultiWorkerMirroredStrategy and
    averages the loss over each replica's own tokens.
    """

    def __init__(self, model: EncoderDecoder, settings: TrainingSettings) -> None:
        self._model, self._settings = model, settings
        self._strategy = tf.distribute.get_strategy()
        self.optimizer = Optimizer(model.trainable_weights, settings)
        self.loss_scale = LossScale() if model.compute_dtype == "float16" else None

    @property
    def variables(self) -> list[tf.Variable]:
        return self.optimizer.variables + (self.loss_scale.variables if self.loss_scale else [])

    def restart(self) -> None:
        """Reset the optimiser's state, and keep the model's weights."""
        fresh = GradientStep(self._model, self._settings)
        for variable, start in zip(self.variables, fresh.variables, strict=True):
            variable.assign(start.numpy())

    def compile(self, loss: Loss, specs: Mapping[str, tf.TensorSpec], xla: bool) -> Any:
        """Return a `tf.function(batch, learning_rate, step_number)` that updates the weights.

        The function returns the loss to report and the number of tokens that are not padding.
        The loss is averaged over the whole batch, however it is split for devices or accumulation.
        """
        weights = self._model.trainable_weights
        shapes = (tf.TensorShape([]), [tf.TensorShape(weight.shape) for weight in weights])

        def differentiate(part: Tensors, divisor: tf.Tensor) -> tuple[tf.Tensor, list[tf.Tensor]]:
            with tf.GradientTape() as tape:
                total, reported = loss(part)
                mean = total / divisor
            return reported, [tf.convert_to_tensor(each) for each in tape.gradient(mean, weights)]

        # XLA gets the forward and backward pass alone; collectives must stay outside it.
        run = (
            tf.function(differentiate, jit_compile=True, autograph=False) if xla else differentiate
        )

        def take_step(batch: Tensors, rate: tf.Tensor, step: tf.Tensor) -> tuple[tf.Tensor, ...]:
            tokens = count_tokens(batch)

            def on_replica(share: Tensors) -> tf.Tensor:
                divisor = tokens / self.loss_scale.scale if self.loss_scale else tokens
                reported, gradients = sum_over_parts(
                    lambda part: run(part, divisor), share, self._settings.accumulation, shapes
                )
                self._apply(gradients, rate, step)
                return reported

            return sum_over_replicas(self._strategy, on_replica, batch), tokens

        number = tf.TensorSpec([], tf.float32)
        # XLA compiles each shape from this one trace. Further traces would cost time and memory.
        return tf.function(take_step, input_signature=[specs, number, number], autograph=False)

    def _apply(self, gradients: list[tf.Tensor], rate: tf.Tensor, step: tf.Tensor) -> None:
        if self._strategy.num_replicas_in_sync > 1:
            gradients = tf.distribute.get_replica_context().all_reduce("SUM", gradients)
        if self.loss_scale:
            self.loss_scale.apply(self.optimizer, gradients, rate, step)
        else:
            self.optimizer.apply(gradients, rate, step)


def in_precision(model: EncoderDecoder, precision: str) -> EncoderDecoder:
    """Return `model`, or a copy of it that has the Keras policy `precision`."""
    if model.dtype_policy.name == precision:
        return model
    twin = type(model).from_config({**model.get_config(), "dtype": precision})
    twin.copy_weights_from(model)
    return twin


class LossScale:
    """Multiplies the loss, so that small gradients do not vanish in float16.

    A step whose gradient overflows is skipped and halves the scale, which doubles again after a
    long run of good steps.
    """

    def __init__(self) -> None:
        self.scale = tf.Variable(FIRST_SCALE)
        self.good_steps = tf.Variable(0.0)
        self.skipped_steps = tf.Variable(0.0)

    @property
    def variables(self) -> list[tf.Variable]:
        return [self.scale, self.good_steps, self.skipped_steps]

    def apply(
        self, optimizer: Optimizer, scaled: Sequence[tf.Tensor], rate: tf.Tensor, step: tf.Tensor
    ) -> None:
        """Take a step with the gradients of the scaled loss, or skip it."""
        scale, good_steps, skipped_steps = (each.read_value() for each in self.variables)
        gradients = [gradient / scale for gradient in scaled]
        # At a scale of 1, scaling did not cause the overflow. Take the step, so that the loss
        # becomes NaN and training stops with an error.
        good = tf.math.is_finite(tf.linalg.global_norm(gradients)) | (scale <= 1)
        tf.cond(good, lambda: optimizer.apply(gradients, rate, step - skipped_steps), lambda: None)
        doubles = good_steps + 1 >= STEPS_BEFORE_DOUBLING
        self.scale.assign(tf.where(good, tf.where(doubles, 2 * scale, scale), scale / 2))
        self.good_steps.assign(tf.where(good & ~doubles, good_steps + 1, 0.0))
        self.skipped_steps.assign(tf.where(good, skipped_steps, skipped_steps + 1))
