"""Completes and checks a run's settings when it starts, resumes or is fine-tuned."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf

from msvdtr_tf.config import Config, SearchSettings, TrainingSettings, validate
from msvdtr_tf.datasets.sources import Sources, spelled_as, with_primary_language
from msvdtr_tf.errors import UserError
from msvdtr_tf.models.encoder_decoder import EncoderDecoder
from msvdtr_tf.models.registry import architecture_of, complete_model_settings
from msvdtr_tf.presets import Settings, changed
from msvdtr_tf.storage.features import FeatureOrigin, Features
from msvdtr_tf.training.batches import BUCKETS
from msvdtr_tf.video.backbones import backbone_width, feature_origin

logger = logging.getLogger(__name__)

SAMPLE_BACKBONE = "pixels"
# These decide only when to stop, so changing them does not affect the steps already taken.
CROSS_ENTROPY_LIMITS = {"training.epochs", "training.min_steps", "training.patience"}
# These only decide whether an input is accepted, and change no result.
INPUT_LIMITS = {"video.max_pixels", "training.max_rows", "search.max_beam", "search.max_rows"}
MAY_CHANGE_ON_RESUME = {
    *INPUT_LIMITS,
    *CROSS_ENTROPY_LIMITS,
    "training.checkpoint_minutes",
    "self_critical.epochs",
    "self_critical.patience",
}
PATH_SETTINGS = (("source", "tokenizer"), ("target", "tokenizer"), ("video", "weights"))


def with_absolute_paths(own: Settings) -> Settings:
    """Make the paths in the settings absolute, so that a run can be used from any folder."""
    for section, key in PATH_SETTINGS:
        values = own.get(section)
        if isinstance(values, dict) and isinstance(values.get(key), str | Path):
            own = {**own, section: {**values, key: str(Path(values[key]).expanduser().resolve())}}
    return own


def without_paths(config: Config) -> dict[str, Any]:
    """Return the settings by dotted key, except for paths, which may differ between machines."""
    paths = {".".join(setting) for setting in PATH_SETTINGS}
    settings = _flatten(config.model_dump(mode="json"))
    return {key: value for key, value in settings if key not in paths}


def require_a_start(config: Config, fine_tuning: bool) -> None:
    if not config.training.epochs and not fine_tuning:
        raise UserError(
            "With training.epochs at 0, the self-critical stage has no trained model to start "
            "from. Give `init_from`, or set training.epochs to 1 or more."
        )


def before_data(config: Config, own: Settings, sources: Sources) -> Config:
    """Complete and check the settings that need no data, so that mistakes are reported quickly."""
    architecture = architecture_of(config)
    config = architecture.complete_config(complete_model_settings(config))
    if config.training.xla is None:
        xla = uses_xla_by_default(architecture) and not _too_large_for_xla(config)
        config = changed(config, {"training": {"xla": xla}})
    if config.training.packing is None:
        # Packing gives XLA more shapes to compile, which a GPU's short steps may not repay.
        packs = not (config.training.xla and _device_kind() == "GPU")
        config = changed(config, {"training": {"packing": packs}})
    has_own_backbone = architecture.published_feature_width(config) is not None
    if not sources.data and not has_own_backbone and "backbone" not in own.get("video", {}):
        config = changed(config, {"video": {"backbone": SAMPLE_BACKBONE}})
    if config.reads_text and config.training.stop_on == "cider":
        raise UserError("A translator cannot stop on cider. Choose bleu, chrf or loss.")
    warn_of_tiny_batches(config.training, own.get("training", {}))
    require_validation_beam(config)
    return config


def declared_origin(
    config: Config, own: Settings, features: Features, clips: Sequence[str]
) -> FeatureOrigin | None:
    """Return the origin that the settings declare for features made elsewhere, if they do.

    A user declares it by naming the backbone. A pretrained architecture always does, since it can
    read no other features.

    Raises:
        UserError: The features are not as wide as that backbone's.
    """
    video, width = config.video, architecture_of(config).published_feature_width(config)
    if not video.backbone or not (width or own.get("video", {}).get("backbone")):
        return None
    weights = Path(video.weights) if video.weights else None
    width = width or backbone_width(video.backbone, weights)
    frames, found = features.check(clips)
    if found != width:
        raise UserError(
            f"The features in {features.name} have width {found}, so the backbone "
            f"{video.backbone} did not make them: its features have width {width}. Give features "
            "that it made, or other settings."
        )
    logger.info(
        "The features in %s are recorded as those of the backbone %s. Only their width can be "
        "checked.",
        *(features.name, video.backbone),
    )
    return feature_origin(video.backbone, own.get("video", {}).get("frames") or frames, weights)


def with_origin(config: Config, own: Settings, origin: FeatureOrigin | None) -> Config:
    """Record the backbone and the frame count that the features were actually made with."""
    actual = {"backbone": origin and origin.backbone, "frames": origin and origin.frames}
    for key, value in actual.items():
        asked = own.get("video", {}).get(key)
        if asked and not origin:
            logger.warning("video.%s has no effect here: no features are extracted.", key)
        elif asked and asked != value:
            raise UserError(f"The features have {key} {value}, not {asked}. Leave out video.{key}.")
    return changed(config, {"video": actual})


def on_resume(stored: Config, own: Settings, in_last_stage: bool = False) -> Config:
    """Return the settings to resume with. Refuse changes that would alter the training so far."""
    config = spelled_as(stored, complete_model_settings(changed(stored, own)))
    unused = () if stored.video.backbone else ("video.backbone", "video.frames")
    differences = _differences(stored, config)
    movable = (f"model.{name}" for name in architecture_of(config).movable_settings)
    free = {*MAY_CHANGE_ON_RESUME, *unused, *movable}
    if not stored.self_critical.epochs and not in_last_stage:  # the stage may still be added
        free |= {key for key in differences if key.startswith("self_critical.")}
    if fixed := [differences[key] for key in differences if key not in free]:
        refuse_resume("; ".join(fixed))
    if in_last_stage and (
        late := [differences[k] for k in differences if k in CROSS_ENTROPY_LIMITS]
    ):
        refuse_resume(f"the cross-entropy stage is over, but {'; '.join(late)}")
    video = stored.video.model_copy(update={"max_pixels": config.video.max_pixels})
    return architecture_of(config).complete_config(config.model_copy(update={"video": video}))


def on_fine_tuning(parent: Config, own: Settings, target: str | None = None) -> Config:
    """Apply a user's settings to a trained run's, and refuse changes to the model's shape.

    If `target` is one of the run's additional languages, it becomes the main one.
    """
    parent = (
        with_primary_language(parent, target or changed(parent, own).target.language or "")
        or parent
    )
    config = complete_model_settings(changed(parent, own))
    adjustable = {f"model.{name}" for name in architecture_of(config).adjustable_settings}
    for key, difference in _differences(parent, config).items():
        if key.startswith("model.") and not key.endswith("dropout") and key not in adjustable:
            raise UserError(f"`init_from` keeps the model's shape, but {difference}.")
    return config


def with_inherited_protection(config: Config, own: Settings, parent: Config) -> Config:
    """Turn `search.protect` off for new vocabularies, which lack the marks that it relies on."""
    has_same_text = (config.source, config.target) == (parent.source, parent.target)
    if has_same_text or "protect" in own.get("search", {}):
        return config
    return changed(config, {"search": {"protect": False}})


def _differences(old: Config, new: Config) -> dict[str, str]:
    before = dict(_flatten(old.model_dump()))
    return {
        key: f"{key} was {before.get(key)!r} and is now {value!r}"
        for key, value in _flatten(new.model_dump())
        if value != before.get(key)
    }


def refuse_resume(difference: str) -> None:
    raise UserError(f"Cannot resume: {difference}. Undo that, or start a run in another `out`.")


def _flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def require_batch_size(training: TrainingSettings, sentences: int) -> None:
    """Refuse a batch size above `training.max_rows`. `sentences` is the training split's size."""
    rows = training.batch_size // (int(BUCKETS[0]) if training.batch_unit == "tokens" else 1)
    if not training.xla:  # XLA pads every batch to its full size
        rows = min(rows, sentences)
    if (rows := rows // training.accumulation) > training.max_rows:
        raise UserError(
            f"training.batch_size makes up to {rows:,} sentences at once, and the limit is "
            f"{training.max_rows:,}. Lower it, or raise training.accumulation or training.max_rows."
        )


def require_validation_beam(config: Config) -> None:
    search = {**config.search.model_dump(), "method": "beam"}
    try:
        validate(SearchSettings, search | {"beam": config.training.validation_beam}, "search.")
    except UserError as error:
        raise UserError(
            f"Validation takes training.validation_beam for its beam. {error}"
        ) from error


def warn_of_tiny_batches(training: TrainingSettings, own: Settings) -> None:
    if training.batch_unit == "tokens" and "batch_unit" not in own and training.batch_size <= 256:
        logger.warning(
            "Here training.batch_size counts tokens, and %d make only a few sentences. If you "
            "meant sentences, set training.batch_unit to sentences.",
            training.batch_size,
        )


def uses_xla_by_default(architecture: type[EncoderDecoder]) -> bool:
    return _device_kind() in architecture.xla_devices


def _too_large_for_xla(config: Config) -> bool:
    """On a CPU, XLA needs gigabytes more for a translator's logits over whole words."""
    return config.reads_text and config.target.segmentation == "word" and _device_kind() == "CPU"


def _device_kind() -> str:
    return "GPU" if tf.config.list_logical_devices("GPU") else "CPU"
