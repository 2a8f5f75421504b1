"""Puts the server together, and has the routes that need no model: the page, health and metrics."""

import asyncio
from collections.abc import Callable
from dataclasses import asdict
from importlib import resources
from pathlib import PurePath
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from msvdtr_tf.archive import Catalog
from msvdtr_tf.errors import UserError
from msvdtr_tf.serving import catalog_routes, model_routes, render_route
from msvdtr_tf.serving.access import give_media_cookie, require_access
from msvdtr_tf.serving.admission import CLIENT_LEFT, CountRequests, Metrics
from msvdtr_tf.serving.limits import ServerLimits
from msvdtr_tf.serving.replies import Json, describe_error
from msvdtr_tf.serving.service import Models, RequestQueue, Service

public = APIRouter()
guarded = APIRouter(dependencies=[Depends(require_access)])

_PAGE_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; "
    "media-src 'self' blob:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}
_THUMBNAILS_AT_ONCE = 2


def create_app(
    service: Service | Callable[[], Service],
    limits: ServerLimits | None = None,
    token: str | None = None,
    catalog: Catalog | None = None,
) -> FastAPI:
    """Return the server as an ASGI application.

    Args:
        service: The loaded models, or a function that loads them when a request first needs them.
        limits: How much the server accepts.
        token: A bearer token that `/v1/` and `/metrics` then require.
        catalog: An archive to browse, search and correct.

    Returns:
        The application, for uvicorn or for mounting in another one.
    """
    # FastAPI's own documentation pages would load scripts from another host.
    app, metrics = FastAPI(openapi_url=None), Metrics()
    state = app.state
    state.models, state.catalog, state.token = Models(service), catalog, token
    state.limits, state.metrics, state.in_hand = limits or ServerLimits(), metrics, 0
    state.queue = RequestQueue(metrics.batch_size.observe)
    state.thumbnail_makers = asyncio.Semaphore(_THUMBNAILS_AT_ONCE)
    metrics.queue.set_function(lambda: state.in_hand)
    routers = model_routes.router, render_route.router, catalog_routes.router
    for router in (*routers, catalog_routes.media_router, guarded, public):
        app.include_router(router)
    app.add_middleware(CountRequests, metrics)
    for kind in (UserError, RequestValidationError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer_error)
    return app


@guarded.get("/v1/info")
async def info(request: Request) -> Response:
    state = request.app.state
    reply: dict[str, Any] = {"model": None, "languages": [], "translators": []}
    if service := state.models.service:
        reply = {
            "model": service.name,
            "languages": model_routes.all_languages(service.captioner) if service.captioner else [],
            "translators": [
                {"source": translator.config.source.language, "target": code}
                for code, translator in service.translators.items()
            ],
        }
    reply["catalog"] = state.catalog and state.catalog.folder.resolve().name
    response = Json(reply | {"limits": asdict(state.limits)})
    if state.token is not None and state.catalog:
        give_media_cookie(response, state.token)
    return response


@guarded.get("/metrics")
async def metrics(request: Request) -> Response:
    report = generate_latest(request.app.state.metrics.registry)
    return Response(report, media_type=CONTENT_TYPE_LATEST)


@public.api_route("/healthz", methods=["GET", "HEAD"])
async def health() -> Response:
    return Json({"status": "ok"})


@public.get("/")
@public.get("/page/{name}")
async def page(request: Request) -> Response:
    name = request.path_params.get("name", "index.html")
    for file in resources.files("msvdtr_tf.serving.page").iterdir():
        if file.name == name and (media_type := _PAGE_TYPES.get(PurePath(name).suffix)):
            return Response(file.read_bytes(), headers=_PAGE_HEADERS, media_type=media_type)
    raise HTTPException(404)


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=CLIENT_LEFT)
    status, detail = describe_error(error)
    return Json({"detail": detail}, status)
