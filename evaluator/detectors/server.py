"""A detector behind HTTP on loopback, so that one loaded model serves many short processes."""

import json
import logging
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.base.files import decode_source
from evaluator.base.jsontext import parse_json
from evaluator.base.text import printable
from evaluator.detectors.client import REQUEST_BYTES, TOO_LARGE
from evaluator.detectors.loading import Detector, RepeatableDetector
from evaluator.detectors.tables import is_score

_HOST = "127.0.0.1"
_MOST_TEXTS = 1024
_IDLE_SECONDS = 30
_Request = tuple[list[str], Future[list[float]]]


class _HttpError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class Batcher:
    """Requests that arrive while the model is busy are scored together in its next turn."""

    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._waiting: deque[_Request] = deque()
        self._scoring = threading.Lock()

    def score(self, texts: list[str]) -> list[float]:
        answer: Future[list[float]] = Future()
        self._waiting.append((texts, answer))
        with self._scoring:
            if not answer.done():
                self._answer([self._waiting.popleft() for _ in range(len(self._waiting))])
        return answer.result()

    def _answer(self, turn: list[_Request]) -> None:
        distinct = list(dict.fromkeys(text for texts, _ in turn for text in texts))
        try:
            scores = dict(zip(distinct, self._detector.score(distinct), strict=True))
            if not all(map(is_score, scores.values())):
                raise ValueError("a score is not a number from 0 to 1")
        except Exception as error:
            if len(turn) == 1:
                turn[0][1].set_exception(error)
            else:  # One caller's text must not fail the others.
                for request in turn:
                    self._answer([request])
            return
        for texts, answer in turn:
            answer.set_result([scores[text] for text in texts])


class ScoreServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, detector: RepeatableDetector, port: int) -> None:
        self.recipe = detector.recipe
        self.batcher = Batcher(detector)
        try:
            super().__init__((_HOST, port), _Handler)
        except OSError as error:
            message = f"cannot listen on {_HOST}:{port}: {error.strerror}"
            raise InputError(message, hint="give another --port") from error

    @property
    def url(self) -> str:
        return f"http://{_HOST}:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    server: ScoreServer
    timeout = _IDLE_SECONDS

    def handle(self) -> None:
        with suppress(ConnectionError):  # a client that timed out has hung up
            super().handle()

    def do_GET(self) -> None:
        status = HTTPStatus.OK
        try:
            body = self._route()
        except _HttpError as error:
            status, body = error.status, {"error": str(error)}
        data = json.dumps({"format": 1, **body}).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_POST(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: Any) -> None:
        """Nothing in this layer prints."""

    def _route(self) -> dict[str, Any]:
        # A web page can reach loopback too, directly or by pointing its own name at it.
        host = self.headers.get("Host", _HOST).lower().partition(":")[0]
        if "Origin" in self.headers or host not in (_HOST, "localhost"):
            raise _HttpError(HTTPStatus.FORBIDDEN, "only programs on this machine may ask")
        if (self.command, self.path) == ("GET", "/health"):
            return {"status": "ok", "detector": vars(self.server.recipe)}
        if (self.command, self.path) != ("POST", "/score"):
            raise _HttpError(HTTPStatus.NOT_FOUND, "use POST /score or GET /health")
        texts = self._texts()
        try:
            return {"scores": self.server.batcher.score(texts)}
        except Exception as error:
            message = f"the detector failed: {error}"
            logging.getLogger("policyeval").warning(printable(message))
            raise _HttpError(HTTPStatus.INTERNAL_SERVER_ERROR, message) from error

    def _texts(self) -> list[str]:
        length = self.headers.get("Content-Length", "")
        if not (length.isascii() and length.isdigit() and len(length) < 20):
            raise _HttpError(HTTPStatus.LENGTH_REQUIRED, "the request needs a Content-Length")
        if int(length) > REQUEST_BYTES:
            raise _HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, TOO_LARGE)
        try:
            source = decode_source("request", self.rfile.read(int(length)))
            request = Node(parse_json(source.text, source.path), Place(source.path))
            request.check_fields(("texts",))
            if len(request.require("texts", list)) > _MOST_TEXTS:
                message = f"a request may hold at most {_MOST_TEXTS:,} texts"
                raise _HttpError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
            return list(request.texts("texts") or ())
        except InputError as error:
            raise _HttpError(HTTPStatus.BAD_REQUEST, error.message) from error
