"""Divides a video into shots, or into windows of equal length.

A shot is an unbroken stretch of footage, and a cut is the change from one shot to the next.
"""

import math
from bisect import bisect
from collections import deque
from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import chain, pairwise
from pathlib import Path
from statistics import median
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from msvdtr_tf.config import MAX_PIXELS
from msvdtr_tf.corpus.model import Clip, Span
from msvdtr_tf.errors import UserError
from msvdtr_tf.video.colours import with_supported_matrix
from msvdtr_tf.video.inputs import FrameLimit, UnreadableClip
from msvdtr_tf.video.media import Media, open_media, read_timeline
from msvdtr_tf.video.timeline import Timeline

SHORTEST_SHOT = 1  # seconds
LONGEST_SHOT = 15
CUT_THRESHOLD = 17  # chosen on training clips with benchmarks/shots.py
_THUMBNAIL = 32  # pixels a side
_NEIGHBOURS = 2  # frames on each side
_UNCHANGED = 1
_LONGEST_REPEAT = 0.3  # seconds
_SHORTEST_WINDOW = 0.1


class FrameScore(NamedTuple):
    """The seconds between which a frame is on screen, and how far it is from the one before."""

    start: Fraction
    end: Fraction
    score: float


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
    step = round(seconds * 1000)
    starts = [first + step * n for n in range(max((last - first + step // 2) // step, 1))]
    return [_part_of(video, start, end) for start, end in pairwise([*starts, last])]


def cut_into_shots(video: Clip, *, max_pixels: int = MAX_PIXELS) -> list[Clip]:
    """Divide a whole file at its cuts, into clips of a length that suits a subtitle."""
    timeline = _timeline_of(video, max_pixels)
    with open_media(video, FrameLimit(max_pixels), timeline) as media:
        boundaries = shot_boundaries(cut_scores(media))
    for start, end, _ in [*timeline.damage, *media.damage()]:
        if start < timeline.span.end - Fraction(1, 1000):
            hole = Fraction(str(start)), min(Fraction(str(end)), timeline.span.end)
            others = (time for time in boundaries if not start - 0.01 < time < end + 0.01)
            boundaries = sorted([*hole, *others])
    # Rounding inwards keeps the frames of the neighbouring shots out of a clip.
    return [
        _part_of(video, math.ceil(start * 1000), math.floor(end * 1000))
        for start, end in pairwise(boundaries)
    ]


def shot_boundaries(scores: Iterable[FrameScore]) -> list[Fraction]:
    """Return the times at which shots start, followed by the time at which the last one ends.

    A cut is dropped if it is within `SHORTEST_SHOT` of a clearer one or of the video's ends. A
    shot over `LONGEST_SHOT` is then divided into equal parts.
    """
    kept: list[Fraction] = []
    cuts = []
    for frame in scores:
        kept = [kept[0] if kept else max(frame.start, Fraction(0)), frame.end]
        if frame.score >= CUT_THRESHOLD:
            cuts.append(frame)
    if not kept:
        raise UnreadableClip("no frame decodes")
    for cut in sorted(cuts, key=lambda cut: -cut.score):
        place = bisect(kept, cut.start, 1, len(kept) - 1)
        if min(cut.start - kept[place - 1], kept[place] - cut.start) >= SHORTEST_SHOT:
            kept.insert(place, cut.start)
    starts = []
    for start, end in pairwise(kept):
        parts = max(math.ceil((end - start) / LONGEST_SHOT), 1)
        starts += [start + (end - start) * part / parts for part in range(parts)]
    return [*starts, kept[-1]]


def cut_scores(media: Media) -> Iterator[FrameScore]:
    """Score each frame by how much more it changes than the frames around it do.

    Fast motion changes many frames in a row, while a cut changes just one.
    """
    window: deque[FrameScore | None] = deque([None] * _NEIGHBOURS, maxlen=2 * _NEIGHBOURS + 1)
    for newest in chain(_without_repeats(_changes(media)), [None] * _NEIGHBOURS):
        window.append(newest)
        if len(window) == window.maxlen and (frame := window[_NEIGHBOURS]):
            around = [other.score for other in window if other and other is not frame]
            yield frame._replace(score=frame.score - median(around or [0]))


def _changes(media: Media) -> Iterator[FrameScore]:
    """Measure how much each frame differs from the one before, from 0 to 100.

    This is the geometric mean of two percentages: the mean pixel difference, from FFmpeg's scene
    change filter, and the share of the colour histogram that has changed. A shaking camera raises
    only the first.
    """
    graph, reformatter = av.filter.Graph(), VideoReformatter()
    source = graph.add_buffer(
        width=_THUMBNAIL, height=_THUMBNAIL, format="rgb24", time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add("scdet"), graph.add("buffersink")).configure()
    previous = None
    for shown, frame in media.frames():
        small = reformatter.reformat(
            with_supported_matrix(frame),
            _THUMBNAIL,
            _THUMBNAIL,
            "rgb24",
            interpolation="AREA",
            threads=1,
        )
        colours = (small.to_ndarray() // 64) @ (16, 4, 1)  # four levels each of red, green and blue
        histogram = np.bincount(colours.ravel(), minlength=64) / colours.size
        recoloured = 0 if previous is None else 50 * np.abs(histogram - previous).sum()
        graph.push(small)
        moved = float(graph.pull().metadata["lavfi.scd.mafd"])
        yield FrameScore(*shown, math.sqrt(moved * recoloured))
        previous = histogram


def _without_repeats(frames: Iterable[FrameScore]) -> Iterator[FrameScore]:
    """Join a briefly repeated picture into one frame.

    Animation and footage converted to a higher frame rate repeat each picture, which would make
    every step of their motion stand out like a cut.
    """
    held = None
    for frame in frames:
        if held and frame.score < _UNCHANGED and frame.start - held.start < _LONGEST_REPEAT:
            held = held._replace(end=frame.end)
            continue
        if held:
            yield held
        held = frame
    if held:
        yield held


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
