"""What training writes to a run folder: checkpoints, the best model, the history and curves."""

import json
import logging
import zipfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
import tensorflow as tf

from msvdtr_tf.errors import UserError
from msvdtr_tf.models.encoder_decoder import EncoderDecoder
from msvdtr_tf.models.registry import load_weights
from msvdtr_tf.storage.atomic import atomic_path
from msvdtr_tf.storage.run import RunFolder
from msvdtr_tf.training.distributed import Workers
from msvdtr_tf.training.state import TrainingState

logger = logging.getLogger(__name__)

_DAMAGE = (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile)


class CheckpointManager:
    """Reads and writes a run folder on the chief, the first worker of a cluster.

    Every worker must call each method, and all of them raise an error if the chief fails.
    """

    def __init__(self, run: RunFolder, variables: Sequence[tf.Variable], workers: Workers) -> None:
        self.run, self._variables, self._workers = run, variables, workers
        self._checkpoints = Checkpoints(run.checkpoints, variables)
        self._curves = Curves(run.tensorboard)

    def restore(self) -> TrainingState:
        """Load the last checkpoint on every worker. Without one, copy the chief's weights."""
        state = self._workers.on_chief(lambda: asdict(self._checkpoints.restore()))
        self._workers.copy_from_chief(self._variables)
        return TrainingState(**state)

    def save_checkpoint(self, state: TrainingState) -> None:
        self._workers.on_chief(lambda: self._checkpoints.save(state))

    def save_history(self, state: TrainingState) -> None:
        self._workers.on_chief(lambda: self.run.write_history(state.validations))

    def plot(self, group: str, values: Mapping[str, float], position: int) -> None:
        self._workers.on_chief(lambda: self._curves.add(group, values, position))

    def save_best(self, model: EncoderDecoder) -> None:
        def save() -> None:
            with atomic_path(self.run.best_model) as partial:
                model.save(partial)

        self._workers.on_chief(save)

    def load_best(self, model: EncoderDecoder) -> None:
        def load() -> None:
            try:
                load_weights(model, self.run.best_model)
            except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
                raise UserError(f"{self.run.best_model} is missing or damaged: {error}") from error

        self._workers.on_chief(load)
        self._workers.copy_from_chief([weight.value for weight in model.stored_weights])

    def close(self) -> None:
        self._curves.close()


def has_checkpoint(folder: Path) -> bool:
    """Return whether the folder holds a checkpoint. Other files in it are ignored."""
    return bool(_newest_first(folder))


def last_state(folder: Path) -> TrainingState:
    """Read a run's progress from its last checkpoint, without loading a model."""
    for path in _newest_first(folder):
        with suppress(*_DAMAGE), np.load(path) as stored:
            return _state_in(stored)
    return TrainingState()


class Checkpoints:
    """Keeps the last two checkpoints. Each is an .npz of the variables and the `TrainingState`."""

    def __init__(self, folder: Path, variables: Sequence[tf.Variable]) -> None:
        self._folder, self._variables = folder, variables

    def save(self, state: TrainingState) -> None:
        path = self._folder / f"step-{state.step:09d}.npz"
        arrays = [variable.numpy() for variable in self._variables]
        with atomic_path(path) as partial:
            np.savez(partial, *arrays, state=json.dumps(asdict(state)))
        for old in [each for each in _newest_first(self._folder) if each < path][1:]:
            try:
                old.unlink()
            except OSError as error:
                raise UserError(f"Cannot remove {old}: {error.strerror}.") from error

    def restore(self) -> TrainingState:
        """Load the newest undamaged checkpoint. If there are no checkpoints, start from scratch."""
        paths = _newest_first(self._folder)
        for path in paths:
            try:
                state, arrays = self._read(path)
            except _DAMAGE as error:
                logger.warning("Skipping %s, which is damaged: %s.", path, error)
                continue
            for variable, array in zip(self._variables, arrays, strict=True):
                variable.assign(array)
            return state
        if paths:
            raise UserError(
                f"Every checkpoint in {self._folder} is damaged. The run's best model still "
                "decodes; to train again, give another `out`."
            )
        return TrainingState()

    def _read(self, path: Path) -> tuple[TrainingState, list[np.ndarray]]:
        with np.load(path) as stored:
            arrays = [stored[f"arr_{index}"] for index in range(len(stored) - 1)]
            state = _state_in(stored)
        if [array.shape for array in arrays] != [tuple(each.shape) for each in self._variables]:
            raise ValueError("its arrays do not fit the model")
        return state, arrays


def _state_in(stored: Mapping[str, np.ndarray]) -> TrainingState:
    return TrainingState(**json.loads(stored["state"].item()))


def _newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"step-{'[0-9]' * 9}.npz"), reverse=True)


class Curves:
    """Writes scalars for TensorBoard. It creates its folder when the first one is added."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: tf.summary.SummaryWriter | None = None

    def add(self, group: str, values: Mapping[str, float], position: int) -> None:
        try:
            self._writer = self._writer or tf.summary.create_file_writer(str(self._folder))
            with self._writer.as_default():
                for name, value in values.items():
                    tf.summary.scalar(f"{group}/{name}", value, position)
            self._writer.flush()  # a failed write is reported only here
        except tf.errors.OpError as error:
            cause = error.message.rpartition("}} ")[2].splitlines()[0].partition(" [Op:")[0]
            raise UserError(f"Cannot write to {self._folder}: {cause}.") from error

    def close(self) -> None:
        if self._writer:
            with suppress(tf.errors.OpError):  # `add` has already reported it
                self._writer.close()
