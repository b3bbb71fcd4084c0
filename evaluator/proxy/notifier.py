"""Which of the servers' notifications the host gets, and in what form."""

from collections import deque
from collections.abc import Iterable

import anyio
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY
from mcp.types import RequestId

from evaluator.proxy.caller import Caller
from evaluator.proxy.changes import ACKNOWLEDGED, LIST_CHANGES, UPDATED, URIS
from evaluator.proxy.peer import Json, Peer, meta
from evaluator.proxy.revisions import Hello

_HELD_NOTIFICATIONS = 1000


class Notifier:
    """A host that has shaken hands gets them all. A stateless one gets those that it asked for."""

    def __init__(self, host: Peer) -> None:
        self.host = host
        self.handshake: Hello | None = None
        self.is_ready = anyio.Event()  # the handshake is over
        self.has_left = anyio.Event()
        self._held: deque[tuple[str, Json]] = deque(maxlen=_HELD_NOTIFICATIONS)
        self._listeners: dict[RequestId, Json] = {}

    async def ready(self) -> None:
        self.is_ready.set()
        while self._held:
            await self.host.notify(*self._held.popleft())

    async def listen(self, id: RequestId, wanted: Json) -> Json:
        """Serve `subscriptions/listen`, until the host cancels it or leaves."""
        await self.host.notify(ACKNOWLEDGED, _tagged({"notifications": wanted}, id))
        self._listeners[id] = wanted
        try:
            await self.has_left.wait()
        finally:
            del self._listeners[id]
        return _tagged({}, id)

    async def tell(self, method: str, params: Json, callers: Iterable[Caller]) -> None:
        """`callers` have a request under way at the server that said this."""
        is_log = method == "notifications/message"
        if self.handshake and not self.is_ready.is_set():
            self._held.append((method, params))
        elif self.handshake or (
            is_log and any(c.wants_log(params.get("level")) and not c.is_away for c in callers)
        ):
            await self.host.notify(method, params)
        for id, wanted in list(self._listeners.items()):
            if _is_wanted(method, params, wanted):
                await self.host.notify(method, _tagged(params, id))


def _is_wanted(method: str, params: Json, wanted: Json) -> bool:
    if method == UPDATED:  # it may name a part of the resource
        uri, uris = str(params.get("uri")), wanted.get(URIS, ())
        return any(uri == each or uri.startswith(each.rstrip("/") + "/") for each in uris)
    return any(change.method == method and change.flag in wanted for change in LIST_CHANGES)


def _tagged(body: Json, id: RequestId) -> Json:
    return body | {"_meta": meta(body) | {SUBSCRIPTION_ID_META_KEY: id}}
