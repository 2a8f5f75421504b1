"""The route that writes captions, which a client has edited, as subtitles or a table."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.responses import Response

from msvdtr_tf.archive.catalog import LONGEST_CORRECTION
from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.segments import CaptionedFile, Kind, Segment
from msvdtr_tf.serving.access import require_access
from msvdtr_tf.serving.bodies import read_json, read_options
from msvdtr_tf.serving.replies import result_file
from msvdtr_tf.video.timeline import Span, Timeline

router = APIRouter(dependencies=[Depends(require_access)])
Seconds = Annotated[float, Field(ge=0, le=1e9)]


class Clock(BaseModel):
    """What a reply tells of a video's `Timeline`: enough to play it and to write its timecodes."""

    start_time: float = 0
    first_frame: Seconds = 0
    frame_rate: str = Field("25", pattern=r"^[1-9][0-9]{0,9}(/[1-9][0-9]{0,9})?$")
    timecode: str | None = Field(None, max_length=100)

    @classmethod
    def of(cls, timeline: Timeline) -> Self:
        return cls.model_construct(
            start_time=timeline.start_time,
            first_frame=max(float(timeline.span.start), 0.0),
            frame_rate=str(timeline.frame_rate),
            timecode=timeline.timecode,
        )

    def timeline(self) -> Timeline:
        span = Span(Fraction(self.first_frame), Fraction(self.first_frame))
        return Timeline(span, Fraction(self.frame_rate), self.start_time, self.timecode)


class EditedSegment(BaseModel):
    """A segment of a reply, as a client sends it back."""

    start: Seconds | None
    end: Seconds | None
    captions: dict[str, Annotated[str, Field(max_length=LONGEST_CORRECTION)]] = Field(min_length=1)
    kind: Kind = "scene"
    confidence: float | None = Field(None, ge=0, le=1)
    doubtful: bool = False
    error: str | None = None


class RenderOptions(BaseModel):
    """The body of a request to write captions as a file."""

    segments: list[EditedSegment] = Field(min_length=1)
    format: Literal["srt", "vtt", "csv"]
    target: str | None = None
    name: str = Field("", max_length=255)
    clock: Clock | None = None


@router.post("/v1/render")
async def render(request: Request) -> Response:
    body = await read_json(request, '{"format": "srt", "segments": [...]}')
    options = read_options(RenderOptions, request, body)
    path, timeline = Path(options.name), options.clock.timeline() if options.clock else None
    segments = [Segment(**dict(segment)) for segment in options.segments]
    if any(each.captions.keys() != segments[0].captions.keys() for each in segments):
        raise UserError("Each of the `segments` needs captions in the same languages.")
    result = CaptionedFile(path.stem, path, segments, timeline=timeline)
    return await run_in_threadpool(result_file, result, options.format, options.target)
