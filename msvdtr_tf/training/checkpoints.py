"""The full training state on disk: the newest checkpoint, and the one before it as a spare."""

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
from msvdtr_tf.storage.atomic import atomic_path
from msvdtr_tf.training.state import TrainingState

logger = logging.getLogger(__name__)

_DAMAGE = (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile)


def has_checkpoint(folder: Path) -> bool:
    """Tell whether training can go on from the folder. Other files in it do not count."""
    return bool(_newest_first(folder))


def last_state(folder: Path) -> TrainingState:
    """Tell how far a run has come, without a model to restore."""
    for path in _newest_first(folder):
        with suppress(*_DAMAGE), np.load(path) as stored:
            return _state_in(stored)
    return TrainingState()


class Checkpoints:
    """Each is one .npz: the variables in order, and the `TrainingState` as JSON."""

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
        """Load the newest checkpoint that is whole. With none at all, training starts afresh."""
        paths = _newest_first(self._folder)
        for path in paths:
            try:
                state, arrays = self._read(path)
            except _DAMAGE as error:
                logger.warning("Passing over %s, which is damaged: %s.", path, error)
                continue
            for variable, array in zip(self._variables, arrays, strict=True):
                variable.assign(array)
            return state
        if paths:
            raise UserError(
                f"Every checkpoint in {self._folder} is damaged. The run's best model still "
                "decodes; to train again, give another --out."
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
