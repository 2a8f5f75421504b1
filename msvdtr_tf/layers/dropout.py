"""Dropout whose masks can come from a hash, which XLA computes faster than random numbers."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import keras
from keras import ops

from msvdtr_tf.layers.core import Tensor

_HASHED = ContextVar("hashed_masks", default=False)


@contextmanager
def hashed_masks(enabled: bool = True) -> Iterator[None]:
    """Make every `Dropout` that is called in this block take its mask from a hash.

    XLA fuses the hash into the operations around it. Without XLA it is slower than Keras's masks.
    """
    before = _HASHED.set(enabled)
    try:
        yield
    finally:
        _HASHED.reset(before)


# Keras saves a layer's state under its class name, so this one uses the name of Keras's own.
@keras.saving.register_keras_serializable("msvdtr_tf")
class Dropout(keras.layers.Dropout):
    """Keras's `Dropout`, except inside `hashed_masks`."""

    def call(self, inputs: Tensor, training: bool = False) -> Tensor:
        if not (training and self.rate and _HASHED.get()):
            return super().call(inputs, training=training)
        seed, calls = ops.unstack(ops.cast(self.seed_generator.next(), "uint32"))
        key = _hash(_hash(seed) + calls)
        counter = ops.cast(ops.arange(ops.size(inputs), dtype="int32"), "uint32")
        # The key enters twice, so that no mask is a shifted copy of another.
        bits = _hash(ops.bitwise_xor(_hash(counter + key), key))
        kept = ops.reshape(bits >= _uint32(int(self.rate * 2**32)), ops.shape(inputs))
        return ops.where(kept, inputs / (1 - self.rate), 0)


def _hash(bits: Tensor) -> Tensor:
    """MurmurHash3's finaliser: each input bit flips about half of the 32 output bits."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        bits = ops.bitwise_xor(bits, ops.right_shift(bits, _uint32(shift))) * _uint32(factor)
    return bits


def _uint32(number: int) -> Tensor:
    return ops.convert_to_tensor(number, "uint32")
