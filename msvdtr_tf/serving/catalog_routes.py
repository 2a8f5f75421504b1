"""The routes that browse, search, play and correct a catalog. A request names only ids."""

import hashlib
import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, Request
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, Response

from msvdtr_tf.archive import Catalog, EditConflict, Shot, Video
from msvdtr_tf.serving.access import require_access, require_media_access
from msvdtr_tf.serving.bodies import read_json, read_options
from msvdtr_tf.serving.limits import MAX_LISTED
from msvdtr_tf.serving.replies import Json, result_file
from msvdtr_tf.serving.thumbnails import make_thumbnail, middle_of
from msvdtr_tf.video.inputs import FrameLimit, UnreadableClip
from msvdtr_tf.video.media import open_media

router = APIRouter(prefix="/v1/catalog", dependencies=[Depends(require_access)])
media_router = APIRouter(prefix="/v1/catalog", dependencies=[Depends(require_media_access)])

# A browser asks again before it reuses these, does not run them, and shows them on no other site.
_MEDIA_HEADERS = {
    "Cache-Control": "private, no-cache",
    "Content-Security-Policy": "default-src 'none'; img-src 'self'; media-src 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class ListOptions(BaseModel):
    """Which of the videos to list."""

    offset: int = Field(0, ge=0)
    limit: int = Field(48, ge=1, le=MAX_LISTED)


class SearchOptions(BaseModel):
    """A phrase, and how many shots to return for it."""

    q: str
    top: int = Field(10, ge=1, le=MAX_LISTED)


class VideoOptions(BaseModel):
    """The form in which to return a video's captions."""

    format: Literal["json", "srt", "vtt", "csv"] = "json"
    target: str | None = None


class Correction(BaseModel):
    """A new caption, and the version of the shot that its writer saw."""

    language: str
    text: str
    version: int


async def _served_catalog(request: Request) -> Catalog:
    if (catalog := request.app.state.catalog) is None:
        raise HTTPException(404, "This server has no catalog. Run: msvdtr-tf serve --catalog DIR")
    return catalog


Served = Annotated[Catalog, Depends(_served_catalog)]


@router.get("/videos")
def list_videos(request: Request, catalog: Served) -> Response:
    options = read_options(ListOptions, request)
    videos = catalog.videos(options.offset, options.limit)
    return Json({"total": catalog.count_videos(), "videos": list(map(_describe_video, videos))})


@router.get("/videos/{video}")
def read_video(request: Request, catalog: Served, video: int) -> Response:
    options, result = read_options(VideoOptions, request), catalog.result(video)
    if options.format != "json":
        return result_file(result, options.format, options.target)
    reply = _describe_video(catalog.video(video))
    reply["start_time"] = result.timeline.start_time if result.timeline else 0
    reply["segments"] = list(map(_describe_shot, catalog.shots(video)))
    return Json(reply)


@router.get("/search")
def search(request: Request, catalog: Served) -> Response:
    options = read_options(SearchOptions, request)
    hits = [
        {"name": hit.name, **_describe_shot(hit.shot), "score": hit.score}
        for hit in catalog.search(options.q, options.top)
    ]
    return Json({"hits": hits})


@router.post("/shots/{shot}")
async def correct(request: Request, catalog: Served, shot: int) -> Response:
    body = await read_json(request, '{"language": "tr", "text": "Bir kedi uyuyor.", "version": 0}')
    return await run_in_threadpool(_correct, catalog, shot, read_options(Correction, request, body))


def _correct(catalog: Catalog, shot: int, correction: Correction) -> Response:
    seen = catalog.shot(shot)
    try:
        if seen.version != correction.version:
            raise EditConflict(seen)
        kept = catalog.correct(seen, correction.language, correction.text)
    except EditConflict as conflict:
        return Json({"detail": str(conflict), "shot": _describe_shot(conflict.shot)}, 409)
    names = [path.relative_to(catalog.folder).as_posix() for path in kept]
    return Json({"shot": _describe_shot(catalog.shot(shot)), "files_left": names})


@media_router.get("/videos/{video}/file")
def video_file(catalog: Served, video: int) -> Response:
    path, _ = _file_of(catalog, video)
    # Whoever made the catalog chose its paths, so only what opens as a video or an image is sent.
    with _readable(), open_media(path, FrameLimit()):
        return FileResponse(path, headers=_MEDIA_HEADERS, media_type=_media_type(path))


@media_router.get("/videos/{video}/thumbnail")
async def video_thumbnail(request: Request, catalog: Served, video: int) -> Response:
    if not (shots := await run_in_threadpool(catalog.shots, video)):
        raise HTTPException(404, "This video has no shot.")
    scenes = (shot for shot in shots if shot.segment.kind == "scene" and not shot.segment.error)
    return await _thumbnail(request, catalog, next(scenes, shots[0]))


@media_router.get("/shots/{shot}/thumbnail")
async def shot_thumbnail(request: Request, catalog: Served, shot: int) -> Response:
    return await _thumbnail(request, catalog, await run_in_threadpool(catalog.shot, shot))


def _file_of(catalog: Catalog, video: int) -> tuple[Path, int]:
    """Return a video's path and the time of its last change, unless it is plainly another file."""
    found = catalog.video(video)
    with _readable():
        status = found.path.stat()
        if status.st_size != found.size:
            raise UnreadableClip("it has changed since it was captioned; run `caption` again")
    return found.path, status.st_ctime_ns


async def _thumbnail(request: Request, catalog: Catalog, shot: Shot) -> Response:
    path, changed = await run_in_threadpool(_file_of, catalog, shot.video)
    key = path, middle_of(shot.segment), changed
    headers = _MEDIA_HEADERS | {"ETag": f'"{hashlib.sha256(ascii(key).encode()).hexdigest()}"'}
    if request.headers.get("if-none-match") == headers["ETag"]:
        return Response(status_code=304, headers=headers)
    async with request.app.state.thumbnail_makers:
        if await request.is_disconnected():
            raise ClientDisconnect
        jpeg = await run_in_threadpool(_remembered_thumbnail, *key)
    return Response(jpeg, headers=headers, media_type="image/jpeg")


@lru_cache(maxsize=2048)  # of about 15 KB each
def _remembered_thumbnail(path: Path, second: float | None, changed: int) -> bytes:
    with _readable():
        return make_thumbnail(path, second, FrameLimit())


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (OSError, UnreadableClip) as error:
        cause = getattr(error, "strerror", error)
        raise HTTPException(404, f"The server cannot read this video: {cause}.") from error


def _media_type(path: Path) -> str:
    """Browsers tell a video's format by its content, but would run an SVG or an HTML file."""
    guess = mimetypes.guess_type(path)[0] or ""
    is_safe = guess.startswith(("video/", "image/")) and "xml" not in guess
    return guess if is_safe else "application/octet-stream"


def _describe_video(video: Video) -> dict[str, Any]:
    fields = {name: value for name, value in vars(video).items() if name != "path"}
    return fields | {"type": _media_type(video.path)}


def _describe_shot(shot: Shot) -> dict[str, Any]:
    fields = {name: value for name, value in vars(shot).items() if name != "segment"}
    return fields | shot.segment.to_dict()
