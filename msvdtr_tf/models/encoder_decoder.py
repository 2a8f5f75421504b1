"""The contract that training, search and export rely on."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Self

import keras
import numpy as np
from pydantic import PositiveFloat

from msvdtr_tf.config import Config, Fraction, Section, Task
from msvdtr_tf.layers import FeatureScaling, FrameMask
from msvdtr_tf.layers.core import Tensor

if TYPE_CHECKING:
    from msvdtr_tf.text.tokenizer import Vocabulary

Tensors = dict[str, Tensor]
Step = tuple[Tensor, Tensors, Tensors]


class FrameSettings(Section):
    """What a model does to features before it reads them."""

    scale_features: bool = False
    feature_gain: PositiveFloat = 1.0
    feature_dropout: Fraction = 0.0


@contextmanager
def _default_policy(dtype: str | None) -> Iterator[None]:
    """Layers made inside take this dtype policy. Keras keeps the default for each thread."""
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
    """A functional model for teacher forcing that can also decode one token at a time.

    Its input is a dict, with 0 as the padding id:

    - `source`: ids `[batch, length]` that end in EOS, for translators;
    - `frames`: features `[batch, frames, width]`, for models that see video. Rows of zeros at the
      end are padding;
    - `targets`: ids `[batch * K, length]` that start with BOS or a language's token. Each run of
      K rows shares one input.

    Its output is the logits of the next token, `[batch * K, length, target_vocabulary]`.
    `dtype` names a Keras policy such as `mixed_bfloat16`, and is saved with the model.

    An architecture sets `task` and `Settings`, and writes the five methods that are left open here.
    """

    task: ClassVar[Task]
    Settings: ClassVar[type[Section]]
    output_layer: keras.layers.Layer  # apart, so that a loss can leave padding out of it
    adjustable_settings: ClassVar[tuple[str, ...]] = ()  # those that may change after training
    max_frames: int | None = None  # the most frames of one clip that the model can read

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
            self.feature_dropout = keras.layers.Dropout(self.settings.feature_dropout)
        return inputs

    def _require(self, argument: str, value: int | None) -> None:
        if value is None:
            raise ValueError(f"{type(self).__name__} needs {argument}.")

    def create_layers(self) -> None:
        """Set the layers as attributes, `output_layer` among them."""
        raise NotImplementedError

    def encode(self, inputs: Tensors) -> Tensors:
        """Turn `source`, `frames` or both into a memory: tensors `[batch, ...]`."""
        raise NotImplementedError

    def read_targets(self, targets: Tensor, memory: Tensors) -> Tensor:
        """Return the input of `output_layer` at each position of `targets`."""
        raise NotImplementedError

    def initial_state(self, memory: Tensors) -> Tensors:
        """Return the decoder's state before its first token: tensors `[batch, ...]`."""
        raise NotImplementedError

    def step(self, token: Tensor, state: Tensors, memory: Tensors) -> Step:
        """Read ids `[batch * K]`, with a state that has as many rows.

        Returns the next token's logits, the new state, and attention weights
        `[batch * K, positions]` under the name of the input that they cover.
        """
        raise NotImplementedError

    def read_frames(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """Return the features as the encoder should see them, and their mask."""
        mask = self.frame_mask(frames)
        if self.scaling is not None:
            frames = self.scaling(frames)
        if self.settings.feature_gain != 1:
            frames = frames * self.settings.feature_gain
        return self.feature_dropout(frames), mask

    def adapt(self, clips: Iterable[np.ndarray]) -> None:
        """Take feature statistics from the clips' real frames, if `scale_features` is set."""
        if self.task != "translate" and self.scaling is not None:
            self.scaling.adapt(map(_without_padding, clips))

    @classmethod
    def complete_config(cls, config: Config) -> Config:
        """Return `config` with what the architecture dictates in other sections, if anything.

        Raises:
            UserError: The architecture cannot work with one of the settings.
        """
        return config

    @classmethod
    def published_vocabulary(cls, config: Config) -> "Vocabulary | None":
        """Return the target vocabulary of a pretrained base model, or None to learn one."""
        return None

    @classmethod
    def published_feature_width(cls, config: Config) -> int | None:
        """Return the width of the features that a pretrained base model reads, or None for any."""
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
        """Take over the stored weights of a model with the same settings."""
        for weight, source in zip(self.stored_weights, other.stored_weights, strict=True):
            weight.assign(source.numpy())

    def count_trainable(self) -> int:
        """Count the parameters, each tied one once, without the feature statistics."""
        return sum(math.prod(weight.shape) for weight in self.trainable_weights)

    def without_output_layer(self) -> keras.Model:
        """Return a model on the same weights that stops short of `output_layer`."""
        return keras.Model(self.input, self._states)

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
