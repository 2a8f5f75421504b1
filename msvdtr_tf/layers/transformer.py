"""Transformer encoder and decoder blocks, and sinusoidal position encodings."""

from typing import Any

import keras
import numpy as np
from keras import ops

from msvdtr_tf.layers.attention import DotProductAttention
from msvdtr_tf.layers.core import Projection, Shape, Tensor
from msvdtr_tf.layers.dropout import Dropout
from msvdtr_tf.layers.prefix_packing import Packing

KeysAndValues = tuple[Tensor, Tensor]


@keras.saving.register_keras_serializable("msvdtr_tf")
class SinusoidalPositions(keras.layers.Layer):
    """Multiplies its input by `scale` and adds position encodings: sines, then cosines.

    Shapes: `[batch, length, width]`, unchanged. `start` is the first position, for decoding.

    Args:
        scale: The factor for the input.
        endpoint: Whether the frequencies fall from 1 all the way to 1/10,000, as in tensor2tensor,
            or stop one step short of that, as in Marian.
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    >>> ops.convert_to_numpy(SinusoidalPositions()(ops.zeros((1, 1, 4)))).tolist()
    [[[0.0, 0.0, 1.0, 1.0]]]
    """

    def __init__(self, scale: float = 1.0, endpoint: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale, self.endpoint = scale, endpoint
        self.supports_masking = True

    def call(self, inputs: Tensor, start: Tensor = 0) -> Tensor:
        width = inputs.shape[-1]
        pairs = (width + 1) // 2
        frequencies = np.geomspace(1, 1e-4, pairs, self.endpoint, dtype=np.float32)
        positions = ops.arange(ops.shape(inputs)[1], dtype="int32") + start
        angles = ops.outer(ops.cast(positions, "float32"), frequencies)
        signals = ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=-1)[:, :width]
        return inputs * self.scale + ops.cast(signals, self.compute_dtype)

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "scale": self.scale, "endpoint": self.endpoint}


