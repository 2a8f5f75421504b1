"""The training loop, with validation, early stopping and checkpoints."""

import logging
import math
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any, Protocol

import keras
import tensorflow as tf

from msvdtr_tf.config import TrainingSettings
from msvdtr_tf.datasets.examples import Examples
from msvdtr_tf.decoding import TextGenerator
from msvdtr_tf.errors import UserError
from msvdtr_tf.models.encoder_decoder import EncoderDecoder, Tensors
from msvdtr_tf.progress import progress_bar
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.training.batches import Batches
from msvdtr_tf.training.callbacks import Callbacks
from msvdtr_tf.training.checkpoints import CheckpointManager
from msvdtr_tf.training.distributed import Workers
from msvdtr_tf.training.optimizer import learning_rate
from msvdtr_tf.training.self_critical import SelfCriticalStage, warn_of_unfinished_captions
from msvdtr_tf.training.state import (
    CROSS_ENTROPY,
    SELF_CRITICAL,
    STAGES,
    Record,
    StepMetrics,
    TrainingState,
)
from msvdtr_tf.training.steps import Steps, in_precision
from msvdtr_tf.training.validation import Validator

logger = logging.getLogger(__name__)

STEPS_BETWEEN_POINTS = 20


class Stage(Protocol):
    """A phase of training with its own loss. It counts its epochs from 0 and its steps from 1."""

    settings: TrainingSettings  # the stage's own epochs, schedule and early stopping
    section: str  # the section of the settings that holds them, for messages

    def count_batches(self, epoch: int) -> int: ...

    def batches(self, epochs: range, skip: int) -> Iterator[Any]:
        """Yield the batches of the given epochs, omitting the first `skip`."""

    def train(self, batch: Any, rate: float, step: int) -> StepMetrics: ...


