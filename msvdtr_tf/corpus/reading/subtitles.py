"""SRT and WebVTT files: each subtitle is the caption of a span of the video beside it."""

import html
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

import webvtt
from webvtt.errors import MalformedCaptionError, MalformedFileError

from msvdtr_tf.corpus.filenames import SUBTITLE_ENDINGS, without_media_ending
from msvdtr_tf.corpus.lines import read_lines
from msvdtr_tf.corpus.model import Span
from msvdtr_tf.corpus.reading.cells import seconds
from msvdtr_tf.corpus.reading.table import Record
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import language_code


def video_and_language(path: PurePath, asked: Sequence[str] = ()) -> tuple[str, str | None]:
    """Read names such as talk.srt, talk.tr.srt, talk.en-US.vtt and talk.mp4.srt."""
    stem = unicodedata.normalize("NFC", path.stem)
    video, _, tag = stem.rpartition(".")
    language = language_code(tag.split("-")[0]) or (tag if tag in asked else None)
    if video and language:
        return without_media_ending(video), language
    return without_media_ending(stem), None


def read_cues(lines: list[str], name: str, video: str) -> list[Record]:
    """Return the video, start, end and text of each subtitle."""
    timings = [number for number, line in enumerate(lines, 1) if "-->" in line]
    if not timings:
        return []
    text = "\n".join(line.strip() for line in lines).strip().split("\n")
    try:
        cues = webvtt.from_buffer(text, "vtt" if text[0].startswith("WEBVTT") else "srt").captions
    except (MalformedFileError, MalformedCaptionError) as error:
        raise UserError(f"{name} is not valid SRT or WebVTT: {error}.") from error
    if len(cues) != len(timings):  # the library skips what it cannot read
        read = {seconds(cue.start) for cue in cues}
        unread = (n for n in timings if seconds(lines[n - 1].split("-->")[0]) not in read)
        raise UserError(
            f"{name}:{next(unread, timings[0])}: only {len(cues)} of {len(timings)} subtitles "
            "can be read. Write times as 00:00:05,000 --> 00:00:07,500, with the text below."
        )
    return [
        (number, [video, cue.start, cue.end, html.unescape(cue.text)])
        for number, cue in zip(timings, cues, strict=True)
    ]


def read_spans(path: Path, video: str) -> list[Span]:
    cues = read_cues(read_lines(path), str(path), video)
    spans = (Span(video, seconds(start) or 0, seconds(end) or 0) for _, (_, start, end, _) in cues)
    return [span for span in spans if span.end > span.start]


def subtitles_beside(videos: Iterable[Path]) -> dict[Path, list[Path]]:
    """Return the subtitle files of each video that has any."""
    videos = list(videos)
    found = defaultdict(list)
    for folder in {video.parent for video in videos}:
        for file in sorted(folder.glob("*")):
            if file.suffix.lower() in SUBTITLE_ENDINGS:
                found[folder, video_and_language(file)[0]].append(file)
    keys = {video: (video.parent, unicodedata.normalize("NFC", video.stem)) for video in videos}
    return {video: found[key] for video, key in keys.items() if key in found}
