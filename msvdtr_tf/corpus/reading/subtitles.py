"""Reads subtitles, and finds the video and the language that each file is for.

The common subtitle libraries skip cues that they cannot parse and delete text between a plain <
and >, so the cues are parsed here.
"""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import pairwise
from pathlib import Path, PurePath
from typing import NamedTuple, TypeVar

from msvdtr_tf.corpus.filenames import SUBTITLE_ENDINGS, without_media_ending
from msvdtr_tf.corpus.lines import read_lines
from msvdtr_tf.corpus.model import Span
from msvdtr_tf.corpus.reading.columns import END, ID, START, TEXT
from msvdtr_tf.corpus.reading.styled_subtitles import Cue, parse_ass, parse_ttml
from msvdtr_tf.corpus.reading.table import Table, clean, filled, seconds
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import language_code, tag_language

_TIME = r"(?:\d{1,4}:)?\d{1,2}:\d{1,2}(?:[.,]\d{1,9})?"
_TIMING = re.compile(rf"({_TIME})\s*-->\s*({_TIME})(?:\s.*)?")
_BROKEN_TIMING = re.compile(r"-?\d+:\d+.*-->|\d+:\d+:\d+[.,:]\d+\W+\d+:\d+")
_COMMENT = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|$)")
_LINE_BREAK = re.compile(r"(?i:<br ?/?>)|\\N")
_TAG = re.compile(
    r"</?[^\W\d][\w.-]*(?:\s+[\w-]+\s*=[^<>]*)?\s*/?>"  # <i>, <c.red>, <font color="red">
    r"|<(?:v|lang)[. ][^<>]*>|<\d+:[\d:.]+>"  # a speaker, a language or the time of a word
    r"|\{(?:\\|[yYcC]:)[^{}]*\}"  # {\an8}, {y:i}
)
LANGUAGE_SUFFIX = re.compile(r"(.+?)[ _-]+[(\[]?([^\W\d_]+)(?:-[A-Z]{2})?[)\]]?")
_PREFERRED = (".xlsx", ".csv", ".srt", ".vtt")  # people correct these, and leave the others behind
_VARIANTS = {"sdh", "cc", "forced", "default"}
_INSTANT = 0.1  # seconds
_Path = TypeVar("_Path", bound=PurePath)


class SubtitleName(NamedTuple):
    """What a file name says. `is_variant` marks names such as talk.en.sdh.srt."""

    video: str
    language: str | None
    is_variant: bool


def parse_name(
    path: PurePath, asked: Sequence[str] = (), videos: Container[str] = ()
) -> SubtitleName:
    """Read a name such as talk.srt, talk.mp4.srt, talk.en-US.vtt, talk_eng.srt or talk.tur.cc.srt.

    `asked` are the languages that the user named, and `videos` the names of the known videos,
    without their endings.
    """
    stem, language, is_variant = unicodedata.normalize("NFC", path.stem), None, False
    while (parts := stem.rpartition("."))[0]:
        rest, _, tag = parts
        if stem in videos and not language_code(tag.split("-")[0]):
            break
        # After a language, "hi" stands for "hearing impaired" and not for Hindi.
        if tag.lower() in _VARIANTS or (tag == "hi" and tag_language(rest.rpartition(".")[2])):
            is_variant = True
        elif language or not (language := tag if tag in asked else tag_language(tag)):
            break
        stem = rest
    found = None if language or stem in videos else LANGUAGE_SUFFIX.fullmatch(stem)
    if found and found[1] in videos and language_code(found[2]):
        stem, language = found[1], language_code(found[2])
    return SubtitleName(without_media_ending(stem), language, is_variant)


def read_subtitles(lines: list[str], name: str, video: str, language: str | None = None) -> Table:
    """Return a table with the video, start, end and text of each cue."""
    roles = [ID, START, END, language or TEXT]
    table = Table(name, "subtitles", [], ["video", *roles[1:]], roles=roles)
    first = next(filter(str.strip, lines), "").strip()
    is_ass = any(line.startswith("[Events]") for line in lines)
    parse = parse_ass if is_ass else parse_ttml if re.match(r"<[?!]|<(\w+:)?tt", first) else _parse
    cues = [cue._replace(text=_plain(cue.text)) for cue in parse(lines, table)]
    for cue, repeated in zip(cues, _repeated_lines(cues), strict=True):
        if repeated and repeated == len(cue.text):
            table.dropped.append((cue.line, "repeat of a rolling subtitle"))
        else:
            times = [f"{cue.start:.3f}", f"{cue.end:.3f}"]
            table.records.append((cue.line, [video, *times, " ".join(cue.text[repeated:])]))
    return table