class Trainer:
    """Trains a generator's model into a run folder, from its last checkpoint if it has one.

    Create it and call `train` in the model's strategy scope. Under mixed precision a copy of the
    model is trained, and its weights are copied back to be validated and saved in float32.
    """

    def __init__(
        self,
        generator: TextGenerator,
        train: Examples,
        val: Examples,
        run: RunFolder,
        callbacks: Sequence[keras.callbacks.Callback] = (),
    ) -> None:
        self._config, self._examples, self._kept = generator.config, train, generator.model
        self._trained = in_precision(self._kept, self._config.training.precision)
        self._generator = replace(generator, model=self._trained)
        self._workers = Workers(tf.distribute.get_strategy())
        own_callbacks = callbacks if self._workers.is_chief else ()
        self._callbacks = Callbacks(own_callbacks, self._kept, self._config.training.stop_on)
        self._stopped = False  # by a callback, on any worker
        self._steps = Steps(self._trained, self._config.training)
        self._validator = Validator(generator, self._steps, train, val)
        # A model's variables include the state of its dropout.
        variables = [variable.value for variable in self._trained.stored_variables]
        self._manager = CheckpointManager(
            run, variables + self._steps.gradient_step.variables, self._workers
        )

    def train(self) -> TrainingState:
        state = self._manager.restore()
        if state.step:
            logger.info(
                "Resuming after %d epochs and %d steps, in the %s stage.",
                *(state.epochs_done, state.step, state.stage),
            )
            self._manager.save_history(state)
        with deferred_interruption() as interrupted, closing(self._manager):
            for number, stage in enumerate(self._stages(state)):
                epochs = state.earlier_epochs + stage.settings.epochs
                self._callbacks.set_params(epochs, stage.count_batches(state.stage_epochs))
                if number == 0:
                    self._callbacks.call("on_train_begin")
                self._run_stage(stage, state, interrupted)
            self._callbacks.call("on_train_end", logs=state.best)
        if self._workers.count > 1:
            self._manager.load_best(self._kept)  # the other workers cannot open the run folder
        return state

    def _stages(self, state: TrainingState) -> Iterator[Stage]:
        """Yield the stages that are left. Each is set up when the one before it has ended."""
        if self._config.training.epochs and state.stage == CROSS_ENTROPY:
            yield CrossEntropyStage(self._generator, self._examples, self._steps)
        if self._config.self_critical.epochs and not self._stopped:
            stage = SelfCriticalStage(self._generator, self._examples, self._steps.gradient_step)
            if state.stage == CROSS_ENTROPY:
                self._begin_self_critical(stage, state)
            yield stage

    def _begin_self_critical(self, stage: Stage, state: TrainingState) -> None:
        if origin := state.best:
            self._manager.load_best(self._kept)
            _copy_weights(self._kept, self._trained)
        else:  # the model comes from another run, and stays the best until this stage beats it
            origin = {"epoch": 0, "step": 0, "stage": SELF_CRITICAL, **self._validate(stage, state)}
            self._manager.save_best(self._kept)
        self._steps.gradient_step.restart()
        state.begin_stage(SELF_CRITICAL, origin)
        logger.info(
            "The self-critical stage starts from epoch %d, with cider %.2f.",
            *(origin["epoch"], origin["cider"]),
        )
        self._manager.save_history(state)
        # Without this, a run killed in this stage would restart it from a model that it trained.
        self._manager.save_checkpoint(state)

    def _run_stage(self, stage: Stage, state: TrainingState, interrupted: threading.Event) -> None:
        settings = stage.settings
        batches = stage.batches(range(state.stage_epochs, settings.epochs), state.batch)
        while state.stage_epochs < settings.epochs and not self._stopped:
            if state.stalled_epochs >= settings.patience:
                logger.info(
                    "Stopped early: the validation %s has not improved for %d epochs.",
                    settings.stop_on,
                    settings.patience,
                )
                break
            title = f"Epoch {state.epochs_done + 1}/{state.earlier_epochs + settings.epochs}"
            self._callbacks.call("on_epoch_begin", state.epochs_done)
            self._train_epoch(stage, state, batches, interrupted, title)
            figures = self._end_epoch(stage, state, title)
            if self._callbacks:
                with self._steps.optimizer.averaged_weights():  # the weights that were validated
                    self._callbacks.call("on_epoch_end", state.epochs_done - 1, logs=figures)
            self._stopped |= self._workers.any(self._callbacks.want_to_stop)[0]
            if self._stopped:
                logger.info("Stopped early by a callback.")

    def _train_epoch(
        self,
        stage: Stage,
        state: TrainingState,
        batches: Iterator[Any],
        interrupted: threading.Event,
        title: str,
    ) -> None:
        settings, count = stage.settings, stage.count_batches(state.stage_epochs)
        saved = last = time.monotonic()
        with progress_bar(None, title, "batch", total=count) as bar:
            bar.update(state.batch)
            for batch in islice(batches, count - state.batch):
                done = (state.stage_epochs + state.batch / count) / settings.epochs
                step = state.step - state.earlier_steps + 1
                rate = learning_rate(settings, step, done, state.plateaus)
                self._callbacks.call("on_train_batch_begin", state.batch)
                metrics = stage.train(batch, rate, step)
                now = time.monotonic()
                state.end_step(metrics, now - last)
                last = now
                self._require_finite(metrics.loss, stage, state)
                if state.step % STEPS_BETWEEN_POINTS == 0:
                    values = {**metrics.means(), "learning_rate": rate}
                    self._manager.plot("step", values, state.step)
                means = state.epoch_so_far.means()
                bar.set_postfix_str(_describe(means), refresh=False)
                bar.update()
                self._callbacks.call("on_train_batch_end", state.batch - 1, logs=means)
                stop, due, self._stopped = self._workers.any(
                    interrupted.is_set(),
                    now - saved >= 60 * settings.checkpoint_minutes,
                    self._callbacks.want_to_stop,
                )
                if stop or due:
                    self._manager.save_checkpoint(state)
                    saved = now
                if stop:
                    logger.warning(
                        "Saved. To go on, run: msvdtr-tf fit --out %s --resume",
                        self._manager.run.path,
                    )
                    raise KeyboardInterrupt
                if self._stopped:
                    break

    def _end_epoch(self, stage: Stage, state: TrainingState, title: str) -> Record:
        """Validate and save the model, and return the epoch's losses and scores."""
        speed = state.tokens / state.seconds
        place = {"epoch": state.epochs_done + 1, "step": state.step, "stage": state.stage}
        with self._steps.optimizer.averaged_weights():
            figures = {**state.epoch_so_far.means(), **self._validate(stage, state)}
            record = {**place, **figures, "tokens_per_second": speed}
            if improved := state.end_epoch(record, stage.settings):
                self._manager.save_best(self._kept)
        self._manager.save_history(state)
        number = STAGES.index(state.stage) + 1
        self._manager.plot("epoch", {**figures, "stage": number}, state.epochs_done)
        # The checkpoint comes last, so that a run killed before it repeats the validation.
        self._manager.save_checkpoint(state)
        shown = {name: value for name, value in figures.items() if name != "unfinished"}
        logger.info("%s  %s%s", title, _describe(shown), "  (best)" * improved)
        if state.stage == SELF_CRITICAL:
            warn_of_unfinished_captions(state.origin, record)
        return figures

    def _validate(self, stage: Stage, state: TrainingState) -> Record:
        """Return the validation loss and scores. All workers get the same ones."""
        loss = self._validator.loss()
        self._require_finite(loss, stage, state)
        _copy_weights(self._trained, self._kept)
        return self._workers.on_chief(lambda: {"val_loss": loss, **self._validator.scores()})

    def _require_finite(self, loss: float, stage: Stage, state: TrainingState) -> None:
        if not math.isfinite(loss):
            kept = f" The best model, of epoch {state.best_epoch}, is kept." * bool(state.best)
            narrow = self._config.training.precision == "mixed_float16"
            raise UserError(
                f"The loss became {loss} at step {state.step}.{kept} Train again with a lower "
                f"{stage.section}.learning_rate, or with training.clip_norm"
                f"{', or with training.precision=mixed_bfloat16' * narrow}."
            )


