"""A run's progress, and the bookkeeping of early stopping."""

from dataclasses import dataclass, field
from math import inf
from typing import Any, NamedTuple

from msvdtr_tf.config import TrainingSettings

Record = dict[str, Any]

CROSS_ENTROPY, SELF_CRITICAL = STAGES = ("cross-entropy", "self-critical")


class StepMetrics(NamedTuple):
    """One step's loss summed over its tokens, and any reward summed over its samples."""

    loss: float
    tokens: int
    reward: float = 0.0
    samples: int = 0

    def means(self) -> Record:
        reward = {"reward": self.reward / self.samples} if self.samples else {}
        return {"loss": self.loss / self.tokens, **reward}


@dataclass
class TrainingState:
    """What resuming needs besides the variables. Epochs and steps are counted across stages."""

    step: int = 0
    batch: int = 0  # batches done in the current epoch
    loss: float = 0.0  # summed over those batches, as are the next four
    tokens: int = 0
    reward: float = 0.0
    samples: int = 0
    seconds: float = 0.0
    history: list[Record] = field(default_factory=list)
    best_epoch: int = 0
    stalled_epochs: int = 0
    plateaus: int = 0
    stage: str = CROSS_ENTROPY
    earlier_epochs: int = 0  # done before this stage
    earlier_steps: int = 0
    origin: Record = field(default_factory=dict)  # the validation of this stage's first model

    @property
    def epochs_done(self) -> int:
        return len(self.history)

    @property
    def stage_epochs(self) -> int:
        return self.epochs_done - self.earlier_epochs

    @property
    def best(self) -> Record:
        """The validation record of the best model, or an empty dict if there is none yet."""
        return self.history[self.best_epoch - 1] if self.best_epoch else self.origin

    @property
    def validations(self) -> list[Record]:
        """The history, preceded by the starting model's record if it came from another run."""
        return (
            self.history if self.earlier_epochs or not self.origin else [self.origin, *self.history]
        )

    @property
    def epoch_so_far(self) -> StepMetrics:
        return StepMetrics(self.loss, self.tokens, self.reward, self.samples)

    def begin_stage(self, stage: str, origin: Record) -> None:
        self.stage, self.origin = stage, origin
        self.earlier_epochs, self.earlier_steps = self.epochs_done, self.step
        self.stalled_epochs = self.plateaus = 0
        self._clear_epoch()

    def end_step(self, metrics: StepMetrics, seconds: float) -> None:
        self.step += 1
        self.batch += 1
        self.loss += metrics.loss
        self.tokens += metrics.tokens
        self.reward += metrics.reward
        self.samples += metrics.samples
        self.seconds += seconds

    def end_epoch(self, record: Record, settings: TrainingSettings) -> bool:
        """Record an epoch's validation, and return whether it is the best so far."""
        best = _merit(self.best, settings) if self.best else (-inf, -inf)
        merit = _merit(record, settings)
        self.history.append(record)
        self._clear_epoch()
        if merit > best:
            self.best_epoch = self.epochs_done
        # While the score is still 0, a lower loss counts as progress. Later it only breaks ties.
        if merit[0] > best[0] or (merit > best and not merit[0]):
            self.stalled_epochs = 0
        elif self.step >= settings.min_steps:
            self.stalled_epochs += 1
            self.plateaus += self.stalled_epochs % settings.plateau_patience == 0
        return merit > best

    def _clear_epoch(self) -> None:
        self.batch = self.tokens = self.samples = 0
        self.loss = self.reward = self.seconds = 0.0


def _merit(record: Record, settings: TrainingSettings) -> tuple[float, float]:
    """Return a key that orders validations by their score, and then by their loss."""
    score = 0.0 if settings.stop_on == "loss" else record[settings.stop_on]
    return score, -record["val_loss"]
