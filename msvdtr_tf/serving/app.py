"""Puts the server together, and has the routes that need no model: the page, health and metrics."""

from dataclasses import asdict
from importlib import resources

from fastapi import APIRouter, FastAPI, Request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse, Response

from msvdtr_tf.errors import UserError
from msvdtr_tf.serving import model_routes
from msvdtr_tf.serving.admission import CLIENT_LEFT, Admission, Metrics
from msvdtr_tf.serving.limits import MAX_JSON_MB, ServerLimits
from msvdtr_tf.serving.service import OverLimit, RequestQueue, Service

router = APIRouter()
_PAGE_TYPES = {"index.html": "text/html", "page.css": "text/css", "page.js": "text/javascript"}
_PAGE_POLICY = "default-src 'self'; img-src blob: data:; media-src blob:; frame-ancestors 'none'"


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
    app.include_router(model_routes.router)
    app.include_router(router)
    app.state.service, app.state.limits, app.state.metrics = service, limits, metrics
    app.state.queue = RequestQueue(metrics.batch_size.observe)
    megabytes = {"/v1/caption": limits.upload_mb, "/v1/translate": MAX_JSON_MB}
    app.add_middleware(Admission, token, limits.queue, megabytes, metrics)
    for kind in (UserError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _answer_error)
    return app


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


async def _answer_error(request: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=CLIENT_LEFT)
    if isinstance(error, UserError):
        return JSONResponse({"detail": str(error)}, 413 if isinstance(error, OverLimit) else 400)
    return JSONResponse({"detail": "The server failed. Its log has the cause."}, 500)
