"""Divides a video into shots, or into windows of equal length.

A shot is an unbroken stretch of footage, and a transition is the change from one shot to the next.
"""

import math
from bisect import bisect
from collections.abc import Iterable
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path

from msvdtr_tf.config import MAX_PIXELS
from msvdtr_tf.corpus.model import Clip, Span
from msvdtr_tf.errors import UserError
from msvdtr_tf.video.inputs import FrameLimit, UnreadableClip
from msvdtr_tf.video.media import open_media, read_timeline
from msvdtr_tf.video.thumbnails import thumbnails
from msvdtr_tf.video.timeline import Timeline
from msvdtr_tf.video.transitions import Transition, find_transitions

SHORTEST_SHOT = 0.6  # seconds
LONGEST_SHOT = 15
_SHORTEST_WINDOW = 0.1


def time_span(path: Path, max_pixels: int = MAX_PIXELS) -> tuple[float, float] | None:
    """Return the seconds at which a video starts and ends, or None for an image.

    Raises:
        UnreadableClip: If the file is neither a video nor an image.
    """
    if (timeline := read_timeline(path, max_pixels)) is None:
        return None
    first, last = _milliseconds_of(timeline)
    return first / 1000, last / 1000


def check_window(seconds: float) -> None:
    if not _SHORTEST_WINDOW <= seconds < math.inf:
        raise UserError(f"`window` must be at least {_SHORTEST_WINDOW} seconds, and is {seconds}.")


def cut_into_windows(video: Clip, seconds: float, *, max_pixels: int = MAX_PIXELS) -> list[Clip]:
    """Divide a whole file into consecutive clips of `seconds` each.

    If less than half a window is left over at the end, the last clip is extended to include it.
    """
    check_window(seconds)
    first, last = _milliseconds_of(_timeline_of(video, max_pixels))
    step = round(min(seconds * 1000, last - first))
    starts = [first + step * n for n in range(max((last - first + step // 2) // step, 1))]
    return [_part_of(video, start, end) for start, end in pairwise([*starts, last])]


def cut_into_shots(video: Clip, *, max_pixels: int = MAX_PIXELS) -> list[Clip]:
    """Divide a whole file at its transitions, into clips of a length that suits a subtitle.

    Black between scenes is a clip of its own, and so is a stretch that is damaged.
    """
    timeline = _timeline_of(video, max_pixels)
    with open_media(video, FrameLimit(max_pixels), timeline) as media:
        frames = thumbnails(media)
        if (first := next(frames, None)) is None:
            raise UnreadableClip("no frame decodes")
        transitions = find_transitions(chain([first], frames))
    damage = [*timeline.damage, *media.damage()]
    edges = [Fraction(str(time)) for each in damage for time in (each.start, each.end)]
    start = max(first.start, Fraction(0))
    boundaries = shot_boundaries(transitions, start, timeline.span.end, edges)
    # Rounding inwards keeps the frames of the neighbouring shots out of a clip.
    return [
        _part_of(video, math.ceil(start * 1000), math.floor(end * 1000))
        for start, end in pairwise(boundaries)
    ]


def shot_boundaries(
    transitions: Iterable[Transition],
    start: Fraction,
    end: Fraction,
    fixed: Iterable[Fraction] = (),
) -> list[Fraction]:
    """Return the times at which shots start, followed by `end`.

    The `fixed` times are all kept. The `transitions` follow, the clearest first, and one that is
    within `SHORTEST_SHOT` of a boundary that is already there is dropped. A shot over
    `LONGEST_SHOT` is then divided into equal parts.
    """
    kept = [start, end]

    def add(time: Fraction, room: float) -> None:
        place = bisect(kept, time, 1, len(kept) - 1)
        if min(time - kept[place - 1], kept[place] - time) >= room:
            kept.insert(place, time)

    for time in fixed:
        add(time, _SHORTEST_WINDOW)
    for time in chain.from_iterable(each.boundaries for each in transitions):
        add(time, SHORTEST_SHOT)
    starts = []
    for since, until in pairwise(kept):
        parts = max(math.ceil((until - since) / LONGEST_SHOT), 1)
        starts += [since + (until - since) * part / parts for part in range(parts)]
    return [*starts, end]


def _part_of(video: Clip, start_ms: int, end_ms: int) -> Clip:
    span = Span(video.id, start_ms / 1000, end_ms / 1000)
    return Clip(span.id, video.path, span.start, span.end)


def _timeline_of(video: Clip, max_pixels: int) -> Timeline:
    if (timeline := read_timeline(video, max_pixels)) is None:
        raise UnreadableClip("it is a still image")
    return timeline


def _milliseconds_of(timeline: Timeline) -> tuple[int, int]:
    """Return when the first frame appears and when the last one disappears."""
    start, end = timeline.span
    if end <= start:
        raise UnreadableClip("no frame decodes")
    first = max(math.floor(start * 1000), 0)
    return first, max(round(end * 1000), first + 1)
