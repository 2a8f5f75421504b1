"""Trains a model into a run folder."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from msvdtr_tf.catalog import usual_name
from msvdtr_tf.config import Config, validate
from msvdtr_tf.corpus import ReadOptions
from msvdtr_tf.corpus.split_record import Places, SplitRecord
from msvdtr_tf.datasets import run_splits
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.datasets.sources import (
    PathLike,
    Sources,
    load_examples,
    read_for,
    with_languages,
    with_primary_language,
)
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.decoding.mbr import write_ngram_table
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.loading import load, load_tokenizers
from msvdtr_tf.inference.trained import TrainedModel, feature_needs
from msvdtr_tf.language import normalize
from msvdtr_tf.models import build_model
from msvdtr_tf.models.published import find_family
from msvdtr_tf.models.registry import architecture_of
from msvdtr_tf.presets import DEFAULT_PRESETS, Settings, resolve_config, user_settings
from msvdtr_tf.storage.run import RemoteRun, RunFolder, splits_checksum
from msvdtr_tf.text import Tokenizer, build_tokenizer
from msvdtr_tf.training.callbacks import check_callbacks
from msvdtr_tf.training.checkpoints import has_checkpoint, last_state
from msvdtr_tf.training.distributed import Workers, default_strategy
from msvdtr_tf.training.loop import Trainer
from msvdtr_tf.training.settings import (
    before_data,
    declared_origin,
    on_fine_tuning,
    on_resume,
    refuse_resume,
    require_a_start,
    require_batch_size,
    with_absolute_paths,
    with_inherited_protection,
    with_origin,
    without_paths,
)
from msvdtr_tf.training.state import SELF_CRITICAL
from msvdtr_tf.training.warm_start import warm_start

logger = logging.getLogger(__name__)


def fit(
    task: str | None = None,
    data: PathLike | None = None,
    *,
    videos: PathLike | None = None,
    features: PathLike | None = None,
    preset: str | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    read_options: ReadOptions | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    init_from: PathLike | None = None,
    strategy: tf.distribute.Strategy | None = None,
    callbacks: Sequence[keras.callbacks.Callback] | None = None,
) -> TrainedModel:
    """Train a captioner or a translator into a run folder, and return its best model.

    Training seeds Python's, NumPy's and Keras's random generators with `training.seed`.

    Args:
        task: `caption`, `translate` or `mmt` (translation that also sees a clip). It can be left
            out if a preset or a resumed run gives it.
        data: The corpus: a file, a folder or a zip. By default, a small generated sample.
        videos: A folder of clips, whose features are extracted once and cached.
        features: Precomputed features to use instead of `videos`.
        preset: The name of a model with its settings. By default, the task's default preset.
        config: A TOML file of settings that override the preset's.
        settings: Dotted keys such as `{"training.epochs": 3}`, which override both.
        read_options: How to read the corpus, including its source and target languages.
        out: The run folder. By default, a new `runs/<task>-N`.
        resume: If `out` holds a run, continue it exactly as if it had not stopped.
        init_from: A run or a pretrained model to fine-tune. Training starts from its weights and
            settings, and rows that it has seen stay in the same splits.
        strategy: Where to train. By default, on the machines that TF_CONFIG names, or on all local
            GPUs, or else on the CPU. With several machines, only the first one writes to `out`.
        callbacks: Keras callbacks, such as `CSVLogger` and `EarlyStopping`. After each epoch they
            get `loss`, `val_loss` and the validation scores, such as `bleu`.

    Returns:
        The model of the epoch that was best by `training.stop_on`, ready to decode.

    Raises:
        UserError: The data or a setting is invalid, `out` is in use, or the loss became NaN.
    """

    def read_request() -> tuple[Sources, Settings]:
        own = user_settings(Path(config) if config else None, settings)
        sources = Sources(data, videos, features, read_options or ReadOptions())
        return sources, {**own, "task": task} if task else own

    return fit_request(read_request, preset, out, resume, init_from, strategy, callbacks or ())


def fit_request(
    read_request: Callable[[], tuple[Sources, Settings]],
    preset: str | None,
    out: PathLike | None,
    resume: bool,
    init_from: PathLike | None = None,
    strategy: tf.distribute.Strategy | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> TrainedModel:
    """Do what `fit` does, with the data and the settings that `read_request` returns.

    `read_request` is called after the workers have connected, so an error on one stops them all.
    """
    check_callbacks(callbacks)
    strategy = strategy or default_strategy()
    workers = Workers(strategy)
    if workers.count > 1 and tf.distribute.has_strategy():
        raise UserError("On several machines, call fit outside the scope, and pass `strategy`.")

    def read_job(setup: Mapping[str, Any] | None) -> Job:
        sources, settings = read_request()
        own = with_absolute_paths(settings)
        if setup:
            return resumed_job(setup, preset, own, sources)
        return new_job(preset, own, sources, init_from)

    with workers.in_contact(), ExitStack() as held:
        setup = workers.on_chief(lambda: _earlier_setup(out, resume))
        job = workers.each(lambda: read_job(setup))
        workers.require_same(job.facts())
        run = RunFolder(Path(workers.on_chief(lambda: _claim(out, job, bool(setup), held))))
        parent = workers.each(lambda: _load_parent(job, run) if workers.is_chief else None)
        with strategy.scope():
            generator = _starting_generator(job, run, parent)
            del parent
            Trainer(generator, job.train, job.val, run, callbacks).train()
    if not workers.is_chief:
        return TrainedModel(RemoteRun(run.path, job.manifest, job.config, job.splits), generator)
    return load(run.path)


def _earlier_setup(out: PathLike | None, resume: bool) -> dict[str, Any] | None:
    """Read the run that is being resumed, or check that a new run would overwrite nothing."""
    if out is None:
        if resume:
            raise UserError("`resume` needs `out`, the folder of the run to continue.")
        return None
    run = RunFolder(Path(out))
    if resume and run.is_set_up:
        return read_setup(run)
    run.require_unused()
    return None


@dataclass(frozen=True)
class Job:
    """Everything that a run is trained from."""

    config: Config
    train: Examples
    val: Examples
    tokenizers: Mapping[str, Tokenizer]
    manifest: Mapping[str, Any]
    splits: Mapping[str, Any] | None  # None for a resumed run of format 1

    def facts(self) -> dict[str, Any]:
        """Return the settings and the hashes of the data, which must be equal on all workers."""
        digests = {
            f"the digest of the {split} split's {part}": digest[:8]
            for split, parts in self.manifest["fingerprints"].items()
            for part, digest in parts.items()
        }
        for side, tokenizer in self.tokenizers.items():
            digests[f"the digest of the {side} vocabulary"] = tokenizer.vocabulary.checksum()[:8]
        return {**without_paths(self.config), **digests}


def _claim(out: PathLike | None, job: Job, resuming: bool, held: ExitStack) -> str:
    """Lock the run folder until `held` is closed, write the job into it, and return its path."""
    run = RunFolder.numbered(job.config.task) if out is None else RunFolder(Path(out))
    held.enter_context(run.locked())
    if not resuming:
        run.require_unused()  # another process may have used the folder during extraction
    run.write_manifest(job.manifest)
    if job.splits and not resuming:
        run.write_splits(job.splits)
    for side, tokenizer in {} if resuming else job.tokenizers.items():
        tokenizer.save(run.tokenizer(side))
    write_ngram_table(run, job.config, job.train)
    run.write_config(job.config)
    return str(run.path)


def _load_parent(job: Job, run: RunFolder) -> TrainedModel | None:
    # Once there is a checkpoint, the run that was fine-tuned need not exist any more.
    start = None if has_checkpoint(run.checkpoints) else job.manifest.get("init_from")
    return load(start) if start else None


def _starting_generator(job: Job, run: RunFolder, parent: TrainedModel | None) -> TextGenerator:
    config, source, target = job.config, job.tokenizers.get("source"), job.tokenizers["target"]
    needs = feature_needs(job.manifest)
    keras.utils.set_random_seed(config.training.seed)
    model = build_model(
        config,
        target_vocabulary=target.vocabulary_size,
        source_vocabulary=source and source.vocabulary_size,
        feature_width=needs.width if needs else None,
    )
    if not model.trainable_weights:
        raise UserError("The model has no trainable weights. Set model.lora_rank to 1 or more.")
    generator = TextGenerator(model, config, target, source)
    train = job.train.pooled(config.target)
    if parent:
        warm_start(parent.generator, generator)
    else:
        model.adapt(train.arrays(train.distinct_clips) or ())
    logger.info(
        "Training %s in %s: %s parameters, %s sentences, a target vocabulary of %s, XLA %s.",
        *(config.model.architecture, run.path, f"{model.count_trainable():,}"),
        *(
            f"{len(train):,}",
            f"{target.vocabulary_size:,}",
            "on" if config.training.xla else "off",
        ),
    )
    return generator


def _starting_point(
    preset: str | None, own: Settings, init_from: PathLike | None, target: str | None
) -> tuple[Config, str | None, TrainedModel | None]:
    """Return a new run's settings, the preset that gave them, and the model to copy weights from.

    `init_from` always means that model's weights, under its own settings for training.
    """
    if init_from:
        if preset:
            raise UserError(
                "`init_from` brings its own settings. Leave out `preset`, and use `settings`."
            )
        init_from = usual_name(init_from)
        family = find_family(init_from)
        preset = family.fine_tuning_preset if family else None
        if preset is None:
            parent = load(init_from)
            return on_fine_tuning(parent.config, own, target), None, parent
        own = {**own, "model": {"base": str(init_from), **own.get("model", {})}}
    config = resolve_config(preset, own)
    return config, preset or DEFAULT_PRESETS[config.task], None


def _inherited_splits(
    parent: TrainedModel, config: Config, sources: Sources
) -> tuple[SplitRecord, Places, Sources]:
    """Return the parent's record of its splits, the rows that stay in theirs, and the sources."""
    record = run_splits.load_record(parent.run, sources)
    run_splits.warn_if_incomplete(parent.run, record)
    draws_anew = run_splits.asks_for_other_splits(parent.run.read_manifest(), sources.read_options)
    kept = {} if draws_anew else record.known()
    return record, kept, run_splits.fine_tuning_sources(parent.run, config, sources)


