"""One connection to a server, in a revision that the server speaks."""

from collections.abc import Awaitable, Callable
from functools import cache

import anyio
from anyio.abc import TaskGroup, TaskStatus
from mcp import MCPError
from mcp.shared import inbound
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import INTERNAL_ERROR, UNSUPPORTED_PROTOCOL_VERSION, RequestId
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_MODERN_VERSION

from evaluator.base.text import shorten
from evaluator.proxy.changes import ACKNOWLEDGED, LIST_CHANGES, URIS, Watcher
from evaluator.proxy.config import Server
from evaluator.proxy.peer import CALL, Json, Peer, member, warn
from evaluator.proxy.revisions import DISCOVER, LISTEN, Hello, bare
from evaluator.proxy.tasks import deadline, first_of
from evaluator.proxy.transport import open_transport

# An older server may never answer `server/discover`. The SDK's client gives us ten seconds.
PROBE_SECONDS = 5.0
PAGES = 1000


class Connection:
    def __init__(
        self,
        server: Server,
        hello: Hello,
        on_request: Callable[[RequestId, str, Json], Awaitable[Json]],
        on_notification: Callable[[str, Json], Awaitable[None]],
    ) -> None:
        self.greeting: Json = {}  # its answer to `initialize` or `server/discover`
        self.is_stateless = False
        self.input_schemas: Json = {}  # of its tools, as last listed
        self._server, self._hello = server, hello
        self._on_request, self._on_notification = on_request, on_notification
        self._headers: dict[str, str] = {}
        self._watches: dict[str, anyio.CancelScope] = {}
        self._warn_once = cache(warn)
        self._scope = anyio.CancelScope()
        self._requests = 0
        self._is_retired = False

    @property
    def is_closed(self) -> bool:
        return self._peer.is_closed

    @property
    def list_changes(self) -> list[str]:
        """The flags of those that it announces."""
        flags = {flag: flag.removesuffix("ListChanged") for flag in LIST_CHANGES}
        return [flag for flag, name in flags.items() if self.offers(name, "listChanged")]

    def offers(self, capability: str, flag: str | None = None) -> bool:
        capabilities = member(self.greeting, "capabilities")
        if flag:
            return member(capabilities, capability).get(flag) is True
        return capabilities.get(capability) is not None

    async def open(self, tasks: TaskGroup) -> None:
        """Raises MCPError. It stays open until `tasks` is cancelled.

        The host's own revision is tried first, so that a server acts as it would without us.
        """
        await tasks.start(self._run)
        with deadline():
            if not (self._hello.is_stateless and await self._discover()):
                try:
                    await self._initialize()
                except ConnectionClosedError:
                    if not (self._hello.is_stateless and self._server.command):
                        raise
                    # Some older servers exit when the first message is not `initialize`.
                    await tasks.start(self._run)
                    await self._initialize()
                except MCPError:
                    if not await self._discover():
                        raise
        if self.is_stateless and self.list_changes:
            await self._watcher.watch(dict.fromkeys(self.list_changes, True))

    def retire(self) -> None:
        """Close once the requests that are under way have ended."""
        self._is_retired = True
        if not self._requests:
            self._scope.cancel()

    async def request(
        self,
        method: str,
        params: Json,
        hello: Hello | None = None,
        options: CallOptions | None = None,
    ) -> Json:
        """The result as the server wrote it, or MCPError."""
        headers = self._headers
        if self.is_stateless:
            params = (hello or self._hello).stamp(params)
            headers = self._stateless_headers(method, params)
        self._requests += 1
        try:
            return await self._peer.request(method, params, {**(options or {}), "headers": headers})
        finally:
            self._requests -= 1
            if self._is_retired:
                self.retire()

    async def notify(self, method: str, params: Json) -> None:
        if not self.is_stateless:  # there, a client only cancels
            await self._peer.notify(method, params, {"headers": self._headers})

    async def list_all(self, method: str, key: str) -> list[Json]:
        """The entries on every page."""
        entries: list[Json] = []
        params: Json = {}
        with deadline():
            for _ in range(PAGES):
                page = await self.request(method, params)
                found = page.get(key)
                if not (isinstance(found, list) and all(isinstance(e, dict) for e in found)):
                    raise MCPError(INTERNAL_ERROR, f"its answer to {method} has no list of {key}")
                entries += found
                if page.get("nextCursor") in (None, ""):
                    return entries
                params = {"cursor": page["nextCursor"]}
        raise MCPError(INTERNAL_ERROR, f"its list of {key} has over {PAGES:,} pages")

    async def tools(self) -> list[Json]:
        listed = await self.list_all("tools/list", "tools") if self.offers("tools") else []
        tools = [t for t in listed if self._server.shows(str(t.get("name"))) and self._can_call(t)]
        self.input_schemas = {str(tool.get("name")): tool.get("inputSchema") for tool in tools}
        return tools

    async def subscribe(self, uri: str) -> None:
        if self.is_stateless:
            self._watches[uri] = await self._watcher.watch({URIS: [uri]})
        else:
            await self.request("resources/subscribe", {"uri": uri})

    async def unsubscribe(self, uri: str) -> None:
        if not self.is_stateless:
            await self.request("resources/unsubscribe", {"uri": uri})
        elif watch := self._watches.pop(uri, None):
            watch.cancel()

    async def _initialize(self) -> None:
        greeting = await self._peer.request(
            "initialize", self._hello.handshake(), {"cancel_on_abandon": False}
        )
        if (version := greeting.get("protocolVersion")) not in HANDSHAKE_PROTOCOL_VERSIONS:
            raise MCPError(INTERNAL_ERROR, f"it speaks the unknown MCP version {version}")
        self.greeting = greeting
        self._headers = {inbound.MCP_PROTOCOL_VERSION_HEADER: str(version)}
        await self.notify("notifications/initialized", {})

    async def _discover(self, may_retry: bool = True) -> bool:
        """Whether the server is stateless. An older one may fail in any way."""
        headers = self._stateless_headers(DISCOVER, {})
        options = CallOptions(headers=headers, timeout=PROBE_SECONDS, cancel_on_abandon=False)
        try:
            greeting = await self._peer.request(DISCOVER, self._hello.stamp({}), options)
        except MCPError as error:
            is_about_version = error.code == UNSUPPORTED_PROTOCOL_VERSION
            is_invited = is_about_version and _names_ours(error.data, "supported")
            return may_retry and is_invited and await self._discover(may_retry=False)
        if _names_ours(greeting, "supportedVersions"):
            self.greeting, self.is_stateless = greeting, True
        return self.is_stateless

    def _stateless_headers(self, method: str, params: Json) -> dict[str, str]:
        """Made from the message that is sent, so that a gateway routes on what was judged."""
        headers = {
            inbound.MCP_PROTOCOL_VERSION_HEADER: LATEST_MODERN_VERSION,
            inbound.MCP_METHOD_HEADER: inbound.encode_header_value(method),
        }
        key = inbound.NAME_BEARING_METHODS.get(method)
        if key and isinstance(name := params.get(key), str):
            headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
            if method == CALL:
                mirrored = inbound.x_mcp_header_map(self.input_schemas.get(name))
                headers |= inbound.mcp_param_headers(mirrored, member(params, "arguments"))
        return headers

    def _can_call(self, tool: Json) -> bool:
        """A client over HTTP must leave out a tool whose headers it cannot make."""
        if not (self.is_stateless and self._server.url):
            return True
        if fault := inbound.find_invalid_x_mcp_header(tool.get("inputSchema")):
            name = shorten(str(tool.get("name")), 100)
            self._warn_once(f"`{name}` of {self._server.title} is left out: {shorten(fault, 200)}")
        return fault is None

    async def _run(self, task_status: TaskStatus[None]) -> None:
        """Whatever goes wrong once it is open ends this connection and no other."""
        peer = None
        self._scope = anyio.CancelScope()
        with self._scope:
            try:
                async with (
                    open_transport(self._server) as streams,
                    anyio.create_task_group() as watches,
                ):
                    self._watcher = Watcher(watches, self._listen, self._on_notification)
                    peer = Peer(self._server.title, streams, self._on_request, self._notified)
                    self._peer = peer
                    await peer.run(task_status)
                    self._lost()
                    watches.cancel_scope.cancel()
            except Exception as error:
                if peer is None:
                    raise MCPError(INTERNAL_ERROR, self._reason(first_of(error))) from error
                self._lost()

    async def _listen(self, id: str, params: Json) -> Json:
        return await self.request(LISTEN, params, options={"request_id": id})

    async def _notified(self, method: str, params: Json) -> None:
        if method == ACKNOWLEDGED:
            await self._watcher.acknowledged(params)
        else:
            await self._on_notification(method, bare(params))

    def _lost(self) -> None:
        if self.greeting and self.is_closed:
            effect = "" if self.is_stateless else ", so its tools will fail"
            warn(f"{self._server.title} has stopped{effect}")

    def _reason(self, error: BaseException) -> str:
        if isinstance(error, OSError) and self._server.command:
            return f"cannot run `{self._server.command[0]}`: {error.strerror}"
        return type(error).__name__  # its text could quote a header or a variable


def _names_ours(answer: object, key: str) -> bool:
    versions = answer.get(key) if isinstance(answer, dict) else None
    return isinstance(versions, list) and LATEST_MODERN_VERSION in versions
