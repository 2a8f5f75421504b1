"""SigLIP's two towers, each a Transformer encoder with frozen weights.

States stay 2-D, with a row for each token of a batch, because products of matrices are the fastest.
"""

import math
from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from msvdtr_tf.layers.core import Shape
from msvdtr_tf.layers.frozen import STACKED, FrozenWeights
from msvdtr_tf.models.sharing import shared_tensor
from msvdtr_tf.models.siglip.files import TextConfig, TowerConfig, VisionConfig
from msvdtr_tf.storage.tensors import Tensors

Weights = Mapping[str, tf.Tensor]
_PATCHES, _POSITIONS = "embeddings.patch_embedding", "embeddings.position_embedding"


class Encoder(keras.layers.Layer):
    """The pre-norm layers that every tower has.

    Args:
        config: The sizes.
        read: The open weights file.
        prefix: What the names of this tower's tensors begin with.
        length: The number of tokens in each input.
        precision: `float32` or `bfloat16`, for attention and the feed-forward networks. The states
            between them, their normalisation and the result are always float32.
    """

    def __init__(
        self, config: TowerConfig, read: Tensors, prefix: str, length: int, precision: str
    ) -> None:
        super().__init__(name=prefix.rpartition(".")[2], dtype="float32")
        self._sizes, self._prefix, self._length = config, prefix, length
        self._precision, self._frozen = precision, FrozenWeights()
        width = config.hidden_size
        self._frozen.add(_POSITIONS, read(f"{prefix}.{_POSITIONS}.weight", (length, width)))
        attention = {f"self_attn.{part}_proj": (width, width) for part in ("q", "k", "v", "out")}
        norms = {"layer_norm1": (width,), "layer_norm2": (width,)}
        for name, shape in {**attention, **self._mlp_shapes(), **norms}.items():
            for part, sizes in (f"{name}.weight", shape), (f"{name}.bias", shape[:1]):
                pattern = f"{prefix}.encoder.layers.{{}}.{part}"
                stack = shared_tensor(read.by_layer(pattern, config.num_hidden_layers, sizes))
                self._frozen.add(STACKED + part, stack, "float32" if name in norms else precision)
        # A graph that has one function for all layers is ready several times sooner.
        shared = {"autograph": False, "experimental_attributes": {"_noinline": True}}
        self._layer = tf.function(self._apply_layer, **shared)
        self.built = True

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape[0], self._sizes.hidden_size

    def _load(self, read: Tensors, name: str, *shape: int) -> None:
        """Load a weight of PyTorch's `shape`, which has the outputs first, and its bias."""
        weight = read(f"{self._prefix}.{name}.weight", shape)
        if name == _PATCHES:  # PyTorch has a patch's channels before its rows and columns
            weight = weight.transpose(0, 2, 3, 1).reshape(shape[0], -1)
        self._keep(name, weight, read(f"{self._prefix}.{name}.bias", shape[:1]))

    def _mlp_shapes(self) -> dict[str, tuple[int, ...]]:
        width, inner = self._sizes.hidden_size, self._sizes.intermediate_size
        return {"mlp.fc1": (inner, width), "mlp.fc2": (width, inner)}

    def _keep(self, name: str, weight: np.ndarray, bias: np.ndarray) -> None:
        self._frozen.add(f"{name}.weight", weight)
        self._frozen.add(f"{name}.bias", bias)

    def _encode(self, embedded: tf.Tensor, only_last: bool = False) -> tf.Tensor:
        """Add the positions to tokens `[N * length, width]`, and apply all layers.

        With `only_last`, the result has just the last token of each input.
        """
        states = self._by_input(embedded) + self._frozen[_POSITIONS].value
        states = tf.reshape(states, [-1, self._sizes.hidden_size])
        *earlier, last = self._frozen.by_layer()
        for weights in earlier:
            states = self._layer(weights, states, self._length)
        return self._layer(last, states, 1 if only_last else self._length)

    def _apply_layer(self, weights: Weights, states: tf.Tensor, count: int) -> tf.Tensor:
        """Compute one layer's output for the last `count` tokens of each input."""
        normed = tf.cast(self._normalize(weights, "layer_norm1", states), self._precision)
        keys, values = (_dense(weights, f"self_attn.{part}_proj", normed) for part in "kv")
        if count < self._length:
            states, normed = (
                tf.reshape(self._by_input(rows)[:, -count:], [-1, self._sizes.hidden_size])
                for rows in (states, normed)
            )
        seen = self._attend(_dense(weights, "self_attn.q_proj", normed), keys, values, count)
        states += tf.cast(_dense(weights, "self_attn.out_proj", seen), tf.float32)
        normed = tf.cast(self._normalize(weights, "layer_norm2", states), self._precision)
        return states + tf.cast(_mlp(weights, normed), tf.float32)

    def _by_input(self, rows: tf.Tensor) -> tf.Tensor:
        return tf.reshape(rows, [-1, self._length, self._sizes.hidden_size])

    def _attend(
        self, queries: tf.Tensor, keys: tf.Tensor, values: tf.Tensor, count: int
    ) -> tf.Tensor:
        """Let each input's `count` queries read its tokens."""
        heads = self._sizes.num_attention_heads
        depth = self._sizes.hidden_size // heads

        def by_head(rows: tf.Tensor, length: int) -> tf.Tensor:
            return tf.transpose(tf.reshape(rows, [-1, length, heads, depth]), [0, 2, 1, 3])

        queries = by_head(queries * depth**-0.5, count)
        scores = tf.matmul(queries, by_head(keys, self._length), transpose_b=True)
        seen = tf.nn.softmax(scores) @ by_head(values, self._length)
        return tf.reshape(tf.transpose(seen, [0, 2, 1, 3]), [-1, heads * depth])

    def _normalize(self, weights: Weights, name: str, rows: tf.Tensor) -> tf.Tensor:
        centred = rows - tf.reduce_mean(rows, 1, keepdims=True)
        variance = tf.reduce_mean(tf.square(centred), 1, keepdims=True)
        scaled = centred * tf.math.rsqrt(variance + self._sizes.layer_norm_eps)
        return tf.nn.bias_add(scaled * weights[f"{name}.weight"], weights[f"{name}.bias"])


