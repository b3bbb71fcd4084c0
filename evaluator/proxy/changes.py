"""Hear of a stateless server's changes, which it sends only on `subscriptions/listen`."""

import itertools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

import anyio
from anyio.abc import TaskGroup
from mcp import MCPError
from mcp.shared.exceptions import ConnectionClosedError
from mcp.shared.subscriptions import SUBSCRIPTION_ID_META_KEY

from evaluator.proxy.peer import Json, meta

ACKNOWLEDGED = "notifications/subscriptions/acknowledged"
UPDATED = "notifications/resources/updated"
URIS = "resourceSubscriptions"
# By their flags in the filter of `subscriptions/listen`.
LIST_CHANGES = {
    "toolsListChanged": "notifications/tools/list_changed",
    "promptsListChanged": "notifications/prompts/list_changed",
    "resourcesListChanged": "notifications/resources/list_changed",
}

_ACKNOWLEDGE_SECONDS = 5.0
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 30.0


@dataclass
class _Subscription:
    wanted: Json
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    has_begun: anyio.Event = field(default_factory=anyio.Event)
    was_acknowledged: bool = False


class Watcher:
    def __init__(
        self,
        tasks: TaskGroup,
        listen: Callable[[str, Json], Awaitable[object]],
        on_notification: Callable[[str, Json], Awaitable[None]],
    ) -> None:
        """`listen` sends the request under the given id."""
        self._tasks = tasks
        self._listen = listen
        self._on_notification = on_notification
        self._ids = itertools.count(1)
        self._open: dict[str, _Subscription] = {}

    async def watch(self, wanted: Json) -> anyio.CancelScope:
        """Listen from now on, until the scope is cancelled."""
        watch = _Subscription(wanted)
        self._tasks.start_soon(self._keep_open, watch)
        with anyio.move_on_after(_ACKNOWLEDGE_SECONDS, shield=True):
            await watch.has_begun.wait()
        return watch.scope

    async def acknowledged(self, params: Json) -> None:
        watch = self._open.get(str(meta(params).get(SUBSCRIPTION_ID_META_KEY)))
        if watch is None:
            return
        is_late = watch.has_begun.is_set()
        watch.was_acknowledged = True
        watch.has_begun.set()
        if is_late:  # what changed while nobody listened is never sent
            for flag in watch.wanted:
                if flag in LIST_CHANGES:
                    await self._on_notification(LIST_CHANGES[flag], {})
            for uri in watch.wanted.get(URIS, ()):
                await self._on_notification(UPDATED, {"uri": uri})

    async def _keep_open(self, watch: _Subscription) -> None:
        pause = _FIRST_PAUSE_SECONDS
        with watch.scope:
            while True:
                id, began_at = f"listen-{next(self._ids)}", anyio.current_time()
                self._open[id] = watch
                try:
                    await self._listen(id, {"notifications": watch.wanted})
                except MCPError as error:
                    if not (watch.was_acknowledged or isinstance(error, ConnectionClosedError)):
                        return
                finally:
                    del self._open[id]
                    watch.has_begun.set()
                if anyio.current_time() - began_at > _LONGEST_PAUSE_SECONDS:
                    pause = _FIRST_PAUSE_SECONDS
                await anyio.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
