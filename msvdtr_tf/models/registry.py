"""Finds an architecture by name, and builds or loads a model of it."""

import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import keras
from pydantic import PositiveInt

from msvdtr_tf.config import Config, ModelSettings, Section, validate
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.models.encoder_decoder import EncoderDecoder

ARCHITECTURES: dict[str, type[EncoderDecoder]] = {}
Architecture = TypeVar("Architecture", bound=type[EncoderDecoder])
_DAMAGE = (OSError, ValueError, TypeError, KeyError, RecursionError, zipfile.BadZipFile, zlib.error)


def register(name: str) -> Callable[[Architecture], Architecture]:
    """Make a class available as `model.architecture = name`, and loadable by Keras."""

    def decorate(architecture: Architecture) -> Architecture:
        ARCHITECTURES[name] = architecture
        return keras.saving.register_keras_serializable("msvdtr_tf")(architecture)

    return decorate


def complete_model_settings(config: Config) -> Config:
    """Check the model's settings, and write out their defaults so that a run keeps them."""
    name = config.model.architecture
    if name not in ARCHITECTURES:
        raise UserError(f"There is no architecture called {name!r}. {suggest(name, ARCHITECTURES)}")
    architecture = ARCHITECTURES[name]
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
    """Build the untrained model that `config` describes."""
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


def load_model(path: Path, settings: Mapping[str, Any] | None = None) -> EncoderDecoder:
    """Build the registered architecture that a `.keras` file describes, and read its weights.

    Keras's own loader builds whichever objects the file lists, which a stranger's must not choose.
    Of a run's model `settings`, those that the architecture calls adjustable replace the file's.
    """
    known = {keras.saving.get_registered_name(each): each for each in ARCHITECTURES.values()}
    try:
        with zipfile.ZipFile(path) as archive:
            stored = json.loads(archive.read("config.json"))
        if (name := stored["registered_name"]) not in known:
            raise ValueError(
                f"it holds a {name or stored['class_name']}, which is no registered architecture. "
                "If the architecture is your own, import its module first"
            )
        architecture, arguments = known[name], validate(_Arguments, stored["config"]).model_dump()
    except (*_DAMAGE, UserError) as error:
        raise UserError(f"{path} is damaged or cannot be used: {error}") from error
    adjusted = {k: v for k, v in (settings or {}).items() if k in architecture.adjustable_settings}
    arguments["settings"] = {**(arguments["settings"] or {}), **adjusted}
    try:
        model = architecture.from_config(arguments)  # its own UserError is about other files
        model.load_weights(path)
    except _DAMAGE as error:
        raise UserError(f"{path} is damaged or cannot be used: {error}") from error
    return model
