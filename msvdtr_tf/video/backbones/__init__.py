"""Backbones: the pretrained image models that turn a frame into features.

To add one, write a module that defines a `SPEC`, and list it in `msvdtr_tf.catalog`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msvdtr_tf import catalog
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.storage.features import FeatureOrigin
from msvdtr_tf.video.backbones.spec import WEIGHTS_FILE, BackboneSpec
from msvdtr_tf.video.inputs import Square

# How video/sampling.py takes frames. Runs and stores record this text, and refuse video if it
# changes. Change it only together with the frames or pixels that an ordinary clip gives.
SAMPLING = "equidistant in time, squashed"
if TYPE_CHECKING:
    import keras

BACKBONES = tuple(catalog.BACKBONES.built_in)


@dataclass(frozen=True)
class Backbone:
    """A loaded image model that turns each frame into one row of features.

    Attributes:
        name: Its name, one of `BACKBONES`.
        size: The side, in pixels, of the square frames that it takes.
        width: The number of features for a frame.
        model: Maps RGB frames `[N, size, size, 3]`, with values from 0 to 255, to `[N, width]`.
        lanczos: Whether its frames are resized with a Lanczos filter instead of a bilinear one.
        batch_size: The number of frames to give it at once.
    """

    name: str
    size: int
    width: int
    model: "keras.Model"
    lanczos: bool = False
    batch_size: int = 16

    @property
    def square(self) -> Square:
        return Square(self.size, "lanczos3" if self.lanczos else "bilinear")

    @cached_property
    def describe(self) -> Callable[[Any], Any]:
        """`model` as a graph function of uint8 frames, which is traced only once."""
        import tensorflow as tf

        model = self.model
        return tf.function(
            lambda frames: model(tf.cast(frames, tf.float32), training=False),
            input_signature=[tf.TensorSpec((None, self.size, self.size, 3), tf.uint8)],
            autograph=False,
        )


def load_backbone(name: str, weights: Path | None = None, *, bfloat16: bool = False) -> Backbone:
    """Build a backbone and load its weights.

    Args:
        name: One of `BACKBONES`, or a name that a plug-in adds.
        weights: A local copy of the weights, or of the model's folder. By default they are
            downloaded from the publisher.
        bfloat16: Compute in 16 bits if the backbone can, as SmolVLM2's do. That is fast only on a
            CPU with instructions for it.

    Returns:
        The backbone, which is not trainable.

    Raises:
        UserError: If the name is unknown, or the weights cannot be downloaded or loaded.
    """
    spec = _find_spec(name, weights)
    if bfloat16 and spec.build_in_bfloat16:
        spec = replace(spec, build=spec.build_in_bfloat16)
    if spec.weights:
        weights = Path(weights) if weights else spec.weights.fetch()
        if weights.is_dir() and (weights / WEIGHTS_FILE).is_file():
            weights /= WEIGHTS_FILE

    import keras

    frames = keras.Input((spec.size, spec.size, 3), dtype="float32", name="frames")
    policy = keras.config.dtype_policy()
    keras.config.set_dtype_policy("float32")  # stored features must not depend on the caller's
    try:
        build = spec.build if spec.batch_size == 1 else partial(_build_for_two_or_more, spec)
        described = build(frames, weights)
    except UserError:
        raise
    except Exception as error:  # each file format's reader has errors of its own
        if spec.weights is None:
            raise
        raise UserError(
            f"Cannot load {weights} as the weights of {name}: {str(error).strip()[:300]}\n"
            f"Give a file like {spec.weights.address}, or name its backbone with `backbone`."
        ) from error
    finally:
        keras.config.set_dtype_policy(policy)
    model = keras.Model(frames, described, name=name)
    model.trainable = False
    return Backbone(name, spec.size, described.shape[-1], model, spec.lanczos, spec.batch_size)


def backbone_width(name: str, weights: Path | None = None) -> int:
    """Return the width of a backbone's features. It is built only if that is not known."""
    known = None if weights else _find_spec(name, weights).width
    return known or load_backbone(name, weights).width


def feature_origin(name: str, frames: int | None, weights: Path | None = None) -> FeatureOrigin:
    """Identify the features that a backbone would give, without loading or downloading it.

    Args:
        name: One of `BACKBONES`, or a name that a plug-in adds.
        frames: The number of frames to take from a video, or None for the backbone's default.
        weights: A local copy of the weights, which is hashed. By default, the published weights.

    Returns:
        The record that runs and feature stores keep of how their features were made.

    Raises:
        UserError: If the name is unknown, or the weights cannot be read.
    """
    spec = _find_spec(name, weights)
    checksum = "none"
    if published := spec.weights:
        checksum = published.checksum_of(Path(weights)) if weights else published.checksum
    preprocessing = f"{SAMPLING} to {spec.size} px, {spec.preprocessing}"
    return FeatureOrigin(name, frames or spec.frames, preprocessing, checksum, ground=True)


def _build_for_two_or_more(spec: BackboneSpec, frames: Any, weights: Path | None) -> Any:
    """Build the network so that a batch of one frame is padded to two.

    With oneDNN, TensorFlow 2.22 gives a convolution over a batch of one to an unoptimised
    kernel, and a single photograph then takes minutes.
    """
    from keras import layers, ops

    def pad(batch: Any) -> Any:
        return ops.concatenate([batch, batch[: ops.maximum(2 - ops.shape(batch)[0], 0)]])

    def trim(rows_and_batch: list[Any]) -> Any:
        rows, batch = rows_and_batch
        return rows[: ops.shape(batch)[0]]

    described = spec.build(layers.Lambda(pad, frames.shape[1:])(frames), weights)
    return layers.Lambda(trim, described.shape[1:])([described, frames])


def _find_spec(name: str, weights: Path | None) -> BackboneSpec:
    spec: BackboneSpec | None = catalog.BACKBONES.find(name)
    if spec is None:
        known = catalog.BACKBONES.names()
        raise UserError(f"There is no backbone named {name}. {suggest(name, known)}")
    if weights and spec.weights is None:
        raise UserError(f"The backbone {name} has no weights, so it cannot use {weights}.")
    return spec
