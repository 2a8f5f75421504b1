"""The largest request that an export answers."""

from dataclasses import asdict, dataclass

from msvdtr_tf.errors import UserError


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
