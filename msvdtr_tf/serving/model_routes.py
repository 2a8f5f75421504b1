"""The routes that caption an upload and translate texts."""

import asyncio
import base64
import json
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel
from starlette.datastructures import State
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse

from msvdtr_tf.errors import UserError
from msvdtr_tf.inference.captioner import Captioner
from msvdtr_tf.inference.parts import check_splitting
from msvdtr_tf.inference.segments import CaptionedFile, Segment
from msvdtr_tf.inference.subtitles import FORMATS
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.serving.access import require_access
from msvdtr_tf.serving.admission import place_in_queue
from msvdtr_tf.serving.bodies import Upload, read_json, read_options, read_upload
from msvdtr_tf.serving.limits import MAX_TEXTS, OverLimit
from msvdtr_tf.serving.render_route import Clock
from msvdtr_tf.serving.replies import Json, describe_error, result_file
from msvdtr_tf.serving.service import split_upload
from msvdtr_tf.serving.thumbnails import make_thumbnail, middle_of
from msvdtr_tf.video.inputs import FrameLimit, UnreadableClip

logger = logging.getLogger(__name__)
router = APIRouter(dependencies=[Depends(require_access)])
Result = TypeVar("Result")
Counts = tuple[int, int]  # the segments that are done, and all of them
Captioned = tuple[CaptionedFile, dict[str, Any]]  # the result, and the same as a JSON answer
Work = Callable[[Callable[[Counts], None]], Awaitable[Captioned]]

HEARTBEAT_SECONDS = 15  # nginx gives up on an answer that is silent for 60
_PROGRESS_STEPS = 10  # a slow model could otherwise do a whole video in one silent batch
_UNBUFFERED = {"X-Accel-Buffering": "no", "Cache-Control": "no-store"}


class CaptionOptions(BaseModel):
    """The fields that may come with an upload."""

    target: str | None = None
    shots: bool | None = None
    window: float | None = None
    thumbnails: bool = False
    format: Literal["json", "srt", "vtt", "csv", "progress"] = "json"


class TranslateOptions(BaseModel):
    """The body of a request to translate."""

    texts: list[str]
    target: str | None = None


@router.post("/v1/caption")
async def caption(
    request: Request, cleanup: Annotated[ExitStack, Depends(place_in_queue)]
) -> Response:
    upload = await read_upload(request, cleanup)
    options = read_options(CaptionOptions, request, upload.fields)
    if options.shots is None:
        options.shots = options.format in FORMATS and options.window is None
    check_splitting(options.shots, options.window)
    work = partial(_caption_upload, request.app.state, upload, options)
    if options.format == "progress":
        return await _with_progress(request, work, cleanup)
    file, reply = await _while_connected(request, work(lambda counts: None))
    if options.format == "json":
        return Json(reply)
    named = replace(file, id=upload.name.stem, path=Path(upload.name.name))
    return result_file(named, options.format)


@router.post("/v1/translate", dependencies=[Depends(place_in_queue)])
async def translate(request: Request) -> Response:
    body = await read_json(request, '{"texts": ["A cat sleeps."]}')
    options = read_options(TranslateOptions, request, body)
    if len(options.texts) > MAX_TEXTS:
        raise OverLimit(f"There are {len(options.texts):,} texts, and the limit is {MAX_TEXTS:,}.")
    if not (translators := (await request.app.state.models.load()).translators):
        raise HTTPException(404, "This server has no translator. Send videos to /v1/caption.")
    code = base_language(options.target) if options.target else next(iter(translators))
    if code not in translators:
        raise UserError(f"No translator writes {code}. Set `target` to {' or '.join(translators)}.")
    work = request.app.state.queue.translate(translators[code], options.texts)
    results = await _while_connected(request, work)
    reply: dict[str, Any] = {"translations": [each.text for each in results]}
    if truncated := [place for place, each in enumerate(results) if each.truncated]:
        reply["truncated"] = truncated
    if doubtful := [place for place, each in enumerate(results) if each.doubtful]:
        reply["doubtful"] = doubtful
    return Json(reply)


