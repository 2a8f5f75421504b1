"""SmolVLM2's image encoder: a SigLIP tower without its pooling head, and the connector.

keras-hub's SigLIP layers compute the same. These work on matrices, a frame and a head at a time,
which keeps the 1,024 x 1,024 attention scores in the processor's cache.
"""

import math
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from msvdtr_tf.layers.frozen import FrozenWeights
from msvdtr_tf.models.smolvlm2.files import (
    BACKBONES,
    PUBLISHED,
    BaseFiles,
    PublishedConfig,
)
from msvdtr_tf.storage.tensors import Tensors, open_tensors
from msvdtr_tf.video.backbones.spec import BackboneSpec, on_the_hub

SIZE = 512  # the model describes smaller frames very badly
_PATCHES, _POSITIONS = "embeddings.patch_embedding", "embeddings.position_embedding"


class Tower(keras.layers.Layer):
    """Maps frames `[N, 512, 512, 3]` of 0 to 255 to their flattened tokens `[N, width]`."""

    def __init__(self, config: PublishedConfig, weights: Path) -> None:
        super().__init__(name="tower")
        self._config, self._frozen = config, FrozenWeights()
        with open_tensors(weights) as read:
            self._read_weights(read)
        self.built = True

    def _read_weights(self, read: Tensors) -> None:
        vision, shuffle = self._config.vision_config, self._config.scale_factor
        width, inner, patch = vision.hidden_size, vision.intermediate_size, vision.patch_size

        def add_with_bias(name: str, *shape: int) -> None:
            weight = read(f"model.vision_model.{name}.weight", shape)
            # PyTorch has outputs first, and a patch's channels before its rows and columns.
            weight = (
                weight.transpose(2, 3, 1, 0).reshape(-1, width) if name == _PATCHES else weight.T
            )
            self._frozen.add(name, np.ascontiguousarray(weight))
            self._frozen.add(f"{name}.bias", read(f"model.vision_model.{name}.bias", shape[:1]))

        add_with_bias(_PATCHES, width, 3, patch, patch)
        positions = (vision.image_size // patch) ** 2, width
        self._frozen.add(_POSITIONS, read(f"model.vision_model.{_POSITIONS}.weight", positions))
        for at in self._layer_names():
            for part in ("q", "k", "v", "out"):
                add_with_bias(f"{at}.self_attn.{part}_proj", width, width)
            add_with_bias(f"{at}.mlp.fc1", inner, width)
            add_with_bias(f"{at}.mlp.fc2", width, inner)
            add_with_bias(f"{at}.layer_norm1", width)
            add_with_bias(f"{at}.layer_norm2", width)
        add_with_bias("post_layernorm", width)
        shape = self._config.text_config.hidden_size, width * shuffle**2
        self._frozen.add(
            "connector", read("model.connector.modality_projection.proj.weight", shape).T
        )

    def _layer_names(self) -> list[str]:
        return [f"encoder.layers.{n}" for n in range(self._config.vision_config.num_hidden_layers)]

    def call(self, frames: tf.Tensor) -> tf.Tensor:
        row = tf.TensorSpec([self._config.feature_width])
        return tf.map_fn(self._describe, frames, fn_output_signature=row, parallel_iterations=1)

    def compute_output_shape(self, frames_shape: tuple[int, ...]) -> tuple[int, int]:
        return frames_shape[0], self._config.feature_width

    def _describe(self, frame: tf.Tensor) -> tf.Tensor:
        vision = self._config.vision_config
        patches = _join_squares(frame / 127.5 - 1, vision.patch_size)
        states = self._dense(_PATCHES, patches) + self._frozen[_POSITIONS].value
        for at in self._layer_names():
            states += self._attend(f"{at}.self_attn", self._normalize(f"{at}.layer_norm1", states))
            inner = self._dense(f"{at}.mlp.fc1", self._normalize(f"{at}.layer_norm2", states))
            states += self._dense(f"{at}.mlp.fc2", _gelu(inner))
        side = vision.image_size // vision.patch_size
        grid = tf.reshape(self._normalize("post_layernorm", states), [side, side, -1])
        tokens = _join_squares(grid, self._config.scale_factor)  # the "pixel shuffle"
        return tf.reshape(tokens @ self._frozen["connector"].value, [-1])

    def _attend(self, name: str, states: tf.Tensor) -> tf.Tensor:
        vision = self._config.vision_config
        heads = vision.num_attention_heads
        queries, keys, values = (self._dense(f"{name}.{part}_proj", states) for part in "qkv")
        queries *= (vision.hidden_size // heads) ** -0.5
        read: list[tf.Tensor] = []
        for q, k, v in zip(*(tf.split(x, heads, 1) for x in (queries, keys, values)), strict=True):
            with tf.control_dependencies(read[-1:]):
                read.append(tf.nn.softmax(tf.matmul(q, k, transpose_b=True)) @ v)
        return self._dense(f"{name}.out_proj", tf.concat(read, 1))

    def _dense(self, name: str, rows: tf.Tensor) -> tf.Tensor:
        # The extra axis keeps oneDNN from fusing product and bias. Its fused kernel is slower.
        product = tf.expand_dims(rows @ self._frozen[name].value, 0)
        return tf.squeeze(product + self._frozen[f"{name}.bias"].value, 0)

    def _normalize(self, name: str, rows: tf.Tensor) -> tf.Tensor:
        centred = rows - tf.reduce_mean(rows, 1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), 1, keepdims=True)
        scaled = centred * tf.math.rsqrt(variance + self._config.vision_config.layer_norm_eps)
        return tf.nn.bias_add(scaled * self._frozen[name].value, self._frozen[f"{name}.bias"].value)


def _gelu(x: tf.Tensor) -> tf.Tensor:
    """The tanh approximation of GELU, written with a sigmoid to take fewer passes."""
    slope = 2 * math.sqrt(2 / math.pi)
    return x * tf.sigmoid(x * (slope + slope * 0.044715 * tf.square(x)))


def _join_squares(grid: tf.Tensor, size: int) -> tf.Tensor:
    """Turn `[side, side, channels]` into one row for each square of `size` x `size` cells."""
    count, channels = grid.shape[0] // size, grid.shape[2]
    squares = tf.transpose(tf.reshape(grid, [count, size, count, size * channels]), [0, 2, 1, 3])
    return tf.reshape(squares, [count * count, size * size * channels])


def _build(frames: Any, weights: Path) -> Any:
    return Tower(BaseFiles.read(weights.parent).config, weights)(frames)


def _spec(model: str, width: int) -> BackboneSpec:
    return BackboneSpec(
        name=BACKBONES[model],
        size=SIZE,
        preprocessing="Lanczos, scaled to [-1, 1]",
        build=_build,
        weights=on_the_hub(PUBLISHED[model]),
        frames=1,
        width=width,
        lanczos=True,
        batch_size=1,
    )


SPEC_256M, SPEC_500M = _spec("smolvlm2-256m", 64 * 576), _spec("smolvlm2-500m", 64 * 960)
