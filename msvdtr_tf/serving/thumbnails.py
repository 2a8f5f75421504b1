"""Makes a small JPEG of a shot, for the page."""

import io
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image

from msvdtr_tf.corpus import Clip
from msvdtr_tf.inference.segments import Segment
from msvdtr_tf.video.images import read_image
from msvdtr_tf.video.inputs import FrameLimit, Square, UnreadableClip
from msvdtr_tf.video.media import Media, open_media
from msvdtr_tf.video.sampling import display_matrix, resize, sample_distinct, turn_upright

LONGEST_SIDE = 480  # pixels
_SQUARE = Square(LONGEST_SIDE)  # the sampler squashes frames, so they are stretched back here


def middle_of(segment: Segment) -> float | None:
    """Return the second that stands for a shot, or None for an image."""
    if segment.start is None or segment.end is None:
        return None
    return round((segment.start + segment.end) / 2, 3)


def make_thumbnail(path: Path, second: float | None, limit: FrameLimit) -> bytes:
    """Return the picture that is on screen at `second`, upright and in its own proportions.

    Raises:
        UnreadableClip: If the file has no such picture.
    """
    clip = Clip("", path) if second is None else Clip("", path, second, round(second + 0.001, 3))
    square: np.ndarray | None = None
    if second is None and (image := read_image(clip, limit, with_alpha=True)):
        sides: tuple[float, float] = image.size
    else:
        with open_media(clip, limit) as media:
            if (first := next(media.frames(), None)) is None:
                raise UnreadableClip("no frame decodes")
            frame, matrix = first[1], display_matrix(first[1])
            sides = frame.width * media.pixel_aspect, frame.height
            sides = sides[::-1] if abs(matrix[0, 1]) > abs(matrix[0, 0]) else sides
            if second is not None and (found := _seek_frame(media, second)):
                (square,) = turn_upright(resize(found, _SQUARE)[None], matrix)
    if square is None:
        (square,) = sample_distinct(clip, 1, _SQUARE, limit).pictures
    width, height = (max(round(LONGEST_SIDE * side / max(sides)), 1) for side in sides)
    Image.fromarray(square).resize((width, height)).save(jpeg := io.BytesIO(), "JPEG", quality=70)
    return jpeg.getvalue()


def _seek_frame(media: Media, second: float) -> av.VideoFrame | None:
    """Return the frame if one seek finds it. The sampler always does, but reads the whole file."""
    if media.is_joinable:
        return None
    media.seek(Fraction(second))
    with suppress(UnreadableClip):
        for shown, frame in media.frames():
            if shown.end > second:
                return frame if shown.start <= second and not media.faults else None
    return None
