"""Finds the cues in SubStation subtitles (ASS and SSA) and in TTML, and leaves their styles."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from msvdtr_tf.corpus.reading.table import Table, seconds
from msvdtr_tf.errors import UserError

_ASS_FIELDS = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
_ASS_STYLE = re.compile(r"\{[^}]*\\p[1-9][^}]*\}[^{]*|\{[^}]*\}")  # after \p1 comes a drawing
_TTML_TIME = re.compile(
    r"(\d+:\d+:\d+(?:\.\d+)?)(?::(\d+)(?:\.\d+)?)?|(\d+(?:\.\d+)?)(h|ms?|[sft])"
)
_PARAMETER = re.compile(r"\{.*#parameter\}")


class Cue(NamedTuple):
    """A subtitle: its line in the file, its times in seconds, and its lines of text."""

    line: int
    start: float
    end: float
    text: list[str]


def parse_ass(lines: list[str], table: Table) -> Iterator[Cue]:
    """Yield the dialogue of a SubStation file."""
    fields = _ASS_FIELDS
    for number, line in enumerate(lines, 1):
        kind, _, rest = line.strip().partition(":")
        if kind == "Format" and "text" in rest.lower():
            fields = rest
        elif kind == "Dialogue":
            names = [name.strip().lower() for name in fields.split(",")]
            event = dict(zip(names, rest.split(",", len(names) - 1), strict=False))
            start, end = seconds(event.get("start", "")), seconds(event.get("end", ""))
            if start is None or end is None or "text" not in event:
                raise UserError(f"{table.name}:{number} does not have the fields {fields.strip()}.")
            text = _ASS_STYLE.sub("", event["text"])
            yield Cue(number, start, end, re.split(r"\\[Nnh]", text))


def parse_ttml(lines: list[str], table: Table) -> list[Cue]:
    """Return the timed paragraphs of a TTML file. A cue's `line` counts the cues."""
    try:
        root = ElementTree.fromstring("\n".join(lines).lstrip())
        rates = {_PARAMETER.sub("", key): value for key, value in root.items()}
        times, over = map(float, rates.get("frameRateMultiplier", "1 1").split())
        frame = over / times / float(rates.get("frameRate", 30))
        tick = 1 / float(rates.get("tickRate", 1 / frame if "frameRate" in rates else 1))
    except (ParseError, DefusedXmlException) as error:
        raise UserError(f"{table.name} is not valid TTML: {error}.") from error
    except (ValueError, ZeroDivisionError) as error:
        raise UserError(f"{table.name} has a frame rate or tick rate that is no rate.") from error
    units = {"h": 3600, "m": 60, "s": 1, "ms": 0.001, "f": frame, "t": tick}

    def time(written: str) -> float:
        if not (found := _TTML_TIME.fullmatch(written.strip())):
            raise UserError(f"{table.name} has the time {written[:40]!r}, which is not TTML's.")
        if found[3]:
            return float(found[3]) * units[found[4]]
        return (seconds(found[1]) or 0) + float(found[2] or 0) * frame

    cues: list[Cue] = []
    waiting: list[tuple[Element, float, float | None]] = [(root, 0.0, None)]
    while waiting:
        element, origin, end = waiting.pop()  # times count from the start of the outer element
        if element.get("timeContainer") == "seq":
            raise UserError(f"{table.name} times its cues in sequence. Convert it to SRT.")
        start = origin + time(element.get("begin", "0s"))
        if "end" in element.attrib:
            end = origin + time(element.attrib["end"])
        elif "dur" in element.attrib:
            end = start + time(element.attrib["dur"])
        is_text = element.tag.rpartition("}")[2] in ("p", "span")
        if is_text and end is not None:
            for line_break in element.iterfind(".//{*}br"):
                line_break.text = "\0"
            text = "".join(element.itertext()).replace("\n", " ")
            cues.append(Cue(len(cues) + 1, start, end, text.split("\0")))
        else:
            waiting += [(child, start, end) for child in reversed(element)]
            if is_text and (element.text or "").strip():
                table.dropped.append((len(cues) + 1, "text without times"))
    return cues