class TransformerBlock(keras.layers.Layer):
    """What encoder and decoder blocks share: residual wiring and the feed-forward network."""

    def __init__(
        self,
        heads: int,
        feed_forward: int,
        dropout: float = 0.0,
        norm_first: bool = True,
        attention_bias: bool = True,
        activation: str = "relu",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.heads, self.feed_forward, self.dropout = heads, feed_forward, dropout
        self.norm_first, self.attention_bias = norm_first, attention_bias
        self.activation = activation
        self.supports_masking = True
        self.drop = Dropout(dropout, dtype=self.dtype_policy, name="dropout")

    def _build_attention(
        self, name: str, query_shape: Shape, memory_shape: Shape, causal: bool = False
    ) -> DotProductAttention:
        attention = DotProductAttention(
            self.heads, causal, self.attention_bias, dtype=self.dtype_policy, name=name
        )
        attention.build(query_shape, memory_shape)
        return attention

    def _build_norm(self, name: str, shape: Shape) -> keras.layers.Layer:
        norm = keras.layers.LayerNormalization(epsilon=1e-5, dtype=self.dtype_policy, name=name)
        norm.build(shape)
        return norm

    def _build_feed_forward(self, shape: Shape) -> None:
        policy = self.dtype_policy
        self.expand = Projection(
            self.feed_forward, activation=self.activation, dtype=policy, name="expand"
        )
        self.expand.build(shape)
        self.contract = Projection(shape[-1], dtype=policy, name="contract")
        self.contract.build((*shape[:-1], self.feed_forward))
        self.feed_forward_norm = self._build_norm("feed_forward_norm", shape)

    def _enter(self, norm: keras.layers.Layer, states: Tensor) -> Tensor:
        return norm(states) if self.norm_first else states

    def _leave(
        self, norm: keras.layers.Layer, states: Tensor, update: Tensor, training: bool = False
    ) -> Tensor:
        states = states + self.drop(update, training=training)
        return states if self.norm_first else norm(states)

    def _apply_feed_forward(self, states: Tensor, training: bool = False) -> Tensor:
        update = self.contract(self.expand(self._enter(self.feed_forward_norm, states)))
        return self._leave(self.feed_forward_norm, states, update, training)

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape

    def get_config(self) -> dict[str, Any]:
        names = ("heads", "feed_forward", "dropout", "norm_first", "attention_bias", "activation")
        return {**super().get_config(), **{name: getattr(self, name) for name in names}}


@keras.saving.register_keras_serializable("msvdtr_tf")
class TransformerEncoderBlock(TransformerBlock):
    """A Transformer encoder layer: self-attention, then a feed-forward network.

    Shapes: `inputs` `[batch, length, width]`, unchanged; `mask` `[batch, length]`.

    Args:
        heads: The number of attention heads. It must divide the input's width.
        feed_forward: The width of the feed-forward network's hidden layer.
        dropout: The dropout rate on each sub-layer's output.
        norm_first: Apply layer normalisation before each sub-layer instead of after it.
        attention_bias: Whether the attention's projections have biases.
        activation: The feed-forward network's activation.
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    >>> block = TransformerEncoderBlock(heads=2, feed_forward=16)
    >>> tuple(block(keras.ops.ones((2, 5, 8))).shape)
    (2, 5, 8)
    """

    def build(self, inputs_shape: Shape) -> None:
        self.self_attention = self._build_attention("self_attention", inputs_shape, inputs_shape)
        self.self_norm = self._build_norm("self_norm", inputs_shape)
        self._build_feed_forward(inputs_shape)

    def call(self, inputs: Tensor, mask: Tensor | None = None, training: bool = False) -> Tensor:
        normed = self._enter(self.self_norm, inputs)
        update = self.self_attention(normed, normed, memory_mask=mask)
        states = self._leave(self.self_norm, inputs, update, training)
        return self._apply_feed_forward(states, training)


@keras.saving.register_keras_serializable("msvdtr_tf")
class TransformerDecoderBlock(TransformerBlock):
    """A Transformer decoder layer: causal self-attention, attention to a memory, feed-forward.

    Shapes: `inputs` `[batch * K, length, width]`, unchanged; `memory` `[batch, positions, any]`;
    `inputs_mask` `[batch * K, length]`; `memory_mask` `[batch, positions]`.

    Args:
        heads: The number of attention heads. It must divide the input's width.
        feed_forward: The width of the feed-forward network's hidden layer.
        dropout: The dropout rate on each sub-layer's output.
        norm_first: Apply layer normalisation before each sub-layer instead of after it.
        attention_bias: Whether the attention's projections have biases.
        activation: The feed-forward network's activation.
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    >>> block = TransformerDecoderBlock(heads=2, feed_forward=16)
    >>> tuple(block(ops.ones((6, 4, 8)), ops.ones((2, 5, 8))).shape)
    (6, 4, 8)
    """

    def build(self, inputs_shape: Shape, memory_shape: Shape) -> None:
        self.self_attention = self._build_attention(
            "self_attention", inputs_shape, inputs_shape, causal=True
        )
        self.self_norm = self._build_norm("self_norm", inputs_shape)
        self.cross_attention = self._build_attention("cross_attention", inputs_shape, memory_shape)
        self.cross_norm = self._build_norm("cross_norm", inputs_shape)
        self._build_feed_forward(inputs_shape)

    def call(
        self,
        inputs: Tensor,
        memory: Tensor,
        inputs_mask: Tensor | None = None,
        memory_mask: Tensor | None = None,
        training: bool = False,
        packing: Packing | None = None,
    ) -> Tensor:
        normed = self._enter(self.self_norm, inputs)
        update = self.self_attention(normed, normed, memory_mask=inputs_mask, packing=packing)
        states = self._leave(self.self_norm, inputs, update, training)
        normed = self._enter(self.cross_norm, states)
        update = self.cross_attention(normed, memory, memory_mask=memory_mask, packing=packing)
        states = self._leave(self.cross_norm, states, update, training)
        return self._apply_feed_forward(states, training)

    def project_memory(self, memory: Tensor) -> KeysAndValues:
        """Compute the memory's keys and values once, for every `step` to read.

        Args:
            memory: The encoder's output, `[batch, positions, any]`.

        Returns:
            The keys and the values, each `[batch, positions, width]`.
        """
        return self.cross_attention.key(memory), self.cross_attention.value(memory)

    def step(
        self,
        inputs: Tensor,
        cache: KeysAndValues,
        memory: KeysAndValues,
        memory_mask: Tensor | None = None,
    ) -> tuple[Tensor, KeysAndValues, Tensor]:
        """Decode one position, reusing the keys and values of the earlier ones.

        Args:
            inputs: The new position, `[batch * K, 1, width]`.
            cache: The earlier positions' keys and values. Start with two tensors
                `[batch * K, 0, width]`.
            memory: The result of `project_memory`.
            memory_mask: `[batch, positions]`, false for padding.

        Returns:
            The output, the cache with the new position, and the attention weights over the memory.
        """
        normed = self._enter(self.self_norm, inputs)
        keys = ops.concatenate([cache[0], self.self_attention.key(normed)], axis=1)
        values = ops.concatenate([cache[1], self.self_attention.value(normed)], axis=1)
        update, _ = self.self_attention.attend(normed, keys, values)
        states = self._leave(self.self_norm, inputs, update)
        mask = None if memory_mask is None else ops.expand_dims(memory_mask, 1)
        normed = self._enter(self.cross_norm, states)
        update, weights = self.cross_attention.attend(normed, *memory, mask)
        states = self._leave(self.cross_norm, states, update)
        return self._apply_feed_forward(states), (keys, values), weights
