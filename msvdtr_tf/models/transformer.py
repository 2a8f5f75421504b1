"""The Transformer captioner and translators, and the encoder and decoder that they share."""

from typing import ClassVar, Self

import keras
from keras import ops
from pydantic import NonNegativeInt, PositiveInt, model_validator

from msvdtr_tf.config import Fraction, Section, Task
from msvdtr_tf.layers import (
    GatedFusion,
    Projection,
    SinusoidalPositions,
    TiedOutput,
    TransformerDecoderBlock,
    TransformerEncoderBlock,
)
from msvdtr_tf.layers.core import Tensor
from msvdtr_tf.layers.dropout import Dropout
from msvdtr_tf.layers.prefix_packing import Packing
from msvdtr_tf.models.encoder_decoder import EncoderDecoder, FrameSettings, Step, Tensors
from msvdtr_tf.models.registry import register
from msvdtr_tf.token_ids import PAD


class TransformerSettings(Section):
    width: PositiveInt = 512
    heads: PositiveInt = 8
    feed_forward: PositiveInt = 2048
    encoder_layers: NonNegativeInt = 3
    decoder_layers: PositiveInt = 3
    dropout: Fraction = 0.1
    norm_first: bool = True
    attention_bias: bool = True

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"{self.heads} heads do not divide a width of {self.width}")
        return self


class Transformer(EncoderDecoder):
    """The base of the Transformers. A subclass's `encode` calls `run_encoder`, then `remember`."""

    attends_to: ClassVar[str]
    xla_devices: ClassVar[tuple[str, ...]] = ("GPU",)
    frequency_endpoint: ClassVar[bool] = True  # see SinusoidalPositions
    output_bias: ClassVar[bool] = False

    def create_layers(self) -> None:
        settings = self.settings
        block = settings.model_dump(
            include={
                "heads",
                "feed_forward",
                "dropout",
                "norm_first",
                "attention_bias",
                "activation",
            }
        )
        self.embedding = self.create_embedding(self.target_vocabulary, "target_embedding")
        self.positions = SinusoidalPositions(
            settings.width**0.5, self.frequency_endpoint, name="positions"
        )
        self.dropout = Dropout(settings.dropout)
        self.encoder_blocks = [
            TransformerEncoderBlock(name=f"encoder_{index}", **block)
            for index in range(settings.encoder_layers)
        ]
        self.decoder_blocks = [
            TransformerDecoderBlock(name=f"decoder_{index}", **block)
            for index in range(settings.decoder_layers)
        ]
        for decoder_block in self.decoder_blocks:
            decoder_block.build((None, None, settings.width), (None, None, settings.width))
        self.encoder_norm = self._create_last_norm("encoder_norm")
        self.decoder_norm = self._create_last_norm("decoder_norm")
        self.output_layer = TiedOutput(self.embedding, self.output_bias, name="output")

    def create_embedding(self, vocabulary: int | None, name: str) -> keras.layers.Embedding:
        width = self.settings.width
        initializer = keras.initializers.RandomNormal(stddev=width**-0.5)
        return keras.layers.Embedding(vocabulary, width, initializer, name=name)

    def _create_last_norm(self, name: str) -> keras.layers.Layer:
        if self.settings.norm_first:
            return keras.layers.LayerNormalization(epsilon=1e-5, name=name)
        return keras.layers.Identity(name=name)

    def run_encoder(self, embedded: Tensor, mask: Tensor) -> Tensor:
        states = self.dropout(embedded)
        for block in self.encoder_blocks:
            states = block(states, mask=mask)
        return self.encoder_norm(states)

    def remember(self, states: Tensor, mask: Tensor) -> Tensors:
        """Build the memory: the encoder's states, and the keys and values that `step` reads."""
        memory = {"states": states, "mask": mask}
        for index, block in enumerate(self.decoder_blocks):
            memory[f"keys_{index}"], memory[f"values_{index}"] = block.project_memory(states)
        return memory

    def read_targets(self, targets: Tensor, memory: Tensors) -> Tensor:
        states = self.dropout(self.positions(self.embedding(targets)))
        for block in self.decoder_blocks:
            states = block(states, memory["states"], memory_mask=memory["mask"])
        return self.decoder_norm(states)

    def initial_state(self, memory: Tensors) -> Tensors:
        empty = memory["keys_0"][:, :0]
        blocks = range(len(self.decoder_blocks))
        return {f"{part}_{index}": empty for index in blocks for part in ("keys", "values")}

    def step(self, token: Tensor, state: Tensors, memory: Tensors) -> Step:
        position = ops.shape(state["keys_0"])[1]
        states = self.positions(ops.expand_dims(self.embedding(token), 1), start=position)
        state = dict(state)
        for index, block in enumerate(self.decoder_blocks):
            keys, values = f"keys_{index}", f"values_{index}"
            states, (state[keys], state[values]), weights = block.step(
                states, (state[keys], state[values]), (memory[keys], memory[values]), memory["mask"]
            )
        logits = self.output_layer(self.decoder_norm(states))
        return logits[:, 0], state, {self.attends_to: weights[:, 0]}


