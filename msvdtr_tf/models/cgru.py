"""The conditional GRU (CGRU) translators: text only, and two that also see the video."""

from typing import ClassVar, Literal

import keras
from keras import ops
from pydantic import PositiveInt

from msvdtr_tf.config import Fraction, Section, Task
from msvdtr_tf.layers import Projection, RepeatRows, TiedOutput, VisualInitialization
from msvdtr_tf.layers.core import Tensor, masked_mean
from msvdtr_tf.layers.dropout import Dropout
from msvdtr_tf.layers.recurrent import RNN, HoistedConditionalGRUCell, HoistedGRUCell
from msvdtr_tf.models.encoder_decoder import EncoderDecoder, FrameSettings, Step, Tensors
from msvdtr_tf.models.registry import register
from msvdtr_tf.token_ids import PAD


class CGRUSettings(Section):
    units: PositiveInt = 320
    embedding: PositiveInt = 200
    encoder_layers: PositiveInt = 2
    embedding_dropout: Fraction = 0.4
    encoder_dropout: Fraction = 0.5
    output_dropout: Fraction = 0.5
    output: Literal["simple", "deep"] = "deep"


class CGRU(EncoderDecoder):
    """The base of the CGRU models. A subclass's `encode` calls `encode_source`, then `remember`."""

    attends_to: ClassVar[tuple[str, ...]] = ("source",)
    xla_devices = ("GPU",)

    def create_layers(self) -> None:
        settings = self.settings
        self.source_embedding = self._create_embedding(self.source_vocabulary, "source_embedding")
        self.embedding = self._create_embedding(self.target_vocabulary, "target_embedding")
        self.encoders = [
            keras.layers.Bidirectional(
                RNN(HoistedGRUCell(settings.units), return_sequences=True), name=f"encoder_{index}"
            )
            for index in range(settings.encoder_layers)
        ]
        widths = [2 * settings.units] * len(self.attends_to)
        cell = HoistedConditionalGRUCell(settings.units, widths)
        cell.build((None, settings.embedding))
        self.decoder = RNN(cell, return_sequences=True, name="decoder")
        self.repeat = RepeatRows()
        self.readout = Projection(settings.embedding, activation="tanh", name="readout")
        self.embedding_dropout = Dropout(settings.embedding_dropout)
        self.encoder_dropout = Dropout(settings.encoder_dropout)
        self.output_dropout = Dropout(settings.output_dropout)
        self.output_layer = TiedOutput(self.embedding, name="output")

    def _create_embedding(self, vocabulary: int | None, name: str) -> keras.layers.Embedding:
        # He initialisation with the width as the fan-in. Keras's HeNormal would use the vocabulary.
        width = self.settings.embedding
        initializer = keras.initializers.RandomNormal(stddev=(2 / width) ** 0.5)
        return keras.layers.Embedding(vocabulary, width, initializer, name=name)

    def encode_source(self, source: Tensor, start: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return the encoder's states and their mask. `start` is each encoder GRU's first state."""
        mask = ops.not_equal(source, PAD)
        states = self.embedding_dropout(self.source_embedding(source))
        for encoder in self.encoders:
            both_ways = None if start is None else [start, start]
            states = encoder(states, mask=mask, initial_state=both_ways)
        return self.encoder_dropout(states), mask

    def remember(self, start: Tensor, *attended: tuple[Tensor, Tensor]) -> Tensors:
        """Build the memory from the decoder's first state and each input's states and mask."""
        attentions = self.decoder.cell.attention.attentions
        memory = {"start": start}
        for name, (states, mask), layer in zip(self.attends_to, attended, attentions, strict=True):
            memory[f"{name}_states"], memory[f"{name}_keys"] = states, layer.key(states)
            memory[f"{name}_mask"] = ops.cast(mask, states.dtype)
        return memory

    def _cell_state(self, hidden: Tensor, memory: Tensors) -> list[Tensor]:
        parts = ("states", "mask", "keys")
        return [hidden, *(memory[f"{name}_{part}"] for part in parts for name in self.attends_to)]

    def _read_out(self, outputs: Tensor, embedded: Tensor) -> Tensor:
        hidden, context = ops.split(outputs, 2, axis=-1)
        if self.settings.output == "deep":
            hidden = ops.concatenate([hidden, embedded, context], axis=-1)
        return self.readout(hidden)

    def read_targets(self, targets: Tensor, memory: Tensors) -> Tensor:
        embedded = self.embedding(targets)
        state = self._cell_state(self.repeat(memory["start"], targets), memory)
        outputs = self.decoder(embedded, initial_state=state)
        return self.output_dropout(self._read_out(outputs, embedded))

    def initial_state(self, memory: Tensors) -> Tensors:
        return {"hidden": memory["start"]}

    def step(self, token: Tensor, state: Tensors, memory: Tensors) -> Step:
        embedded, cell = self.embedding(token), self.decoder.cell
        output, hidden, weights = cell.advance(
            cell.project(embedded), self._cell_state(state["hidden"], memory)
        )
        logits = self.output_layer(self._read_out(output, embedded))
        return logits, {"hidden": hidden}, dict(zip(self.attends_to, weights, strict=True))


class TextStartSettings(CGRUSettings):
    start: Literal["zero", "mean"] = "mean"


@register("cgru")
class CGRUTranslator(CGRU):
    """The MSVD-Turkish paper's text-only translator.

    Its encoder is made of bidirectional GRUs, and its decoder is a conditional GRU (CGRU): two
    GRUs with attention between them. The arguments are those of `EncoderDecoder`.
    """

    task: ClassVar[Task] = "translate"
    Settings = TextStartSettings

    def create_layers(self) -> None:
        super().create_layers()
        if self.settings.start == "mean":
            self.bridge = Projection(self.settings.units, activation="tanh", name="bridge")

    def start_from(self, annotations: Tensor, mask: Tensor) -> Tensor:
        """Compute the decoder's first state.

        Args:
            annotations: The encoder's states, `[batch, length, 2 * units]`.
            mask: `[batch, length]`, false for padding.

        Returns:
            The state, `[batch, units]`.
        """
        if self.settings.start == "mean":
            return self.bridge(masked_mean(annotations, mask))
        return ops.zeros_like(annotations[:, 0, : self.settings.units])

    def encode(self, inputs: Tensors) -> Tensors:
        text = self.encode_source(inputs["source"])
        return self.remember(self.start_from(*text), text)


@register("attentive-cgru")
class AttentiveCGRU(CGRUTranslator):
    """A `CGRUTranslator` that attends to the clip's frames as well as to the source sentence.

    It cannot see the order of the frames. The arguments are those of `EncoderDecoder`.
    """

    task = "mmt"
    attends_to = ("source", "frames")

    class Settings(TextStartSettings, FrameSettings):
        pass

    def create_layers(self) -> None:
        super().create_layers()
        self.frame_embedding = Projection(2 * self.settings.units, name="frame_embedding")

    def encode(self, inputs: Tensors) -> Tensors:
        text = self.encode_source(inputs["source"])
        frames, mask = self.read_frames(inputs["frames"])
        return self.remember(self.start_from(*text), text, (self.frame_embedding(frames), mask))


@register("initialized-cgru")
class InitializedCGRU(CGRU):
    """A `CGRUTranslator` whose encoder and decoder get their first states from the clip.

    The arguments are those of `EncoderDecoder`.
    """

    task = "mmt"

    class Settings(CGRUSettings, FrameSettings):
        pass

    def create_layers(self) -> None:
        super().create_layers()
        self.visual_start = VisualInitialization(self.settings.units, name="visual_start")

    def encode(self, inputs: Tensors) -> Tensors:
        frames, mask = self.read_frames(inputs["frames"])
        encoder_start, decoder_start = self.visual_start(frames, mask=mask)
        return self.remember(decoder_start, self.encode_source(inputs["source"], encoder_start))
