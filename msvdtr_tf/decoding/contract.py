"""What search needs of a model. It knows these calls, and no architecture."""

from typing import Protocol

from msvdtr_tf.layers.core import Tensor

Tensors = dict[str, Tensor]
Step = tuple[Tensor, Tensors, Tensors]


class Decoder(Protocol):
    """A model that writes a token at a time. `models.EncoderDecoder` describes the methods."""

    def initial_state(self, memory: Tensors) -> Tensors: ...

    def step(self, token: Tensor, state: Tensors, memory: Tensors) -> Step: ...
