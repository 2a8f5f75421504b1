"""SmolVLM2's language model as a captioner: a Llama decoder that reads frames as a prompt."""

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import keras
import tensorflow as tf
from keras import ops
from pydantic import NonNegativeInt, PositiveFloat

from msvdtr_tf.config import Config, Fraction, Section
from msvdtr_tf.decoding.contract import Decoder
from msvdtr_tf.errors import UserError
from msvdtr_tf.layers.core import Shape, Tensor
from msvdtr_tf.layers.frozen import STACKED, FrozenWeights
from msvdtr_tf.layers.llama import KeysAndValues, LlamaDecoder, LlamaShape
from msvdtr_tf.layers.prefix_packing import pack_sentences, take_rows
from msvdtr_tf.models.encoder_decoder import EncoderDecoder, Step, Tensors
from msvdtr_tf.models.registry import register
from msvdtr_tf.models.sharing import shared_tensor
from msvdtr_tf.models.smolvlm2.files import PUBLISHED, WEIGHTS, BaseFiles
from msvdtr_tf.models.smolvlm2.tokenizer import SEGMENTATION, ChatPrompt, read_vocabulary
from msvdtr_tf.presets import changed
from msvdtr_tf.storage.tensors import open_tensors
from msvdtr_tf.text.tokenizer import Vocabulary
from msvdtr_tf.token_ids import BOS, EOS, PAD

# Models with the same base share its weights, such as the members of an ensemble.
_LOADED: "weakref.WeakValueDictionary[Any, FrozenWeights]" = weakref.WeakValueDictionary()