def _copy_weights(source: EncoderDecoder, target: EncoderDecoder) -> None:
    if source is not target:
        target.copy_weights_from(source)


def _describe(figures: Record) -> str:
    return "  ".join(f"{name} {value:.2f}" for name, value in figures.items())


class CrossEntropyStage:
    """The first stage of training: teacher forcing on the training sentences."""

    section = "training"

    def __init__(self, generator: TextGenerator, examples: Examples, steps: Steps) -> None:
        replicas = tf.distribute.get_strategy().num_replicas_in_sync
        self._batches = Batches(examples, generator, training=True, replicas=replicas)
        self._steps = steps
        settings = generator.config.training
        epochs = max(settings.epochs, math.ceil(settings.min_steps / self.count_batches(0)))
        self.settings = settings.model_copy(update={"epochs": epochs})

    def count_batches(self, epoch: int) -> int:
        return len(self._batches.sampler.batches(epoch))

    def batches(self, epochs: range, skip: int) -> Iterator[Tensors]:
        yield from self._batches.dataset(epochs, skip)

    def train(self, batch: Tensors, rate: float, step: int) -> StepMetrics:
        return StepMetrics(*self._steps.train(batch, rate, step))


@contextmanager
def deferred_interruption() -> Iterator[threading.Event]:
    """Yield an event that the first Ctrl-C or SIGTERM sets. A second signal acts immediately."""
    requested = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()
    previous = {number: signal.getsignal(number) for number in numbers}

    def restore() -> None:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def defer(*_: object) -> None:
        requested.set()
        restore()

    for number in numbers:
        signal.signal(number, defer)
    try:
        yield requested
    finally:
        restore()
