"""Recognises a file's format from its content, and reads workbooks and subtitles into tables."""

import datetime
import html
import io
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path, PurePath
from typing import Any

import webvtt
from webvtt.errors import MalformedCaptionError, MalformedFileError

from msvdtr_tf.corpus.filenames import SUBTITLE_ENDINGS, without_media_ending
from msvdtr_tf.corpus.lines import decode_text, gunzip, read_lines, room_for, split_lines, too_large
from msvdtr_tf.corpus.model import ReadOptions, Span
from msvdtr_tf.corpus.reading.delimited import read_delimited
from msvdtr_tf.corpus.reading.files import ZIP_ERRORS, DataFile, open_zip
from msvdtr_tf.corpus.reading.json_layouts import read_json
from msvdtr_tf.corpus.reading.table import Record, Table, filled, seconds
from msvdtr_tf.errors import UserError
from msvdtr_tf.language.codes import language_code

SUBTITLES = "subtitles"
_OPENS_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')


def read_tables(file: DataFile, options: ReadOptions, asked: Sequence[str] = ()) -> list[Table]:
    content = gunzip(file.read(), file.name, options.max_unpacked_mb)
    if is_workbook(content, file.name):
        return read_workbook(content, file.name, options.max_unpacked_mb)
    lines = split_lines(decode_text(content, file.name, options.encoding))
    return [read_text_table(lines, file, options, asked)]


def read_text_table(
    lines: list[str], file: DataFile, options: ReadOptions, asked: Sequence[str] = ()
) -> Table:
    """Read the lines of a text file as subtitles, JSON, delimited cells or plain sentences."""
    if file.ending in SUBTITLE_ENDINGS:
        video, language = video_and_language(file.path, asked)
        header = ["video", "start", "end", language or "text"]
        return Table(file.name, SUBTITLES, read_cues(lines, file.name, video), header)
    if is_json(lines, file) and options.delimiter is None:
        return read_json(lines, file.name, options.max_json_depth)
    return read_delimited(lines, file, options, asked)


def is_json(lines: list[str], file: DataFile) -> bool:
    opening = "".join(islice(filter(str.strip, lines), 3))
    return file.ending in (".json", ".jsonl", ".ndjson") or (
        not file.hints.is_sentences and bool(_OPENS_JSON.match(opening))
    )


def is_workbook(content: bytes, name: str) -> bool:
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise UserError(f"{name} is an old or locked workbook. Save it as plain xlsx.")
    return content.startswith(b"PK\x03\x04")


def read_workbook(content: bytes, name: str, max_mb: int | None = None) -> list[Table]:
    """Return a table for each visible sheet that holds anything."""
    with open_zip(io.BytesIO(content), name) as archive:
        if sum(member.file_size for member in archive.infolist()) > room_for(max_mb):
            raise too_large(name, max_mb)
    try:
        sheets = _read_sheets(content, results=False)
        cells = (cell for records in sheets.values() for _, row in records for cell in row)
        if any(cell.startswith("=") for cell in cells):
            _put_results(sheets, _read_sheets(content, results=True))
    except (*ZIP_ERRORS, KeyError, ValueError, TypeError, SyntaxError) as error:
        raise UserError(f"{name} is not a readable workbook ({error}). Save it as xlsx.") from error
    return [
        Table(name if len(sheets) == 1 else f"{name}[{title}]", "a workbook", records, sheet=title)
        for title, records in sheets.items()
        if any(filled(cells) for _, cells in records)
    ]


def _read_sheets(content: bytes, results: bool) -> dict[str, list[Record]]:
    from openpyxl import load_workbook  # slow to import
    from openpyxl.utils.escape import unescape

    sheets = {}
    with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
        book = load_workbook(io.BytesIO(content), read_only=True, data_only=results)
        for sheet in book.worksheets:
            if sheet.sheet_state == "visible":
                sheet.reset_dimensions()  # some programs state too small a size
                rows = enumerate(sheet.iter_rows(values_only=True), 1)
                sheets[sheet.title] = [(n, [unescape(_text(v)) for v in row]) for n, row in rows]
    return sheets


def _put_results(sheets: dict[str, list[Record]], results: dict[str, list[Record]]) -> None:
    """Replace formulas by their results. One that has no result was meant as text."""
    for title, records in sheets.items():
        for (_, cells), (_, values) in zip(records, results[title], strict=True):
            for column, value in enumerate(values):
                if value == "#NAME?" and cells[column].startswith("=-"):
                    cells[column] = cells[column][1:]  # an id such as -4wsuPCjDBc_5_15
                elif value:
                    cells[column] = value


def _text(value: Any) -> str:
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value)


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
