"""The forms in which a clip may be given, and the limits on it. None of this needs FFmpeg."""

import errno
import io
import math
import os
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Literal, NamedTuple, Self

from msvdtr_tf.config import MAX_PIXELS
from msvdtr_tf.corpus.model import Clip
from msvdtr_tf.errors import UserError

if TYPE_CHECKING:
    import av

MAX_FRAMES = 1024
_LARGEST_OPTION = 2**31 - 1
_MEND = "shrink it, or raise the limit (the setting video.max_pixels, or `max_pixels` of extract)"

VideoInput = str | os.PathLike[str] | Clip | bytes | bytearray | memoryview | BinaryIO


@dataclass(frozen=True)
class MemoryClip(Clip):
    """A clip whose file is held in memory. Its `path` is only a name, and is never opened."""

    content: bytes = field(default=b"", repr=False)


def as_clip(video: VideoInput, position: int) -> Clip:
    """Turn an item of a `videos` list into a clip. A file object is read to its end.

    Raises:
        UserError: If the item is not a path, a clip, bytes or a binary file object.
    """
    if isinstance(video, Clip):
        return video
    if isinstance(video, str | os.PathLike):
        return Clip(str(video), Path(video))
    label, name = f"videos[{position}]", getattr(video, "name", None)
    content = video.read() if hasattr(video, "read") and not hasattr(video, "encoding") else video
    if not isinstance(content, bytes | bytearray | memoryview):
        raise UserError(
            f"{label} is a {type(video).__name__}. Give a path, a Clip, bytes, or a file that is "
            "open in binary mode."
        )
    return MemoryClip(label, Path(name if isinstance(name, str) else label), content=bytes(content))


def open_file(source: Path | Clip) -> io.BytesIO | io.FileIO:
    """Open the bytes of a path or a clip, whether they are on disk or in memory."""
    if isinstance(source, MemoryClip):
        return io.BytesIO(source.content)
    path = source.path if isinstance(source, Clip) else source
    if path.is_fifo():  # opening one would wait for a writer
        raise OSError(errno.ESPIPE, "it is a pipe, which cannot be read twice; save it to a file")
    file = path.open("rb", buffering=0)
    file.name = ""  # FFmpeg would read a protocol, a pattern or a format into a name
    return file


def check_frame_count(frames: int) -> None:
    """Raise a UserError if `frames` is not a number of frames that may be taken from a clip."""
    if not 1 <= frames <= MAX_FRAMES:
        raise UserError(
            f"`frames` must be from 1 to {MAX_FRAMES:,}, and is {frames:,}. To cover a long video "
            "more closely, divide it into windows."
        )


@dataclass(frozen=True)
class FrameLimit:
    """The most pixels that a frame may have, since a tiny file can declare a frame of gigabytes.

    Each check returns the reason to refuse the frame, or None.
    """

    pixels: int = MAX_PIXELS

    def __post_init__(self) -> None:
        if self.pixels < 1:
            raise UserError(f"`max_pixels` must be at least 1, and is {self.pixels}.")

    def decoder_options(self) -> dict[str, str]:
        """Return options that stop FFmpeg before it allocates a large frame, plus its padding."""
        padded = self.pixels + 512 * math.isqrt(self.pixels)
        return {"max_pixels": str(min(padded, _LARGEST_OPTION))}

    def check_size(self, width: int, height: int) -> str | None:
        if width * height <= self.pixels:
            return None
        return f"a frame of {width} x {height} is over the limit of {self.pixels:,} pixels; {_MEND}"

    def check_failure(self, decoder: "av.VideoCodecContext", error: "av.FFmpegError") -> str | None:
        """Tell whether a decoder failed on a large frame. FFmpeg has no distinct error for that.

        H.264 and HEVC keep the size that they refused, AV1 gives ERANGE, and the others erase it.
        """
        erased = not decoder.width and (error.errno == errno.EINVAL or decoder.name == "bmp")
        if erased or error.errno == errno.ERANGE:
            return f"a frame's size is invalid or over the limit of {self.pixels:,} pixels; {_MEND}"
        return self.check_size(decoder.width, decoder.height)


class Square(NamedTuple):
    """What frames are resized to: the side in pixels, and the filter as TensorFlow names it."""

    size: int
    filter: Literal["bilinear", "lanczos3"] = "bilinear"


class Damage(NamedTuple):
    """A stretch of a video that is missing or does not decode, with its times in seconds."""

    start: float
    end: float
    cause: str

    @classmethod
    def between(cls, start: Fraction | float, end: Fraction | float, cause: str) -> Self:
        return cls(round(float(start), 3), round(float(end), 3), cause)

    def __str__(self) -> str:
        return f"from {self.start:.10g} s to {self.end:.10g} s, {self.cause}"


class UnreadableClip(Exception):
    """A clip that gives no frames. The message is the cause, without the file's name."""


def refuse(cause: str | None) -> None:
    if cause:
        raise UnreadableClip(cause)
