"""Formats a captioned file as rows, as JSON Lines or as subtitles."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from msvdtr_tf.corpus.reading.text_marks import mark_as_text
from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.inference import subtitles
from msvdtr_tf.inference.segments import CaptionedFile, Segment

FORMATS = ("tsv", "jsonl", "csv", *subtitles.FORMATS)
_CSV_COLUMNS = ("id", "path", "start", "end", "timecode", "kind", "confidence", "doubtful")


@dataclass(frozen=True)
class Writer:
    """One of `FORMATS`.

    Attributes:
        format: Its name, which is also the ending of its files.
        is_timed: Whether videos are divided, so that a row needs its start and end.
    """

    format: str
    is_timed: bool

    def __post_init__(self) -> None:
        if self.format not in FORMATS:
            raise UserError(
                f"There is no `format` called {self.format!r}. {suggest(self.format, FORMATS)}"
            )

    @property
    def writes_subtitles(self) -> bool:
        return self.format in subtitles.FORMATS

    def header(self, languages: Sequence[str]) -> bytes:
        """Return what comes once, before the captions of any number of files."""
        if self.format != "csv":
            return b""
        return codecs.BOM_UTF8 + _csv_row([*_CSV_COLUMNS, *languages]).encode()

    def render(self, result: CaptionedFile) -> bytes:
        """Return a file's captions as UTF-8."""
        if self.writes_subtitles:
            return result.subtitles(self.format).encode() if result.segments else b""
        # Only JSON has a field for the cause of a missing span.
        segments = [each for each in result.segments if self.format == "jsonl" or not each.error]
        text = "".join(self._line(result, segment) for segment in segments)
        # A file name need not be UTF-8. Its stray bytes become escapes that JSON reads back.
        return text.encode(errors="backslashreplace")

    def _line(self, result: CaptionedFile, segment: Segment) -> str:
        if self.format == "jsonl":
            record = {"id": result.id, "path": str(result.path), **segment.to_dict()}
            return json.dumps(record, ensure_ascii=False) + "\n"
        if self.format == "csv":
            return _csv_row(_csv_cells(result, segment))
        times = [decimal(segment.start), decimal(segment.end)] * self.is_timed
        return tsv_row([result.id, *times, *segment.captions.values()]) + "\n"


def decimal(number: float | None) -> str:
    """Format a time or a confidence for a cell, which is empty for None."""
    return "" if number is None else f"{number:.3f}"


def _csv_cells(result: CaptionedFile, segment: Segment) -> list[str]:
    start, end, confidence = (
        decimal(number).replace(".", ",")
        for number in (segment.start, segment.end, segment.confidence)
    )
    timecode = result.timeline.timecode_at(segment.start or 0) if result.timeline else ""
    return [
        *map(mark_as_text, [result.id, str(result.path)]),
        *(start, end, timecode, segment.kind, confidence, "yes" if segment.doubtful else "no"),
        *map(mark_as_text, segment.captions.values()),
    ]


def _csv_row(cells: Iterable[str]) -> str:
    """Join cells as Excel expects them where the decimal sign is a comma."""
    row = io.StringIO()
    csv.writer(row, delimiter=";").writerow(cells)
    return row.getvalue()


def tsv_row(cells: Iterable[str]) -> str:
    """Join cells with tabs. A tab or a line break inside one becomes a space."""
    return "\t".join(re.sub(r"[\t\r\n]", " ", cell) for cell in cells)
