"""The LSTM captioners: the paper's encoder-decoder and the original S2VT."""

import keras
from keras import ops
from pydantic import PositiveInt

from msvdtr_tf.config import Fraction
from msvdtr_tf.layers import Projection, RepeatRows
from msvdtr_tf.layers.core import Tensor
from msvdtr_tf.layers.dropout import Dropout
from msvdtr_tf.layers.recurrent import LSTM, HoistedLSTMCell
from msvdtr_tf.models.encoder_decoder import EncoderDecoder, FrameSettings, Step, Tensors
from msvdtr_tf.models.registry import register

STATE = ("lower_hidden", "lower_carry", "upper_hidden", "upper_carry")


def create_lstm(units: int, name: str) -> LSTM:
    return LSTM(HoistedLSTMCell(units), return_sequences=True, return_state=True, name=name)


@register("lstm-captioner")
class LSTMCaptioner(EncoderDecoder):
    """The MSVD-Turkish paper's recurrent captioner, which has no attention.

    One LSTM reads the frames, and its last state initialises a second one that writes the words.
    The arguments are those of `EncoderDecoder`.
    """

    task = "caption"
    xla_devices = ("GPU",)

    class Settings(FrameSettings):
        units: PositiveInt = 500
        embedding: PositiveInt = 500
        dropout: Fraction = 0.0

    def create_layers(self) -> None:
        settings = self.settings
        self.encoder = create_lstm(settings.units, "encoder")
        self.decoder = create_lstm(settings.units, "decoder")
        self.embedding = keras.layers.Embedding(self.target_vocabulary, settings.embedding)
        self.repeat = RepeatRows()
        self.dropout = Dropout(settings.dropout)
        self.output_layer = Projection(self.target_vocabulary, name="output")

    def encode(self, inputs: Tensors) -> Tensors:
        frames, mask = self.read_frames(inputs["frames"])
        _, hidden, carry = self.encoder(frames, mask=mask)
        return {"hidden": hidden, "carry": carry}

    def read_targets(self, targets: Tensor, memory: Tensors) -> Tensor:
        start = [self.repeat(memory[name], targets) for name in ("hidden", "carry")]
        states, _, _ = self.decoder(self.embedding(targets), initial_state=start)
        return self.dropout(states)

    def initial_state(self, memory: Tensors) -> Tensors:
        return dict(memory)

    def step(self, token: Tensor, state: Tensors, memory: Tensors) -> Step:
        previous, cell = [state["hidden"], state["carry"]], self.decoder.cell
        output, (hidden, carry) = cell(cell.project(self.embedding(token)), previous)
        return self.output_layer(output), {"hidden": hidden, "carry": carry}, {}


@register("s2vt")
class S2VT(EncoderDecoder):
    """S2VT (Venugopalan et al., 2015): two stacked LSTMs that read frames and then write words.

    The lower LSTM gets the frames and the upper one the words. Each gets zeros while the other
    has input. The arguments are those of `EncoderDecoder`.
    """

    task = "caption"
    xla_devices = ("GPU",)

    class Settings(FrameSettings):
        units: PositiveInt = 1000
        embedding: PositiveInt = 500
        dropout: Fraction = 0.0

    def create_layers(self) -> None:
        settings = self.settings
        self.frame_embedding = Projection(settings.embedding, name="frame_embedding")
        self.embedding = keras.layers.Embedding(self.target_vocabulary, settings.embedding)
        self.lower = create_lstm(settings.units, "lower")
        self.upper = create_lstm(settings.units, "upper")
        self.repeat = RepeatRows()
        self.dropout = Dropout(settings.dropout)
        self.output_layer = Projection(self.target_vocabulary, name="output")

    def encode(self, inputs: Tensors) -> Tensors:
        frames, mask = self.read_frames(inputs["frames"])
        embedded = self.frame_embedding(frames)
        seen, *lower = self.lower(embedded, mask=mask)
        _, *upper = self.upper(ops.concatenate([ops.zeros_like(embedded), seen], -1), mask=mask)
        return dict(zip(STATE, [*lower, *upper], strict=True))

    def read_targets(self, targets: Tensor, memory: Tensors) -> Tensor:
        start = [self.repeat(memory[name], targets) for name in STATE]
        words = self.embedding(targets)
        seen, _, _ = self.lower(ops.zeros_like(words), initial_state=start[:2])
        states, _, _ = self.upper(ops.concatenate([words, seen], -1), initial_state=start[2:])
        return self.dropout(states)

    def initial_state(self, memory: Tensors) -> Tensors:
        return dict(memory)

    def step(self, token: Tensor, state: Tensors, memory: Tensors) -> Step:
        previous = [state[name] for name in STATE]
        word = self.embedding(token)
        below, above = self.lower.cell, self.upper.cell
        seen, lower = below(below.project(ops.zeros_like(word)), previous[:2])
        output, upper = above(above.project(ops.concatenate([word, seen], -1)), previous[2:])
        return self.output_layer(output), dict(zip(STATE, [*lower, *upper], strict=True)), {}
