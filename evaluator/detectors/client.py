"""The client of `detector serve`."""

import json
import socket
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cached_property
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import urlsplit

from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.base.jsontext import parse_json
from evaluator.base.limits import MEGABYTE
from evaluator.base.text import shorten
from evaluator.detectors.chunks import chunked
from evaluator.detectors.tables import Recipe, is_score, read_recipe

TIMEOUT_SECONDS = 30.0
REQUEST_BYTES = 32 * MEGABYTE
TOO_LARGE = f"the request is larger than the limit of {REQUEST_BYTES // MEGABYTE} MB"
_ANSWER_BYTES = MEGABYTE


class RemoteDetector:
    """Connects on first use, and raises InputError whenever it has no valid answer in time."""

    def __init__(self, url: str, timeout: float = TIMEOUT_SECONDS) -> None:
        # The URL goes into messages, score tables and audit logs.
        if "@" in url:
            raise InputError("a detector's URL cannot hold a user or a password")
        self.name = url
        self._timeout = timeout
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port
        except ValueError as error:
            raise InputError(f"this is not a valid URL: {error}", Place(url)) from error
        if not self._host:
            raise InputError("the URL names no host", Place(url))
        self._connect = HTTPSConnection if parts.scheme == "https" else HTTPConnection
        self._prefix = parts.path.rstrip("/").removesuffix("/score")

    @cached_property
    def recipe(self) -> Recipe:
        answer = self._ask("GET", "/health", None)
        answer.require("detector", dict)
        return read_recipe(answer.child("detector"))

    def score(self, texts: Sequence[str]) -> list[float]:
        scores: list[float] = []
        for batch in chunked(texts):
            answer = self._ask("POST", "/score", json.dumps({"texts": batch}).encode())
            found = answer.require("scores", list)
            if len(found) != len(batch) or not all(map(is_score, found)):
                raise answer.error("the server did not give one score from 0 to 1 for each text")
            scores += map(float, found)
        return scores

    def _ask(self, method: str, path: str, body: bytes | None) -> Node:
        place = Place(self.name)
        if body and len(body) > REQUEST_BYTES:
            raise InputError(TOO_LARGE, place)
        try:
            status, data = self._exchange(method, self._prefix + path, body)
        except TimeoutError as error:
            message = f"the detector did not answer within {self._timeout:g} seconds"
            raise InputError(message, place) from error
        except (OSError, HTTPException, UnicodeError) as error:
            hint = "start it with `policyeval detector serve`"
            raise InputError(f"cannot reach the detector: {error}", place, hint) from error
        text = data.decode("utf-8", "replace")
        if status != 200:
            raise InputError(f"the detector answered {status}: {shorten(text, 200)}", place)
        return Node(parse_json(text, self.name), place)

    def _exchange(self, method: str, path: str, body: bytes | None) -> tuple[int, bytes]:
        with closing(self._connect(self._host, self._port, timeout=self._timeout)) as connection:
            connection.connect()
            # A socket's own time-out starts again with every byte, so a trickle would outlast it.
            expired = threading.Event()
            deadline = threading.Timer(self._timeout, _hang_up, [connection.sock, expired])
            deadline.daemon = True
            deadline.start()
            try:
                connection.request(method, path, body, {"Content-Type": "application/json"})
                with connection.getresponse() as response:
                    return response.status, response.read(_ANSWER_BYTES)
            finally:
                deadline.cancel()
                if expired.is_set():
                    raise TimeoutError


def _hang_up(connection: socket.socket, expired: threading.Event) -> None:
    expired.set()
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
