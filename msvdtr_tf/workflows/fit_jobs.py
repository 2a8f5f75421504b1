"""Reads and checks all that `fit` needs, before the run folder is touched."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from msvdtr_tf.config import Config, validate
from msvdtr_tf.corpus.split_record import Places, SplitRecord
from msvdtr_tf.errors import UserError
from msvdtr_tf.presets import DEFAULT_PRESETS, Settings, resolve_config
from msvdtr_tf.storage.run import RunFolder, splits_checksum
from msvdtr_tf.text import Tokenizer
from msvdtr_tf.training.checkpoints import last_state
from msvdtr_tf.training.examples import Examples
from msvdtr_tf.training.state import SELF_CRITICAL
from msvdtr_tf.workflows import fit_settings, run_splits
from msvdtr_tf.workflows.batch_limits import require_batch_size
from msvdtr_tf.workflows.languages import led_by, read_for
from msvdtr_tf.workflows.opening import feature_needs, load_tokenizers
from msvdtr_tf.workflows.sources import PathLike, Sources, load_examples
from msvdtr_tf.workflows.trained import load
from msvdtr_tf.workflows.vocabularies import build_tokenizers

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    config: Config
    train: Examples
    val: Examples
    tokenizers: Mapping[str, Tokenizer]
    manifest: Mapping[str, Any]
    splits: Mapping[str, Any] | None  # None for a resumed run of format 1

    def facts(self) -> dict[str, Any]:
        """What the workers of one job must have in common."""
        digests = {
            f"the digest of the {split} split's {part}": digest[:8]
            for split, parts in self.manifest["fingerprints"].items()
            for part, digest in parts.items()
        }
        for side, tokenizer in self.tokenizers.items():
            digests[f"the digest of the {side} vocabulary"] = tokenizer.vocabulary.checksum()[:8]
        return {**fit_settings.without_paths(self.config), **digests}


def new_job(preset: str | None, own: Settings, sources: Sources, init_from: PathLike | None) -> Job:
    if preset and init_from:
        raise UserError("--init-from brings its own settings. Leave out --preset, and use --set.")
    parent = load(init_from) if init_from else None
    if parent:
        config = fit_settings.on_fine_tuning(parent.config, own, sources.read_options.target)
    else:
        config = resolve_config(preset, own)
    config = fit_settings.before_data(config, own, sources)
    fit_settings.require_a_start(config, fine_tuning=bool(parent))
    if not sources.data:
        if sources.videos:
            raise UserError("--videos needs --data, the captions of those clips.")
        logger.info("No --data, so this trains on the generated sample of moving shapes.")
    inherited = None
    kept: Places = {}
    if parent:
        inherited = run_splits.load_record(parent.run, sources)
        run_splits.warn_if_incomplete(parent.run, inherited)
        if not run_splits.asks_for_other_splits(parent.run.read_manifest(), sources.read_options):
            kept = inherited.known()
        sources = run_splits.fine_tuning_sources(parent.run, config, sources)
    splitter = None if sources.shared_splits else run_splits.training_splits(config, kept)
    corpus = read_for(config.target, sources, splitter)
    config = fit_settings.with_languages(config, corpus, sources.read_options)
    keys = run_splits.row_keys(corpus, config, sources.read_options)
    record = SplitRecord.of(keys, inherited)
    for split in ("val", "test") if parent else ():
        run_splits.warn_of_trained_rows(keys, split, record.inherited, "the parent run")
    require_batch_size(config.training, len(corpus.splits.get("train", ())))
    if parent and parent.config.target.also and led_by(parent.config, config.target.languages[0]):
        parent = parent.in_language(config.target.languages[0])  # so that its vocabulary is kept
    needs = parent.needs if parent else None
    train, val = load_examples(corpus, ("train", "val"), sources, config, needs)
    features = None
    if train.features is not None:
        origin = train.features.origin
        width = train.features[train.distinct_clips[0]].shape[1]
        features = {"origin": origin and origin.to_dict(), "width": width}
        config = fit_settings.with_origin(config, own, origin)
    splits = record.to_dict()
    manifest = {
        "package_version": version("msvdtr-tf"),
        "preset": None if parent else preset or DEFAULT_PRESETS[config.task],
        "init_from": str(parent.run.path.resolve()) if parent else None,
        "sources": sources.to_dict(),
        "features": features,
        "fingerprints": {"train": train.fingerprint(), "val": val.fingerprint()},
        "splits": {"rule": 1 if sources.legacy_splits else 2, "checksum": splits_checksum(splits)},
    }
    return Job(config, train, val, build_tokenizers(config, train, parent), manifest, splits)


def read_setup(run: RunFolder) -> dict[str, Any]:
    """Return what `resumed_job` needs of a run, as plain data that the chief can send around."""
    config = run.read_config()
    tokenizers = load_tokenizers(run, config)
    return {
        "manifest": run.read_manifest(),
        "splits": run.read_splits(),
        "config": config.model_dump(mode="json"),
        "tokenizers": {side: tokenizer.get_config() for side, tokenizer in tokenizers.items()},
        "self_critical": last_state(run.checkpoints).stage == SELF_CRITICAL,
    }


def resumed_job(setup: Mapping[str, Any], preset: str | None, own: Settings, given: Sources) -> Job:
    manifest = dict(setup["manifest"])
    if preset not in (None, manifest["preset"]):
        fit_settings.refuse_resume(f"the preset was {manifest['preset']} and is now {preset}")
    stored = validate(Config, setup["config"])
    config = fit_settings.on_resume(stored, own, in_last_stage=setup["self_critical"])
    fit_settings.require_a_start(config, fine_tuning=bool(manifest.get("init_from")))
    sources, splitter = run_splits.run_sources(manifest, stored, given), None
    if setup["splits"] and not run_splits.asks_for_other_splits(manifest, given.read_options):
        # A new row goes to train, where the fingerprint below shows it.
        places = SplitRecord.from_dict(setup["splits"]).own
        splitter = run_splits.recorded_splits(places, stored, new_rows="train")
    corpus = read_for(stored.target, sources, None if sources.legacy_splits else splitter)
    chosen = fit_settings.with_languages(stored, corpus, sources.read_options)
    fit_settings.on_resume(stored, chosen.model_dump())
    train, val = load_examples(corpus, ("train", "val"), sources, config, feature_needs(manifest))
    for split, examples in {"train": train, "val": val}.items():
        for part, digest in examples.fingerprint().items():
            if digest != manifest["fingerprints"][split][part]:
                fit_settings.refuse_resume(f"the {split} split has other {part} than before")
    manifest["sources"] = sources.to_dict()
    tokenizers = {side: Tokenizer.from_config(each) for side, each in setup["tokenizers"].items()}
    return Job(config, train, val, tokenizers, manifest, setup["splits"])
