"""Loads a run's best model, alone or in an ensemble, ready to decode."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from msvdtr_tf.catalog import DEFAULT_CHECKER, usual_name
from msvdtr_tf.config import Config, SearchSettings
from msvdtr_tf.datasets.sources import FeatureNeeds, PathLike
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.decoding.ensemble import EnsembleGenerator
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.trained import TrainedModel
from msvdtr_tf.language.codes import canonical
from msvdtr_tf.models.published import find_family, stand_in_run
from msvdtr_tf.models.registry import architecture_of, find_architecture, load_model
from msvdtr_tf.models.shared_runs import find_run, refuse_local_folders
from msvdtr_tf.presets import changed, user_settings
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.text import Tokenizer, load_tokenizer

logger = logging.getLogger(__name__)

_OF_SAMPLING = ("temperature", "top_k", "top_p", "seed", "samples")
LANGUAGE = "target.language"
_ADJUSTABLE = (
    "search.",
    "check.",
    "degradation.",
    "source.max_length",
    "target.max_length",
    LANGUAGE,
    "video.frames",
    "video.weights",
    "video.max_pixels",
)


def load(
    run: PathLike,
    settings: Mapping[str, Any] | None = None,
    *,
    ensemble: Sequence[PathLike] = (),
) -> TrainedModel:
    """Load a trained model.

    Args:
        run: A run folder that `fit` wrote; `hf://owner/name[@revision]` for one that `pack` wrote
            and someone put on the Hugging Face Hub; or a pretrained model, as a name such as
            `smolvlm2-256m` or as a folder of its published files.
        settings: Changes to how the model decodes, such as `{"search.beam": 12}`. For a captioner
            of several languages, `{"target.language": "en"}` chooses the one to write.
        ensemble: More runs to decode together with this one, using its search settings.

    Returns:
        The run's best model.

    Raises:
        UserError: If a run is missing or damaged, a setting cannot be changed after training, or
            the runs of an ensemble are not compatible.
    """
    if isinstance(ensemble, str | Path):
        raise UserError("Give a list of runs as the ensemble, even if it holds just one.")
    first = _load_one(run, settings)
    warn_of_idle(settings or {}, first.config.search)
    # Only the first run's search is used, so the other members get no search settings.
    shared = {
        key: value for key, value in (settings or {}).items() if not key.startswith("search.")
    }
    if first.config.target.also:
        shared[LANGUAGE] = first.config.target.language
    members, runs = [first.generator], [first.run]
    for path in ensemble:
        other = _load_one(path, shared)
        cause = model_mismatch(first.generator, other.generator)
        if cause := cause or feature_mismatch(first.needs, other.needs):
            raise UserError(f"{run} and {path} cannot decode together: {cause}.")
        members.append(other.generator)
        runs.append(other.run)
    if not ensemble:
        return first
    together = TrainedModel(first.run, EnsembleGenerator.of(members))
    together.runs = runs
    return together


def _load_one(run: PathLike, settings: Mapping[str, Any] | None) -> TrainedModel:
    run, settings = usual_name(run), dict(settings or {})
    language = settings.pop(LANGUAGE, None)
    if family := find_family(run):
        published = family.open(str(run), lambda own: _adjusted(own, settings))
        trained = TrainedModel(stand_in_run(str(run), published), published.generator)
    else:
        folder = find_run(run)
        trained = TrainedModel(folder, open_generator(folder, settings))
    return trained if language is None else trained.in_language(str(language))


def _adjusted(stored: Config, settings: Mapping[str, Any]) -> Config:
    """Lay `settings` over a model's own, refusing those that training has fixed."""
    config = _with_check(changed(stored, user_settings(None, settings)), settings)
    architecture = find_architecture(stored.model.architecture)
    free = (*_ADJUSTABLE, *(f"model.{key}" for key in architecture.adjustable_settings))
    for key in settings:
        if not any(key == name or (name.endswith(".") and key.startswith(name)) for name in free):
            choices = ", ".join(name + "*" * name.endswith(".") for name in free)
            raise UserError(
                f"{key} cannot be changed after training. These settings can: {choices}."
            )
    if any(key.startswith(("model.", "video.frames")) for key in settings):
        return architecture_of(config).complete_config(config)
    return config


