"""The conditional GRU cell, and recurrent layers that project all inputs before their loop.

One large matrix product is much faster than a small one at each step. The weights and the results
are those of Keras's own layers. These "hoisted" cells have a method `project(inputs)`, and their
`call` takes its result. None uses cuDNN, whose kernel does not compile with XLA and would tie an
export to GPUs.
"""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from msvdtr_tf.layers.attention import MultimodalAttention
from msvdtr_tf.layers.core import Shape, Tensor, affine

_register = keras.saving.register_keras_serializable("msvdtr_tf")


@_register
class HoistedGRUCell(keras.layers.GRUCell):
    """`GRUCell` with its default options: only `units` may be chosen."""

    def project(self, inputs: Tensor) -> Tensor:
        kernel, bias = (ops.cast(w, self.compute_dtype) for w in (self.kernel, self.bias))
        return affine(ops.cast(inputs, self.compute_dtype), kernel, bias[0])

    def call(self, inputs: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        (hidden,) = states
        recurrent = affine(hidden, self.recurrent_kernel, self.bias[1])
        # Split, not sliced: the gradient of each slice would be a whole tensor, mostly of zeros.
        input_update, input_reset, input_new = ops.split(inputs, 3, axis=-1)
        own_update, own_reset, own_new = ops.split(recurrent, 3, axis=-1)
        new = ops.tanh(input_new + ops.sigmoid(input_reset + own_reset) * own_new)
        hidden = new + ops.sigmoid(input_update + own_update) * (hidden - new)
        return hidden, [hidden]


@_register
class HoistedLSTMCell(keras.layers.LSTMCell):
    """`LSTMCell` with its default options: only `units` may be chosen."""

    def project(self, inputs: Tensor) -> Tensor:
        kernel, bias = (ops.cast(w, self.compute_dtype) for w in (self.kernel, self.bias))
        return affine(ops.cast(inputs, self.compute_dtype), kernel, bias)

    def call(self, inputs: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        hidden, carry = states
        gates = inputs + ops.matmul(hidden, self.recurrent_kernel)
        write, keep, new, show = ops.split(gates, 4, axis=-1)
        carry = ops.sigmoid(keep) * carry + ops.sigmoid(write) * ops.tanh(new)
        hidden = ops.sigmoid(show) * ops.tanh(carry)
        return hidden, [hidden, carry]


# Keras saves a layer's weights under its class name, so these two use the names of Keras's own.
@_register
class RNN(keras.layers.RNN):
    """Runs a cell that has `project`."""

    def inner_loop(
        self, sequences: Tensor, initial_state: Any, mask: Tensor | None, training: bool = False
    ) -> Any:
        projected = self.cell.project(sequences)
        # Read in the loop, each weight would be copied at every step for XLA's backward pass.
        weights = [(weight, ops.convert_to_tensor(weight)) for weight in self.cell.weights]
        with keras.StatelessScope(weights):
            return super().inner_loop(projected, initial_state, mask, training)


@_register
class LSTM(RNN):
    """Runs a `HoistedLSTMCell`."""

    @property
    def units(self) -> int:
        return self.cell.units


@keras.saving.register_keras_serializable("msvdtr_tf")
class ConditionalGRUCell(keras.layers.Layer):
    """A conditional GRU (CGRU): two GRUs with attention between them (Sennrich et al., 2017).

        s' = GRU1(input, s);  z = attention(s', memories);  s = GRU2(z, s');  output = [s; z]

    Use it in `keras.layers.RNN`. That layer cannot pass constants to a cell, so the memories are
    part of the state: `[s, *memories, *masks]`. Inside a layer's `call`, you can append
    `cell.attention.project_memories(memories)` to compute the keys once instead of at each step.

    Shapes: input `[batch * K, any]`, `s` `[batch * K, units]`, each memory
    `[batch, positions, its width]` and each mask `[batch, positions]` to `[batch * K, 2 * units]`.
    Pad the inputs at their end and give the RNN no `mask`: Keras cannot mask such a state on JAX.

    Args:
        units: The width of the state `s`.
        memory_widths: The width of each memory. Several are read with `MultimodalAttention`.
        **kwargs: The arguments of `keras.layers.Layer`, such as `name` and `dtype`.

    Raises:
        ValueError: `memory_widths` is empty.

    >>> rnn = keras.layers.RNN(ConditionalGRUCell(4, memory_widths=[6]), return_sequences=True)
    >>> state = [ops.zeros((2, 4)), ops.ones((2, 5, 6)), ops.ones((2, 5))]
    >>> tuple(rnn(ops.ones((2, 7, 3)), initial_state=state).shape)
    (2, 7, 8)
    """

    def __init__(self, units: int, memory_widths: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not memory_widths:
            raise ValueError("ConditionalGRUCell needs the width of at least one memory.")
        self.units, self.memory_widths = units, tuple(memory_widths)
        self.state_size, self.output_size = [units], 2 * units
        policy = self.dtype_policy
        self.first = HoistedGRUCell(units, dtype=policy, name="first")
        self.second = HoistedGRUCell(units, dtype=policy, name="second")
        activation = "tanh" if len(memory_widths) > 1 else None
        self.attention = MultimodalAttention(units, activation, dtype=policy, name="attention")

    def build(self, inputs_shape: Shape) -> None:
        self.first.build(inputs_shape)
        self.second.build((None, self.units))
        memories = [(None, None, width) for width in self.memory_widths]
        self.attention.build((None, self.units), memories)

    def call(self, inputs: Tensor, states: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        output, hidden, _ = self.advance(inputs, states)
        return output, [hidden, *states[1:]]

    def advance(
        self, inputs: Tensor, states: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor, list[Tensor]]:
        """Run one step, and also return the attention weights.

        Args:
            inputs: `[batch * K, any]`.
            states: `[s, *memories, *masks]`, optionally followed by the memories' keys.

        Returns:
            The output, the new `s`, and a list of the attention weights over each memory.

        Raises:
            ValueError: `states` has the wrong number of tensors.
        """
        count = len(self.memory_widths)
        hidden, *constants = states
        if len(constants) not in (2 * count, 3 * count):
            raise ValueError(
                "ConditionalGRUCell needs initial_state=[state, *memories, *masks], with "
                f"{count} of each, and got {len(states)} tensors."
            )
        memories, masks = constants[:count], constants[count : 2 * count]
        keys = constants[2 * count :] or self.attention.project_memories(memories)
        query, _ = self.first(self._enter(inputs), [hidden])
        context, weights = self.attention.attend(query, keys, memories, masks)
        hidden, _ = self.second(self.second.project(context), [query])
        return ops.concatenate([hidden, context], axis=-1), hidden, weights

    def _enter(self, inputs: Tensor) -> Tensor:
        return self.first.project(inputs)

    def get_config(self) -> dict[str, Any]:
        own = {"units": self.units, "memory_widths": list(self.memory_widths)}
        return {**super().get_config(), **own}


@keras.saving.register_keras_serializable("msvdtr_tf")
class HoistedConditionalGRUCell(ConditionalGRUCell):
    """A `ConditionalGRUCell` for this module's `RNN`, which projects the inputs in advance."""

    def project(self, inputs: Tensor) -> Tensor:
        return self.first.project(inputs)

    def _enter(self, inputs: Tensor) -> Tensor:
        return inputs