class PatchEncoder(Encoder):
    """An encoder that reads a square picture as a grid of patches."""

    def __init__(self, config: VisionConfig, read: Tensors, prefix: str, precision: str) -> None:
        patches = (config.image_size // config.patch_size) ** 2
        super().__init__(config, read, prefix, patches, precision)
        self._patch = config.patch_size
        self._load(read, _PATCHES, config.hidden_size, 3, self._patch, self._patch)
        self._load(read, "post_layernorm", config.hidden_size)

    def _encode_patches(self, frames: tf.Tensor) -> tf.Tensor:
        patches = join_squares(frames / 127.5 - 1, self._patch)
        weights = self._frozen.named(_PATCHES, "post_layernorm")
        states = self._encode(_dense(weights, _PATCHES, patches))
        return self._normalize(weights, "post_layernorm", states)


class PictureTower(PatchEncoder):
    """Maps frames `[N, size, size, 3]` of 0 to 255 to `[N, width]`, pooled by a learned query."""

    def __init__(self, config: VisionConfig, read: Tensors, precision: str = "float32") -> None:
        super().__init__(config, read, "vision_model", precision)
        width, head = config.hidden_size, "vision_model.head"
        self._frozen.add("head.probe", read(f"{head}.probe", (1, 1, width))[0])
        weights = np.split(read(f"{head}.attention.in_proj_weight", (3 * width, width)), 3)
        biases = np.split(read(f"{head}.attention.in_proj_bias", (3 * width,)), 3)
        for part, weight, bias in zip("qkv", weights, biases, strict=True):
            self._keep(f"head.{part}", weight, bias)
        self._load(read, "head.attention.out_proj", width, width)
        self._load(read, "head.layernorm", width)
        for name, shape in self._mlp_shapes().items():
            self._load(read, f"head.{name}", *shape)

    def call(self, frames: tf.Tensor) -> tf.Tensor:
        states = self._encode_patches(frames)
        head = {name.removeprefix("head."): w for name, w in self._frozen.named("head.").items()}
        probe = _dense(head, "q", head["probe"])
        seen = self._attend(probe, _dense(head, "k", states), _dense(head, "v", states), 1)
        pooled = _dense(head, "attention.out_proj", seen)
        return pooled + _mlp(head, self._normalize(head, "layernorm", pooled))


class TextTower(Encoder):
    """Maps ids `[N, 64]` to `[N, width]`. It was trained to read the padding, so has no mask."""

    def __init__(self, config: TextConfig, read: Tensors, precision: str = "float32") -> None:
        super().__init__(config, read, "text_model", config.max_position_embeddings, precision)
        width = config.hidden_size
        table = read("text_model.embeddings.token_embedding.weight", (config.vocab_size, width))
        self._frozen.add("tokens", shared_tensor(table))
        self._load(read, "final_layer_norm", width)
        self._load(read, "head", width, width)

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        embedded = tf.gather(self._frozen["tokens"].value, tf.reshape(ids, [-1]))
        last = self._encode(embedded, only_last=True)
        weights = self._frozen.named("final_layer_norm", "head")
        return _dense(weights, "head", self._normalize(weights, "final_layer_norm", last))


def join_squares(grids: tf.Tensor, size: int) -> tf.Tensor:
    """Turn `[N, side, side, channels]` into one row for each square of `size` x `size` cells."""
    count, channels = grids.shape[1] // size, grids.shape[3]
    squares = tf.transpose(tf.reshape(grids, [-1, size, count, size * channels]), [0, 2, 1, 3])
    return tf.reshape(squares, [-1, size * size * channels])


def _mlp(weights: Weights, rows: tf.Tensor) -> tf.Tensor:
    return _dense(weights, "mlp.fc2", _gelu(_dense(weights, "mlp.fc1", rows)))


def _dense(weights: Weights, name: str, rows: tf.Tensor) -> tf.Tensor:
    product = tf.matmul(rows, weights[f"{name}.weight"], transpose_b=True)
    if rows.dtype == tf.bfloat16:
        return tf.nn.bias_add(product, weights[f"{name}.bias"])
    # The extra axis keeps oneDNN from fusing product and bias, which is slower in float32.
    return tf.squeeze(tf.expand_dims(product, 0) + weights[f"{name}.bias"], 0)


def _gelu(x: tf.Tensor) -> tf.Tensor:
    """The tanh approximation of GELU."""
    if x.dtype == tf.bfloat16:
        return tf.nn.gelu(x, approximate=True)  # oneDNN fuses this form with the product
    # With a sigmoid, it takes fewer passes.
    slope = 2 * math.sqrt(2 / math.pi)
    return x * tf.sigmoid(x * (slope + slope * 0.044715 * tf.square(x)))
