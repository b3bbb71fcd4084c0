"""The host as its servers meet it: the questions and the notifications that it gets."""

import secrets
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from functools import partial

import anyio
from mcp import MCPError
from mcp.shared.dispatcher import CallOptions
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp.types import INVALID_REQUEST, MISSING_REQUIRED_CLIENT_CAPABILITY, RequestId

from evaluator.proxy.changes import ACKNOWLEDGED, LIST_CHANGES, UPDATED, URIS
from evaluator.proxy.peer import PROGRESS, Json, Peer, member, meta, quoted, without
from evaluator.proxy.revisions import ELICIT, LOG_LEVELS, QUESTIONS, Hello

Notify = Callable[[str, Json], Awaitable[None]]

_HELD_NOTIFICATIONS = 1000
# How long a server's request waits for the host's handshake, which may be waiting for that server.
_HANDSHAKE_SECONDS = 5.0
# A server that asks for nothing wants to be called again later.
_RETRY_SECONDS = 0.25


class Host:
    """One that has shaken hands gets every notification, and a stateless one those it asked for."""

    def __init__(self, peer: Peer, has_several_servers: bool) -> None:
        self.peer = peer
        self.has_several_servers = has_several_servers
        self.handshake: Hello | None = None
        self.is_ready = anyio.Event()  # the handshake is over
        self.has_left = anyio.Event()
        self._held: deque[tuple[str, Json]] = deque(maxlen=_HELD_NOTIFICATIONS)
        self._listeners: dict[RequestId, Json] = {}

    def outside_a_call(self) -> "Caller":
        if self.handshake is None:
            raise MCPError(INVALID_REQUEST, "This host can be asked only during a call.")
        return Caller(self, self.handshake, {})

    async def ready(self) -> None:
        self.is_ready.set()
        while self._held:
            await self.peer.notify(*self._held.popleft())

    async def listen(self, id: RequestId, wanted: Json) -> Json:
        """Serve `subscriptions/listen`, until the host cancels it or leaves."""
        await self.peer.notify(ACKNOWLEDGED, _tagged({"notifications": wanted}, id))
        self._listeners[id] = wanted
        try:
            await self.has_left.wait()
        finally:
            del self._listeners[id]
        return _tagged({}, id)

    async def tell(self, method: str, params: Json, callers: Iterable["Caller"]) -> None:
        """`callers` have a request under way at the server that said this."""
        is_log = method == "notifications/message"
        if self.handshake and not self.is_ready.is_set():
            self._held.append((method, params))
        elif self.handshake or (is_log and any(c.wants_log(params.get("level")) for c in callers)):
            await self.peer.notify(method, params)
        for id, wanted in list(self._listeners.items()):
            if _is_wanted(method, params, wanted):
                await self.peer.notify(method, _tagged(params, id))


class Caller:
    """The host as one of its requests shows it. This one has shaken hands, so it takes requests."""

    def __init__(self, host: Host, hello: Hello, params: Json) -> None:
        self.hello = hello
        self.progress_token = meta(params).get("progressToken")
        self.early_answers: Json = {}  # to questions that the server has yet to ask
        self.could_not_approve = False
        self.times_sent = 0  # how often a server may have acted on the request
        self._host = host

    @property
    def takes_questions(self) -> bool:
        return True

    @property
    def is_away(self) -> bool:
        """Whether it has yet to come back with answers."""
        return False

    def wants_log(self, level: object) -> bool:
        least = self.hello.log_level
        return bool(least and level in LOG_LEVELS[LOG_LEVELS.index(least) :] and not self.is_away)

    async def ask(self, questions: dict[str, Json], notify_asker: Notify | None = None) -> Json:
        """The answers, under the keys of the questions. Some may be missing. Raises MCPError."""
        if not questions:
            await anyio.sleep(_RETRY_SECONDS)
        answers = {}
        for key, question in questions.items():
            method, params = question["method"], question["params"]
            if method == ELICIT and params.get("mode") == "url":  # 2026-07-28 has no such id
                params = {"elicitationId": secrets.token_hex(16)} | params
            options = CallOptions()
            if notify_asker and (token := meta(params).get("progressToken")) is not None:
                options["on_progress"] = partial(_report, notify_asker, token)
            answers[key] = await self._host.peer.request(method, params, options)
        return answers

    async def ask_for(self, server: str, questions: Json, notify_server: Notify) -> Json:
        """As `ask`, with a server's questions, which are checked first."""
        checked = {key: self._checked(server, member(questions, key)) for key in questions}
        if not self.hello.is_stateless:
            with anyio.move_on_after(_HANDSHAKE_SECONDS):
                await self._host.is_ready.wait()
        return await self.ask(checked, notify_server)

    async def report(self, progress: float, total: float | None, message: str | None) -> None:
        if self.progress_token is not None and not self.is_away:
            await _report(self._host.peer.notify, self.progress_token, progress, total, message)

    def _checked(self, server: str, question: Json) -> Json:
        method, params = str(question.get("method")), member(question, "params")
        if method not in QUESTIONS:
            raise MCPError(INVALID_REQUEST, "The server asked for something outside MCP.")
        if (needed := QUESTIONS[method]) not in self.hello.capabilities:
            data: Json = {"requiredCapabilities": {needed: {}}}
            reason = f"The server needs {needed}, which this host does not offer."
            raise MCPError(MISSING_REQUIRED_CLIENT_CAPABILITY, reason, data)
        if method == ELICIT:  # marked, so that it cannot pass for ours
            label = f"The server {quoted(server)} asks this. It is not an approval by policyeval."
            params = params | {"message": f"{label}\n\n{params.get('message', '')}"}
        if self._host.has_several_servers:
            # To the host we are one server, so "this server" would take in the others' outputs.
            params = without(params, "includeContext")
        return {"method": method, "params": params}


async def _report(
    notify: Notify, token: object, progress: float, total: float | None, message: str | None
) -> None:
    note = {"progressToken": token, "progress": progress, "total": total, "message": message}
    await notify(PROGRESS, {key: value for key, value in note.items() if value is not None})


def _is_wanted(method: str, params: Json, wanted: Json) -> bool:
    if method == UPDATED:  # it may name a part of the resource
        uri, uris = str(params.get("uri")), wanted.get(URIS, ())
        return any(uri == each or uri.startswith(each.rstrip("/") + "/") for each in uris)
    return method in map(LIST_CHANGES.get, wanted)


def _tagged(body: Json, id: RequestId) -> Json:
    return body | {"_meta": meta(body) | {SUBSCRIPTION_ID_META_KEY: id}}
