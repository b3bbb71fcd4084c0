"""One server, the same to the rest of the proxy in every revision and across its restarts."""

from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup
from mcp import MCPError, types
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types.methods import INPUT_REQUIRED_METHODS, is_input_required

from evaluator.base.errors import InputError
from evaluator.base.text import shorten
from evaluator.proxy.changes import LIST_CHANGES
from evaluator.proxy.config import Server, one_server
from evaluator.proxy.connection import Connection
from evaluator.proxy.host import Caller, Host
from evaluator.proxy.peer import CALL, Json, member, meta, warn
from evaluator.proxy.revisions import OWN_HELLO, QUESTIONS, Hello, bare
from evaluator.proxy.tasks import background, deadline

T = TypeVar("T")

# How often a server may answer one request with `input_required`.
ROUNDS = 100
# How often a server is started again without answering a request of the host in between.
RESTARTS = 3
TOOL_CHANGED = "The tool has changed since this call was judged, so it was not sent."


class Upstream:
    def __init__(self, server: Server, tasks: TaskGroup, hello: Hello, host: Host | None) -> None:
        """It disconnects when `tasks` is cancelled. Without a `host`, it can ask nothing."""
        self.server = server
        self.title = server.title
        self.tools_changed = False
        self._connect = partial(Connection, server, hello, self._asked, self._notified)
        self.connection = self._connect()
        self._tasks = tasks
        self._host = host
        self._callers: list[Caller] = []  # whose requests are under way
        self._subscribers: dict[str, set[Hashable]] = {}
        self._log_level: str | None = None
        self._restarts = 0
        self._subscribing, self._reconnecting = anyio.Lock(), anyio.Lock()

    @property
    def is_closed(self) -> bool:
        """For good. A stateless server loses nothing when it stops, so it is started again."""
        may_restart = self.connection.is_stateless and self._restarts < RESTARTS
        return self.connection.is_closed and not may_restart

    def offers(self, capability: str, flag: str | None = None) -> bool:
        return self.connection.offers(capability, flag)

    async def start(self) -> list[Json]:
        """Connect, and give its tools. Raises InputError."""
        try:
            await self.connection.open(self._tasks)
            return await self.tools()
        except MCPError as error:
            reason = shorten(error.message, 300)
            if isinstance(error, ConnectionClosedError) and self.server.command:
                reason = "it stopped before it answered"
            raise InputError(f"{self.title} did not start: {reason}") from error

    async def tools(self) -> list[Json]:
        return await self._in_session(Connection.tools)

    async def list_all(self, method: str, key: str) -> list[Json]:
        return await self._in_session(lambda connection: connection.list_all(method, key))

    async def request(
        self, method: str, params: Json, caller: Caller, schema: object = None
    ) -> Json:
        """The final result, or MCPError. Questions and progress on the way go to `caller`.

        A call is sent only while its tool has the input `schema` by which it was judged.
        """
        retry: Json = {}
        if caller.early_answers and method in INPUT_REQUIRED_METHODS:
            retry = {"inputResponses": caller.early_answers}

        async def send(connection: Connection) -> Json:
            if method == CALL and connection.input_schemas.get(params["name"]) != schema:
                raise MCPError(types.INTERNAL_ERROR, TOOL_CHANGED)
            if connection.is_closed:
                raise ConnectionClosedError(types.CONNECTION_CLOSED, "Connection closed")
            options = CallOptions()
            if "progressToken" in meta(params) or caller.progress_token is not None:
                options["on_progress"] = caller.report
            sent = params | retry if connection.is_stateless else params
            caller.times_sent += 1
            try:
                return await connection.request(method, sent, caller.hello, options)
            except SessionNotFoundError:
                caller.times_sent -= 1
                raise

        self._callers.append(caller)
        try:
            for _ in range(ROUNDS):
                result = await self._in_session(send)
                self._restarts = 0
                may_ask = self.connection.is_stateless and method in INPUT_REQUIRED_METHODS
                if not (may_ask and is_input_required(result)):
                    return _complete(result)
                retry = await self._answer(result, caller)
        finally:
            self._callers.remove(caller)
        raise MCPError(types.INTERNAL_ERROR, f"The server still wants input after {ROUNDS} rounds.")

    async def set_log_level(self, level: str) -> None:
        """A stateless server is told it with each request."""
        await self._in_session(partial(_set_log_level, level))
        self._log_level = level

    async def subscribe(self, uri: str, subscriber: Hashable) -> None:
        async with self._subscribing:
            if uri not in self._subscribers:
                with deadline():
                    await self._in_session(lambda connection: connection.subscribe(uri))
            self._subscribers.setdefault(uri, set()).add(subscriber)

    async def unsubscribe(self, uri: str, subscriber: Hashable) -> None:
        async with self._subscribing:
            self._subscribers.get(uri, set()).discard(subscriber)
            if self._subscribers.get(uri) == set():
                del self._subscribers[uri]
                with suppress(MCPError), deadline():
                    await self.connection.unsubscribe(uri)

    async def _answer(self, wanted: Json, caller: Caller) -> Json:
        """What the next round adds to the request. The server's state never leaves the proxy."""
        questions = member(wanted, "inputRequests")
        answers = await caller.ask_for(self.server.name, questions, self.connection.notify)
        retry: Json = {"inputResponses": answers} if answers else {}
        state = wanted.get("requestState")
        return retry if state is None else retry | {"requestState": state}

    async def _asked(self, _: types.RequestId, method: str, params: Json) -> Json:
        """An older server sends a request, which does not say what call it belongs to."""
        if method == "ping":
            return {}
        if method not in QUESTIONS or not self._host:
            raise MCPError(types.METHOD_NOT_FOUND, "Method not found")
        able = [caller for caller in reversed(self._callers) if caller.takes_questions]
        caller = min(able, key=lambda each: each.is_away) if able else self._host.outside_a_call()
        questions = {"input": {"method": method, "params": params}}
        try:
            answers = await caller.ask_for(self.server.name, questions, self.connection.notify)
        except MCPError as error:
            if error.code == types.MISSING_REQUIRED_CLIENT_CAPABILITY:
                raise MCPError(types.METHOD_NOT_FOUND, error.message) from error
            raise
        if "input" not in answers:
            raise MCPError(types.INTERNAL_ERROR, "The host gave no answer.")
        return member(answers, "input")

    async def _notified(self, method: str, params: Json) -> None:
        self.tools_changed |= method == "notifications/tools/list_changed"
        if self._host:
            await self._host.tell(method, params, self._callers)

    async def _in_session(self, action: Callable[[Connection], Awaitable[T]]) -> T:
        """An HTTP server that has forgotten the session answers 404, and has done nothing."""
        if self.connection.is_closed:
            async with self._reconnecting:
                if self.connection.is_closed and not self.is_closed:
                    self._restarts += 1
                    await self._reconnect("was started again")
        connection = self.connection
        try:
            return await action(connection)
        except SessionNotFoundError:
            async with self._reconnecting:
                if self.connection is connection:
                    await self._reconnect("had lost its session, so a new one was begun")
        return await action(self.connection)

    async def _reconnect(self, news: str) -> None:
        """If this fails, the old connection stays, and its next use leads here again."""
        spare = self._connect()
        try:
            await spare.open(self._tasks)
            await spare.tools()
            with suppress(MCPError), deadline():
                await _set_log_level(self._log_level, spare)
            for uri in list(self._subscribers):
                with suppress(MCPError), deadline():
                    await spare.subscribe(uri)
            self.connection, spare = spare, self.connection
        finally:
            spare.retire()
        warn(f"{self.title} {news}")
        self.tools_changed = True
        for flag in self.connection.list_changes:
            await self._notified(LIST_CHANGES[flag], {})


def list_tools(target: str | Sequence[str]) -> list[Json]:
    """Every page of `tools/list`, from a URL or a command line. Blocks, and raises InputError."""
    server = one_server(target)

    async def fetch() -> list[Json]:
        async with background() as tasks:
            tools = await Upstream(server, tasks, OWN_HELLO, None).start()
        return tools

    return anyio.run(fetch)


async def _set_log_level(level: str | None, connection: Connection) -> None:
    if level and not connection.is_stateless:
        await connection.request("logging/setLevel", {"level": level})


def _complete(result: Json) -> Json:
    """Any other kind of result stands for one that would reach the host unrecorded."""
    if result.get("resultType") not in (None, "complete"):
        raise MCPError(
            types.INTERNAL_ERROR, "The server gave a kind of result that is not supported."
        )
    return bare(result)
