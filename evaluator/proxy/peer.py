"""One JSON-RPC connection, to the host or to a server, on the SDK's dispatcher.

Each connection has its own request ids and progress tokens, and none crosses the proxy. So a
server can answer, cancel or report on only what was sent to it.
"""

import json
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from anyio import TASK_STATUS_IGNORED
from anyio.abc import TaskStatus
from mcp import MCPError
from mcp.shared.dispatcher import CallOptions, DispatchContext
from mcp.shared.jsonrpc_dispatcher import JSONRPCDispatcher
from mcp.types import INTERNAL_ERROR, RequestId

from evaluator.base.text import printable

Json = dict[str, Any]

CALL = "tools/call"
CANCELLED = "notifications/cancelled"
PROGRESS = "notifications/progress"
# Keys of `_meta` that are between the host and us.
OUR_META = "policyeval/"


class Peer:
    def __init__(
        self,
        name: str,
        streams: tuple[Any, Any],
        on_request: Callable[[RequestId, str, Json], Awaitable[Json]],
        on_notification: Callable[[str, Json], Awaitable[None]],
    ) -> None:
        self._name = name
        self.is_closed = False
        self._dispatcher: JSONRPCDispatcher = JSONRPCDispatcher(
            *streams, on_stream_exception=self._unreadable
        )
        self._on_request = on_request
        self._on_notification = on_notification

    async def run(self, task_status: TaskStatus[None] = TASK_STATUS_IGNORED) -> None:
        """Until nothing more arrives."""
        try:
            await self._dispatcher.run(self._serve, self._notified, task_status=task_status)
        finally:
            self.is_closed = True

    async def request(self, method: str, params: Json, options: CallOptions | None = None) -> Json:
        """The result, or MCPError."""
        result = await self._dispatcher.send_raw_request(method, without_our_meta(params), options)
        return without_our_meta(result)

    async def notify(self, method: str, params: Json, options: CallOptions | None = None) -> None:
        await self._dispatcher.notify(method, without_our_meta(params) or None, options)

    async def _serve(
        self, context: DispatchContext[Any], method: str, params: Mapping[str, Any] | None
    ) -> Json:
        assert context.request_id is not None
        try:
            return await self._on_request(context.request_id, method, dict(params or {}))
        except MCPError:
            raise
        except Exception as error:
            warn(f"`{method}` failed: {type(error).__name__}: {error}")
            raise MCPError(INTERNAL_ERROR, "The proxy failed.") from error

    async def _notified(self, _: object, method: str, params: Mapping[str, Any] | None) -> None:
        # Under any other name it is a request without an id, which the other side might run.
        if method.startswith("notifications/") and method not in (CANCELLED, PROGRESS):
            await self._on_notification(method, dict(params or {}))

    async def _unreadable(self, _: Exception) -> None:
        warn(f"{self._name} sent something that is not JSON-RPC")


def meta(params: Json) -> Json:
    return member(params, "_meta")


def member(holder: Json, key: str) -> Json:
    """The object under `key`, or an empty one."""
    found = holder.get(key)
    return found if isinstance(found, dict) else {}


def without(holder: Json, *unwanted: str) -> Json:
    return {key: value for key, value in holder.items() if key not in unwanted}


def without_our_meta(params: Json) -> Json:
    ours = [key for key in meta(params) if key.startswith(OUR_META)]
    return params | {"_meta": without(meta(params), *ours)} if ours else params


def quoted(value: object) -> str:
    """On one line, for a person."""
    return printable(json.dumps(value, ensure_ascii=False))


def warn(message: str) -> None:
    """It may quote a server, so it is made safe to print."""
    logging.getLogger("policyeval").warning(printable(message))
