"""Samples frames at equal intervals of time from a clip, and resizes them for a backbone."""

import io
import logging
import math
from bisect import bisect_left
from collections.abc import Callable
from contextlib import AbstractContextManager
from fractions import Fraction
from functools import partial
from typing import BinaryIO, NamedTuple

import av
import numpy as np
from av.sidedata.sidedata import Type
from av.video.reformatter import Interpolation
from PIL import Image, ImageOps
from PIL.JpegImagePlugin import JpegImageFile

from msvdtr_tf.config import MAX_PIXELS
from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError
from msvdtr_tf.video.colours import ordinary_frame
from msvdtr_tf.video.inputs import (
    FrameLimit,
    Square,
    UnreadableClip,
    check_frame_count,
    open_file,
    refuse,
)
from msvdtr_tf.video.media import Media, Span, open_media

logger = logging.getLogger(__name__)

# These formats can also hold animations. Such a file counts as an image if it has one frame.
_IMAGE_ENDINGS = {".gif", ".apng", ".png", ".avif", ".heic", ".heif", ".ico", ".webp"}
_END_OF_JPEG = b"\xff\xd9"
_MOST_MISSING_ROWS = 0.1  # the share of a truncated JPEG image that may be lost
_FILTERS = {"bilinear": Image.Resampling.BILINEAR, "lanczos3": Image.Resampling.LANCZOS}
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
    """The distinct pictures taken from a clip, and how many times each one is repeated."""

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
        return np.repeat(*sampled, axis=0)
    except UnreadableClip as cause:
        raise UserError(f"Cannot read {clip.path}: {cause}.") from cause


def sample_distinct(clip: Clip, frames: int, square: Square, limit: FrameLimit) -> Sampled:
    """Sample as `sample_frames` does, but return each repeated frame only once."""
    start, end = _bounds(clip)
    ending = clip.path.suffix.lower()
    opener = partial(open_media, clip, limit)
    resizer = partial(resize, square=square)
    with opener() as media:
        still = media.is_still_image(clip.path)
        if still and media.format == "jpeg_pipe":
            return Sampled(read_jpeg(clip, square, limit)[None], np.array([1]))
        if still:
            start, end, frames = None, None, 1
        promised = media.promised_span() if end is None else Span(Fraction(0), end)
    expected = Span(start or promised.start, promised.end)
    taken = _take(opener, start, end, _equal_steps(expected, frames), resizer)
    if taken.span != expected:  # only decoding tells for certain where a video starts and ends
        taken = _take(opener, start, end, _equal_steps(taken.span, frames), resizer)
    if taken.damaged:
        logger.warning("%s is damaged: using the frames that decode.", clip.path)
    if taken.frames_seen == 1 and ending in _IMAGE_ENDINGS:
        return Sampled(taken.sampled.pictures, np.array([1]))
    return taken.sampled


def _bounds(clip: Clip) -> tuple[Fraction | None, Fraction | None]:
    start = clip.start or 0.0
    if not 0 <= start < (math.inf if clip.end is None else clip.end) or clip.end == math.inf:
        raise UnreadableClip(f"from {start} s to {clip.end} s is not a span of time")
    # Converted through text, so that 0.1 is exactly a tenth and can equal a frame's time.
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
    resizer: _Resizer,
) -> _Pass:
    """Decode the clip, keeping the frames that are on screen at `times`."""
    seek, step_back = start or Fraction(0), 1
    taken = _decode(opener, start, end, times, resizer, seek)
    # A format without an index, such as MPEG-TS, can land after the key frame that is needed.
    while start and seek and (taken is None or taken.span.start > start):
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
    on_screen, seen, served = None, 0, 0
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
            on_screen, until, seen = frame, shown.end, seen + 1
        if on_screen is None or (start is not None and until <= start):
            return None
        if served < len(times):
            pictures.append(resizer(on_screen))
            repeats.append(len(times) - served)
    span = Span(since if start is None else max(since, start), min(until, end or until))
    sampled = Sampled(turn_upright(np.stack(pictures), matrix), np.array(repeats))
    return _Pass(sampled, span, seen, media.damaged)


def resize(frame: av.VideoFrame, square: Square) -> np.ndarray:
    """Return uint8 [size, size, 3], with no crop."""
    size = square.size
    try:
        frame = ordinary_frame(frame, size)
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


def read_jpeg(clip: Clip, square: Square, limit: FrameLimit) -> np.ndarray:
    """Decode with libjpeg, as in the backbones' training. FFmpeg's colours differ noticeably."""
    try:
        with open_file(clip) as file:
            try:
                upright = ImageOps.exif_transpose(_load_jpeg(file, limit)).convert("RGB")
            except OSError as error:
                if "image file is truncated" not in str(error):
                    raise
                upright = ImageOps.exif_transpose(_load_cut_jpeg(file, limit)).convert("RGB")
                logger.warning("%s is truncated: using the part that decodes.", clip.path)
    except (OSError, ValueError, SyntaxError) as error:
        raise UnreadableClip(f"the JPEG image does not decode: {error}") from error
    return np.asarray(upright.resize((square.size, square.size), _FILTERS[square.filter]))


def _load_jpeg(file: BinaryIO, limit: FrameLimit) -> Image.Image:
    # Not Image.open, whose own pixel limit can only be changed for the whole process.
    image = JpegImageFile(file)
    refuse(limit.check_size(*image.size))
    image.load()
    return image


def _load_cut_jpeg(file: BinaryIO, limit: FrameLimit) -> Image.Image:
    """Add the missing end marker. libjpeg then fills the rows that it lacks with mid-grey."""
    file.seek(0)
    image = _load_jpeg(io.BytesIO(file.read() + _END_OF_JPEG), limit)
    top = int(image.height * (1 - _MOST_MISSING_ROWS))
    bottom = np.asarray(image.crop((0, top, image.width, image.height)))
    if bottom.min() >= 127 and bottom.max() <= 128:
        raise UnreadableClip("the JPEG image is truncated, and over a tenth of it is missing")
    return image
