"""SmolVLM2's image encoder: a SigLIP tower without its pooling head, and the connector."""

from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

from msvdtr_tf.layers.core import Shape
from msvdtr_tf.models.sharing import shared_tensor
from msvdtr_tf.models.siglip.towers import PatchEncoder, join_squares
from msvdtr_tf.models.smolvlm2.files import (
    BACKBONES,
    PUBLISHED,
    BaseFiles,
    PublishedConfig,
)
from msvdtr_tf.storage.tensors import Tensors, open_tensors
from msvdtr_tf.video.backbones.spec import BackboneSpec, on_the_hub

SIZE = 512  # the model describes smaller frames very badly


class Tower(PatchEncoder):
    """Maps frames `[N, 512, 512, 3]` of 0 to 255 to their flattened tokens `[N, width]`."""

    def __init__(self, config: PublishedConfig, read: Tensors, precision: str) -> None:
        super().__init__(config.vision_config, read, "model.vision_model", precision)
        self._config = config
        joined = config.vision_config.hidden_size * config.scale_factor**2
        shape = config.text_config.hidden_size, joined
        connector = read("model.connector.modality_projection.proj.weight", shape)
        self._frozen.add("connector", shared_tensor(connector))

    def call(self, frames: tf.Tensor) -> tf.Tensor:
        row = tf.TensorSpec([self._config.feature_width])
        return tf.map_fn(self._describe, frames, fn_output_signature=row, parallel_iterations=1)

    def compute_output_shape(self, frames_shape: Shape) -> Shape:
        return frames_shape[0], self._config.feature_width

    def _describe(self, frame: tf.Tensor) -> tf.Tensor:
        side = SIZE // self._patch
        grid = tf.reshape(self._encode_patches(frame[None]), [1, side, side, -1])
        tokens = join_squares(grid, self._config.scale_factor)  # the "pixel shuffle"
        connector = self._frozen["connector"].value
        return tf.reshape(tf.matmul(tokens, connector, transpose_b=True), [-1])

    def _attend(
        self, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, count: int
    ) -> tf.Tensor:
        """Take a head at a time, which keeps its 1,024 x 1,024 scores in the processor's cache."""
        heads = self._sizes.num_attention_heads
        queries *= (self._sizes.hidden_size // heads) ** -0.5
        read: list[tf.Tensor] = []
        for q, k, v in zip(*(tf.split(x, heads, 1) for x in (queries, keys, values)), strict=True):
            with tf.control_dependencies(read[-1:]):
                read.append(tf.nn.softmax(tf.matmul(q, k, transpose_b=True)) @ v)
        return tf.concat(read, 1)


def _build(frames: Any, weights: Path, precision: str = "float32") -> Any:
    config = BaseFiles.read(weights.parent).config
    with open_tensors(weights) as read:
        return Tower(config, read, precision)(frames)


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
        build_in_bfloat16=partial(_build, precision="bfloat16"),
    )


SPEC_256M, SPEC_500M = _spec("smolvlm2-256m", 64 * 576), _spec("smolvlm2-500m", 64 * 960)