def _with_check(config: Config, settings: Mapping[str, Any]) -> Config:
    """Naming the check's model asks for the check. A catalog needs its folder's whole path."""
    if "check.model" not in settings:
        return config
    model, folder = config.check.model, Path(config.check.model).expanduser()
    if model != DEFAULT_CHECKER and folder.is_dir():
        model = str(folder.resolve())
    enabled = config.check.enabled or "check.enabled" not in settings
    return changed(config, {"check": {"model": model, "enabled": enabled}})


def open_generator(run: RunFolder, settings: Mapping[str, Any]) -> TextGenerator:
    config = _adjusted(run.read_config(), settings)
    refuse_local_folders(run, config, settings)
    if config.search.propose and "search.propose" in settings:
        raise UserError("search.propose is for the pretrained captioner. A run has its own prompt.")
    tokenizers = load_tokenizers(run, config)
    if not run.best_model.is_file():
        raise UserError(
            f"{run.path} has no model yet: its first epoch has not ended. To continue training, "
            f"run: msvdtr-tf fit --out {run.path} --resume"
        )
    model = load_model(run.best_model, config.model.arguments, config.model.architecture)
    return TextGenerator(model, config, tokenizers["target"], tokenizers.get("source"))


def warn_of_idle(settings: Mapping[str, Any], search: SearchSettings) -> None:
    """Warn about sampling settings that the chosen search ignores."""
    given = [name for name in _OF_SAMPLING if f"search.{name}" in settings]
    if given and search.method != "sample":
        logger.warning(
            "Beam search does not use search.%s. To sample, set search.method to sample.", given[0]
        )
    elif "samples" in given and search.consensus == "none":
        logger.warning("Only MBR decoding uses search.samples. To print several, give `n_best`.")


def load_tokenizers(run: RunFolder, config: Config) -> dict[str, Tokenizer]:
    sides = ("source", "target") if config.reads_text else ("target",)
    return {side: load_tokenizer(run.tokenizer(side)) for side in sides}


def model_mismatch(first: TextGenerator, other: TextGenerator) -> str | None:
    """Return the reason why two models cannot form an ensemble, or None if they can."""
    ours, theirs = first.config, other.config
    if ours.task != theirs.task:
        return f"their tasks are {ours.task} and {theirs.task}"
    for side in first.tokenizers:
        one, two = (getattr(config, side).language or "" for config in (ours, theirs))
        if canonical(one) != canonical(two):
            return f"their {side} languages are {one} and {two}"
    pieces, other_pieces = first.target_tokenizer.pieces, other.target_tokenizer.pieces
    if pieces != other_pieces:
        return (
            f"their target vocabularies differ ({len(pieces):,} and {len(other_pieces):,} pieces). "
            "Train both on the same text with the same target settings, or with one "
            "target.tokenizer"
        )
    if ours.degradation != theirs.degradation:
        return "they degrade the source in different ways. Give both the same with `settings`"
    return None


def feature_mismatch(first: FeatureNeeds | None, other: FeatureNeeds | None) -> str | None:
    """Return the reason why two models cannot read the same features, or None if they can."""
    if first is None or other is None:
        return None
    difference = ""
    if first.origin and other.origin:
        # A model reads any number of frames.
        difference = first.origin.difference(replace(other.origin, frames=first.origin.frames))
    elif first.origin or other.origin:
        difference = "one's are of unknown origin"
    if not difference and first.width != other.width:
        difference = f"width {first.width}, not {other.width}"
    return f"they need different features ({difference})" if difference else None
