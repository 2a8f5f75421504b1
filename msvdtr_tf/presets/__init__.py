"""Named settings, one TOML file each, and how a user's own are laid over them."""

import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from msvdtr_tf.config import TASKS, Config, validate
from msvdtr_tf.errors import UserError, suggest

DEFAULT_PRESETS = {"caption": "caption-small", "translate": "nmt-cgru", "mmt": "mmt-init"}
Settings = dict[str, Any]


def list_presets() -> dict[str, str]:
    """Return each preset's description by name."""
    return {name: _read_preset(name)["description"] for name in _preset_names()}


def resolve_config(preset: str | None, own: Settings) -> Config:
    """Lay a user's own settings over a preset: by default, the one for their `task`."""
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
    """Nest dotted keys such as `training.epochs`, and lay them over a TOML file's."""
    own = _read_config_file(config_file) if config_file else {}
    for key, value in (settings or {}).items():
        for part in reversed(key.split(".")):
            value = {part: value}
        own = _merge(own, value)
    training = own.get("training")
    if isinstance(training, dict) and "epochs" in training:
        # A preset's min_steps must not stretch the epochs asked for. `training` is the caller's.
        own["training"] = {"min_steps": 0, **training}
    return own


def overlay(base: Settings, changes: Settings) -> Settings:
    """Merge two trees of settings. Another architecture starts from its own defaults."""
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


def _preset_names() -> list[str]:
    files = resources.files(__package__).iterdir()
    return sorted(file.name.removesuffix(".toml") for file in files if file.name.endswith(".toml"))


def _read_preset(name: str) -> Settings:
    if name not in _preset_names():
        raise UserError(f"There is no preset called {name!r}. {suggest(name, _preset_names())}")
    return tomllib.loads((resources.files(__package__) / f"{name}.toml").read_text("utf-8"))


def _expand_preset(name: str) -> Settings:
    preset = _read_preset(name)
    del preset["description"]
    parent = preset.pop("extends", None)
    return overlay(_expand_preset(parent), preset) if parent else preset


def _read_config_file(path: Path) -> Settings:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path} is not TOML in UTF-8: {error}.") from error


def changed(config: Config, changes: Settings) -> Config:
    return validate(Config, overlay(config.model_dump(), changes))