def _record_features(
    config: Config, own: Settings, train: Examples
) -> tuple[Config, dict[str, Any] | None]:
    """Return the settings and the manifest's entry that say how the features were made."""
    if train.features is None:
        return config, None
    origin = train.features.origin
    features: dict[str, Any] = {"width": train.features[train.distinct_clips[0]].shape[1]}
    if not origin:
        origin = declared_origin(config, own, train.features, train.distinct_clips)
        features["declared"] = origin is not None
    features["origin"] = origin and origin.to_dict()
    return architecture_of(config).complete_config(with_origin(config, own, origin)), features


def new_job(preset: str | None, own: Settings, sources: Sources, init_from: PathLike | None) -> Job:
    config, preset, parent = _starting_point(preset, own, init_from, sources.read_options.target)
    config = before_data(config, own, sources)
    require_a_start(config, fine_tuning=bool(parent))
    if not sources.data:
        if sources.videos:
            raise UserError("`videos` needs `data`, the captions of those clips.")
        logger.info("No `data`, so this trains on the generated sample of moving shapes.")
    inherited = None
    kept: Places = {}
    if parent:
        inherited, kept, sources = _inherited_splits(parent, config, sources)
    splitter = None if sources.shared_splits else run_splits.training_splits(config, kept)
    corpus = read_for(config.target, sources, splitter)
    config = with_languages(config, corpus, sources.read_options)
    if parent:
        config = with_inherited_protection(config, own, parent.config)
    keys = run_splits.row_keys(corpus, config, sources.read_options)
    record = SplitRecord.of(keys, inherited)
    for split in ("val", "test") if parent else ():
        run_splits.warn_of_trained_rows(keys, split, record.inherited, "the parent run")
    require_batch_size(config.training, len(corpus.splits.get("train", ())))
    if (
        parent
        and parent.config.target.also
        and with_primary_language(parent.config, config.target.languages[0])
    ):
        parent = parent.in_language(config.target.languages[0])  # so that its vocabulary is kept
    needs = parent.needs if parent else None
    train, val = load_examples(corpus, ("train", "val"), sources, config, needs)
    config, features = _record_features(config, own, train)
    splits = record.to_dict()
    manifest = {
        "package_version": version("msvdtr-tf"),
        "preset": preset,
        "init_from": parent.run.reference if parent else None,
        "sources": sources.to_dict(),
        "features": features,
        "fingerprints": {"train": train.fingerprint(), "val": val.fingerprint()},
        "splits": {"rule": 1 if sources.legacy_splits else 2, "checksum": splits_checksum(splits)},
    }
    return Job(config, train, val, build_tokenizers(config, train, parent), manifest, splits)


