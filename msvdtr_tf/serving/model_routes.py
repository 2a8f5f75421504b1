"""The routes that caption an upload and translate texts."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack
from functools import partial
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response, StreamingResponse

from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.parts import check_splitting
from msvdtr_tf.inference.segments import CaptionedFile
from msvdtr_tf.inference.subtitles import FORMATS
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.serving.bodies import read_options, read_upload
from msvdtr_tf.serving.limits import MAX_TEXTS
from msvdtr_tf.serving.service import OverLimit, split_upload

router = APIRouter()
Result = TypeVar("Result")
_PROGRESS_STEPS = 10  # a slow model could otherwise do a whole video in one silent batch
_SUBTITLE_TYPES = {"srt": "application/x-subrip; charset=utf-8", "vtt": "text/vtt"}


class CaptionOptions(BaseModel):
    """The fields that may come with an upload."""

    target: str | None = None
    shots: bool | None = None
    window: float | None = None
    format: Literal["json", "srt", "vtt", "progress"] = "json"


class TranslateOptions(BaseModel):
    """The body of a request to translate."""

    texts: list[str]
    target: str | None = None


async def _until_answered() -> AsyncIterator[ExitStack]:
    """Give a stack that FastAPI closes when the answer has been sent, or the client has left."""
    with ExitStack() as stack:
        yield stack


@router.post("/v1/caption")
async def caption(
    request: Request, cleanup: Annotated[ExitStack, Depends(_until_answered)]
) -> Response:
    state = request.app.state
    if (captioner := state.service.captioner) is None:
        raise HTTPException(404, "This server has no captioner. Send texts to /v1/translate.")
    path, name, fields = await read_upload(request, cleanup)
    options = read_options(CaptionOptions, request, fields)
    languages = captioner.check_languages(options.target)
    shots, window = options.shots, options.window
    if shots is None:
        shots = options.format in FORMATS and window is None
    check_splitting(shots, window)
    parts = await asyncio.to_thread(
        split_upload, captioner, path, state.limits.video_seconds, shots, window
    )
    file, count = parts[0].file, _PROGRESS_STEPS if options.format == "progress" else 1
    steps = state.queue.caption(captioner, parts, languages, count)
    reply = partial(_describe, name, file, languages, has_subtitles=shots or window is not None)
    if options.format == "progress":
        lines = _progress_lines(steps, len(parts), reply)
        return StreamingResponse(lines, media_type="application/x-ndjson")
    await _while_connected(request, _finish(steps))
    if options.format == "json":
        return JSONResponse(reply())
    return Response(file.subtitles(options.format), media_type=_SUBTITLE_TYPES[options.format])


@router.post("/v1/translate")
async def translate(request: Request) -> Response:
    translators = request.app.state.service.translators
    if not translators:
        raise HTTPException(404, "This server has no translator. Send videos to /v1/caption.")
    try:
        body = await request.json()
        json.dumps(body, ensure_ascii=False).encode()  # JSON can spell half of a character
    except (ValueError, RecursionError) as error:
        raise UserError(f"The body is not JSON in UTF-8: {error}.") from error
    if not isinstance(body, dict):
        raise UserError('The body must be an object, as in {"texts": ["A cat sleeps."]}.')
    options = read_options(TranslateOptions, request, body.items())
    if len(options.texts) > MAX_TEXTS:
        raise OverLimit(f"There are {len(options.texts):,} texts, and the limit is {MAX_TEXTS:,}.")
    code = base_language(options.target) if options.target else next(iter(translators))
    if code not in translators:
        raise UserError(f"No translator writes {code}. Set `target` to {' or '.join(translators)}.")
    work = request.app.state.queue.translate(translators[code], options.texts)
    results = await _while_connected(request, work)
    reply: dict[str, Any] = {"translations": [text for text, _ in results]}
    if truncated := [place for place, (_, is_cut) in enumerate(results) if is_cut]:
        reply["truncated"] = truncated
    return JSONResponse(reply)


def _describe(
    name: str, file: CaptionedFile, languages: list[str], has_subtitles: bool
) -> dict[str, Any]:
    segments = file.segments
    reply: dict[str, Any] = {
        "id": name,
        "start": segments[0].start,
        "end": segments[-1].end,
        "captions": {
            code: " ".join(dict.fromkeys(segment.captions[code] for segment in segments))
            for code in languages
        },
        "segments": [segment.to_dict() for segment in segments],
    }
    if has_subtitles:
        reply["subtitles"] = {
            code: {kind: file.subtitles(kind, code) for kind in FORMATS} for code in languages
        }
    return reply


async def _finish(steps: AsyncIterator[int]) -> None:
    async for _ in steps:
        pass


async def _progress_lines(
    steps: AsyncIterator[int], total: int, reply: Callable[[], dict[str, Any]]
) -> AsyncIterator[str]:
    def line(**fields: Any) -> str:
        return json.dumps(fields, ensure_ascii=False) + "\n"

    yield line(done=0, total=total)
    try:
        async for done in steps:
            yield line(done=done, total=total)
    except UserError as error:  # the status has been sent already
        yield line(detail=str(error))
    else:
        yield line(**reply())


async def _while_connected(request: Request, work: Awaitable[Result]) -> Result:
    """Wait for `work`, but drop it if the client leaves. The request's body must have been read."""
    task, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([task, leaving], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            raise ClientDisconnect
        return task.result()
    finally:
        task.cancel()
        leaving.cancel()
