"""Holds the weights of a published network, which stay in their publisher's file."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np


class FrozenWeights(keras.layers.Layer):
    """Named float32 weights that are never trained, and that a `.keras` file leaves out."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(name=name, dtype="float32", trainable=False)
        self._named: dict[str, keras.Variable] = {}
        self.built = True

    def add(self, name: str, value: np.ndarray) -> None:
        """Keep a copy of `value` under `name`."""
        source = [value]  # popped, or the variable's initialiser would keep the array alive
        self._named[name] = self.add_weight(
            value.shape, lambda shape, dtype: source.pop(), trainable=False, name=name
        )

    def __getitem__(self, name: str) -> keras.Variable:
        return self._named[name]

    def save_own_variables(self, store: Mapping[str, Any]) -> None:
        """Save nothing."""

    def load_own_variables(self, store: Mapping[str, Any]) -> None:
        """Keep the weights as they are."""