@register("smolvlm2")
class SmolVLM2(EncoderDecoder):
    """A pretrained captioner. Its features are those of the backbone of the same model.

    The prefix is the chat prompt with the frames' tokens in it. `encode` reads it once, and its
    keys and values are the memory that all sentences of a clip share.

    The published weights are read from `base` whenever the model is built. They are frozen, and a
    saved model holds only the LoRA adapters.
    """

    task = "caption"
    adjustable_settings = ("base", "prompt")
    movable_settings = ("base",)  # the stored checksum lets only a copy of the same weights pass
    embedding_names: ClassVar[Mapping[str, str]] = {}  # its vocabulary never changes
    xla_devices = ()

    class Settings(Section):
        base: str = "smolvlm2-256m"
        base_checksum: str | None = None
        prompt: str = "What is the main action? Answer briefly."
        lora_rank: NonNegativeInt = 0
        lora_scale: PositiveFloat = 2.0
        feature_dropout: Fraction = 0.0
        # The features are the decoder's own embeddings, so they must reach it unscaled.
        scale_features: ClassVar[bool] = False
        feature_gain: ClassVar[float] = 1.0

    @classmethod
    def complete_config(cls, config: Config) -> Config:
        settings, target = cls.Settings(**config.model.arguments), config.target
        if config.training.xla:
            raise UserError(
                "smolvlm2 cannot train with XLA, because the size of a packed batch depends on its "
                "words. Set training.xla to false."
            )
        if target.also or target.tokenizer or target.sampling:
            raise UserError(
                "smolvlm2 writes one language, with its own tokenizer. Leave out target.also, "
                "target.tokenizer and target.sampling."
            )
        base = BaseFiles.find(settings.base)
        if config.video.backbone not in (None, base.backbone):
            raise UserError(
                f"{settings.base} reads the features of the backbone {base.backbone}, and "
                f"video.backbone is {config.video.backbone}. Leave that setting out."
            )
        if (config.video.frames or 1) > (most := _most_frames(base)):
            raise UserError(
                f"{settings.base} reads up to {most} frames of a clip, and video.frames is "
                f"{config.video.frames}."
            )
        folder = None if settings.base in PUBLISHED else str(base.folder.resolve())
        # video.weights is kept if it is another copy, but follows a base that is a folder.
        weights = folder or config.video.weights
        checksum = settings.base_checksum or base.checksum
        changes = {
            "model": {"base": folder or settings.base, "base_checksum": checksum},
            "target": {"segmentation": SEGMENTATION},
            "video": {"backbone": base.backbone, "weights": weights},
            "training": {"xla": False},
        }
        return changed(config, changes)

    @classmethod
    def published_vocabulary(cls, config: Config) -> Vocabulary:
        return read_vocabulary(BaseFiles.find(config.model.arguments["base"]).folder).vocabulary

    @classmethod
    def published_feature_width(cls, config: Config) -> int:
        return BaseFiles.find(config.model.arguments["base"]).config.feature_width

    def create_layers(self) -> None:
        settings = self.settings
        base = BaseFiles.find(settings.base)
        self._require_fit(base)
        chat, text = read_vocabulary(base.folder), base.config.text_config
        shape = LlamaShape(
            layers=text.num_hidden_layers,
            width=text.hidden_size,
            feed_forward=text.intermediate_size,
            heads=text.num_attention_heads,
            key_heads=text.num_key_value_heads,
            depth=text.head_dim,
            norm_epsilon=text.rms_norm_eps,
            rotary_base=text.rope_theta,
        )
        frozen = _frozen_weights(base, shape, chat.published_end)
        decoder = LlamaDecoder(shape, frozen, settings.lora_rank, settings.lora_scale, name="llama")
        self.chat = _Chat(decoder, chat.prompt(settings.prompt), base.config.tokens_per_frame)
        self.max_frames = _most_frames(base)
        self.output_layer = _FrozenOutput(frozen, name="output")

    def _require_fit(self, base: BaseFiles) -> None:
        settings, config = self.settings, base.config
        if settings.base_checksum not in (None, base.checksum):
            raise UserError(
                f"The run was trained on a base model whose {WEIGHTS} has the SHA-256 "
                f"{settings.base_checksum}, and that of {settings.base} is {base.checksum}. "
                "Name the run's own base model, or a whole copy of it, in the setting model.base."
            )
        if self.feature_width != config.feature_width:
            raise UserError(
                f"{settings.base} reads features of width {config.feature_width}, and these have "
                f"width {self.feature_width}. Use features that its own backbone made."
            )
        if self.target_vocabulary != config.text_config.vocab_size:
            raise UserError(
                f"{settings.base} has a vocabulary of {config.text_config.vocab_size} pieces, not "
                f"{self.target_vocabulary}. Use its own tokenizer."
            )

    @property
    def stored_variables(self) -> list[keras.Variable]:
        frozen = {id(weight) for weight in self.chat.decoder.frozen.weights}
        return [variable for variable in self.variables if id(variable) not in frozen]

    def encode(self, inputs: Tensors) -> Tensors:
        frames, mask = self.read_frames(inputs["frames"])
        memory = {"frames": frames, "frame_mask": mask}
        if keras.backend.is_keras_tensor(frames):
            return memory  # teacher forcing reads the prefix in one pass with the sentences
        prefix, mask, positions = self.chat.embed_prefix(frames, mask)
        _, cache = self.chat.decoder.read(prefix, positions, _causal(mask), _traced_once)
        return {**memory, "mask": mask, **_by_name(cache)}

    def read_targets(self, targets: Tensor, memory: Tensors) -> Tensor:
        return self.chat(targets, memory["frames"], memory["frame_mask"])

    def initial_state(self, memory: Tensors) -> Tensors:
        empty = memory["keys_0"][:, :, :0]
        return _by_name([(empty, empty)] * self.chat.decoder.shape.layers)

    def step(self, token: Tensor, state: Tensors, memory: Tensors) -> Step:
        logits, state, attention = self._advance(token, state, memory)
        return logits, state, {"frames": self.chat.attention_to_frames(attention)}

    def ask(self, frames: Tensor, questions: Tensor) -> tuple[Decoder, Tensors]:
        """Put several questions to each clip, while reading its frames only once.

        Args:
            frames: Features `[batch, frames, width]`.
            questions: The ids that follow the frames, `[batch, Q, length]`, padded on the left.
                Each may end with the first words of its answer.

        Returns:
            A decoder and its memory, which has `batch * Q` rows, for a search to write the answers.
        """
        cache, mask = self.chat.read_questions(*self.read_frames(frames), questions[:, :, :-1])
        memory = {"mask": mask, "last": ops.reshape(questions[:, :, -1], (-1,)), **_by_name(cache)}
        return _Answering(self), memory

    def _advance(self, token: Tensor, state: Tensors, memory: Tensors) -> tuple[Any, Tensors, Any]:
        layers, mask = self.chat.decoder.shape.layers, memory["mask"]
        positions = ops.sum(ops.cast(mask, "int32"), axis=1) + ops.shape(state["keys_0"])[2]
        states, cache, attention = self.chat.decoder.step(
            self.chat.embed_answer(token),
            positions,
            _by_layer(state, layers),
            _by_layer(memory, layers),
            mask,
            _traced_once,
        )
        return self.output_layer(states), _by_name(cache), attention


@dataclass(frozen=True)
class _Answering:
    """Continues the questions of `SmolVLM2.ask`. BOS stands for the last token of each."""

    model: SmolVLM2

    def initial_state(self, memory: Tensors) -> Tensors:
        return self.model.initial_state(memory)

    def step(self, token: Tensor, state: Tensors, memory: Tensors) -> Step:
        by_question = ops.reshape(token, (ops.shape(memory["last"])[0], -1))
        token = ops.where(ops.equal(by_question, BOS), memory["last"][:, None], by_question)
        logits, state, _ = self.model._advance(ops.reshape(token, (-1,)), state, memory)
        return logits, state, {}


