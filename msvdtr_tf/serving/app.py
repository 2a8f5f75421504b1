"""The server's routes: reads each request, and writes its answer."""

import asyncio
import json
import logging
import re
import shutil
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from importlib import resources
from pathlib import Path, PureWindowsPath
from tempfile import NamedTemporaryFile, gettempdir
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Depends, FastAPI, Request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response, StreamingResponse

from msvdtr_tf.errors import UserError, suggest
from msvdtr_tf.inference.parts import check_splitting
from msvdtr_tf.inference.segments import CaptionedFile
from msvdtr_tf.inference.subtitles import FORMATS
from msvdtr_tf.language.codes import base_language
from msvdtr_tf.serving.admission import CLIENT_LEFT, Admission, Metrics
from msvdtr_tf.serving.limits import MAX_JSON_MB, MAX_TEXTS, ServerLimits
from msvdtr_tf.serving.service import OverLimit, RequestQueue, Service, split_upload

logger = logging.getLogger(__name__)
router = APIRouter()
Result = TypeVar("Result")
Options = TypeVar("Options", bound=BaseModel)
Fields = Iterable[tuple[str, Any]]

_PAGE_TYPES = {"index.html": "text/html", "page.css": "text/css", "page.js": "text/javascript"}
_PAGE_POLICY = "default-src 'self'; img-src blob: data:; media-src blob:; frame-ancestors 'none'"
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


def create_app(
    service: Service, limits: ServerLimits | None = None, token: str | None = None
) -> FastAPI:
    """Return the server as an ASGI application.

    Args:
        service: The loaded models.
        limits: How much the server accepts.
        token: A bearer token that `/v1/` and `/metrics` then require.

    Returns:
        The application, for uvicorn or for mounting in another one.
    """
    limits, metrics = limits or ServerLimits(), Metrics()
    # FastAPI's own documentation pages would load scripts from another host.
    app = FastAPI(openapi_url=None)
    app.include_router(router)
    app.state.service, app.state.limits, app.state.metrics = service, limits, metrics
    app.state.queue = RequestQueue(metrics.batch_size.observe)
    megabytes = {"/v1/caption": limits.upload_mb, "/v1/translate": MAX_JSON_MB}
    app.add_middleware(Admission, token, limits.queue, megabytes, metrics)
    for kind in (UserError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer_error)
    return app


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
    path, name, fields = await _receive_upload(request, cleanup)
    options = _read_options(CaptionOptions, request, fields)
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
    options = _read_options(TranslateOptions, request, body.items())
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


@router.get("/v1/info")
async def info(request: Request) -> Response:
    service: Service = request.app.state.service
    languages = []
    if captioner := service.captioner:
        languages = sorted(captioner.languages, key=lambda code: code != captioner.default_language)
    return JSONResponse(
        {
            "model": service.name,
            "languages": languages,
            "translators": [
                {"source": translator.config.source.language, "target": code}
                for code, translator in service.translators.items()
            ],
            "limits": asdict(request.app.state.limits),
        }
    )


@router.api_route("/healthz", methods=["GET", "HEAD"])
async def health() -> Response:
    return JSONResponse({"status": "ok"})


@router.get("/metrics")
async def metrics(request: Request) -> Response:
    report = generate_latest(request.app.state.metrics.registry)
    return Response(report, media_type=CONTENT_TYPE_LATEST)


@router.get("/")
@router.get("/page.css")
@router.get("/page.js")
async def page(request: Request) -> Response:
    name = request.url.path.rpartition("/")[2] or "index.html"
    content = resources.files("msvdtr_tf.serving.page").joinpath(name).read_bytes()
    headers = {"Content-Security-Policy": _PAGE_POLICY}
    return Response(content, headers=headers, media_type=_PAGE_TYPES[name])


async def _receive_upload(request: Request, cleanup: ExitStack) -> tuple[Path, str, Fields]:
    """Return a temporary copy of the file, its name without the ending, and the other fields."""
    try:
        async with request.form(max_files=1, max_fields=16, max_part_size=1024) as form:
            upload = form.get("file")
            if not isinstance(upload, UploadFile):
                raise UserError(
                    "Upload a video or an image as the multipart field `file`. The server does "
                    "not open addresses or paths."
                )
            name = PureWindowsPath(upload.filename or "")  # splits at either kind of slash
            # The ending tells a one-frame GIF from a video. No more of the name reaches the disk.
            ending = name.suffix if re.fullmatch(r"\.[A-Za-z0-9]{1,8}", name.suffix) else ""
            copy = cleanup.enter_context(NamedTemporaryFile(prefix="msvdtr-upload-", suffix=ending))  # noqa: SIM115
            await asyncio.to_thread(shutil.copyfileobj, upload.file, copy)
            copy.flush()
            fields = [field for field in form.multi_items() if field[1] is not upload]
    except OSError as error:
        logger.error("Cannot store an upload in %s: %s.", gettempdir(), error.strerror)
        raise HTTPException(503, f"The server cannot store the file: {error.strerror}.") from error
    return Path(copy.name), name.stem, fields


def _read_options(kind: type[Options], request: Request, body: Fields) -> Options:
    """Check the fields of the body and of the query string together."""
    fields: dict[str, Any] = {}
    for name, value in [*request.query_params.multi_items(), *body]:
        if name not in kind.model_fields:
            raise UserError(f"There is no option `{name}`. {suggest(name, kind.model_fields)}")
        if name in fields:
            raise UserError(f"`{name}` is given twice. Give it once.")
        fields[name] = value
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"`{'.'.join(map(str, first['loc']))}`: {first['msg']}.") from error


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


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=CLIENT_LEFT)
    if isinstance(error, UserError):
        return JSONResponse({"detail": str(error)}, 413 if isinstance(error, OverLimit) else 400)
    return JSONResponse({"detail": "The server failed. Its log has the cause."}, 500)
