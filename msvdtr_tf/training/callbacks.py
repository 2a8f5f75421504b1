"""Calls Keras callbacks from the training loop."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import keras

from msvdtr_tf.errors import UserError
from msvdtr_tf.scoring import METRICS

logger = logging.getLogger(__name__)

# These need the optimiser of a compiled Keras model, and the loop has its own.
_REPLACEMENTS = {
    keras.callbacks.LearningRateScheduler: "Set training.schedule instead.",
    keras.callbacks.ReduceLROnPlateau: "Set training.schedule to plateau instead.",
    keras.callbacks.SwapEMAWeights: "Set training.average_decay instead.",
    keras.callbacks.BackupAndRestore: "Give `resume` instead.",
    keras.callbacks.TensorBoard: "Every run writes TensorBoard's files to its tensorboard folder.",
}


def check_callbacks(callbacks: Sequence[keras.callbacks.Callback]) -> None:
    """Refuse callbacks that cannot work in this loop, before any data is read."""
    if not isinstance(callbacks, Sequence):
        raise UserError("`callbacks` must be a list, even if it holds just one.")
    for callback in callbacks:
        if not isinstance(callback, keras.callbacks.Callback):
            raise UserError(f"`callbacks` takes Keras callbacks, and {callback!r} is not one.")
        for kind, advice in _REPLACEMENTS.items():
            if isinstance(callback, kind):
                raise UserError(f"`callbacks` cannot include a {kind.__name__}. {advice}")


class Callbacks:
    """The callbacks of one run. They stop it by setting `model.stop_training`, as in Keras."""

    def __init__(
        self, callbacks: Sequence[keras.callbacks.Callback], model: keras.Model, stop_on: str
    ) -> None:
        self._callbacks, self._model = callbacks, model
        model.stop_training = False
        kept_by = "val_loss" if stop_on == "loss" else stop_on
        for callback in callbacks:
            callback.set_model(model)
            monitor = getattr(callback, "monitor", None)
            if monitor in METRICS and getattr(callback, "mode", None) == "auto":
                callback.mode = "max"  # Keras cannot tell that a higher score is better
            if getattr(callback, "restore_best_weights", False) and monitor != kept_by:
                logger.warning(
                    "restore_best_weights has no effect: the run keeps the model with the best %s, "
                    "not %s. Set training.stop_on to change that.",
                    *(kept_by, monitor),
                )

    def __bool__(self) -> bool:
        return bool(self._callbacks)

    @property
    def want_to_stop(self) -> bool:
        return bool(self._model.stop_training)

    def set_params(self, epochs: int, steps: int) -> None:
        for callback in self._callbacks:
            callback.set_params({"epochs": epochs, "steps": steps, "verbose": 1})

    def call(self, hook: str, *position: int, logs: Mapping[str, Any] | None = None) -> None:
        """Call a method such as `on_epoch_end` on each callback, with a copy of `logs`."""
        shared = dict(logs or {})
        for callback in self._callbacks:
            getattr(callback, hook)(*position, shared)
