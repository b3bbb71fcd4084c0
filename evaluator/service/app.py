"""The ASGI application. No failure becomes a 200."""

import json
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import nullcontext
from functools import partial
from traceback import extract_tb
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from evaluator.base.text import printable
from evaluator.guard.remote import NotOpenError, ReusedKeyError, UnknownError
from evaluator.service import inbox, reading
from evaluator.service.batches import Batches
from evaluator.service.health import health
from evaluator.service.keys import Key
from evaluator.service.metrics import CONTENT_TYPE
from evaluator.service.openapi import description
from evaluator.service.operation import Operation, RefusedError, RequestContext
from evaluator.service.routes import OPERATIONS
from evaluator.service.service import Service
from evaluator.service.tracing import continuing
from evaluator.store.base import DeletedError, StoreError
from evaluator.store.sqlite import SqliteStore

Run = Callable[..., Awaitable[Response]]

_HEADERS = {"cache-control": "no-store", "x-content-type-options": "nosniff"}
_UNKNOWN = 404, "the store has no such conversation: start one by posting the user's message"
_REFUSALS: Mapping[type[Exception], tuple[int, str]] = {
    UnknownError: _UNKNOWN,
    DeletedError: _UNKNOWN,
    NotOpenError: (409, "no call with this id is open: it was not allowed, or has ended"),
    ReusedKeyError: (422, "this Idempotency-Key was that of another request"),
}
_encode = json.JSONEncoder(allow_nan=False).encode
_log = logging.getLogger("policyeval")


def build_app(service: Service) -> Starlette:
    def healthz(request: Request) -> Response:
        found = health(service)
        return _json(found.model_dump(), 503 if found.status == "down" else 200)

    async def metrics(request: Request) -> Response:
        return Response(await service.metrics.scrape(), 200, _HEADERS, CONTENT_TYPE)

    described, serve = description(), partial(_serve, service, _runner(service))
    routes = [
        *(Route(o.path, partial(serve, o), methods=[o.method]) for o in OPERATIONS),
        Route("/healthz", healthz),
        Route("/metrics", metrics),
        Route("/inbox", lambda request: inbox.page()),
        Route("/openapi.json", lambda request: _json(described)),
    ]
    app = Starlette(
        routes=routes,
        middleware=[Middleware(_with_encoded_path)],
        exception_handlers={HTTPException: _not_routed},
    )
    app.router.redirect_slashes = False
    return app


def _runner(service: Service) -> Run:
    """Waits for PostgreSQL or a model should overlap. An audit log must not be ahead of the
    disk, and in shadow mode a sync that fails must stop nothing."""
    settings = service.settings
    has_models = settings.detectors or settings.judges
    needs_threads = has_models or settings.audit_log or settings.is_shadow
    if isinstance(settings.store, SqliteStore) and not needs_threads:
        return Batches(settings.store).run
    return run_in_threadpool


def _with_encoded_path(app: ASGIApp) -> ASGIApp:
    """Or an id that holds `%2F` could choose another route."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode("latin-1")
        await app(scope, receive, send)

    return route


async def _serve(service: Service, run: Run, operation: Operation, request: Request) -> Response:
    started = time.perf_counter()
    try:
        key = reading.read_key(request, service.keys.value, operation.role)
        body = await reading.read_bytes(request) if operation.body else b""
        response = await run(_handle, service, operation, request, key, body)
    except Exception as error:
        response = _error(*_refusal(error))
    seconds = time.perf_counter() - started
    service.metrics.latency(operation.handler.__name__, response.status_code).observe(seconds)
    return response


def _handle(
    service: Service, operation: Operation, request: Request, key: Key, body: bytes
) -> Response:
    path, data, fields = reading.read_path(request.path_params), None, None
    if operation.body:
        data = reading.read_json(body)
        fields = reading.read_fields(data, operation.body)
    once = reading.read_request(request.headers.get("idempotency-key"), operation.path, path, data)
    traceparent = request.headers.get("traceparent")
    with continuing(traceparent) if traceparent else nullcontext():
        answer = operation.handler(
            RequestContext(key, service.guard(key.tenant), path, fields, once)
        )
    return _json(answer.model_dump(exclude_none=True))


def _refusal(error: Exception) -> tuple[int, str]:
    if isinstance(error, RefusedError):
        return error.status, error.message
    if type(error) in _REFUSALS:
        return _REFUSALS[type(error)]
    if isinstance(error, StoreError):
        _log.warning(error)
        return 503, error.message
    if isinstance(error, OSError):
        _log.warning(printable(f"the audit log cannot be written: {error}"))
        return 503, "the audit log cannot be written"
    where = extract_tb(error.__traceback__)[-1]  # its message may quote content
    _log.error(f"a request failed: {type(error).__name__} at {where.filename}:{where.lineno}")
    return 500, f"the request failed: {type(error).__name__}"


def _not_routed(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = _error(error.status_code, f"{error.detail.lower()}: /openapi.json lists the routes")
    response.headers.update(error.headers or {})
    return response


def _error(status: int, message: str) -> Response:
    response = _json({"error": message}, status)
    if status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


def _json(data: Any, status: int = 200) -> Response:
    """In ASCII, since an agent's text can hold a lone surrogate."""
    return Response(_encode(data), status, _HEADERS, "application/json")
