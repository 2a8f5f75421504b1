"""The limits of `msvdtr-tf serve`. An export's limits are in `limits.py`."""

from dataclasses import asdict, dataclass

from msvdtr_tf.errors import UserError

MAX_TEXTS = 1000
MAX_JSON_MB = 1
MAX_SILENCE_SECONDS = 60


@dataclass(frozen=True)
class ServerLimits:
    """How much the server accepts.

    Attributes:
        upload_mb: The largest upload, in millions of bytes.
        video_seconds: The longest video.
        queue: The most requests that may be uploading, waiting or running at once.
    """

    upload_mb: int = 200
    video_seconds: int = 600
    queue: int = 64

    def __post_init__(self) -> None:
        for name, limit in asdict(self).items():
            if limit < 1:
                raise UserError(f"`limits.{name}` must be at least 1, and is {limit}.")
