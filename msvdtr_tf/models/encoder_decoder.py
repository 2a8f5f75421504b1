"""The base class of all models, which defines what training, decoding and export rely on."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import keras
import numpy as np
from pydantic import PositiveFloat

from msvdtr_tf import decoding
from msvdtr_tf.config import Config, Fraction, SearchSettings, Section, Task, validate
from msvdtr_tf.decoding.contract import Step, Tensors
from msvdtr_tf.layers import FeatureScaling, FrameMask
from msvdtr_tf.layers.core import Tensor
from msvdtr_tf.layers.dropout import Dropout
from msvdtr_tf.text.tokenizer import Vocabulary
from msvdtr_tf.token_ids import BOS, UNK


class FrameSettings(Section):
    """The base class for the `Settings` of an architecture that reads frames.

    Attributes:
        scale_features: Standardise the features with statistics of the training clips.
        feature_gain: A factor that the features are then multiplied by.
        feature_dropout: The dropout rate on the features.
    """

    scale_features: bool = False
    feature_gain: PositiveFloat = 1.0
    feature_dropout: Fraction = 0.0


@contextmanager
def _default_policy(dtype: str | None) -> Iterator[None]:
    """Give layers that are created in this block a dtype policy. Other threads are unaffected."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(dtype or before)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def _without_padding(clip: np.ndarray) -> np.ndarray:
    clip = np.asarray(clip)
    return clip[: np.flatnonzero(clip.any(axis=-1)).max(initial=0) + 1]


