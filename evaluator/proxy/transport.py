"""The SDK's stdio and streamable HTTP transports, with a limit on the size of a message."""

import logging
import re
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from anyio.abc import ObjectReceiveStream
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import MCP_SESSION_ID, streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import INTERNAL_ERROR, ErrorData, JSONRPCError, JSONRPCNotification, JSONRPCRequest

from evaluator.base import limits
from evaluator.proxy.config import Server
from evaluator.proxy.peer import warn

_LOST_SESSION = re.compile(rb"no valid session|server not initialized", re.IGNORECASE)

# The SDK would print tracebacks that hold a server's raw text. We report its failures ourselves.
logging.getLogger("mcp").addHandler(logging.NullHandler())


@asynccontextmanager
async def open_transport(server: Server) -> AsyncIterator[tuple[Any, Any]]:
    """The streams to read and to write."""
    if server.url is None:
        program, *args = server.command
        parameters = StdioServerParameters(
            command=program, args=args, env=dict(server.env), cwd=server.cwd
        )
        async with stdio_client(parameters, sys.__stderr__ or sys.stderr) as (read, write):
            yield _Bounded(read, write, server.title), write
        return
    # How long a call may take is for the host to say, by cancelling it. Each subscription keeps a
    # connection open, and must not hold up a call.
    async with (
        httpx2.AsyncClient(
            headers=dict(server.headers),
            timeout=httpx2.Timeout(30, read=None),
            limits=httpx2.Limits(max_connections=None),
            event_hooks={"response": [_mend_status]},
        ) as client,
        streamable_http_client(
            server.url,
            http_client=client,
            max_sse_event_size=limits.LINE_BYTES,
            keep_open_on_network_error=True,
        ) as (events, posts),
    ):
        yield _Bounded(events, posts, server.title), posts


async def _mend_status(response: httpx2.Response) -> None:
    """A lost session is a 404, but servers built on the TypeScript SDK's examples answer 400."""
    may_be_lost = response.status_code == 400 and MCP_SESSION_ID in response.request.headers
    if may_be_lost and _LOST_SESSION.search(await response.aread()):
        response.status_code = 404


class _Bounded(ObjectReceiveStream[SessionMessage | Exception]):
    """The SDK limits only the events of an HTTP stream."""

    def __init__(self, read: Any, write: Any, title: str) -> None:
        self._read, self._write, self._title = read, write, title

    async def receive(self) -> SessionMessage | Exception:
        while True:
            item: SessionMessage | Exception = await self._read.receive()
            if isinstance(item, Exception):
                return item
            message = item.message
            if len(message.model_dump_json(exclude_unset=True).encode()) <= limits.LINE_BYTES:
                return item
            reason = f"a message of over {limits.LINE_BYTES:,} bytes, which was dropped"
            warn(f"{self._title} sent {reason}")
            if isinstance(message, JSONRPCNotification):
                continue
            error = ErrorData(code=INTERNAL_ERROR, message=f"The server sent {reason}.")
            refusal = SessionMessage(JSONRPCError(jsonrpc="2.0", id=message.id, error=error))
            if not isinstance(message, JSONRPCRequest):
                return refusal
            await self._write.send(refusal)

    async def aclose(self) -> None:
        await self._read.aclose()
