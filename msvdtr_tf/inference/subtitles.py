"""Writes timed captions as SRT or WebVTT subtitles."""

import html
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, replace

from msvdtr_tf.errors import UserError, suggest

FORMATS = ("srt", "vtt")
DEFAULT_WINDOW = 5.0
LINE_LENGTH = 42
_WORD_JOINER = "\u2060"


@dataclass(frozen=True)
class Cue:
    """One subtitle.

    Attributes:
        start: The second at which it appears.
        end: The second at which it disappears.
        text: What it says.
    """

    start: float
    end: float
    text: str


def merge_cues(cues: Iterable[Cue]) -> list[Cue]:
    """Merge adjoining cues that have the same text, and drop cues that have none."""
    merged: list[Cue] = []
    for cue in cues:
        if merged and merged[-1].text == cue.text and merged[-1].end == cue.start:
            merged[-1] = replace(merged[-1], end=cue.end)
        elif cue.text.strip():
            merged.append(cue)
    return merged


def format_subtitles(
    cues: Iterable[Cue], kind: str = "srt", *, line_length: int | None = None
) -> str:
    r"""Format cues as an SRT or WebVTT file.

    >>> format_subtitles([Cue(0, 2.5, "a < b")], "vtt")
    'WEBVTT\n\n00:00:00.000 --> 00:00:02.500\na &lt; b\n\n'

    Args:
        cues: The subtitles, in order of time.
        kind: `srt` or `vtt`.
        line_length: Wrap each line of a cue to this many characters. By default, all of a cue's
            text is written on one line.

    Returns:
        The text of the file.

    Raises:
        UserError: If `kind` is not a subtitle format.
    """
    if kind not in FORMATS:
        raise UserError(f"There is no subtitle format called {kind!r}. {suggest(kind, FORMATS)}")
    blocks = ["WEBVTT"] if kind == "vtt" else []
    for number, cue in enumerate(cues, 1):
        times, text = f"{_clock(cue.start)} --> {_clock(cue.end)}", " ".join(cue.text.split())
        if line_length:
            text = "\n".join(
                part for line in cue.text.splitlines() for part in _wrap(line, line_length)
            )
        if kind == "vtt":
            blocks.append(f"{times}\n{_escape(text)}")
        else:
            blocks.append(f"{number}\n{times.replace('.', ',')}\n{_escape_for_srt(text)}")
    return "".join(f"{block}\n\n" for block in blocks)


def _wrap(text: str, limit: int) -> list[str]:
    """Break text into as few lines as possible, of about equal length."""
    text = " ".join(text.split())
    lines = textwrap.wrap(text, limit, break_on_hyphens=False)
    for width in range(max(map(len, text.split()), default=limit), limit):
        if len(even := textwrap.wrap(text, width, break_on_hyphens=False)) == len(lines):
            return even
    return lines


def _escape_for_srt(text: str) -> str:
    r"""Break up what players would take for markup. SRT has no entities, so they would show them.

    An invisible word joiner does it for tags, entities, arrows and codes such as \N. Players that
    use libass hide whatever stands in braces, so those become their full-width forms.
    """
    text = re.sub(r"(?s)<(?=.*>)|&(?=#?\w)|--(?=>)|\\(?=[Nnh{}])", rf"\g<0>{_WORD_JOINER}", text)
    return re.sub(r"(?s)\{(.*?)\}", r"｛\1｝", text)


def _escape(text: str) -> str:
    r"""Write markup as entities, including codes such as {\an8}, which position a subtitle."""
    return html.escape(text, quote=False).replace("{\\", "&#123;\\")


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
