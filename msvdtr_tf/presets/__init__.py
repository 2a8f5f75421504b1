"""Presets, which are named settings in TOML files, and how a user's settings override them."""

import tomllib
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from msvdtr_tf import plugins
from msvdtr_tf.config import TASKS, Config, validate
from msvdtr_tf.errors import UserError, suggest

DEFAULT_PRESETS = {"caption": "caption-small", "translate": "nmt-cgru", "mmt": "mmt-init"}
Settings = dict[str, Any]


def list_presets() -> dict[str, str]:
    """Return each preset's description by name, including the presets of installed plug-ins."""
    return {name: _read_preset(name)["description"] for name in _preset_names()}


def resolve_config(preset: str | None, own: Settings) -> Config:
    """Apply a user's settings to a preset, or to their task's default preset if it is None."""
    task = own.get("task")
    if task is not None and task not in TASKS:
        raise UserError(f"There is no task called {task!r}. {suggest(str(task), TASKS)}")
    if preset is None:
        if task is None:
            raise UserError(
                "Say what to train: a `task` (caption, translate or mmt) or a `preset`."
            )
        preset = DEFAULT_PRESETS[task]
    base = _expand_preset(preset)
    if task not in (None, base["task"]):
        raise UserError(f"The preset {preset} is for the task {base['task']}, not {task}.")
    return validate(Config, overlay(base, own))


def user_settings(config_file: Path | None, settings: Mapping[str, Any] | None) -> Settings:
    """Merge a TOML file with dotted keys such as `training.epochs`. The keys take precedence."""
    own = _read_config_file(config_file) if config_file else {}
    for key, value in (settings or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        own = _merge(own, value)
    training = own.get("training")
    if isinstance(training, dict) and "epochs" in training:
        # A preset's min_steps must not add to the epochs that the user asked for.
        own["training"] = {"min_steps": 0, **training}
    return own


def overlay(base: Settings, changes: Settings) -> Settings:
    """Merge nested settings. Changing the architecture discards the old one's model settings."""
    model = changes.get("model")
    if isinstance(model, dict) and model.get("architecture") not in (
        None,
        base["model"]["architecture"],
    ):
        base = {**base, "model": {}}
    return _merge(base, changes)


def _merge(base: Settings, changes: Settings) -> Settings:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _merge(merged[key], value) if nested else value
    return merged


def _preset_files() -> list[Path]:
    return [*Path(__file__).parent.glob("*.toml"), *plugins.preset_files()]


def _preset_names() -> list[str]:
    return sorted({file.stem for file in _preset_files()})


def _read_preset(name: str) -> Settings:
    files = [file for file in _preset_files() if file.stem == name]
    if not files:
        raise UserError(f"There is no preset called {name!r}. {suggest(name, _preset_names())}")
    if len(files) > 1:
        raise UserError(
            f"Two presets are called {name}: {files[0]} and {files[1]}. Rename the plug-in's "
            "preset, or uninstall the plug-in."
        )
    preset = _read_config_file(files[0])
    model = preset.get("model")
    is_complete = "task" in preset and isinstance(model, dict) and "architecture" in model
    if "description" not in preset or not (is_complete or "extends" in preset):
        raise UserError(
            f"The preset {files[0]} needs a description, and either a task and a "
            "model.architecture or the name of a preset that it extends."
        )
    return preset


def _expand_preset(name: str) -> Settings:
    """Return a preset's settings on top of those of the presets that it extends."""
    chain = {name: _read_preset(name)}
    while parent := chain[name].pop("extends", None):
        if parent in chain:
            raise UserError(f"The preset {parent} extends itself: {' > '.join([*chain, parent])}.")
        name, chain[parent] = parent, _read_preset(parent)
    settings = reduce(overlay, reversed(chain.values()))
    del settings["description"]
    return settings


def _read_config_file(path: Path) -> Settings:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}.") from error


def changed(config: Config, changes: Settings) -> Config:
    """Return a validated copy of `config` with nested `changes` applied."""
    return validate(Config, overlay(config.model_dump(), changes))
