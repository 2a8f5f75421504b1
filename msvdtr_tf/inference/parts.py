"""Divides a file into the parts that get a caption each: its shots, its windows, or all of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from msvdtr_tf.corpus import Clip
from msvdtr_tf.errors import UserError, name_some
from msvdtr_tf.inference.segments import CaptionedFile, Segment
from msvdtr_tf.inference.sentences import Item
from msvdtr_tf.inference.views import View
from msvdtr_tf.video.inputs import Damage, UnreadableClip
from msvdtr_tf.video.media import read_timeline
from msvdtr_tf.video.shots import check_window, cut_into_shots, cut_into_windows, time_span


@dataclass(kw_only=True)
class Part(Item):
    """A shot, a window or a whole file that is waiting to be captioned.

    Attributes:
        file: The result that will receive its captions.
        times: Its start and end in seconds, which are None for an image.
        count: How many parts the file has.
        is_last: Whether it is the last of them.
    """

    file: CaptionedFile
    times: tuple[float | None, float | None] = (None, None)
    count: int = 1
    is_last: bool = True

    def finish(
        self, captions: dict[str, str], confidence: float | None = None, doubtful: bool = False
    ) -> None:
        """Add this part's segment to its file, and a segment with an `error` for what it lacks."""
        start, end = self.times
        if self.cause and self.count == 1:
            self.file.error = self.file.error or self.cause
        elif self.cause:
            self._add_damage([Damage(start or 0.0, end or 0.0, self.cause)], captions)
        else:
            before = [each for each in self.damage if each.start <= (start or 0)]
            after = self.damage[len(before) :]
            if after and end is not None and after[-1].end >= end:
                end = min(end, after[-1].start)
            self._add_damage(before, captions)
            start, view = before[-1].end if before else start, self.view or View()
            self.file.segments.append(
                Segment(start, end, captions, view.kind, confidence, doubtful, view.embedding)
            )
            self._add_damage(after, captions)

    def _add_damage(self, damage: Sequence[Damage], languages: Iterable[str]) -> None:
        segments, nothing = self.file.segments, dict.fromkeys(languages, "")
        for start, end, cause in damage:
            if segments and segments[-1].error == cause and start <= (segments[-1].end or 0) + 0.01:
                start = segments.pop().start or 0.0  # it began in the part before
            segments.append(Segment(start, end, nothing, error=cause))
        if damage:
            lost = [Damage(s.start or 0.0, s.end or 0.0, s.error) for s in segments if s.error]
            self.file.error = name_some(map(str, lost), 3)


def check_splitting(shots: bool, window: float | None) -> None:
    """Refuse a wrong way to divide videos. Callers use it before they load a model."""
    if window is not None:
        check_window(window)
        if shots:
            raise UserError("`shots` does not go with `window`. Leave one of them out.")


def split_file(whole: Clip, shots: bool, window: float | None, max_pixels: int) -> list[Part]:
    """Return a file's parts in order of time. A file that cannot be read has one, with a cause."""
    check_splitting(shots, window)
    file = CaptionedFile(whole.id, whole.path)
    try:
        times, clips = time_span(whole.path, max_pixels), []
        file.timeline = read_timeline(whole.path, max_pixels)
        if times and shots:
            clips = cut_into_shots(whole, max_pixels=max_pixels)
        elif times and window:
            clips = cut_into_windows(whole, window, max_pixels=max_pixels)
    except UnreadableClip as cause:
        file.error = str(cause)
        return [Part(whole.id, whole, cause=file.error, file=file)]
    if len(clips) < 2:
        name = clips[0].id if clips else whole.id
        return [Part(name, Clip(whole.id, whole.path), file=file, times=times or (None, None))]
    spans = pairwise([*(clip.start for clip in clips), clips[-1].end])
    part = partial(Part, file=file, count=len(clips), earlier=[])
    return [
        part(clip.id, clip, times=span, is_last=clip is clips[-1])
        for clip, span in zip(clips, spans, strict=True)
    ]
