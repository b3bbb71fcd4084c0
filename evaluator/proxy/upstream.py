"""One server, the same to the rest of the proxy in every revision and across its restarts."""

import logging
from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import partial
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup
from mcp import MCPError
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types import (
    CONNECTION_CLOSED,
    INTERNAL_ERROR,
    METHOD_NOT_FOUND,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
)
from mcp.types.methods import INPUT_REQUIRED_METHODS, is_input_required

from evaluator.base.errors import InputError
from evaluator.base.text import printable, shorten
from evaluator.proxy.caller import Caller
from evaluator.proxy.changes import LIST_CHANGES, TOOLS_CHANGED
from evaluator.proxy.config import Server
from evaluator.proxy.connection import Connection, title_of
from evaluator.proxy.host import CALL
from evaluator.proxy.peer import Json, member, meta
from evaluator.proxy.revisions import QUESTIONS, Hello, bare
from evaluator.proxy.tasks import deadline

T = TypeVar("T")

# How often a server may answer one request with `input_required`.
ROUNDS = 100
# How often a server is started again without answering a request of the host in between.
RESTARTS = 3
TOOL_CHANGED = "The tool has changed since this call was judged, so it was not sent."

_log = logging.getLogger("policyeval")


class Upstream:
    def __init__(
        self,
        server: Server,
        tasks: TaskGroup,
        ask: Callable[["Upstream", dict[str, Json], Caller | None], Awaitable[Json]],
        on_notification: Callable[["Upstream", str, Json], Awaitable[None]],
    ) -> None:
        """It disconnects when `tasks` is cancelled. `ask` puts its questions to the host."""
        self.server = server
        self.title = title_of(server)
        self.tools_changed = False
        self.callers: list[Caller] = []  # whose requests are under way
        self._tasks = tasks
        self._ask = partial(ask, self)
        self._on_notification = on_notification
        self._subscribers: dict[str, set[Hashable]] = {}
        self._log_level: str | None = None
        self._restarts = 0
        self._subscribing, self._reconnecting = anyio.Lock(), anyio.Lock()

    @property
    def is_closed(self) -> bool:
        """For good. A stateless server loses nothing when it stops, so it is started again."""
        may_restart = self._connection.is_stateless and self._restarts < RESTARTS
        return self._connection.is_closed and not may_restart

    @property
    def greeting(self) -> Json:
        return self._connection.greeting

    def offers(self, capability: str, flag: str | None = None) -> bool:
        return self._connection.offers(capability, flag)

    async def start(self, hello: Hello) -> list[Json]:
        """Connect, and give its tools. Raises InputError."""
        self._connect = partial(Connection, self.server, hello, self._asked, self._notified)
        self._connection = self._connect()
        try:
            await self._connection.open(self._tasks)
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
                raise MCPError(INTERNAL_ERROR, TOOL_CHANGED)
            if connection.is_closed:
                raise ConnectionClosedError(CONNECTION_CLOSED, "Connection closed")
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

        self.callers.append(caller)
        try:
            for _ in range(ROUNDS):
                result = await self._in_session(send)
                self._restarts = 0
                may_ask = self._connection.is_stateless and method in INPUT_REQUIRED_METHODS
                if not (may_ask and is_input_required(result)):
                    return _complete(result)
                retry = await self._answer(result, caller)
        finally:
            self.callers.remove(caller)
        raise MCPError(INTERNAL_ERROR, f"The server still wants input after {ROUNDS} rounds.")

    async def notify(self, method: str, params: Json) -> None:
        await self._connection.notify(method, params)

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
                    await self._connection.unsubscribe(uri)

    async def _answer(self, wanted: Json, caller: Caller) -> Json:
        """What the next round adds to the request. The server's state never leaves the proxy."""
        requests = member(wanted, "inputRequests")
        answers = await self._ask({key: member(requests, key) for key in requests}, caller)
        retry: Json = {"inputResponses": answers} if answers else {}
        state = wanted.get("requestState")
        return retry if state is None else retry | {"requestState": state}

    async def _asked(self, method: str, params: Json) -> Json:
        """An older server sends a request, which does not say what call it belongs to."""
        if method not in QUESTIONS:
            raise MCPError(METHOD_NOT_FOUND, "Method not found")
        able = [caller for caller in reversed(self.callers) if caller.takes_questions]
        caller = min(able, key=lambda caller: caller.is_away, default=None)
        try:
            answers = await self._ask({"input": {"method": method, "params": params}}, caller)
        except MCPError as error:
            if error.code == MISSING_REQUIRED_CLIENT_CAPABILITY:
                raise MCPError(METHOD_NOT_FOUND, error.message) from error
            raise
        if "input" not in answers:
            raise MCPError(INTERNAL_ERROR, "The host gave no answer.")
        return member(answers, "input")

    async def _notified(self, method: str, params: Json) -> None:
        self.tools_changed |= method == TOOLS_CHANGED
        await self._on_notification(self, method, params)

    async def _in_session(self, action: Callable[[Connection], Awaitable[T]]) -> T:
        """An HTTP server that has forgotten the session answers 404, and has done nothing."""
        if self._connection.is_closed:
            async with self._reconnecting:
                if self._connection.is_closed and not self.is_closed:
                    self._restarts += 1
                    await self._reconnect("was started again")
        connection = self._connection
        try:
            return await action(connection)
        except SessionNotFoundError:
            async with self._reconnecting:
                if self._connection is connection:
                    await self._reconnect("had lost its session, so a new one was begun")
        return await action(self._connection)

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
            self._connection, spare = spare, self._connection
        finally:
            spare.retire()
        _log.warning(printable(f"{self.title} {news}"))
        self.tools_changed = True
        for change in LIST_CHANGES:
            if self.offers(change.capability, "listChanged"):
                await self._on_notification(self, change.method, {})


async def _set_log_level(level: str | None, connection: Connection) -> None:
    if level and not connection.is_stateless:
        await connection.request("logging/setLevel", {"level": level})


def _complete(result: Json) -> Json:
    """Any other kind of result stands for one that would reach the host unrecorded."""
    if result.get("resultType") not in (None, "complete"):
        raise MCPError(INTERNAL_ERROR, "The server gave a kind of result that is not supported.")
    return bare(result)
