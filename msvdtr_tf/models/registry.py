"""Finds an architecture by name, whether built in or from a plug-in, and builds or loads it."""

import json
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import keras
from pydantic import PositiveInt

from msvdtr_tf import plugins
from msvdtr_tf.config import Config, ModelSettings, Section, validate
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.models.encoder_decoder import EncoderDecoder

ARCHITECTURES: dict[str, type[EncoderDecoder]] = {}
Architecture = TypeVar("Architecture", bound=type[EncoderDecoder])
_MAX_BYTES_PER_WEIGHT, _MAX_OVERHEAD = 32, 100_000_000  # room for an optimiser's state
_DAMAGE = (OSError, ValueError, TypeError, KeyError, RecursionError, zipfile.BadZipFile, zlib.error)


def register(name: str) -> Callable[[Architecture], Architecture]:
    """Return a class decorator that makes an architecture available in this process.

    To make it available to the command line as well, list the class in the entry-point group
    `msvdtr_tf.architectures` of an installed package.

    Args:
        name: The value of the setting `model.architecture` that selects the class.

    Returns:
        A decorator for a subclass of `EncoderDecoder`. It also lets Keras load the class's files.

    Raises:
        UserError: Another class has this name, or the class is not a complete architecture.
    """

    def decorate(architecture: Architecture) -> Architecture:
        is_model = isinstance(architecture, type) and issubclass(architecture, EncoderDecoder)
        if not is_model or not all(hasattr(architecture, key) for key in ("task", "Settings")):
            raise UserError(
                f"The architecture {name} must be a subclass of EncoderDecoder with the attributes "
                f"task and Settings, and {architecture!r} is not."
            )
        # Classes are compared by path, so that a notebook can run a definition again.
        earlier = ARCHITECTURES.get(name, architecture)
        if _path_of(earlier) != _path_of(architecture):
            raise UserError(
                f"The architecture name {name} is taken by {_path_of(earlier)}. Give "
                f"{_path_of(architecture)} another name."
            )
        ARCHITECTURES[name] = architecture
        if architecture.__module__.startswith("msvdtr_tf."):
            return keras.saving.register_keras_serializable("msvdtr_tf")(architecture)
        # Older files use the built-in classes' prefix. It never displaces one of those.
        custom_objects = keras.saving.get_custom_objects()
        custom_objects.setdefault(f"msvdtr_tf>{architecture.__name__}", architecture)
        return keras.saving.register_keras_serializable(f"msvdtr_tf.{name}")(architecture)

    return decorate


def _path_of(architecture: type) -> str:
    return f"{architecture.__module__}.{architecture.__qualname__}"


def find_architecture(name: str) -> type[EncoderDecoder]:
    """Return the class of an architecture. A plug-in is imported only when it is asked for."""
    if offer := plugins.offer(plugins.ARCHITECTURES, "architecture", name):
        plugins.load(offer, "architecture", register(name))
    if name not in ARCHITECTURES:
        known = {
            *ARCHITECTURES,
            *(entry.name for entry in plugins.installed(plugins.ARCHITECTURES)),
        }
        raise UserError(
            f"There is no architecture called {name!r}. {suggest(name, known)} If it comes from a "
            "plug-in, install that package, or import the module that registers it."
        )
    return ARCHITECTURES[name]


def complete_model_settings(config: Config) -> Config:
    """Check the model's settings, and fill in their defaults so that the run records them."""
    name = config.model.architecture
    architecture = find_architecture(name)
    if architecture.task != config.task:
        raise UserError(f"{name} is a model for the task {architecture.task}, not {config.task}.")
    settings = validate(architecture.Settings, config.model.arguments, prefix="model.")
    model = ModelSettings(architecture=name, **settings.model_dump())
    return config.model_copy(update={"model": model})


def architecture_of(config: Config) -> type[EncoderDecoder]:
    """Return the class that `model.architecture` names.

    Raises:
        UserError: There is no such architecture, or it does not take the model's settings.
    """
    return ARCHITECTURES[complete_model_settings(config).model.architecture]


def build_model(
    config: Config,
    target_vocabulary: int,
    source_vocabulary: int | None = None,
    feature_width: int | None = None,
) -> EncoderDecoder:
    """Build the untrained model that `config` describes.

    Args:
        config: A run's settings. Its `task` and its `model` section are used.
        target_vocabulary: The number of token ids that the model can write.
        source_vocabulary: The number of token ids that it reads, for a translator.
        feature_width: The number of features of each frame, for a model that sees clips.

    Returns:
        A model with newly initialised weights.

    Raises:
        UserError: The architecture is unknown, is for another task, or rejects a setting.
    """
    model = complete_model_settings(config).model
    return ARCHITECTURES[model.architecture](
        target_vocabulary=target_vocabulary,
        source_vocabulary=source_vocabulary,
        feature_width=feature_width,
        settings=model.arguments,
    )


class _Arguments(Section):
    target_vocabulary: PositiveInt
    source_vocabulary: PositiveInt | None = None
    feature_width: PositiveInt | None = None
    settings: dict[str, Any] | None = None  # the architecture checks them
    dtype: str | None = None
    name: str | None = None


def load_model(
    path: Path, settings: Mapping[str, Any] | None = None, name: str | None = None
) -> EncoderDecoder:
    """Build the model that a `.keras` file describes, and read its weights.

    Keras's own loader is avoided, because it would build any object that an untrusted file lists.

    Args:
        path: The file.
        settings: The run's model settings. Those in `adjustable_settings` replace the file's.
        name: The run's `model.architecture`. By default, the class that the file names is used.
    """
    architecture = find_architecture(name) if name else None
    try:
        with zipfile.ZipFile(path) as archive:
            stored = json.loads(archive.read("config.json"))
        architecture = architecture or _class_called(stored["registered_name"])
        if stored["class_name"] != architecture.__name__:
            raise ValueError(f"it holds a {stored['class_name']}, not a {architecture.__name__}")
        arguments = validate(_Arguments, stored["config"]).model_dump()
    except (*_DAMAGE, UserError) as error:
        raise UserError(f"{path} is damaged or cannot be used: {error}") from error
    adjusted = {k: v for k, v in (settings or {}).items() if k in architecture.adjustable_settings}
    arguments["settings"] = {**(arguments["settings"] or {}), **adjusted}
    try:
        model = architecture.from_config(arguments)  # its own UserError is about other files
        load_weights(model, path)
    except _DAMAGE as error:
        raise UserError(f"{path} is damaged or cannot be used: {error}") from error
    return model


def load_weights(model: keras.Model, path: Path) -> None:
    """Read a `.keras` file's weights from an unpacked copy, since seeking in a zip is very slow."""
    with zipfile.ZipFile(path) as archive, tempfile.TemporaryDirectory() as folder:
        weights = archive.getinfo("model.weights.h5")
        # A small archive could unpack to a file that fills the disk.
        if weights.file_size > _MAX_BYTES_PER_WEIGHT * model.count_params() + _MAX_OVERHEAD:
            raise ValueError("its weights file is far larger than the model")
        model.load_weights(archive.extract(weights, folder))


def _class_called(keras_name: str) -> type[EncoderDecoder]:
    for architecture in ARCHITECTURES.values():
        if keras.saving.get_registered_name(architecture) == keras_name:
            return architecture
    raise ValueError(f"it holds a {keras_name}, which is not a registered architecture")
