"""Post to a model's API, with time-outs and bounded retries."""

import json
import random
import re
import threading
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import httpx

from evaluator.base import limits
from evaluator.base.errors import InputError
from evaluator.base.text import shorten
from evaluator.models.model import Api, Model

_LONGEST_WAIT = 300
_FIRST_BACKOFF = 0.5
_LONGEST_BACKOFF = 30
_REPLY_BYTES = 16 * limits.MEGABYTE
# A shorter key is a placeholder for a local server, and may be a word that the model also uses.
_SHORTEST_SECRET = 12
# Compatible servers speak it too, and the next version, 2026-10-21, takes no temperature.
_ANTHROPIC_VERSION = "2023-06-01"
# Gemini says how long to wait in the body, which it may wrap in a list.
_RETRY_DELAY = re.compile(r'"retryDelay"\s*:\s*"([\d.]+)s"')
# OpenAI's credit, or Gemini's allowance for the day, which comes with a delay of seconds.
_QUOTA_SPENT = re.compile(r'"insufficient_quota"|"quotaId"\s*:\s*"\w*PerDay')


class ModelError(Exception):
    """This episode cannot go on. Others may."""


class BadRequestError(ModelError):
    """The server will not take this request, and may take another."""


class AccessError(InputError):
    """The key is wrong, or does not allow what was asked."""


class _TransientError(ModelError):
    """Worth another try."""


class Endpoint:
    """One model's connection, shared by all workers. An InputError means that none can go on."""

    def __init__(self, model: Model, timeout: float, retries: int) -> None:
        self.model = model
        self._timeout = timeout
        self._retries = retries
        self._key = model.read_key()
        self._client = httpx.Client(
            headers=self._headers(), timeout=timeout, limits=httpx.Limits(max_connections=None)
        )
        self._closed = threading.Event()
        self._reached = False
        # Retry-After speaks to every worker, not only to the one that was told.
        self._quiet_until = 0.0

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def post(self, body: Mapping[str, Any]) -> str:
        """The text of the reply."""
        content = json.dumps(body).encode()
        for attempt in range(self._retries):
            try:
                return self._attempt(content)
            except _TransientError:
                longest = min(_FIRST_BACKOFF * 2**attempt, _LONGEST_BACKOFF)
                self._closed.wait(random.uniform(longest / 2, longest))
        try:
            return self._attempt(content)
        except _TransientError as error:
            if not self._reached:
                hint = f"is its server running at {self.model.url}?"
                raise InputError(f"cannot reach {self.model.label}: {error}", hint=hint) from None
            raise

    def quote(self, text: str) -> str:
        """A server's words, short and without our key."""
        return shorten(" ".join(self._without_key(text).split()), 300)

    def _without_key(self, text: str) -> str:
        """Some servers echo it."""
        if self._key:
            for spelling in (self._key, json.dumps(self._key)[1:-1], self._key.replace("/", r"\/")):
                text = text.replace(spelling, "[key]")
        return text

    def _attempt(self, content: bytes) -> str:
        while (pause := self._quiet_until - time.monotonic()) > 0 and not self._closed.wait(pause):
            pass
        if self._closed.is_set():
            raise ModelError("the run was stopped")
        try:
            response, text = self._exchange(content)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise _TransientError(f"no connection: {self.quote(str(error))}") from None
        except httpx.HTTPError as error:
            self._reached = True
            if isinstance(error, httpx.TimeoutException):
                raise _TransientError(f"no reply within {self._timeout:g} s") from None
            raise _TransientError(f"the connection broke: {self.quote(str(error))}") from None
        self._reached = True
        if not response.is_success:
            raise self._refusal(response, text)
        return self._without_key(text) if len(self._key) >= _SHORTEST_SECRET else text

    def _exchange(self, content: bytes) -> tuple[httpx.Response, str]:
        # httpx limits each read, so a server that drips bytes needs a deadline for the whole.
        deadline = time.monotonic() + self._timeout
        data = bytearray()
        with self._client.stream("POST", self.model.address, content=content) as response:
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > _REPLY_BYTES:
                    raise ModelError(f"the reply is over {_REPLY_BYTES // limits.MEGABYTE} MB")
                if time.monotonic() > deadline:
                    raise httpx.ReadTimeout("deadline")
        return response, data.decode(errors="replace")

    def _refusal(self, response: httpx.Response, text: str) -> Exception:
        status, model = response.status_code, self.model
        if status in (401, 403):
            # The body is left out, since it may quote a part of the key.
            hint = f"check {model.key_variable}" if model.key_variable else None
            return AccessError(f"{model.label} refused access: HTTP {status}", hint=hint)
        message = f"HTTP {status}: {self.quote(text)}"
        if status in (404, 405) or status < 400:
            hint = f"check the model's name, and the address {model.url} (most end in /v1)"
            return InputError(f"{model.label} answered {message}", hint=hint)
        if status not in (408, 409, 429) and status < 500:
            return BadRequestError(message)
        hint = "the same command resumes the run"
        if _QUOTA_SPENT.search(text):
            return InputError(f"the quota for {model.label} is used up: {message}", hint=hint)
        delays = [response.headers.get("retry-after", ""), *_RETRY_DELAY.findall(text)]
        wait = max(map(retry_after, delays))
        if wait > _LONGEST_WAIT:
            return InputError(f"{model.label} asks us to wait {wait:.0f} s: {message}", hint=hint)
        self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
        return _TransientError(message)

    def _headers(self) -> dict[str, str]:
        headers = {"content-type": "application/json"}
        if self.model.api is Api.MESSAGES:
            headers["anthropic-version"] = _ANTHROPIC_VERSION
            return headers | ({"x-api-key": self._key} if self._key else {})
        return headers | ({"authorization": f"Bearer {self._key}"} if self._key else {})


def retry_after(header: str) -> float:
    """Seconds to wait. The header holds a number or a date, and anything else means none."""
    try:
        return max(0.0, float(header))
    except ValueError:
        date = parsedate_tz(header)
        return max(0.0, mktime_tz(date) - time.time()) if date and date[0] <= 9999 else 0.0