class _Chat(keras.layers.Layer):
    """Puts frames and sentences into the chat template. Its call is teacher forcing."""

    def __init__(self, decoder: LlamaDecoder, prompt: ChatPrompt, tokens_per_frame: int) -> None:
        super().__init__(name="chat")
        self.decoder, self._prompt, self._frame_tokens = decoder, prompt, tokens_per_frame
        self._frame_length = len(prompt.before_frame) + tokens_per_frame + len(prompt.after_frame)
        self.built = True

    def call(
        self, targets: Tensor, frames: Tensor, frames_present: Tensor, training: bool = False
    ) -> Tensor:
        prefix, mask, positions = self.embed_prefix(frames, frames_present)
        (batch, before), (rows, length) = ops.shape(mask), ops.shape(targets)
        sentences = ops.reshape(targets, (batch, -1, length))
        # Nothing is predicted after EOS, so training need not compute those positions.
        wanted = ops.not_equal(sentences, PAD) & ops.not_equal(sentences, EOS) if training else None
        packed = pack_sentences(sentences, wanted)
        size = ops.shape(packed.ids)[1]
        of_prefix = ops.pad(_causal(mask), [[0, 0], [0, 0], [0, size]])
        to_prefix = ops.broadcast_to(mask[:, None], (batch, size, before))
        states, _ = self.decoder.read(
            ops.concatenate([prefix, self.embed_answer(packed.ids)], 1),
            ops.concatenate([positions, positions[:, -1:] + 1 + packed.depths], 1),
            ops.concatenate([of_prefix, ops.concatenate([to_prefix, packed.visible], 2)], 1),
        )
        states = take_rows(states, before + packed.places)
        return ops.reshape(states, (rows, length, self.decoder.shape.width))

    def compute_output_spec(self, targets: Tensor, *_: Tensor, **__: Any) -> Tensor:
        return keras.KerasTensor((*targets.shape, self.decoder.shape.width), self.compute_dtype)

    def compute_mask(self, *_: Any) -> None:
        return None

    def read_questions(
        self, frames: Tensor, present: Tensor, questions: Tensor
    ) -> tuple[list[KeysAndValues], Tensor]:
        """Read a clip and all its questions as one row, in which no question sees another.

        Returns:
            The keys and values of the clip with each question as a row of its own, and their mask.
        """
        shared, mask, positions = self.embed_prefix(frames, present, with_question=False)
        (batch, before), (count, length) = ops.shape(mask), questions.shape[1:]
        real = ops.not_equal(questions, PAD)
        depths = ops.reshape(ops.cumsum(ops.cast(real, "int32"), axis=2), (batch, -1))
        owners = ops.pad(ops.repeat(ops.arange(1, count + 1), length), [[before, 0]])
        related = ops.equal(owners[:, None], owners[None]) | ops.equal(owners[None], 0)
        _, cache = self.decoder.read(
            ops.concatenate([shared, self._embed(ops.reshape(questions, (batch, -1)))], 1),
            ops.concatenate([positions, positions[:, -1:] + depths], 1),
            _causal(ops.concatenate([mask, ops.reshape(real, (batch, -1))], 1)) & related,
            _traced_once,
        )
        own = before + ops.reshape(ops.arange(count * length), (count, length))
        places = ops.concatenate([ops.tile(ops.arange(before)[None], (count, 1)), own], 1)
        shape = self.decoder.shape

        def by_question(tensor: Tensor) -> Tensor:
            split = ops.swapaxes(tf.gather(tensor, places, axis=2), 1, 2)
            return ops.reshape(split, (batch * count, shape.key_heads, -1, shape.depth))

        mask = ops.concatenate([tf.repeat(mask, count, 0), ops.reshape(real, (-1, length))], 1)
        return tf.nest.map_structure(by_question, cache), mask

    def embed_prefix(
        self, frames: Tensor, present: Tensor, with_question: bool = True
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the prompt's tokens but its last, their mask, and their rotary positions."""
        prompt, width = self._prompt, self.decoder.shape.width
        batch, count = ops.shape(frames)[:2]
        opening, closing = prompt.opening, prompt.closing[:-1] if with_question else []

        def embed_for(ids: list[int], *rows: Any) -> Tensor:
            return ops.broadcast_to(self._embed(ids), (*rows, len(ids), width))

        marked = [
            embed_for(prompt.before_frame, batch, count),
            ops.reshape(ops.cast(frames, "float32"), (batch, count, self._frame_tokens, width)),
            embed_for(prompt.after_frame, batch, count),
        ]
        images = ops.reshape(ops.concatenate(marked, 2), (batch, -1, width))
        tokens = ops.concatenate([embed_for(opening, batch), images, embed_for(closing, batch)], 1)
        real = ops.reshape(ops.tile(present[:, :, None], (1, 1, self._frame_length)), (batch, -1))
        mask = ops.pad(real, [[0, 0], [len(opening), len(closing)]], constant_values=True)
        return tokens, mask, ops.cumsum(ops.cast(mask, "int32"), axis=1) - 1

    def embed_answer(self, ids: Tensor) -> Tensor:
        """Embed a sentence's ids. BOS stands for the prompt's last token, which comes before it."""
        return self._embed(ops.where(ops.equal(ids, BOS), self._prompt.closing[-1], ids))

    def attention_to_frames(self, attention: Tensor) -> Tensor:
        """Turn weights over the prefix into each frame's share of those on frames."""
        images = attention[:, len(self._prompt.opening) : 1 - len(self._prompt.closing)]
        images = ops.reshape(images, (ops.shape(images)[0], -1, self._frame_length))
        sums = ops.sum(ops.cast(images, "float32"), axis=2)
        return ops.divide_no_nan(sums, ops.sum(sums, axis=1, keepdims=True))

    def _embed(self, ids: Any) -> Tensor:
        table = self.decoder.frozen["embed_tokens"].value
        return ops.cast(ops.take(table, ops.convert_to_tensor(ids, "int32"), axis=0), "float32")


class _FrozenOutput(keras.layers.Layer):
    def __init__(self, frozen: FrozenWeights, name: str) -> None:
        super().__init__(name=name)
        self.frozen = frozen
        self.built = True

    def call(self, states: Tensor) -> Tensor:
        matrix = ops.cast(self.frozen["lm_head"].value, self.compute_dtype)
        logits = tf.matmul(ops.reshape(states, (-1, states.shape[-1])), matrix, transpose_b=True)
        return ops.reshape(logits, (*ops.shape(states)[:-1], matrix.shape[0]))

    def compute_output_shape(self, states_shape: Shape) -> Shape:
        return (*states_shape[:-1], self.frozen["lm_head"].shape[0])


def _traced_once(apply_layer: Callable[..., Any]) -> Callable[..., Any]:
    """Put one function for all layers into a graph, which then is ready several times sooner.

    Training does without, since such a function would compute gradients for its frozen weights.
    """
    if tf.executing_eagerly():
        return apply_layer
    return tf.function(apply_layer, autograph=False, experimental_attributes={"_noinline": True})


def _most_frames(base: BaseFiles) -> int:
    """Count the frames that fill seven eighths of the context. The rest is left for text."""
    with_marks = base.config.tokens_per_frame + 3
    return base.config.text_config.max_position_embeddings * 7 // 8 // with_marks


def _frozen_weights(base: BaseFiles, shape: LlamaShape, published_end: int) -> FrozenWeights:
    """Read the decoder's published weights, unless a model in this process has them already."""
    key = base.checksum, shape, tf.distribute.get_strategy()
    if (frozen := _LOADED.get(key)) is not None:
        return frozen
    frozen = FrozenWeights(name="base")
    by_token = base.config.text_config.vocab_size, shape.width
    with open_tensors(base.folder / WEIGHTS) as read:
        embeddings = read("model.text_model.embed_tokens.weight", by_token)
        output = read("lm_head.weight", by_token)
        for table in (embeddings, output):  # the vocabulary has these two ids exchanged
            table[[EOS, published_end]] = table[[published_end, EOS]]
        frozen.add("embed_tokens", shared_tensor(embeddings))
        frozen.add("lm_head", shared_tensor(output))
        frozen.add("norm", read("model.text_model.norm.weight", (shape.width,)))
        for name, sizes in shape.of_one_layer.items():
            stack = read.by_layer(
                f"model.text_model.layers.{{}}.{name}.weight", shape.layers, sizes
            )
            frozen.add(STACKED + name, shared_tensor(stack))
    _LOADED[key] = frozen
    return frozen


def _causal(mask: Tensor) -> Tensor:
    order = ops.arange(ops.shape(mask)[1], dtype="int32")
    return (order[None, :, None] >= order[None, None, :]) & mask[:, None]


def _by_name(cache: list[KeysAndValues]) -> Tensors:
    return {
        f"{part}_{layer}": tensor
        for layer, pair in enumerate(cache)
        for part, tensor in zip(("keys", "values"), pair, strict=True)
    }


def _by_layer(tensors: Tensors, layers: int) -> list[KeysAndValues]:
    return [(tensors[f"keys_{layer}"], tensors[f"values_{layer}"]) for layer in range(layers)]
