"""Tells how long an extraction will still take."""

import logging
import sys
from time import monotonic

from tqdm import tqdm

logger = logging.getLogger(__name__)

FIRST_NOTE_SECONDS = 5
LONGEST_SILENCE_SECONDS = 600


class Forecast:
    """Logs the time that is left. The first batch is not timed, since it includes tracing."""

    def __init__(self) -> None:
        self._start: float | None = None
        self._clips = 0
        self._due: float = FIRST_NOTE_SECONDS

    def finished_batch(self, clips: int, clips_left: int) -> None:
        if self._start is None:
            self._start = monotonic()
            return
        self._clips += clips
        elapsed = monotonic() - self._start
        if elapsed < self._due or not clips_left:
            return
        self._due = elapsed + min(5 * elapsed, LONGEST_SILENCE_SECONDS)
        each = elapsed / self._clips
        with tqdm.external_write_mode(sys.stderr):  # keeps the note clear of the progress bar
            logger.info(
                "About %s to go: %d left, at %.3g s a clip.",
                *(_in_words(each * clips_left), clips_left, each),
            )


def _in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
