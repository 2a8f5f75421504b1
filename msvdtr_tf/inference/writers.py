"""Formats a captioned file as rows, as JSON Lines or as subtitles."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass

from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.inference import subtitles
from msvdtr_tf.inference.segments import CaptionedFile

FORMATS = ("tsv", "jsonl", *subtitles.FORMATS)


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

    def render(self, result: CaptionedFile, language: str | None = None) -> bytes:
        """Return a file's captions as UTF-8. `language` chooses that of subtitles."""
        if self.writes_subtitles:
            return result.subtitles(self.format, language).encode() if result.segments else b""
        lines = []
        for segment in result.segments:
            if self.format == "jsonl":
                record = {"id": result.id, "path": str(result.path), **segment.to_dict()}
                lines.append(json.dumps(record, ensure_ascii=False))
            else:
                times = ["" if t is None else f"{t:.3f}" for t in (segment.start, segment.end)]
                lines.append(
                    tsv_row([result.id, *times * self.is_timed, *segment.captions.values()])
                )
        # A file name need not be UTF-8. Its stray bytes become escapes that JSON reads back.
        return "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")


def tsv_row(cells: Iterable[str]) -> str:
    """Join cells with tabs. A tab or a line break inside one becomes a space."""
    return "\t".join(re.sub(r"[\t\r\n]", " ", cell) for cell in cells)