def read_setup(run: RunFolder) -> dict[str, Any]:
    """Return what `resumed_job` needs from a run, as JSON data for the other workers."""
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
        refuse_resume(f"the preset was {manifest['preset']} and is now {preset}")
    stored = validate(Config, setup["config"])
    config = on_resume(stored, own, in_last_stage=setup["self_critical"])
    require_a_start(config, fine_tuning=bool(manifest.get("init_from")))
    sources, splitter = run_splits.run_sources(manifest, stored, given), None
    if setup["splits"] and not run_splits.asks_for_other_splits(manifest, given.read_options):
        # A new row goes to train, where the fingerprint below shows it.
        places = SplitRecord.from_dict(setup["splits"]).own
        splitter = run_splits.recorded_splits(places, stored, new_rows="train")
    corpus = read_for(stored.target, sources, None if sources.legacy_splits else splitter)
    chosen = with_languages(stored, corpus, sources.read_options)
    on_resume(stored, chosen.model_dump())
    train, val = load_examples(corpus, ("train", "val"), sources, config, feature_needs(manifest))
    for split, examples in {"train": train, "val": val}.items():
        for part, digest in examples.fingerprint().items():
            if digest != manifest["fingerprints"][split][part]:
                refuse_resume(f"the {split} split has other {part} than before")
    manifest["sources"] = sources.to_dict()
    tokenizers = {side: Tokenizer.from_config(each) for side, each in setup["tokenizers"].items()}
    return Job(config, train, val, tokenizers, manifest, setup["splits"])