def _parse(lines: list[str], table: Table) -> list[Cue]:
    """Give each line of text to the cue above it, so that a stray blank line loses nothing."""
    lines = ["", *(line.strip(" \t\ufeff\u00a0") for line in lines), ""]
    is_vtt = next(filter(None, lines), "").startswith("WEBVTT")
    cues: list[Cue] = []
    in_comment = False
    for number, line in enumerate(lines[1:-1], 1):
        opens_block, following = not lines[number - 1], lines[number + 1]
        if timing := _TIMING.fullmatch(line):
            cues.append(Cue(number, seconds(timing[1]) or 0, seconds(timing[2]) or 0, []))
            in_comment = False
        elif not line or in_comment or (is_vtt and opens_block and _COMMENT.match(line)):
            in_comment = bool(line)
        elif "-->" in following and (line.isdigit() or (opens_block and is_vtt)):
            lines[number] = ""  # the next cue's number or name
        elif _BROKEN_TIMING.match(line) or (
            opens_block and ("-->" in line or (line.isdigit() and following))
        ):
            raise UserError(
                f"{table.name}:{number} starts a subtitle whose times cannot be read. Write them "
                "as 00:00:05,000 --> 00:00:07,500, with the text on the lines below."
            )
        elif cues and not (opens_block and line.isdigit()):
            cues[-1].text.append(line)
        else:
            table.dropped.append((number, "text outside any subtitle"))
    return cues


def _plain(lines: list[str]) -> list[str]:
    text = _TAG.sub("", _LINE_BREAK.sub("\n", "\n".join(lines)))
    # Our own SRT files have word joiners that keep players from taking text for markup.
    return filled([clean(html.unescape(line).replace("\u2060", "")) for line in text.split("\n")])


def _repeated_lines(cues: list[Cue]) -> list[int]:
    """Count the lines that each cue repeats from the cue before, if the subtitles are rolling.

    Rolling subtitles, such as YouTube's automatic ones, keep the last line on screen above the new
    one. In other files a repeated line was really said twice.
    """
    counts = [0] * len(cues)
    for index, (before, cue) in enumerate(pairwise(cues), 1):
        if cue.start - before.end <= _INSTANT:
            sizes = range(min(len(before.text), len(cue.text), 5), 0, -1)
            counts[index] = next((n for n in sizes if before.text[-n:] == cue.text[:n]), 0)
    rolls = [
        0 < count < len(cue.text)
        for cue, count in zip(cues[1:], counts[1:], strict=True)
        if cue.text and cue.end - cue.start > _INSTANT
    ]
    is_rolling = 2 * sum(rolls) >= max(len(rolls), 1)
    return [
        count if is_rolling or cue.end - cue.start <= _INSTANT else 0
        for cue, count in zip(cues, counts, strict=True)
    ]


def read_spans(path: Path, video: str) -> list[Span]:
    """Return the spans of a video for which a subtitle file has text."""
    spans = (
        Span(video, float(start), float(end))
        for _, (_, start, end, text) in read_subtitles(read_lines(path), str(path), video).records
        if text
    )
    return [span for span in spans if span.end > span.start]


def one_format(paths: Iterable[_Path], endings: Container[str]) -> list[_Path]:
    """Return the paths with these endings, but only one of those that differ in nothing else."""
    formats: dict[PurePath, dict[str, _Path]] = defaultdict(dict)
    for path in paths:
        if (ending := path.suffix.lower()) in endings:
            formats[path.with_suffix("")][ending] = path
    return [each[next(e for e in (*_PREFERRED, *each) if e in each)] for each in formats.values()]


def subtitles_beside(videos: Iterable[Path]) -> dict[Path, list[Path]]:
    """Return the subtitle files of each video that has any in its folder."""
    names = {video: unicodedata.normalize("NFC", video.stem) for video in videos}
    known = set(names.values())
    found = defaultdict(list)
    for folder in {video.parent for video in names}:
        for file in one_format(sorted(folder.glob("*")), SUBTITLE_ENDINGS):
            found[folder, parse_name(file, videos=known).video].append(file)
    keys = {video: (video.parent, name) for video, name in names.items()}
    return {video: found[key] for video, key in keys.items() if key in found}
