"""Holds the weights of a published network, which stay in their publisher's file."""

from collections.abc import Mapping
from typing import Any

import keras

from msvdtr_tf.layers.core import Tensor

# Begins the name of a weight that has a row for each layer. Few variables load and trace faster.
STACKED = "layers."


class FrozenWeights(keras.layers.Layer):
    """Named weights that are never trained, and that a `.keras` file leaves out."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name=name, dtype="float32", trainable=False)
        self._named: dict[str, keras.Variable] = {}
        self.built = True

    def add(self, name: str, value: Tensor, dtype: str = "float32") -> None:
        """Keep `value` under `name`, as numbers of the type `dtype`."""
        source = [keras.ops.cast(value, dtype)]  # popped, or the initialiser would keep it alive
        self._named[name] = self.add_weight(
            value.shape, lambda shape, dtype: source.pop(), dtype, trainable=False, name=name
        )

    def __getitem__(self, name: str) -> keras.Variable:
        return self._named[name]

    def named(self, *prefixes: str) -> dict[str, Tensor]:
        """Read the weights whose names begin with one of `prefixes`."""
        names = [name for name in self._named if name.startswith(prefixes)]
        return {name: keras.ops.convert_to_tensor(self._named[name].value) for name in names}

    def by_layer(self) -> list[dict[str, Tensor]]:
        """Read each layer's part of the weights whose names begin with `STACKED`."""
        stacks = self.named(STACKED)
        names = [name.removeprefix(STACKED) for name in stacks]
        layers = zip(*map(keras.ops.unstack, stacks.values()), strict=True)
        return [dict(zip(names, layer, strict=True)) for layer in layers]

    def save_own_variables(self, store: Mapping[str, Any]) -> None:
        """Save nothing."""

    def load_own_variables(self, store: Mapping[str, Any]) -> None:
        """Keep the weights as they are."""
