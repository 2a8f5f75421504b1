"""Limits how many requests the models have in hand, and counts those requests."""

import time
from collections.abc import AsyncIterator
from contextlib import ExitStack

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)
_COUNTED_ROUTES = ("/v1/caption", "/v1/translate")
CLIENT_LEFT = 499  # nginx's status for a request whose client did not wait for the answer


async def place_in_queue(request: Request) -> AsyncIterator[ExitStack]:
    """Hold a place, from before the body is read until the answer is sent or the client has left.

    Yields:
        A stack that is closed when the place is given up.
    """
    state = request.app.state
    if state.in_hand >= state.limits.queue:
        detail = f"The server's queue of {state.limits.queue} requests is full. Try again shortly."
        raise HTTPException(503, detail, {"Retry-After": "1"})
    state.in_hand += 1
    try:
        with ExitStack() as stack:
            yield stack
    finally:
        state.in_hand -= 1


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


class CountRequests:
    """ASGI middleware that records the status and duration of each request for a model."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, status = time.perf_counter(), CLIENT_LEFT

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        except Exception:
            status = 500
            raise
        finally:
            # The router has put the route that it chose into the scope.
            if (route := getattr(scope.get("route"), "path", None)) in _COUNTED_ROUTES:
                self._metrics.requests.labels(route, status).inc()
                self._metrics.seconds.labels(route).observe(time.perf_counter() - started)
