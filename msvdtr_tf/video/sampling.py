"""Samples frames at equal intervals of time from a clip, and resizes them for a backbone."""

import logging
import math
from bisect import bisect_left
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import av
import numpy as np
from av.sidedata.sidedata import Type
from av.video.reformatter import Interpolation
from PIL import Image

from msvdtr_tf.config import MAX_PIXELS
from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.video.colours import ordinary_frame
from msvdtr_tf.video.images import read_image
from msvdtr_tf.video.inputs import Damage, FrameLimit, Square, UnreadableClip, check_frame_count
from msvdtr_tf.video.media import Media, open_media, read_timeline
from msvdtr_tf.video.timeline import Span, Timeline
from msvdtr_tf.video.transparency import on_a_ground, opaque_frame

logger = logging.getLogger(__name__)

_FILTERS = {"bilinear": Image.Resampling.BILINEAR, "lanczos3": Image.Resampling.LANCZOS}
_CLEAN_START = 1  # seconds that must decode after a seek before an error is blamed on the file
_ROUNDING = 0.002  # the times of shots and windows are whole milliseconds
_Opener = Callable[[], AbstractContextManager[Media]]
_Resizer = Callable[[av.VideoFrame], np.ndarray]
# Antialiased bilinear scaling that gives identical pixels on every processor.
_SCALING = (
    Interpolation.BILINEAR
    | Interpolation.ACCURATE_RND
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.BITEXACT
)


class Sampled(NamedTuple):
    """The distinct pictures taken from a clip, how often each is repeated, and what it lacks."""

    pictures: np.ndarray
    repeats: np.ndarray
    damage: tuple[Damage, ...] = ()


class _Pass(NamedTuple):
    sampled: Sampled
    span: Span
    faults: list[Span]
    starts_cleanly: bool


def sample_frames(
    clip: Clip, frames: int, size: int, *, max_pixels: int = MAX_PIXELS, lanczos: bool = False
) -> np.ndarray:
    """Take the frames that are on screen at equal steps from a clip's start to its end.

    Args:
        clip: A video, a time span of one, or an image.
        frames: The number of frames to take from a video. An image always gives one.
        size: The side, in pixels, of the square to which each frame is resized without cropping.
        max_pixels: The most pixels that a frame of the file may have.
        lanczos: Whether to resize with a Lanczos filter instead of a bilinear one.

    Returns:
        RGB pixels as uint8, of shape `[frames, size, size, 3]`.

    Raises:
        UserError: If the clip cannot be read, or `frames` or a frame's size is over its limit.
    """
    check_frame_count(frames)
    try:
        square = Square(size, "lanczos3" if lanczos else "bilinear")
        sampled = sample_distinct(clip, frames, square, FrameLimit(max_pixels))
    except UnreadableClip as cause:
        raise UserError(f"Cannot read {clip.path}: {cause}.") from cause
    for damage in sampled.damage:
        logger.warning("%s: %s. Using the frames that decode.", clip.path, damage)
    return np.repeat(sampled.pictures, sampled.repeats, axis=0)


def sample_distinct(
    clip: Clip,
    frames: int,
    square: Square,
    limit: FrameLimit,
    ground: bool = True,
    middles: bool = False,
) -> Sampled:
    """Sample as `sample_frames` does, but return each repeated frame only once.

    Without `ground`, transparency is ignored instead of being put on a plain ground. With
    `middles`, the frames are the middles of equal parts, which keeps clear of the clip's cuts.
    """
    start, end = _bounds(clip)
    timeline = read_timeline(clip, limit.pixels)
    opener = partial(open_media, clip, limit, timeline)
    resizer = partial(resize, square=square, ground=ground)
    if timeline is None:
        if (image := read_image(clip, limit, ground)) is None:
            return _take(opener, None, None, [Fraction(0)], resizer).sampled
        image = on_a_ground(image) if ground else image.convert("RGB")
        picture = image.resize((square.size, square.size), _FILTERS[square.filter])
        return Sampled(np.asarray(picture)[None], np.array([1]))
    missing = _missing_parts(timeline, start, end)
    expected = Span(start or Fraction(0), end) if end else timeline.span
    expected = Span(start or expected.start, expected.end)
    taken = _take(opener, start, end, _equal_steps(expected, frames, middles), resizer)
    if taken.span != expected:  # only decoding tells for certain where a video starts and ends
        taken = _take(opener, start, end, _equal_steps(taken.span, frames, middles), resizer)
    damage = _merged([*missing, *_within(taken.sampled.damage, start, end)])
    if not damage and any(fault.end > (start or 0) for fault in taken.faults):
        logger.warning("%s has a few damaged frames, which are used as they decode.", clip.path)
    return taken.sampled._replace(damage=damage)


def _missing_parts(
    timeline: Timeline, start: Fraction | None, end: Fraction | None
) -> list[Damage]:
    """Return what a clip lacks. One that reaches the last frame lacks all that should follow."""
    last = timeline.span.end - _ROUNDING
    return _within(timeline.damage, start, None if end is None or end >= last else end, last)


