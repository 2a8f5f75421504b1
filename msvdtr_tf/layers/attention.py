"""Additive, dot-product and multimodal attention."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from msvdtr_tf.layers.core import Projection, Shape, Tensor, check_shared_rows, masked_softmax
from msvdtr_tf.layers.prefix_packing import Packing


@keras.saving.register_keras_serializable("msvdtr_tf")
class AdditiveAttention(keras.layers.Layer):
    """Bahdanau's attention, with the weights `softmax(v . tanh(Wc memory + Ws query))`.

    Shapes: `query` `[batch * K, any]` or `[batch * K, length, any]`, `memory`
    `[batch, positions, width]` and `memory_mask` `[batch, positions]` to the weighted sum of the
    memory, `[batch * K, width]` or `[batch * K, length, width]`.

    Args:
        units: The width of the hidden layer that scores each position. It has no bias.
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    >>> tuple(AdditiveAttention(units=4)(ops.ones((6, 8)), ops.ones((2, 5, 3))).shape)
    (6, 3)
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        self.supports_masking = True
        plain = {"use_bias": False, "dtype": self.dtype_policy}
        self.query = Projection(units, name="query", **plain)
        # Models also call this layer directly, and a functional model needs unique names.
        self.key = Projection(units, name=f"{self.name}_key", **plain)
        self.energy = Projection(1, name="energy", **plain)

    def build(self, query_shape: Shape, memory_shape: Shape) -> None:
        self.query.build((None, query_shape[-1]))
        self.key.build((None, memory_shape[-1]))
        self.energy.build((None, self.units))

    def call(self, query: Tensor, memory: Tensor, memory_mask: Tensor | None = None) -> Tensor:
        return self.attend(query, self.key(memory), memory, memory_mask)[0]

    def attend(
        self, query: Tensor, keys: Tensor, memory: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Attend with keys that were computed in advance.

        Args:
            query: As for calling the layer.
            keys: The result of `layer.key(memory)`.
            memory: `[batch, positions, width]`.
            mask: `[batch, positions]`, false for padding.

        Returns:
            The weighted sum of the memory, and the attention weights.
        """
        check_shared_rows(query, memory)
        batch, positions, width = ops.shape(memory)
        queries = ops.reshape(self.query(query), (batch, -1, 1, self.units))
        scores = ops.squeeze(self.energy(ops.tanh(ops.expand_dims(keys, 1) + queries)), -1)
        weights = masked_softmax(scores, None if mask is None else ops.expand_dims(mask, 1))
        rows = ops.shape(query)[:-1]
        context = ops.reshape(ops.matmul(weights, memory), (*rows, width))
        return context, ops.reshape(weights, (*rows, positions))

    def compute_output_shape(self, query_shape: Shape, memory_shape: Shape) -> Shape:
        return (*query_shape[:-1], memory_shape[-1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


@keras.saving.register_keras_serializable("msvdtr_tf")
class DotProductAttention(keras.layers.Layer):
    """Multi-head attention whose keys and values can be computed once and reused.

    Shapes: `query` `[batch * K, length, width]`, `memory` `[batch, positions, any]` and
    `memory_mask` `[batch, positions]` to `[batch * K, length, width]`.

    Args:
        heads: The number of heads. It must divide the query's width.
        causal: Hide later positions. This is for self-attention, where `query` is also `memory`.
        use_bias: Whether the four projections have biases.
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    >>> tuple(DotProductAttention(heads=2)(ops.ones((6, 4, 8)), ops.ones((2, 5, 3))).shape)
    (6, 4, 8)
    """

    def __init__(
        self, heads: int, causal: bool = False, use_bias: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.heads, self.causal, self.use_bias = heads, causal, use_bias
        self.supports_masking = True

    def build(self, query_shape: Shape, memory_shape: Shape) -> None:
        self.width = query_shape[-1] or 0
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide a width of {self.width}.")
        self.query = self._projection("query", query_shape)
        self.key = self._projection("key", memory_shape)
        self.value = self._projection("value", memory_shape)
        self.merge = self._projection("merge", query_shape)

    def _projection(self, name: str, shape: Shape) -> Projection:
        layer = Projection(self.width, use_bias=self.use_bias, dtype=self.dtype_policy, name=name)
        layer.build(shape)
        return layer

    def call(
        self,
        query: Tensor,
        memory: Tensor,
        memory_mask: Tensor | None = None,
        packing: Packing | None = None,
    ) -> Tensor:
        keys, values = self.key(memory), self.value(memory)
        if packing is None:
            return self.attend(query, keys, values, self._visible(keys, memory_mask))[0]
        if self.causal:  # the memory is the query, so it is packed too
            keys, values = packing.unpack(keys), packing.unpack(values)
        queries = packing.unpack(self._project_query(query))
        context, _ = self._mix(queries, keys, values, self._visible(keys, memory_mask))
        return self.merge(packing.pack(context))

    def _visible(self, memory: Tensor, mask: Tensor | None) -> Tensor | None:
        if mask is not None:
            mask = ops.expand_dims(ops.cast(mask, "bool"), 1)
        if self.causal:
            positions = ops.arange(ops.shape(memory)[1], dtype="int32")
            past = ops.greater_equal(positions[None, :, None], positions[None, None, :])
            mask = past if mask is None else ops.logical_and(mask, past)
        return mask

    def attend(
        self, query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Attend with keys and values that were computed in advance.

        Args:
            query: `[batch * K, length, width]`.
            keys: The result of `layer.key(memory)`.
            values: The result of `layer.value(memory)`.
            mask: `[batch, 1 or length, positions]`, false where attention is not allowed.

        Returns:
            The output, and the weights averaged over the heads, `[batch * K, length, positions]`.
        """
        context, weights = self._mix(self._project_query(query), keys, values, mask)
        return self.merge(context), weights

    def _project_query(self, query: Tensor) -> Tensor:
        return self.query(query) * (self.width // self.heads) ** -0.5

    def _mix(
        self, queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        check_shared_rows(queries, keys)
        batch, positions, _ = ops.shape(keys)
        rows, length, _ = ops.shape(queries)
        depth = self.width // self.heads

        def by_head(sequences: Tensor) -> Tensor:
            split = ops.reshape(sequences, (batch, -1, self.heads, depth))
            return ops.transpose(split, (0, 2, 1, 3))

        scores = ops.matmul(by_head(queries), ops.transpose(by_head(keys), (0, 1, 3, 2)))
        weights = masked_softmax(scores, None if mask is None else ops.expand_dims(mask, 1))
        context = ops.transpose(ops.matmul(weights, by_head(values)), (0, 2, 1, 3))
        return (
            ops.reshape(context, (rows, length, self.width)),
            ops.reshape(ops.mean(weights, axis=1), (rows, length, positions)),
        )

    def compute_output_shape(self, query_shape: Shape) -> Shape:
        return query_shape

    def get_config(self) -> dict[str, Any]:
        own = {"heads": self.heads, "causal": self.causal, "use_bias": self.use_bias}
        return {**super().get_config(), **own}


@keras.saving.register_keras_serializable("msvdtr_tf")
class MultimodalAttention(keras.layers.Layer):
    """Attends to several memories, such as a sentence and a clip (Caglayan et al., 2016).

    Each memory has its own additive attention, and the results are fused as
    `tanh(Wf [context 1; context 2; ...])`.

    Shapes: `query` `[batch * K, any]` or `[batch * K, length, any]`, a list of `memories`
    `[batch, positions, any]` and a list `memories_mask` of `[batch, positions]`, to the query's
    shape with width `units`.

    Args:
        units: The width of each attention's hidden layer, and of the output.
        activation: The activation after fusing, or None for a plain linear projection.
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    >>> text, video = ops.ones((2, 5, 6)), ops.ones((2, 30, 7))
    >>> tuple(MultimodalAttention(units=4)(ops.ones((2, 8)), [text, video]).shape)
    (2, 4)
    """

    def __init__(self, units: int, activation: str | None = "tanh", **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.activation = units, activation
        self.supports_masking = True
        self.fuse = Projection(
            units, activation=activation, use_bias=False, dtype=self.dtype_policy, name="fuse"
        )

    def build(self, query_shape: Shape, memories_shape: Sequence[Shape]) -> None:
        self.attentions = [
            AdditiveAttention(self.units, dtype=self.dtype_policy, name=f"attention_{index}")
            for index in range(len(memories_shape))
        ]
        for attention, shape in zip(self.attentions, memories_shape, strict=True):
            attention.build(query_shape, shape)
        self.fuse.build((None, sum(shape[-1] or 0 for shape in memories_shape)))

    def call(
        self,
        query: Tensor,
        memories: Sequence[Tensor],
        memories_mask: Sequence[Tensor | None] | None = None,
    ) -> Tensor:
        masks = memories_mask or [None] * len(memories)
        return self.attend(query, self.project_memories(memories), memories, masks)[0]

    def project_memories(self, memories: Sequence[Tensor]) -> list[Tensor]:
        """Compute each memory's keys, which do not depend on the query.

        Args:
            memories: Tensors `[batch, positions, any]`.

        Returns:
            The keys for `attend`, one tensor for each memory.

        Raises:
            ValueError: The tensors are symbolic. Call this inside a layer's `call`.
        """
        if any(keras.backend.is_keras_tensor(memory) for memory in memories):
            raise ValueError(
                "project_memories belongs in the call() of a layer. Used while a functional model "
                "is being put together, it would give one that Keras saves but cannot load."
            )
        return [layer.key(memory) for layer, memory in zip(self.attentions, memories, strict=True)]

    def attend(
        self,
        query: Tensor,
        keys: Sequence[Tensor],
        memories: Sequence[Tensor],
        masks: Sequence[Tensor | None],
    ) -> tuple[Tensor, list[Tensor]]:
        """Attend with keys that were computed in advance.

        Args:
            query: As for calling the layer.
            keys: The result of `project_memories`.
            memories: Tensors `[batch, positions, any]`.
            masks: A mask `[batch, positions]` or None for each memory.

        Returns:
            The fused context, and a list of the attention weights over each memory.
        """
        reads = [
            attention.attend(query, *arguments)
            for attention, *arguments in zip(self.attentions, keys, memories, masks, strict=True)
        ]
        contexts = ops.concatenate([context for context, _ in reads], axis=-1)
        return self.fuse(contexts), [weights for _, weights in reads]

    def compute_output_shape(self, query_shape: Shape) -> Shape:
        return (*query_shape[:-1], self.units)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "activation": self.activation}
