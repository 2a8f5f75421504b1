"""Shows how far a captioning job is, and how long it will take."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from time import monotonic

from tqdm import tqdm

from msvdtr_tf.corpus import Clip
from msvdtr_tf.inference.parts import Part
from msvdtr_tf.inference.segments import CaptionedFile
from msvdtr_tf.progress import progress_bar

logger = logging.getLogger(__name__)

_SECONDS_BETWEEN_NOTES = 30


class JobProgress:
    """Shows the files done and the time left: as a bar on a terminal, and otherwise in notes."""

    def __init__(self, files: Iterable[Clip], by_size: bool) -> None:
        # A file's size stands in for its number of shots, which only decoding would tell.
        self._weights = {file.path: 1 for file in files}
        for path in self._weights if by_size else ():
            with suppress(OSError):
                self._weights[path] += path.stat().st_size
        self._total, self._done, self._files = float(sum(self._weights.values())), 0.0, 0
        self._started = self._noted = monotonic()
        self.bar = progress_bar(None, "Captioning", "file", 100, layout="{l_bar}{bar}|{postfix}")
        self.bar.set_postfix_str(f"0 of {len(self._weights)} files done")

    def add_parts(self, parts: Sequence[Part]) -> None:
        for part in parts:
            self._files += part.is_last
            self._count(self._weights[part.file.path] / part.count, is_bad=bool(part.cause))
        self._show()

    def add_file(self, file: CaptionedFile) -> None:
        self._files += 1
        self._count(self._weights[file.path], is_bad=not file.segments)
        self._show()

    def _count(self, weight: float, is_bad: bool) -> None:
        if is_bad:  # it took no time, so it must not count towards the speed
            self._total -= weight
        else:
            self._done += weight

    def _show(self) -> None:
        if not self._done or self._files == len(self._weights):
            return
        now, share = monotonic(), self._done / self._total
        left = tqdm.format_interval(round((now - self._started) * (1 - share) / share))
        state = f"{self._files} of {len(self._weights)} files done, about {left} left"
        self.bar.n = 100 * share
        self.bar.set_postfix_str(state)
        if self.bar.disable and now - self._noted >= _SECONDS_BETWEEN_NOTES:
            logger.info("Captioning: %d%%, %s.", 100 * share, state)
            self._noted = now

    def close(self) -> None:
        self.bar.close()