@register("transformer-captioner")
class TransformerCaptioner(Transformer):
    """The MSVD-Turkish paper's Transformer captioner, whose encoder reads one token per frame.

    The arguments are those of `EncoderDecoder`.
    """

    task = "caption"
    attends_to = "frames"

    class Settings(TransformerSettings, FrameSettings):
        pass

    def create_layers(self) -> None:
        super().create_layers()
        self.frame_embedding = Projection(self.settings.width, name="frame_embedding")
        self.frame_positions = SinusoidalPositions(name="frame_positions")

    def encode(self, inputs: Tensors) -> Tensors:
        frames, mask = self.read_frames(inputs["frames"])
        embedded = self.frame_positions(self.frame_embedding(frames))
        return self.remember(self.run_encoder(embedded, mask), mask)

    def on_packed_targets(self) -> keras.Model | None:
        if type(self) is not TransformerCaptioner:  # a subclass may read its targets another way
            return None
        packing = Packing(*(keras.Input((None,), dtype="int32", name=n) for n in Packing._fields))
        memory = self.encode(self.input)
        states = self.dropout(packing.pack(self.positions(self.embedding(self.input["targets"]))))
        for block in self.decoder_blocks:
            states = block(states, memory["states"], memory_mask=memory["mask"], packing=packing)
        return keras.Model({**self.input, **packing._asdict()}, self.decoder_norm(states))


class TranslatorSettings(TransformerSettings):
    shared_embeddings: bool = False


@register("transformer")
class TransformerTranslator(Transformer):
    """The Transformer translator of Vaswani et al. (2017).

    The arguments are those of `EncoderDecoder`.
    """

    task: ClassVar[Task] = "translate"
    attends_to = "source"
    xla_devices: ClassVar[tuple[str, ...]] = ("CPU", "GPU")
    Settings = TranslatorSettings

    def create_layers(self) -> None:
        super().create_layers()
        if not self.settings.shared_embeddings:
            self.source_embedding = self.create_embedding(
                self.source_vocabulary, "source_embedding"
            )
        elif self.source_vocabulary == self.target_vocabulary:
            self.source_embedding = self.embedding
        else:
            raise ValueError("shared_embeddings needs one vocabulary for both sides.")

    def encode_source(self, source: Tensor) -> tuple[Tensor, Tensor]:
        """Embed source sentences, and run the encoder on them.

        Args:
            source: Token ids `[batch, length]`.

        Returns:
            The encoder's states, and a mask that is false for padding.
        """
        mask = ops.not_equal(source, PAD)
        return self.run_encoder(self.positions(self.source_embedding(source)), mask), mask

    def encode(self, inputs: Tensors) -> Tensors:
        return self.remember(*self.encode_source(inputs["source"]))


@register("gated-transformer")
class GatedTransformer(TransformerTranslator):
    """A Transformer translator that adds the clip to each encoded word through a learned gate.

    It follows Wu et al. (2021). The arguments are those of `EncoderDecoder`.
    """

    task = "mmt"
    xla_devices = ("GPU",)

    class Settings(TranslatorSettings, FrameSettings):
        pass

    def create_layers(self) -> None:
        super().create_layers()
        self.fusion = GatedFusion(name="fusion")

    def encode(self, inputs: Tensors) -> Tensors:
        text, mask = self.encode_source(inputs["source"])
        frames, frames_mask = self.read_frames(inputs["frames"])
        return self.remember(self.fusion(text, frames, frames_mask=frames_mask), mask)
