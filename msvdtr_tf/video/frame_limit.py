"""The largest frame that is decoded. A file of a few bytes can state one of gigabytes."""

import errno
import math
from dataclasses import dataclass

import av

from msvdtr_tf.config import MAX_PIXELS
from msvdtr_tf.errors import UserError

_LARGEST_OPTION = 2**31 - 1
_MEND = (
    "shrink it, or raise the limit with --set video.max_pixels=N (for `extract`, --max-pixels N)"
)


@dataclass(frozen=True)
class FrameLimit:
    """Each check returns the cause for a refusal, or None."""

    pixels: int = MAX_PIXELS

    def __post_init__(self) -> None:
        if self.pixels < 1:
            raise UserError(f"--max-pixels must be at least 1, and is {self.pixels}.")

    def decoder_options(self) -> dict[str, str]:
        """Make FFmpeg refuse before it allocates. It counts its padding, so leave room for that."""
        padded = self.pixels + 512 * math.isqrt(self.pixels)
        return {"max_pixels": str(min(padded, _LARGEST_OPTION))}

    def check_size(self, width: int, height: int) -> str | None:
        if width * height <= self.pixels:
            return None
        return f"a frame of {width} x {height} is over the limit of {self.pixels:,} pixels; {_MEND}"

    def check_failure(self, decoder: av.VideoCodecContext, error: av.FFmpegError) -> str | None:
        """Tell a refusal from damage: FFmpeg has no error of its own for it.

        H.264 and HEVC keep the size that they refused, AV1 gives ERANGE, and the others erase it.
        """
        erased = not decoder.width and (error.errno == errno.EINVAL or decoder.name == "bmp")
        if erased or error.errno == errno.ERANGE:
            return f"a frame's size is invalid or over the limit of {self.pixels:,} pixels; {_MEND}"
        return self.check_size(decoder.width, decoder.height)