def all_languages(captioner: Captioner) -> list[str]:
    """Return the languages that a captioner can write, with its default first."""
    return sorted(captioner.languages, key=lambda code: code != captioner.default_language)


async def _caption_upload(
    state: State, upload: Upload, options: CaptionOptions, on_progress: Callable[[Counts], None]
) -> Captioned:
    if (captioner := (await state.models.load()).captioner) is None:
        raise HTTPException(404, "This server has no captioner. Send texts to /v1/translate.")
    target = all_languages(captioner) if options.target == "all" else options.target
    languages = captioner.check_languages(target)
    parts = await asyncio.to_thread(
        split_upload, captioner, upload.path, state.limits, bool(options.shots), options.window
    )
    file, steps = parts[0].file, _PROGRESS_STEPS if options.format == "progress" else 1
    on_progress((0, len(parts)))
    async for done in state.queue.caption(captioner, parts, languages, steps):
        on_progress((done, len(parts)))
    reply = _describe(upload.name.stem, file, languages, bool(options.shots or options.window))
    if state.catalog:
        offers = map(state.catalog.suggestions, file.segments)
        reply["suggestions"] = await asyncio.to_thread(lambda: list(offers))
    if options.thumbnails:
        limit = FrameLimit(captioner.model.config.video.max_pixels)
        reply["thumbnails"] = [
            await asyncio.to_thread(_thumbnail_address, upload.path, segment, limit)
            for segment in file.segments
        ]
    return file, reply


def _describe(
    name: str, file: CaptionedFile, languages: list[str], has_subtitles: bool
) -> dict[str, Any]:
    segments = file.segments
    reply: dict[str, Any] = {
        "id": name,
        "start": segments[0].start,
        "end": segments[-1].end,
        "captions": {
            code: " ".join(dict.fromkeys(filter(None, (each.captions[code] for each in segments))))
            for code in languages
        },
        "segments": [segment.to_dict() for segment in segments],
        "clock": dict(Clock.of(file.timeline)) if file.timeline else None,
    }
    if file.error:
        reply["error"] = file.error
    if has_subtitles:
        reply["subtitles"] = {
            code: {kind: file.subtitles(kind, code) for kind in FORMATS} for code in languages
        }
    return reply


def _thumbnail_address(path: Path, segment: Segment, limit: FrameLimit) -> str | None:
    with suppress(UnreadableClip):
        jpeg = make_thumbnail(path, middle_of(segment), limit)
        return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
    return None


async def _with_progress(request: Request, work: Work, cleanup: ExitStack) -> Response:
    """Answer with a line at each step of `work`, and at each heartbeat while a step lasts."""
    steps: asyncio.Queue[Counts | None] = asyncio.Queue()
    task = asyncio.ensure_future(work(steps.put_nowait))
    task.add_done_callback(lambda _: steps.put_nowait(None))
    cleanup.callback(task.cancel)

    async def next_step(last: Counts) -> Counts | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(HEARTBEAT_SECONDS):
                return await steps.get()
        return last

    async def lines(counts: Counts | None) -> AsyncIterator[str]:
        while counts:
            yield _line({"done": counts[0], "total": counts[1]})
            counts = await next_step(counts)
        try:
            yield _line(task.result()[1])
        except Exception as error:  # the status has been sent already
            status, detail = describe_error(error)
            if status == 500:
                logger.exception("A request to caption failed.")
            yield _line({"detail": detail})

    if (first := await _while_connected(request, next_step((0, 1)))) is None:
        task.result()  # a prompt refusal gets its own status
    return StreamingResponse(lines(first), headers=_UNBUFFERED, media_type="application/x-ndjson")


def _line(fields: dict[str, Any]) -> str:
    return json.dumps(fields, ensure_ascii=False) + "\n"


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