def _within(
    damage: Iterable[Damage], start: Fraction | None, end: Fraction | None, last: float = math.inf
) -> list[Damage]:
    """Cut damage to the times of a clip, and refuse a clip that holds nothing else."""
    since, until = float(start or 0), float(end or math.inf)
    found = []
    for each in damage:
        if each.start - _ROUNDING <= since and min(until, last) <= each.end + _ROUNDING:
            raise UnreadableClip(each.cause)
        if each.start < until - _ROUNDING and each.end > since + _ROUNDING:
            found.append(Damage.between(max(each.start, since), min(each.end, until), each.cause))
    return found


def _merged(damage: list[Damage]) -> tuple[Damage, ...]:
    """Join stretches that overlap. The timeline and the decoder may both have noticed one."""
    merged: list[Damage] = []
    for each in sorted(damage):
        if merged and each.start <= merged[-1].end:
            earlier = merged.pop()
            each = each._replace(start=earlier.start, end=max(earlier.end, each.end))
        merged.append(each)
    return tuple(merged)


def _bounds(clip: Clip) -> tuple[Fraction | None, Fraction | None]:
    start = clip.start or 0.0
    if not 0 <= start < (math.inf if clip.end is None else clip.end) or clip.end == math.inf:
        raise UnreadableClip(f"from {start} s to {clip.end} s is not a span of time")
    # Converted through text, so that 0.1 is exactly a tenth and can equal a frame's time.
    end = None if clip.end is None else Fraction(str(clip.end))
    return Fraction(str(start)) or None, end


def _equal_steps(span: Span, count: int, middles: bool) -> list[Fraction]:
    length = max(span.end - span.start, Fraction(0))
    if middles or count == 1:
        return [span.start + length * (2 * part + 1) / (2 * count) for part in range(count)]
    return [span.start + length * step / (count - 1) for step in range(count)]


def _take(
    opener: _Opener,
    start: Fraction | None,
    end: Fraction | None,
    times: list[Fraction],
    resizer: _Resizer,
) -> _Pass:
    """Decode the clip, keeping the frames that are on screen at `times`."""
    seek, step_back = start or Fraction(0), 1
    taken = _decode(opener, start, end, times, resizer, seek)
    # A format without an index, such as MPEG-TS, can land after the key frame that is needed, and
    # some files decode cleanly only from an earlier key frame, or from their start.
    while start and seek and not (taken and taken.span.start <= start and taken.starts_cleanly):
        seek, step_back = max(start - step_back, Fraction(0)), 4 * step_back
        taken = _decode(opener, start, end, times, resizer, seek)
    if taken is None:
        within = "" if start is None and end is None else " in that span of time"
        raise UnreadableClip(f"no frame decodes{within}")
    return taken


def _decode(
    opener: _Opener,
    start: Fraction | None,
    end: Fraction | None,
    times: list[Fraction],
    resizer: _Resizer,
    seek: Fraction,
) -> _Pass | None:
    pictures, repeats = [], []
    on_screen, served = None, 0
    with opener() as media:
        if seek:
            media.seek(seek)
        for shown, frame in media.frames():
            if end is not None and shown.start >= end:
                until = end
                break
            if on_screen is None:
                since, matrix = shown.start, display_matrix(frame)
            elif (due := bisect_left(times, shown.start)) > served:
                pictures.append(resizer(on_screen))
                repeats.append(due - served)
                served = due
            on_screen, until = frame, shown.end
        if on_screen is None or (start is not None and until <= start):
            return None
        if served < len(times):
            pictures.append(resizer(on_screen))
            repeats.append(len(times) - served)
    span = Span(since if start is None else max(since, start), min(until, end or until))
    sampled = Sampled(turn_upright(np.stack(pictures), matrix), np.array(repeats))
    faults = [fault for fault in media.faults if fault.start < (end or math.inf)]
    is_clean = not faults or faults[0].start >= (media.first_key_frame or 0) + _CLEAN_START
    return _Pass(sampled._replace(damage=tuple(media.damage())), span, faults, is_clean)


def resize(frame: av.VideoFrame, square: Square, ground: bool = True) -> np.ndarray:
    """Return uint8 [size, size, 3], with no crop."""
    size = square.size
    try:
        frame = ordinary_frame(frame, size)
        if ground:
            frame = opaque_frame(frame)
        if square.filter != "bilinear":
            # FFmpeg's default conversion to RGB, as in the pipelines that such models come with.
            return np.asarray(frame.to_image().resize((size, size), _FILTERS[square.filter]))
        return frame.reformat(size, size, "rgb24", interpolation=_SCALING, threads=1).to_ndarray()
    except (av.FFmpegError, OSError) as error:
        raise UnreadableClip(
            f"FFmpeg cannot convert its {frame.format.name} pixels to RGB: {error.strerror}"
        ) from error


def display_matrix(frame: av.VideoFrame) -> np.ndarray:
    """Return the 2 x 2 matrix by which a player turns or mirrors a point (x, y) of the frame."""
    stored = frame.side_data.get(Type.DISPLAYMATRIX)
    if stored is None:
        return np.eye(2)
    return np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2]


def turn_upright(pictures: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Apply a display matrix, to the nearest quarter turn, to pictures [N, size, size, 3]."""
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pictures, matrix = pictures.swapaxes(1, 2), matrix[::-1]
    across, down = (-1 if step < 0 else 1 for step in matrix.diagonal())
    return np.ascontiguousarray(pictures[:, ::down, ::across])
