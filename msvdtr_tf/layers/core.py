"""Small layers and masked operations that the other layers build on."""

from typing import Any, Self, TypeAlias

import keras
from keras import ops

Tensor: TypeAlias = Any  # of whichever back end Keras runs on
Shape: TypeAlias = tuple[int | None, ...]


def masked_softmax(scores: Tensor, mask: Tensor | None) -> Tensor:
    """Softmax over the last axis, in float32. A row that is all padding gets no weight at all."""
    wide = ops.cast(scores, "float32")
    if mask is not None:
        mask = ops.cast(mask, "bool")
        wide = ops.where(mask, wide, -1e9)
    # Keras warns of a softmax over one position, but an image is a clip of one frame.
    weights = ops.exp(ops.log_softmax(wide)) if wide.shape[-1] == 1 else ops.softmax(wide)
    if mask is not None:
        weights *= ops.cast(mask, "float32")
    return ops.cast(weights, scores.dtype)


def masked_mean(sequences: Tensor, mask: Tensor | None) -> Tensor:
    """The mean of `[batch, length, width]` over its real positions, or zero if there is none."""
    if mask is None:
        return ops.mean(sequences, axis=1)
    # In half precision the sum of a long clip overflows, and its count is rounded.
    weights = ops.expand_dims(ops.cast(mask, "float32"), -1)
    total = ops.sum(ops.cast(sequences, "float32") * weights, axis=1)
    return ops.cast(total / ops.maximum(ops.sum(weights, axis=1), 1), sequences.dtype)


def masked_max(sequences: Tensor, mask: Tensor | None) -> Tensor:
    """The maximum of `[batch, length, width]` over its real positions, or zero if there is none."""
    if mask is None:
        return ops.max(sequences, axis=1)
    real = ops.expand_dims(ops.cast(mask, "bool"), -1)
    highest = ops.max(ops.where(real, sequences, float("-inf")), axis=1)
    return ops.where(ops.any(real, axis=1), highest, ops.zeros_like(highest))


def check_shared_rows(query: Tensor, memory: Tensor) -> None:
    """Refuse a query whose rows are not a multiple of the memory's. A reshape would mix them up."""
    rows, batch = query.shape[0], memory.shape[0]
    if isinstance(rows, int) and isinstance(batch, int) and batch and rows % batch:
        raise ValueError(
            f"{rows} rows cannot share a memory of {batch} rows. Each row of the memory serves "
            "the same number of consecutive rows."
        )


def affine(inputs: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    """Multiply the last axis by `kernel`, in one product of matrices, and add `bias`."""
    rows = ops.matmul(ops.reshape(inputs, (-1, inputs.shape[-1])), kernel)
    # The extra axis keeps oneDNN from fusing product and bias. Its fused kernel is half as fast.
    rows = rows if bias is None else ops.expand_dims(rows, 0) + bias
    return ops.reshape(rows, (*ops.shape(inputs)[:-1], kernel.shape[-1]))


@keras.saving.register_keras_serializable("msvdtr_tf")
class Projection(keras.layers.Dense):
    """A `Dense` layer that is up to 2.5 times faster on sequences on a CPU.

    It flattens its input to two dimensions for the product, and takes the arguments of `Dense`.

    Shapes: `[..., width]` to `[..., units]`.

    >>> tuple(Projection(4)(ops.ones((2, 7, 3))).shape)
    (2, 7, 4)
    """

    def call(self, inputs: Tensor) -> Tensor:
        return self.activation(affine(inputs, self.kernel, self.bias))


@keras.saving.register_keras_serializable("msvdtr_tf")
class TiedOutput(keras.layers.Layer):
    """An output layer that shares its matrix with an `Embedding` (Press and Wolf, 2017).

    Shapes: `[..., embedding width]` to logits `[..., vocabulary]`.

    Saving keeps the matrix shared if both layers belong directly to the same model. As with any
    shared layer, Keras cannot load it if only one is in a nested model, and `clone_model` makes
    two matrices of it.

    Args:
        embedding: The layer whose matrix is shared.
        use_bias: Whether to add a bias to the logits.
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    >>> embedding = keras.layers.Embedding(50, 8)
    >>> tuple(TiedOutput(embedding)(embedding(ops.array([[4, 5, 6]]))).shape)
    (1, 3, 50)
    """

    def __init__(
        self, embedding: keras.layers.Embedding, use_bias: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.embedding = embedding
        self.use_bias = use_bias
        self.supports_masking = True

    def build(self, states_shape: Shape) -> None:
        if states_shape[-1] != self.embedding.output_dim:
            raise ValueError(
                f"TiedOutput needs states as wide as its embedding, {self.embedding.output_dim}, "
                f"and got {states_shape[-1]}. Put a Dense layer before it."
            )
        if not self.embedding.built:
            self.embedding.build()
        if self.use_bias:
            vocabulary = self.embedding.input_dim
            self.bias = self.add_weight(name="bias", shape=(vocabulary,), initializer="zeros")

    def call(self, states: Tensor) -> Tensor:
        matrix = ops.cast(self.embedding.embeddings, self.compute_dtype)
        logits = ops.matmul(ops.reshape(states, (-1, states.shape[-1])), ops.transpose(matrix))
        if self.use_bias:
            logits += self.bias
        return ops.reshape(logits, (*ops.shape(states)[:-1], self.embedding.input_dim))

    def compute_output_shape(self, states_shape: Shape) -> Shape:
        return (*states_shape[:-1], self.embedding.input_dim)

    def get_config(self) -> dict[str, Any]:
        embedding = keras.saving.serialize_keras_object(self.embedding)
        return {**super().get_config(), "embedding": embedding, "use_bias": self.use_bias}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        embedding = keras.saving.deserialize_keras_object(config["embedding"])
        return cls(**{**config, "embedding": embedding})


@keras.saving.register_keras_serializable("msvdtr_tf")
class RepeatRows(keras.layers.Layer):
    """Repeats a decoder's first state, once for each of the K sentences that share an input.

    Shapes: `state` `[batch, width]` and `sentences` `[batch * K, ...]` to `[batch * K, width]`.

    >>> tuple(RepeatRows()(ops.ones((2, 5)), ops.ones((6, 9))).shape)
    (6, 5)
    """

    def call(self, state: Tensor, sentences: Tensor) -> Tensor:
        check_shared_rows(sentences, state)
        batch, width = ops.shape(state)
        copies = ops.shape(sentences)[0] // batch
        return ops.reshape(ops.tile(state, (1, copies)), (-1, width))

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> None:
        return None

    def compute_output_shape(self, state_shape: Shape, sentences_shape: Shape) -> Shape:
        return (sentences_shape[0], state_shape[-1])
