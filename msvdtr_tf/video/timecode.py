"""Counts in SMPTE timecode: the hours, minutes, seconds and frames that label a video's frames."""

import re
from fractions import Fraction

_TIMECODE = re.compile(r"(\d+):(\d+):(\d+)([:;.])(\d+)")
_GROUP_OF_PICTURES = b"\x00\x00\x01\xb8"


def mpeg2_timecode(key_frame: bytes) -> str | None:
    """Read the timecode that MPEG-2 video keeps in the header of each group of pictures."""
    _, found, header = key_frame.partition(_GROUP_OF_PICTURES)
    if not found:
        return None
    bits = int.from_bytes(header[:4])
    clock = f"{bits >> 26 & 31:02}:{bits >> 20 & 63:02}:{bits >> 13 & 63:02}"
    return f"{clock}{';' if bits >> 31 else ':'}{bits >> 7 & 63:02}"


def advance_timecode(timecode: str | None, frames: int, frame_rate: Fraction) -> str:
    """Return the timecode that comes `frames` after another, or after 00:00:00:00.

    A semicolon before the frames marks drop-frame timecode. To keep up with the clock at 29.97
    frames a second, it skips two labels at the start of each minute, except every tenth minute.
    """
    parts = _TIMECODE.fullmatch(timecode or "")
    hours, minutes, seconds, frame = map(int, parts.group(1, 2, 3, 5)) if parts else (0, 0, 0, 0)
    rate = max(round(frame_rate), 1)
    dropped = rate // 15 if parts and parts[4] != ":" and rate % 30 == 0 else 0
    minutes += 60 * hours
    count = (60 * minutes + seconds) * rate + frame - dropped * (minutes - minutes // 10) + frames
    tens, rest = divmod(count, 600 * rate - 9 * dropped)
    count += dropped * (9 * tens + max(rest - dropped, 0) // (60 * rate - dropped))
    seconds, frame = divmod(count, rate)
    clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return f"{clock}{';' if dropped else ':'}{frame:02}"
