"""The largest requests that an export and the `serve` command answer."""

from dataclasses import asdict, dataclass

from msvdtr_tf.errors import UserError

# The server's fixed limits.
MAX_TEXTS = 1000
MAX_TEXT_CHARACTERS = 5000
MAX_JSON_MB = 1
MAX_LISTED = 200  # videos or hits in one answer
MAX_SILENCE_SECONDS = 60


class OverLimit(UserError):
    """An input is larger than the server accepts."""


@dataclass(frozen=True)
class RequestLimits:
    """The largest inputs that an exported model accepts.

    Args:
        characters: The most characters in a sentence.
        frames: The most frames in a clip.
        pixels: The most pixels in a frame.

    Raises:
        UserError: A limit is below 1 or does not fit 32 bits.
    """

    characters: int = 100_000
    frames: int = 1024
    pixels: int = 64_000_000

    def __post_init__(self) -> None:
        for name, limit in asdict(self).items():
            if not 0 < limit < 2**31:
                raise UserError(f"`limits.{name}` must be from 1 to {2**31 - 1}, and is {limit}.")


@dataclass(frozen=True)
class ServerLimits:
    """How much the server accepts.

    Attributes:
        upload_mb: The largest upload, in millions of bytes.
        video_seconds: The longest video.
        queue: The most requests that may be uploading, waiting or running at once.
        segments: The most shots or windows into which an upload may be divided.
    """

    upload_mb: int = 200
    video_seconds: int = 600
    queue: int = 64
    segments: int = 1000

    def __post_init__(self) -> None:
        for name, limit in asdict(self).items():
            if limit < 1:
                raise UserError(f"`limits.{name}` must be at least 1, and is {limit}.")
