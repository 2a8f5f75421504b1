"""Captions a long video window by window, and writes the captions as SRT or WebVTT."""

import html
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from msvdtr_tf.corpus import Clip, Span
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.video.media import MAX_PIXELS, FrameLimit, UnreadableClip, open_media

FORMATS = ("srt", "vtt")
DEFAULT_WINDOW = 5.0
_SHORTEST_WINDOW = 0.1


@dataclass(frozen=True)
class Cue:
    """A text, and the seconds between which it is shown."""

    start: float
    end: float
    text: str


def cut_into_windows(
    video: Clip, seconds: float = DEFAULT_WINDOW, *, max_pixels: int = MAX_PIXELS
) -> list[Clip]:
    """Cover a whole file with clips of that length. A rest of under half of it joins the last."""
    if not _SHORTEST_WINDOW <= seconds < math.inf:
        raise UserError(f"`window` must be at least {_SHORTEST_WINDOW} seconds, and is {seconds}.")
    first, last = _milliseconds_of(video.path, FrameLimit(max_pixels))
    step = round(seconds * 1000)
    starts = [first + step * n for n in range(max((last - first + step // 2) // step, 1))]
    spans = [
        Span(video.id, start / 1000, end / 1000)
        for start, end in zip(starts, [*starts[1:], last], strict=True)
    ]
    return [Clip(span.id, video.path, span.start, span.end) for span in spans]


def _milliseconds_of(path: Path, limit: FrameLimit) -> tuple[int, int]:
    """When the first frame comes and the last one goes."""
    with open_media(path, limit) as media:
        start, end = media.promised_span()
    if end <= start:  # a raw stream's packets carry no times
        with open_media(path, limit) as media:
            end = max((shown.end for shown, _ in media.frames()), default=Fraction(0))
    if end <= start:
        raise UnreadableClip("no frame decodes")
    first = max(math.floor(start * 1000), 0)
    return first, max(round(end * 1000), first + 1)


def merge_cues(cues: Iterable[Cue]) -> list[Cue]:
    """Join the neighbours that say the same, and leave out those that say nothing."""
    merged: list[Cue] = []
    for cue in cues:
        if merged and merged[-1].text == cue.text and merged[-1].end == cue.start:
            merged[-1] = replace(merged[-1], end=cue.end)
        elif cue.text.strip():
            merged.append(cue)
    return merged


def format_subtitles(cues: Iterable[Cue], kind: str = "srt") -> str:
    r"""Return the content of an `srt` or `vtt` file.

    >>> format_subtitles([Cue(0, 2.5, "a < b")], "vtt")
    'WEBVTT\n\n00:00:00.000 --> 00:00:02.500\na &lt; b\n\n'
    """
    if kind not in FORMATS:
        raise UserError(f"There is no subtitle format called {kind!r}. {suggest(kind, FORMATS)}")
    blocks = ["WEBVTT"] if kind == "vtt" else []
    for number, cue in enumerate(cues, 1):
        times, text = f"{_clock(cue.start)} --> {_clock(cue.end)}", " ".join(cue.text.split())
        if kind == "vtt":
            blocks.append(f"{times}\n{html.escape(text, quote=False)}")
        else:
            blocks.append(f"{number}\n{times.replace('.', ',')}\n{_escape_for_srt(text)}")
    return "".join(f"{block}\n\n" for block in blocks)


def _escape_for_srt(text: str) -> str:
    """Not every player reads entities in SRT, so they stand only for what would not stay text."""
    if html.unescape(text) != text or re.search(r"<.*>|-->|\{\\", text):
        return html.escape(text, quote=False).replace("{\\", "&#123;\\")
    return text


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
