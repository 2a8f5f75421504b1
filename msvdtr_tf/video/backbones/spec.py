"""Describes a backbone without building it, and downloads its published weights."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from msvdtr_tf.errors import UserError
from msvdtr_tf.storage.pretrained import HubModel, sha256_of

WEIGHTS_FILE = "model.safetensors"
MEAN = np.array([0.485, 0.456, 0.406])
DEVIATION = np.array([0.229, 0.224, 0.225])


@dataclass(frozen=True)
class PublishedWeights:
    """A published weights file.

    Attributes:
        address: Its URL, for use in messages.
        checksum: Its checksum, as `algorithm:digest`.
        download: Downloads it if need be, and returns its local path.
    """

    address: str
    checksum: str
    download: Callable[[], str]

    def checksum_of(self, path: Path) -> str:
        """Hash as the publisher does, so that a local copy counts as the same weights."""
        algorithm = self.checksum.partition(":")[0]
        if (path / WEIGHTS_FILE).is_file():  # a whole folder, whose checksum may be known
            return f"sha256:{sha256_of(path / WEIGHTS_FILE)}"
        try:
            with path.open("rb") as file:
                digest = hashlib.file_digest(
                    file, lambda: hashlib.new(algorithm, usedforsecurity=False)
                )
        except OSError as error:
            raise UserError(f"Cannot read the weights {path}: {error.strerror}.") from error
        return f"{algorithm}:{digest.hexdigest()}"

    def fetch(self) -> Path:
        mend = f"Fetch {self.address} by other means, and name the file with `weights`."
        try:
            path = Path(self.download())
        except UserError:
            raise
        except Exception as error:  # Keras raises a plain Exception
            raise UserError(f"Cannot download the backbone's weights: {error}\n{mend}") from error
        if self.checksum_of(path.parent if path.name == WEIGHTS_FILE else path) != self.checksum:
            raise UserError(f"{path} is not the published file: its checksum differs. {mend}")
        return path


@dataclass(frozen=True)
class BackboneSpec:
    """What is known about a backbone before it is built.

    Attributes:
        name: The name by which users choose it.
        size: The side, in pixels, of the square frames that it takes.
        preprocessing: A description that is stored with its features. It must change whenever
            `build` would give other values.
        build: Takes a Keras tensor `[N, size, size, 3]` of values from 0 to 255 and the path of the
            weights, and returns a tensor `[N, width]`.
        weights: Its published weights, if it has any.
        frames: The default number of frames to take from a video.
        width: The number of features for a frame, with the published weights.
        lanczos: Whether to resize frames with a Lanczos filter instead of a bilinear one.
        batch_size: The number of frames to give it at once.
        build_in_bfloat16: A faster `build`, if it has one, whose values are close but not equal.
    """

    name: str
    size: int
    preprocessing: str
    build: Callable[[Any, Any], Any]
    weights: PublishedWeights | None = None
    frames: int = 30
    width: int | None = None
    lanczos: bool = False
    batch_size: int = 16
    build_in_bfloat16: Callable[[Any, Any], Any] | None = None


def on_the_hub(model: HubModel) -> PublishedWeights:
    """Return the weights of a model on the Hub. Its other listed files arrive beside them."""

    def download() -> str:
        return str(model.fetch("name that folder with `weights`") / WEIGHTS_FILE)

    return PublishedWeights(model.address, f"sha256:{model.files[WEIGHTS_FILE]}", download)


def convert(weights: Path, config: dict[str, Any], size: int | None = None) -> Any:
    """Build the network that a timm or Transformers `config` describes, with keras-hub."""
    import keras_hub

    with tempfile.TemporaryDirectory() as preset:  # keras-hub converts only a whole folder
        Path(preset, "config.json").write_text(json.dumps(config))
        shutil.copyfile(weights, Path(preset, WEIGHTS_FILE))
        return keras_hub.models.Backbone.from_preset(preset, image_shape=(size, size, 3))


def standardize(frames: Any) -> Any:
    from keras import layers

    return layers.Rescaling((1 / 255 / DEVIATION).tolist(), (-MEAN / DEVIATION).tolist())(frames)
