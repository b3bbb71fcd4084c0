"""Announce each question that waits, as the Standard Webhooks specification says.

The store is the queue, so no decision waits for the receiver, and any replica can send. One claims
an attempt by appending a note. If it then dies, the claim runs out and another sends again.
"""

import base64
import hmac
import json
import logging
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import httpx

from evaluator.base import limits
from evaluator.base.errors import InputError
from evaluator.base.system import WEBHOOK_VARIABLE
from evaluator.base.text import printable, sha256, shorten
from evaluator.base.times import time_text
from evaluator.service.service import Service
from evaluator.store.base import INDEX, WAITING, Address, FlaggedRuling, StoreError, Stream
from evaluator.trace.events import Note

TIMEOUT_SECONDS, CLAIM_SECONDS, LONGEST_PAUSE_SECONDS = 15, 45, 60
_PAGE = 100
_log = logging.getLogger("policyeval")


class Endpoint(NamedTuple):
    url: httpx.URL
    secret: bytes

    def __repr__(self) -> str:
        return "Endpoint(…)"  # a webhook's URL is often a credential too


def read_endpoint(url: str, secret: str) -> Endpoint:
    """Raises InputError, which quotes neither."""
    address, key = httpx.URL(), b""
    with suppress(httpx.InvalidURL, ValueError):
        address = httpx.URL(url)
    with suppress(ValueError):
        encoded = secret.strip().removeprefix("whsec_")
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    if address.scheme not in ("http", "https") or not address.host:
        raise InputError("--webhook takes a URL that begins with https:// or http://")
    if not 24 <= len(key) <= 64:
        hint = 'make one with: echo "whsec_$(openssl rand -base64 32)"'
        raise InputError(
            f"--webhook needs {WEBHOOK_VARIABLE}: 24 to 64 bytes, in base64", hint=hint
        )
    return Endpoint(address, key)


@dataclass
class _Delivery:
    id: str
    conversation: str
    body: bytes
    stream: Stream | None = None
    attempts: int = 0
    due: float | None = 0.0  # when the next attempt may be made; None once one has succeeded


class Webhook:
    """For one thread, which calls `poll` again and again."""

    def __init__(self, service: Service, endpoint: Endpoint) -> None:
        self._service, self._endpoint = service, endpoint
        self._http = httpx.Client(timeout=TIMEOUT_SECONDS, follow_redirects=False)
        self._deliveries: dict[str, dict[str, _Delivery]] = {}  # by tenant, then by question
        self._resting_until: dict[str, float] = {}
        self._failure = ""

    def poll(self) -> None:
        for tenant in self._service.tenants:
            try:
                self._refresh(tenant)
                self._deliver(tenant)
            except Exception as error:
                self._report(error.message if isinstance(error, StoreError) else repr(error))

    def _refresh(self, tenant: str) -> None:
        """However many questions wait, looking for new ones takes a tenth of a core at most."""
        if time.monotonic() < self._resting_until.get(tenant, 0):
            return
        known, start = self._deliveries.get(tenant, {}), time.thread_time()
        self._deliveries[tenant] = {
            ask.ruling.question: known.get(ask.ruling.question) or self._delivery(ask)
            for ask in self._waiting(tenant)
        }
        if (spent := time.thread_time() - start) > 0.1:
            self._resting_until[tenant] = time.monotonic() + 10 * spent

    def _waiting(self, tenant: str) -> Iterator[FlaggedRuling]:
        store, after, size = self._service.settings.store, time.time(), _PAGE
        while page := store.flagged(tenant, WAITING, after, size):
            yield from page
            first, last = page[0].ruling.expires or after, page[-1].ruling.expires or after
            if first < last:  # the page may end among questions that expire at the same time
                after = math.nextafter(last, 0)
            elif len(page) == size:
                size *= 2
            else:
                after = last

    def _delivery(self, ask: FlaggedRuling) -> _Delivery:
        (tenant, _, conversation), ruling = ask.stream.address, ask.ruling
        # Any other name is the model's own text.
        is_known = ruling.call.tool in self._service.settings.defense.tables.actions
        data = {
            "id": ruling.question,
            "tenant": tenant,
            "conversation": shorten(conversation, limits.NAME_LENGTH),
            "tool": ruling.call.tool if is_known else None,
            "rules": ruling.decision.rules,
            "expires": ruling.expires,
        }
        asked = time_text(ruling.time or time.time())
        body = json.dumps({"type": "approval.requested", "timestamp": asked, "data": data})
        id = f"msg_{sha256(json.dumps([tenant, ruling.question]))[:32]}"
        return _Delivery(id, conversation, body.encode())

    def _deliver(self, tenant: str) -> None:
        """A failure ends the round, so a receiver that is down gets no flood. New asks go first."""
        for each in sorted(self._deliveries.get(tenant, {}).values(), key=lambda d: d.attempts):
            if _is_due(each) and (stream := self._claim(tenant, each)):
                failure = self._send(each)
                pause = min(2**each.attempts, LONGEST_PAUSE_SECONDS)
                each.due = time.time() + pause if failure else None
                self._service.settings.store.add(stream, [_note(each, each.due)])
                self._report(failure)
                if failure:
                    return

    def _claim(self, tenant: str, delivery: _Delivery) -> Stream | None:
        store = self._service.settings.store
        delivery.attempts += 1  # first, so that one whose notes are damaged goes to the back
        # As an index, it is deleted with its conversation. Replicas may differ in their receiver.
        name = f"webhook:{sha256(f'{delivery.id} {self._endpoint.url}')[:32]}"
        stream = delivery.stream = delivery.stream or store.open(Address(tenant, INDEX, name))
        for note in store.read(stream):
            if isinstance(note, Note) and delivery.due is not None:
                _, attempts, delivery.due = note.value
                delivery.attempts = max(delivery.attempts, attempts)
        claim = _note(delivery, time.time() + CLAIM_SECONDS)
        return stream if _is_due(delivery) and store.append([(stream, [claim])]) else None

    def _send(self, delivery: _Delivery) -> str:
        """Why it failed, or nothing."""
        url, secret = self._endpoint
        now = str(int(time.time()))
        signed = hmac.digest(secret, f"{delivery.id}.{now}.".encode() + delivery.body, "sha256")
        headers = {
            "content-type": "application/json",
            "webhook-id": delivery.id,
            "webhook-timestamp": now,
            "webhook-signature": f"v1,{base64.b64encode(signed).decode()}",
        }
        try:
            # As a stream, so that the answer's body is never read.
            with self._http.stream("POST", url, content=delivery.body, headers=headers) as answer:
                return "" if answer.is_success else f"the receiver answered {answer.status_code}"
        except httpx.HTTPError as error:
            return f"the receiver cannot be reached ({type(error).__name__})"

    def _report(self, failure: str) -> None:
        if failure and failure != self._failure:
            _log.warning(printable(f"the webhook failed, and will be sent again: {failure}"))
        self._failure = failure


def _is_due(delivery: _Delivery) -> bool:
    return delivery.due is not None and delivery.due <= time.time()


def _note(delivery: _Delivery, due: float | None) -> Note:
    return Note("delivery", [delivery.conversation, delivery.attempts, due], time.time())
