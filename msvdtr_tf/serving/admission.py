"""Decides which requests the server takes on, before their bodies are read, and counts them."""

import asyncio
import secrets
import time
from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from msvdtr_tf.serving.limits import MAX_SILENCE_SECONDS

_LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)
_FORM_BYTES = 4096  # for the lines around an uploaded file, so that a file at the limit fits
CLIENT_LEFT = 499  # nginx's status for a request whose client did not wait for the answer


class Metrics:
    """What `/metrics` reports."""

    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter(
            "msvdtr_requests", "Finished requests.", ["route", "status"], registry=registry
        )
        self.seconds = Histogram(
            "msvdtr_request_seconds",
            "Time from a request's headers to the end of its answer.",
            ["route"],
            buckets=_LATENCY_BUCKETS,
            registry=registry,
        )
        self.queue = Gauge(
            "msvdtr_queue_length", "Requests uploading, waiting or running.", registry=registry
        )
        self.batch_size = Histogram(
            "msvdtr_batch_size",
            "Clips or sentences in a batch.",
            buckets=(1, 2, 4, 8, 16, 32, 64),
            registry=registry,
        )


class Admission:
    """ASGI middleware that checks the token, the queue's length and the size of a body.

    Args:
        app: The application behind it.
        token: The bearer token that `/v1/` and `/metrics` require, if any.
        queue: The most requests that the routes of `megabytes` may have in hand together.
        megabytes: The largest body for each route that uses a model.
        metrics: Where those routes' requests are counted.
    """

    def __init__(
        self,
        app: ASGIApp,
        token: str | None,
        queue: int,
        megabytes: Mapping[str, int],
        metrics: Metrics,
    ) -> None:
        self._app, self._token, self._queue = app, token, queue
        self._megabytes, self._metrics = megabytes, metrics
        self._in_hand = 0
        metrics.queue.set_function(lambda: self._in_hand)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        route = scope["path"].removeprefix(scope.get("root_path", ""))
        if route not in self._megabytes:
            return await (self._refusal(route, scope) or self._app)(scope, receive, send)
        started, status = time.perf_counter(), CLIENT_LEFT

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._admit(route, scope, receive, note_status)
        except Exception:
            status = 500
            raise
        finally:
            self._metrics.requests.labels(route, status).inc()
            self._metrics.seconds.labels(route).observe(time.perf_counter() - started)

    async def _admit(self, route: str, scope: Scope, receive: Receive, send: Send) -> None:
        if refusal := self._refusal(route, scope):
            return await refusal(scope, receive, send)
        self._in_hand += 1
        try:
            await self._app(scope, self._limited(route, receive), send)
        finally:
            self._in_hand -= 1

    def _refusal(self, route: str, scope: Scope) -> JSONResponse | None:
        headers = Headers(scope=scope)
        if route.startswith(("/v1/", "/metrics")) and not self._has_token(headers):
            detail = "Send this server's token in the header 'Authorization: Bearer TOKEN'."
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if route not in self._megabytes:
            return None
        if excess := self._excess(route, int(headers.get("content-length", 0))):
            return JSONResponse({"detail": excess}, 413)
        if self._in_hand >= self._queue:
            detail = f"The server's queue of {self._queue} requests is full. Try again shortly."
            return JSONResponse({"detail": detail}, 503, {"Retry-After": "1"})
        return None

    def _has_token(self, headers: Headers) -> bool:
        if self._token is None:
            return True
        scheme, _, given = headers.get("authorization", "").partition(" ")
        matches = secrets.compare_digest(given.strip().encode(), self._token.encode())
        return matches and scheme.lower() == "bearer"

    def _excess(self, route: str, size: int) -> str | None:
        limit = self._megabytes[route]
        if size <= limit * 1_000_000 + _FORM_BYTES:
            return None
        return f"The request is over this server's limit of {limit} MB."

    def _limited(self, route: str, receive: Receive) -> Receive:
        """Stop a body that stalls, or that passes the limit without having stated its length."""
        size, is_whole = 0, False

        async def limited() -> Message:
            nonlocal size, is_whole
            if is_whole:
                return await receive()  # waits for the client to leave
            try:
                async with asyncio.timeout(MAX_SILENCE_SECONDS):
                    message = await receive()
            except TimeoutError:
                detail = f"No more of the request arrived for {MAX_SILENCE_SECONDS} seconds."
                raise HTTPException(408, detail, {"Connection": "close"}) from None
            size += len(message.get("body", b""))
            is_whole = not message.get("more_body")
            if excess := self._excess(route, size):
                raise HTTPException(413, excess)
            return message

        return limited
