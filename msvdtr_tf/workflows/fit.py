"""Trains a model into a run folder."""

import logging
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from msvdtr_tf.corpus import ReadOptions
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.errors import UserError
from msvdtr_tf.models import build_model
from msvdtr_tf.presets import Settings, user_settings
from msvdtr_tf.storage.run import RemoteRun, RunFolder
from msvdtr_tf.training.checkpoints import has_checkpoint
from msvdtr_tf.training.cluster import default_strategy
from msvdtr_tf.training.loop import Trainer
from msvdtr_tf.training.transfer import copy_weights
from msvdtr_tf.training.workers import Workers
from msvdtr_tf.workflows import fit_settings
from msvdtr_tf.workflows.consensus import write_ngram_table
from msvdtr_tf.workflows.fit_jobs import Job, new_job, read_setup, resumed_job
from msvdtr_tf.workflows.opening import feature_needs
from msvdtr_tf.workflows.sources import PathLike, Sources
from msvdtr_tf.workflows.trained import TrainedModel, load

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
) -> TrainedModel:
    """Train a model, and return the best one by validation.

    Args:
        task: `caption`, `translate` or `mmt`. A preset or a resumed run implies it.
        data: The corpus. By default, the generated sample.
        videos: A folder of clips, whose features are extracted once and cached.
        features: Features that exist already, in place of `videos`.
        preset: The settings to start from. By default, the task's.
        config: A TOML file of settings, laid over the preset.
        settings: Dotted keys such as `{"training.epochs": 3}`, laid over both.
        read_options: The languages, and anything else that the corpus reader should be told.
        out: The run folder. By default, a new `runs/<task>-N`.
        resume: Go on with the run in `out`, if there is one, exactly as if it had not stopped.
        init_from: A run to fine-tune: its best model and its settings are the start, and the
            rows that it has met keep their splits.
        strategy: Where to train. By default, on the machines that TF_CONFIG names, or on all local
            GPUs, or else on the CPU. Of several machines, only the chief touches `out`.

    Training seeds Python's, NumPy's and Keras's generators with `training.seed`.
    """

    def read_request() -> tuple[Sources, Settings]:
        own = user_settings(Path(config) if config else None, settings)
        sources = Sources(data, videos, features, read_options or ReadOptions())
        return sources, {**own, "task": task} if task else own

    return fit_request(read_request, preset, out, resume, init_from, strategy)


def fit_request(
    read_request: Callable[[], tuple[Sources, Settings]],
    preset: str | None,
    out: PathLike | None,
    resume: bool,
    init_from: PathLike | None = None,
    strategy: tf.distribute.Strategy | None = None,
) -> TrainedModel:
    """Do what `fit` does, with the data and the settings that `read_request` returns.

    It is called once the workers are in contact, so that all of them hear of one's mistake.
    """
    strategy = strategy or default_strategy()
    workers = Workers(strategy)
    if workers.count > 1 and tf.distribute.has_strategy():
        raise UserError("On several machines, call fit outside the scope, and pass `strategy`.")

    def read_job(setup: Mapping[str, Any] | None) -> Job:
        sources, settings = read_request()
        own = fit_settings.with_absolute_paths(settings)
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
            Trainer(generator, job.train, job.val, run).train()
    if not workers.is_chief:
        return TrainedModel(RemoteRun(run.path, job.manifest, job.config, job.splits), generator)
    return load(run.path)


def _earlier_setup(out: PathLike | None, resume: bool) -> dict[str, Any] | None:
    """Read the run that is to go on, or make sure that a new one overwrites nothing."""
    if out is None:
        if resume:
            raise UserError("--resume needs --out, the folder of the run to go on with.")
        return None
    run = RunFolder(Path(out))
    if resume and run.is_set_up:
        return read_setup(run)
    run.require_unused()
    return None


def _claim(out: PathLike | None, job: Job, resuming: bool, held: ExitStack) -> str:
    """Lock the run folder until `held` is closed, write the job into it, and return its path."""
    run = RunFolder.numbered(job.config.task) if out is None else RunFolder(Path(out))
    held.enter_context(run.locked())
    if not resuming:
        run.require_unused()  # another process may have come and gone while we extracted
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
    generator = TextGenerator(model, config, target, source)
    train = job.train.pooled(config.target)
    if parent:
        copy_weights(parent.generator, generator)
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