class EncoderDecoder(keras.Model):
    """The base class of all architectures: a Keras model that can also decode token by token.

    Calling the model does teacher forcing: it reads the correct tokens so far, and returns the
    logits of each next token, `[batch * K, length, target_vocabulary]`. Its input is a dict, in
    which the id 0 is padding:

    - `source`: ids `[batch, length]` that end in EOS, for translators;
    - `frames`: features `[batch, frames, width]`, for models that see video. Rows of zeros at the
      end are padding;
    - `targets`: ids `[batch * K, length]` that start with BOS or a language's token. Each K
      consecutive rows belong to one input, such as the captions of one clip.

    A subclass sets `task` and `Settings`, and implements `create_layers`, `encode`,
    `read_targets`, `initial_state` and `step`.

    Args:
        target_vocabulary: The number of token ids that the model can write.
        source_vocabulary: The number of token ids that it reads, for a translator.
        feature_width: The number of features of each frame, for a model that sees clips.
        settings: Values for the fields of the class's `Settings`.
        dtype: A Keras policy such as `mixed_bfloat16`. It is saved with the model.
        name: The Keras model's name.

    Attributes:
        task: `caption`, `translate` or `mmt` (multimodal translation).
        Settings: The class that lists and checks the keys of a preset's `[model]` table.
        output_layer: Turns decoder states into logits. It is separate so that the loss can skip it
            for padding.
        adjustable_settings: The settings that may be changed after training.
        movable_settings: The settings that only say where files are, so that a resumed run may
            change them.
        embedding_names: The attribute that holds each side's `Embedding`. Fine-tuning uses it to
            match the rows to a new vocabulary.
        xla_devices: The kinds of device on which training uses XLA by default.
        max_frames: The most frames of one clip that the model can read, if it has a limit.

    Raises:
        ValueError: A size that the task needs is missing, or a setting is invalid.
    """

    task: ClassVar[Task]
    Settings: ClassVar[type[Section]]
    output_layer: keras.layers.Layer
    adjustable_settings: ClassVar[tuple[str, ...]] = ()
    movable_settings: ClassVar[tuple[str, ...]] = ()
    embedding_names: ClassVar[Mapping[str, str]] = {
        "source": "source_embedding",
        "target": "embedding",
    }
    xla_devices: ClassVar[tuple[str, ...]] = ("CPU", "GPU")
    max_frames: int | None = None

    def __init__(
        self,
        *,
        target_vocabulary: int,
        source_vocabulary: int | None = None,
        feature_width: int | None = None,
        settings: Mapping[str, Any] | None = None,
        dtype: str | None = None,
        name: str | None = None,
    ) -> None:
        self.settings: Any = self.Settings(**(settings or {}))
        self.target_vocabulary = target_vocabulary
        self.source_vocabulary = source_vocabulary
        self.feature_width = feature_width
        with _default_policy(dtype):
            inputs = self._create_inputs()
            self.create_layers()
            self._states = self.read_targets(inputs["targets"], self.encode(inputs))
            super().__init__(inputs=inputs, outputs=self.output_layer(self._states), name=name)

    def _create_inputs(self) -> Tensors:
        inputs = {"targets": keras.Input((None,), dtype="int32", name="targets")}
        if self.task != "caption":
            self._require("source_vocabulary", self.source_vocabulary)
            inputs["source"] = keras.Input((None,), dtype="int32", name="source")
        if self.task != "translate":
            self._require("feature_width", self.feature_width)
            inputs["frames"] = keras.Input(
                (None, self.feature_width), dtype="float32", name="frames"
            )
            self.frame_mask = FrameMask(name="frame_mask")
            self.scaling = FeatureScaling(name="scaling") if self.settings.scale_features else None
            self.feature_dropout = Dropout(self.settings.feature_dropout)
        return inputs

    def _require(self, argument: str, value: int | None) -> None:
        if value is None:
            raise ValueError(f"{type(self).__name__} needs {argument}.")

    def create_layers(self) -> None:
        """Create the model's layers as attributes. One of them must be `output_layer`."""
        raise NotImplementedError

    def encode(self, inputs: Tensors) -> Tensors:
        """Run the encoder.

        Args:
            inputs: `source`, `frames` or both.

        Returns:
            The memory: a dict of tensors `[batch, ...]` that the decoder reads.
        """
        raise NotImplementedError

    def read_targets(self, targets: Tensor, memory: Tensors) -> Tensor:
        """Run the decoder on whole sentences, for teacher forcing.

        Args:
            targets: Token ids `[batch * K, length]`.
            memory: The result of `encode`.

        Returns:
            The input of `output_layer` at each position, `[batch * K, length, width]`.
        """
        raise NotImplementedError

    def initial_state(self, memory: Tensors) -> Tensors:
        """Return the decoder's state before its first token.

        Args:
            memory: The result of `encode`.

        Returns:
            A dict of tensors `[batch, ...]`.
        """
        raise NotImplementedError

    def step(self, token: Tensor, state: Tensors, memory: Tensors) -> Step:
        """Run the decoder on one token of each sentence.

        Args:
            token: The previous token's ids, `[batch * K]`.
            state: The decoder's state, with one row for each token.
            memory: The result of `encode`, with `batch` rows.

        Returns:
            The next token's logits, the new state, and a dict of attention weights
            `[batch * K, positions]` by input (`source` or `frames`), which may be empty.
        """
        raise NotImplementedError

    def generate(
        self, inputs: Tensors, *, beam: int = 1, max_length: int = 64, start_token: int = BOS
    ) -> Tensor:
        """Decode a sentence for each input, with the beam search that `decode` uses.

        It needs the TensorFlow back end, and never writes the unknown token.

        Args:
            inputs: `source`, `frames` or both, as for calling the model.
            beam: The beam's width. 1 is greedy search.
            max_length: The most tokens in a sentence, not counting EOS.
            start_token: The decoder's first input: BOS, or a language's token.

        Returns:
            Token ids `[batch, length]`. Each row ends in EOS and is then padded with 0.

        Raises:
            ValueError: An input is missing, or `max_length` is less than 1.
            UserError: `beam` is less than 1, or above the limit `search.max_beam`.
        """
        names = [name for name in self.input if name != "targets"]
        if not isinstance(inputs, Mapping) or not all(name in inputs for name in names):
            raise ValueError(f"`inputs` must be a dict with the keys {names}.")
        if max_length < 1:
            raise ValueError(f"`max_length` must be at least 1, and is {max_length}.")
        tensors = {
            name: keras.ops.cast(keras.ops.convert_to_tensor(inputs[name]), self.input[name].dtype)
            for name in names
        }
        limits = keras.ops.full(keras.ops.shape(tensors[names[0]])[:1], max_length, "int32")
        search = validate(SearchSettings, {"beam": beam}, "search.")
        memory, processors = self.encode(tensors), [decoding.forbid(UNK)]
        return decoding.beam_search(self, memory, limits, search, start_token, processors).ids[:, 0]

    def read_frames(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Apply the `FrameSettings` to a batch of features. Call it first in `encode`.

        Args:
            frames: Features `[batch, frames, width]`.

        Returns:
            The prepared features, and a mask `[batch, frames]` that is false for padding.
        """
        mask = self.frame_mask(frames)
        if self.scaling is not None:
            frames = self.scaling(frames)
        if self.settings.feature_gain != 1:
            frames = frames * self.settings.feature_gain
        return self.feature_dropout(frames), mask

    def adapt(self, clips: Iterable[np.ndarray]) -> None:
        """Compute the statistics that `scale_features` needs. Without that setting, do nothing.

        Args:
            clips: The features of each training clip, `[frames, width]`. Padding is ignored.
        """
        if self.task != "translate" and self.scaling is not None:
            self.scaling.adapt(map(_without_padding, clips))

    @classmethod
    def complete_config(cls, config: Config) -> Config:
        """Adjust a new run's settings to what the architecture requires. By default, do nothing.

        Args:
            config: The run's settings.

        Returns:
            The settings to train with.

        Raises:
            UserError: The architecture cannot work with one of the settings.
        """
        return config

    @classmethod
    def published_vocabulary(cls, config: Config) -> Vocabulary | None:
        """Return the target vocabulary of a pretrained base model.

        Args:
            config: The run's settings.

        Returns:
            The vocabulary, or None if one should be learned from the training text.
        """
        return None

    @classmethod
    def published_feature_width(cls, config: Config) -> int | None:
        """Return the width of the features that a pretrained base model reads.

        Args:
            config: The run's settings.

        Returns:
            The width, or None if the model can be built for any width.
        """
        return None

    @property
    def stored_variables(self) -> list[keras.Variable]:
        """The variables that a checkpoint holds: all but the frozen ones of a pretrained base."""
        return self.variables

    @property
    def stored_weights(self) -> list[keras.Variable]:
        """`stored_variables` without the state of dropout."""
        stored = set(map(id, self.stored_variables))
        return [weight for weight in self.weights if id(weight) in stored]

    def copy_weights_from(self, other: "EncoderDecoder") -> None:
        """Copy the stored weights of another model into this one.

        Args:
            other: A model of the same architecture and size.
        """
        for weight, source in zip(self.stored_weights, other.stored_weights, strict=True):
            weight.assign(source.numpy())

    def count_trainable(self) -> int:
        """Count the trainable parameters.

        Returns:
            Their number. A matrix that two layers share counts once.
        """
        return sum(math.prod(weight.shape) for weight in self.trainable_weights)

    def without_output_layer(self) -> keras.Model:
        """Return a view of the model that omits `output_layer`.

        Returns:
            A Keras model on the same weights, from the same inputs to the decoder's states.
        """
        return keras.Model(self.input, self._states)

    def on_packed_targets(self) -> keras.Model | None:
        """Return a view like `without_output_layer` that computes no padding, if there is one.

        Returns:
            None by default. Otherwise a Keras model that also takes `kept` and `places`, the fields
            of a `layers.prefix_packing.Packing`, and returns packed states `[1, N, width]`.
        """
        return None

    def get_config(self) -> dict[str, Any]:
        return {
            "target_vocabulary": self.target_vocabulary,
            "source_vocabulary": self.source_vocabulary,
            "feature_width": self.feature_width,
            "settings": self.settings.model_dump(),
            "dtype": self.dtype_policy.name,
            "name": self.name,
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**config)
