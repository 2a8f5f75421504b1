"""Divides a video into shots, or into windows of equal length.

A shot is an unbroken stretch of footage, and a cut is the change from one shot to the next.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import av

from msvdtr_tf.corpus.model import Clip, Span
from msvdtr_tf.errors import UserError
from msvdtr_tf.video.media import MAX_PIXELS, FrameLimit, UnreadableClip, open_media

SHORTEST_SHOT = 1.0
LONGEST_SHOT = 15.0
CUT_THRESHOLD = 10.0
_SHORTEST_WINDOW = 0.1
_THUMBNAIL = 32


def time_span(path: Path, max_pixels: int = MAX_PIXELS) -> tuple[float, float] | None:
    """Return the seconds at which a video starts and ends, or None for an image.

    Raises:
        UnreadableClip: If the file is neither a video nor an image.
    """
    limit = FrameLimit(max_pixels)
    with open_media(path, limit) as media:
        if media.format.endswith("_pipe") and path.suffix.lower() not in (".mjpeg", ".mjpg"):
            return None
    first, last = _milliseconds_of(path, limit)
    return first / 1000, last / 1000


def check_window(seconds: float) -> None:
    if not _SHORTEST_WINDOW <= seconds < math.inf:
        raise UserError(f"`window` must be at least {_SHORTEST_WINDOW} seconds, and is {seconds}.")


def cut_into_windows(video: Clip, seconds: float, *, max_pixels: int = MAX_PIXELS) -> list[Clip]:
    """Divide a whole file into consecutive clips of `seconds` each.

    If less than half a window is left over at the end, the last clip is extended to include it.
    """
    check_window(seconds)
    first, last = _milliseconds_of(video.path, FrameLimit(max_pixels))
    step = round(seconds * 1000)
    starts = [first + step * n for n in range(max((last - first + step // 2) // step, 1))]
    return _clips_between(video, [time / 1000 for time in (*starts, last)])


def cut_into_shots(video: Clip, *, max_pixels: int = MAX_PIXELS) -> list[Clip]:
    """Divide a whole file at its cuts, into clips of a length that suits a subtitle."""
    return _clips_between(video, even_out(find_boundaries(video.path, max_pixels)))


def find_boundaries(path: Path, max_pixels: int = MAX_PIXELS) -> list[float]:
    """Return the seconds of a video's start, of each cut in it, and of its end."""
    times, end = [], Fraction(0)
    with open_media(path, FrameLimit(max_pixels)) as media:
        for start, end, score in _scene_scores(media.frames()):  # noqa: B007
            if not times or score >= CUT_THRESHOLD:
                times.append(start)
    if not times:
        raise UnreadableClip("no frame decodes")
    return [max(math.ceil(time * 1000), 0) / 1000 for time in (*times, end)]


def _scene_scores(frames: Iterable) -> Iterator[tuple[Fraction, Fraction, float]]:
    graph = av.filter.Graph()
    source = graph.add_buffer(
        width=_THUMBNAIL, height=_THUMBNAIL, format="rgb24", time_base=Fraction(1)
    )
    graph.link_nodes(source, graph.add("scdet"), graph.add("buffersink")).configure()
    for shown, frame in frames:
        graph.push(frame.reformat(_THUMBNAIL, _THUMBNAIL, "rgb24", interpolation="AREA", threads=1))
        yield shown.start, shown.end, float(graph.pull().metadata["lavfi.scd.score"])


def even_out(boundaries: Sequence[float]) -> list[float]:
    """Merge shots under `SHORTEST_SHOT` with a neighbour, and split those over `LONGEST_SHOT`."""
    first, *cuts, last = boundaries
    kept = [first]
    for cut in cuts:
        if round(min(cut - kept[-1], last - cut), 3) >= SHORTEST_SHOT:
            kept.append(cut)
    starts = []
    for start, end in pairwise([*kept, last]):
        parts = max(math.ceil(round(end - start, 3) / LONGEST_SHOT), 1)
        starts += [round(start + (end - start) * part / parts, 3) for part in range(parts)]
    return [*starts, last]


def _clips_between(video: Clip, boundaries: Sequence[float]) -> list[Clip]:
    spans = (Span(video.id, start, end) for start, end in pairwise(boundaries))
    return [Clip(span.id, video.path, span.start, span.end) for span in spans]


def _milliseconds_of(path: Path, limit: FrameLimit) -> tuple[int, int]:
    """Return when the first frame appears and when the last one disappears."""
    with open_media(path, limit) as media:
        start, end = media.promised_span()
    if end <= start:  # a raw stream's packets carry no times
        with open_media(path, limit) as media:
            end = max((shown.end for shown, _ in media.frames()), default=Fraction(0))
    if end <= start:
        raise UnreadableClip("no frame decodes")
    first = max(math.floor(start * 1000), 0)
    return first, max(round(end * 1000), first + 1)
