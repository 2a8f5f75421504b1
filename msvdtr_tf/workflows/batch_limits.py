"""Questions the size of a run's batches before any clip is extracted."""

import logging

from msvdtr_tf.config import Config, SearchSettings, TrainingSettings, validate
from msvdtr_tf.errors import UserError
from msvdtr_tf.presets import Settings
from msvdtr_tf.training.plan import BUCKETS

logger = logging.getLogger(__name__)


def require_batch_size(training: TrainingSettings, sentences: int) -> None:
    """Refuse a batch that would hold too many sentences at once, of a corpus with so many."""
    rows = training.batch_size // (int(BUCKETS[0]) if training.batch_unit == "tokens" else 1)
    if not training.xla:  # which would fill the batch up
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
            "meant sentences, add --set training.batch_unit=sentences.",
            training.batch_size,
        )