def build_tokenizers(
    config: Config, train: Examples, parent: TrainedModel | None = None
) -> dict[str, Tokenizer]:
    """Return a tokenizer for each side, learned from the training text.

    When fine-tuning with unchanged text settings, a subword vocabulary is kept as it is, and a
    word vocabulary gains the new words.
    """
    if published := architecture_of(config).published_vocabulary(config):
        target = config.target
        return {"target": Tokenizer(published, target.language or "", target.normalize)}
    settings = {"source": config.source, "target": config.target}
    texts = {"target": train.pooled(config.target).targets}
    if train.sources is not None:
        texts["source"] = train.sources
    shared = config.model.arguments.get("shared_embeddings")
    if shared:
        both = [
            normalize(text, settings[side].normalize, settings[side].language or "")
            for side in texts
            for text in texts[side]
        ]
        texts = dict.fromkeys(texts, both)
    inherited: Mapping[str, Tokenizer] = {}
    if parent:
        same = [side for side in texts if settings[side] == getattr(parent.config, side)]
        if not shared or len(same) == len(texts):
            inherited = {side: parent.generator.tokenizers[side] for side in same}

    tokenizers = {}
    for side, sentences in texts.items():
        earlier = inherited.get(side)
        if earlier is not None and earlier.segmentation != "word":
            tokenizers[side] = earlier.knowing(sentences)
            continue
        known = list(earlier.vocabulary.pieces) if earlier is not None else []
        tokenizers[side] = build_tokenizer(
            settings[side], sentences + known * settings[side].min_count
        )
    if shared and tokenizers["source"].pieces != tokenizers["target"].pieces:
        raise UserError("model.shared_embeddings needs the same settings for source and target.")
    return tokenizers
