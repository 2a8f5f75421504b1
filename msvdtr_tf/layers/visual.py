"""Layers that prepare frame features and combine them with text."""

from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
from keras import ops

from msvdtr_tf.layers.core import Projection, Shape, Tensor, masked_max, masked_mean


@keras.saving.register_keras_serializable("msvdtr_tf")
class FrameMask(keras.layers.Layer):
    """Computes a mask that is false for padding, which is the rows of zeros at a clip's end.

    A clip's first frame always counts as real.

    Shapes: `[batch, frames, width]` to booleans `[batch, frames]`.

    Args:
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    >>> frames = ops.array([[[1.0], [0.0], [2.0], [0.0]]])
    >>> ops.convert_to_numpy(FrameMask()(frames)).tolist()
    [[True, True, True, False]]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.autocast = False  # half precision would round a faint frame to padding

    def call(self, frames: Tensor) -> Tensor:
        positions = ops.arange(ops.shape(frames)[1], dtype="int32")
        filled = ops.cast(ops.any(ops.not_equal(frames, 0), axis=-1), "int32")
        return ops.less_equal(positions, ops.max(filled * positions, axis=1, keepdims=True))

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> None:
        return None

    def compute_output_spec(self, frames: Tensor) -> Tensor:
        return keras.KerasTensor(self.compute_output_shape(frames.shape), dtype="bool")

    def compute_output_shape(self, frames_shape: Shape) -> Shape:
        return tuple(frames_shape[:2])


@keras.saving.register_keras_serializable("msvdtr_tf")
class FeatureScaling(keras.layers.Layer):
    """Standardises each feature, then scales each frame to a mean square of one.

    The same learning rate then suits the features of any image model. Call `adapt` before training.

    Shapes: `[..., width]`, unchanged.

    Args:
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    >>> scaling = FeatureScaling()
    >>> scaling.adapt([np.array([[1.0, 10.0], [3.0, 12.0]])])
    >>> ops.convert_to_numpy(scaling(ops.array([[3.0, 10.0]]))).round(3).tolist()
    [[1.0, -1.0]]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.autocast = False  # raw features may not fit half precision until they are scaled

    def build(self, frames_shape: Shape) -> None:
        fixed = {"shape": (frames_shape[-1],), "trainable": False, "autocast": False}
        self.mean = self.add_weight(name="mean", initializer="zeros", **fixed)
        self.deviation = self.add_weight(name="deviation", initializer="ones", **fixed)

    def adapt(self, clips: Iterable[np.ndarray]) -> None:
        """Compute each feature's mean and deviation in one pass over the training clips.

        Args:
            clips: Arrays `[..., width]`, without padding.

        Raises:
            ValueError: There are no frames.
        """
        count, total, squares = 0, np.zeros(1), np.zeros(1)
        for clip in clips:
            frames = np.asarray(clip, np.float64).reshape(-1, np.shape(clip)[-1])
            count += len(frames)
            total, squares = total + frames.sum(0), squares + np.square(frames).sum(0)
        if not count:
            raise ValueError("FeatureScaling.adapt needs at least one frame.")
        mean = total / count
        variance = np.maximum(squares / count - mean**2, 0)
        if not self.built:
            self.build(mean.shape)
        self.mean.assign(mean)
        # Adding the mean variance keeps a nearly constant feature's noise from being amplified.
        self.deviation.assign(np.sqrt(variance + (variance.mean() or 1.0)))

    def call(self, frames: Tensor) -> Tensor:
        scaled = (ops.cast(frames, self.variable_dtype) - self.mean) / self.deviation
        scaled *= ops.rsqrt(ops.mean(ops.square(scaled), axis=-1, keepdims=True) + 1e-6)
        return ops.cast(scaled, self.compute_dtype)

    def compute_output_shape(self, frames_shape: Shape) -> Shape:
        return frames_shape


@keras.saving.register_keras_serializable("msvdtr_tf")
class GatedFusion(keras.layers.Layer):
    """Adds a clip's mean features to each word, weighted by a learned gate (Wu et al., 2021).

        v = W mean(frames) + b;  output = text + sigmoid(G [text; v] + c) * v

    Shapes: `text` `[batch, length, width]`, unchanged; `frames` `[batch, frames, any]`;
    `frames_mask` `[batch, frames]`.

    Args:
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    >>> tuple(GatedFusion()(ops.ones((2, 5, 8)), ops.ones((2, 30, 16))).shape)
    (2, 5, 8)
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, text_shape: Shape, frames_shape: Shape) -> None:
        width, policy = text_shape[-1], self.dtype_policy
        self.project = Projection(width, dtype=policy, name="project")
        self.project.build((None, frames_shape[-1]))
        # G in two halves, so that the clip's half is computed once and not for each word.
        self.text_gate = Projection(width, dtype=policy, name="text_gate")
        self.text_gate.build((None, width))
        self.video_gate = Projection(width, use_bias=False, dtype=policy, name="video_gate")
        self.video_gate.build((None, width))

    def call(self, text: Tensor, frames: Tensor, frames_mask: Tensor | None = None) -> Tensor:
        video = ops.expand_dims(self.project(masked_mean(frames, frames_mask)), 1)
        return text + ops.sigmoid(self.text_gate(text) + self.video_gate(video)) * video

    def compute_output_shape(self, text_shape: Shape) -> Shape:
        return text_shape


@keras.saving.register_keras_serializable("msvdtr_tf")
class VisualInitialization(keras.layers.Layer):
    """Computes the first states of an encoder and a decoder from a clip.

    Each is `tanh(W max(frames) + b)`. They share `W`, and each has its own `b`.

    Shapes: `frames` `[batch, frames, width]` and `mask` `[batch, frames]` to two `[batch, units]`.

    Args:
        units: The width of each state.
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    >>> encoder_state, decoder_state = VisualInitialization(4)(ops.ones((2, 30, 16)))
    >>> tuple(decoder_state.shape)
    (2, 4)
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.project = Projection(units, use_bias=False, dtype=self.dtype_policy, name="project")

    def build(self, frames_shape: Shape) -> None:
        self.project.build((None, frames_shape[-1]))
        self.encoder_bias = self.add_weight((self.units,), "zeros", name="encoder_bias")
        self.decoder_bias = self.add_weight((self.units,), "zeros", name="decoder_bias")

    def call(self, frames: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        projected = self.project(masked_max(frames, mask))
        return ops.tanh(projected + self.encoder_bias), ops.tanh(projected + self.decoder_bias)

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> None:
        return None

    def compute_output_shape(self, frames_shape: Shape) -> tuple[Shape, Shape]:
        return (frames_shape[0], self.units), (frames_shape[0], self.units)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}
