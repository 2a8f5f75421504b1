"""Samples frames at equal intervals of time from a clip, and resizes them for a backbone."""

import logging
import math
from bisect import bisect_left
from collections.abc import Callable
from contextlib import AbstractContextManager
from fractions import Fraction
from functools import partial
from typing import NamedTuple

import av
import numpy as np
from av.sidedata.sidedata import Type
from av.video.reformatter import Interpolation
from PIL import Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.video.media import (
    MAX_PIXELS,
    FrameLimit,
    Media,
    Span,
    UnreadableClip,
    open_file,
    open_media,
    refuse,
)

logger = logging.getLogger(__name__)

# Part of every feature's origin: a change to the frames taken, or to their pixels, needs a new one.
SAMPLING = "equidistant in time, squashed"
# Formats that hold videos too: with one frame and this ending, a file is an image.
_IMAGE_ENDINGS = {".gif", ".apng", ".png", ".avif", ".heic", ".heif", ".ico"}
# A camera's video, which starts just as one JPEG image does.
_JPEG_STREAM_ENDINGS = {".mjpeg", ".mjpg"}
_Opener = Callable[[], AbstractContextManager[Media]]
_Resizer = Callable[[av.VideoFrame], np.ndarray]
# Bilinear with a kernel as wide as the reduction, and the same bits on every processor.
_SCALING = (
    Interpolation.BILINEAR
    | Interpolation.ACCURATE_RND
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.BITEXACT
)


class Sampled(NamedTuple):
    """The distinct pictures taken from a clip, and how many rows in a row each one fills."""

    pictures: np.ndarray
    repeats: np.ndarray


class _Pass(NamedTuple):
    sampled: Sampled
    span: Span
    frames_seen: int
    damaged: bool


def sample_frames(
    clip: Clip, frames: int, size: int, *, max_pixels: int = MAX_PIXELS, lanczos: bool = False
) -> np.ndarray:
    """Return uint8 RGB [frames, size, size, 3] for a video, and [1, size, size, 3] for an image.

    The frames are those on screen at equal steps from the clip's start to its end. A clip
    with a frame of more than `max_pixels` is refused. `lanczos` resizes with that filter, and not
    bilinearly.
    """
    try:
        sampled = sample_distinct(clip, frames, size, FrameLimit(max_pixels), lanczos)
        return np.repeat(*sampled, axis=0)
    except UnreadableClip as cause:
        raise UserError(f"Cannot read {clip.path}: {cause}.") from cause


def sample_distinct(
    clip: Clip, frames: int, size: int, limit: FrameLimit, lanczos: bool = False
) -> Sampled:
    """Do the work of `sample_frames`, keeping a repeated frame once."""
    start, end = _bounds(clip)
    ending = clip.path.suffix.lower()
    opener = partial(open_media, clip, limit)
    squash = partial(resize, size=size, lanczos=lanczos)
    with opener() as media:
        still = media.format.endswith("_pipe") and ending not in _JPEG_STREAM_ENDINGS
        if still and media.format == "jpeg_pipe":
            return Sampled(read_jpeg(clip, size, limit, lanczos)[None], np.array([1]))
        if still:
            start, end, frames = None, None, 1
        promised = media.promised_span() if end is None else Span(Fraction(0), end)
    expected = Span(start or promised.start, promised.end)
    taken = _take(opener, start, end, _equal_steps(expected, frames), squash)
    if taken.span != expected:  # only decoding tells for certain where a video starts and ends
        taken = _take(opener, start, end, _equal_steps(taken.span, frames), squash)
    if taken.damaged:
        logger.warning("%s is damaged: using the frames that decode.", clip.path)
    if taken.frames_seen == 1 and ending in _IMAGE_ENDINGS:
        return Sampled(taken.sampled.pictures, np.array([1]))
    return taken.sampled


def _bounds(clip: Clip) -> tuple[Fraction | None, Fraction | None]:
    start = clip.start or 0.0
    if not 0 <= start < (math.inf if clip.end is None else clip.end) or clip.end == math.inf:
        raise UnreadableClip(f"from {start} s to {clip.end} s is not a span of time")
    # Through text, so that 0.1 is a tenth and meets a frame's time exactly.
    end = None if clip.end is None else Fraction(str(clip.end))
    return Fraction(str(start)) or None, end


def _equal_steps(span: Span, count: int) -> list[Fraction]:
    length = max(span.end - span.start, Fraction(0))
    if count == 1:
        return [span.start + length / 2]
    return [span.start + length * step / (count - 1) for step in range(count)]


def _take(
    opener: _Opener,
    start: Fraction | None,
    end: Fraction | None,
    times: list[Fraction],
    squash: _Resizer,
) -> _Pass:
    """Decode the clip once, keeping the frames that are on screen at `times`."""
    taken = _decode(opener, start, end, times, squash, seek=start is not None)
    if start is not None and (taken is None or taken.span.start > start):
        taken = _decode(opener, start, end, times, squash, seek=False)  # the seek went too far
    if taken is None:
        within = "" if start is None and end is None else " in that span of time"
        raise UnreadableClip(f"no frame decodes{within}")
    return taken


def _decode(
    opener: _Opener,
    start: Fraction | None,
    end: Fraction | None,
    times: list[Fraction],
    squash: _Resizer,
    seek: bool,
) -> _Pass | None:
    pictures, repeats = [], []
    on_screen, seen, served = None, 0, 0
    with opener() as media:
        if seek and start:
            media.seek(start)
        for shown, frame in media.frames():
            if end is not None and shown.start >= end:
                until = end
                break
            if on_screen is None:
                since, matrix = shown.start, display_matrix(frame)
            elif (due := bisect_left(times, shown.start)) > served:
                pictures.append(squash(on_screen))
                repeats.append(due - served)
                served = due
            on_screen, until, seen = frame, shown.end, seen + 1
        if on_screen is None or (start is not None and until <= start):
            return None
        if served < len(times):
            pictures.append(squash(on_screen))
            repeats.append(len(times) - served)
    span = Span(since if start is None else max(since, start), min(until, end or until))
    sampled = Sampled(turn_upright(np.stack(pictures), matrix), np.array(repeats))
    return _Pass(sampled, span, seen, media.damaged)


def resize(frame: av.VideoFrame, size: int, lanczos: bool = False) -> np.ndarray:
    """Return uint8 [size, size, 3], with no crop. `lanczos` chooses Pillow's Lanczos filter."""
    if lanczos:
        # FFmpeg's default conversion to RGB, as in the pipelines that such models come with.
        return np.asarray(frame.to_image().resize((size, size), Image.Resampling.LANCZOS))
    square = frame.reformat(size, size, "rgb24", interpolation=_SCALING, threads=1)
    return square.to_ndarray()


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


def read_jpeg(clip: Clip, size: int, limit: FrameLimit, lanczos: bool = False) -> np.ndarray:
    """Decode with libjpeg, as backbones were trained: FFmpeg's colours differ enough to matter."""
    try:
        # Not Image.open, whose own pixel limit can only be changed for the whole process.
        with open_file(clip) as file, JpegImageFile(file) as image:
            refuse(limit.check_size(*image.size))
            upright = ImageOps.exif_transpose(image).convert("RGB")
    except (OSError, ValueError, SyntaxError) as error:
        raise UnreadableClip(f"the JPEG image does not decode: {error}") from error
    resampling = Image.Resampling.LANCZOS if lanczos else Image.Resampling.BILINEAR
    return np.asarray(upright.resize((size, size), resampling))
