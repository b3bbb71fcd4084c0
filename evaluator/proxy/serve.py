"""The life of the proxy's process: wait for the host, relay, and stop the servers at the end."""

import signal
import sys
import threading
from contextlib import closing
from dataclasses import replace
from functools import partial

import anyio
from anyio.abc import TaskGroup, TaskStatus
from mcp import MCPError
from mcp.types import INTERNAL_ERROR, INVALID_REQUEST, RequestId
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from evaluator.base.errors import InputError
from evaluator.proxy import revisions
from evaluator.proxy.caller import Caller
from evaluator.proxy.host import Wire, standard_wire
from evaluator.proxy.notifier import Notifier
from evaluator.proxy.peer import Json, Peer
from evaluator.proxy.relay import Relay
from evaluator.proxy.revisions import DISCOVER, IDENTITY, LISTEN, OWN_HELLO, Hello
from evaluator.proxy.rounds import Rounds
from evaluator.proxy.startup import ProxyPlan, check_syntax
from evaluator.proxy.tasks import background

# A host speaks at once. After this long, a person is at the terminal.
_QUIET_SECONDS = 2.0
# For calls that are under way when the input ends.
_LAST_CALLS_SECONDS = 5.0
# A client takes an error in `server/discover` as a sign to shake hands, and shows only that error.
_FALLBACK_SECONDS = 1.0


def serve(plan: ProxyPlan) -> None:
    """Until standard input ends. Raises InputError if the proxy cannot start."""
    check_syntax(plan.policy)
    wire = standard_wire()
    with closing(plan.history.store):  # so that SQLite leaves all of it in the one file
        anyio.run(_serve, plan, wire)


async def _serve(plan: ProxyPlan, wire: Wire) -> None:
    async with background() as tasks:
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            await tasks.start(_stop_on_signal, tasks.cancel_scope)
        await _Session(plan, wire, tasks).run()


async def _stop_on_signal(scope: anyio.CancelScope, task_status: TaskStatus[None]) -> None:
    """The servers are in process groups of their own, and would outlive us."""
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGHUP) as signals:
        task_status.started()
        await anext(signals)
        scope.cancel()


class _Session:
    def __init__(self, plan: ProxyPlan, wire: Wire, tasks: TaskGroup) -> None:
        self._plan = plan
        self._tasks = tasks
        self._host = Peer("the host", wire.streams, self._request, self._notification)
        self._wire = wire
        self._notifier = Notifier(self._host)
        self._rounds = Rounds(self._host, tasks)
        self._relay: Relay | None = None
        self._failure: Exception | None = None
        self._heard, self._opened, self._ended = anyio.Event(), anyio.Event(), anyio.Event()

    async def run(self) -> None:
        await self._tasks.start(self._host.run)
        self._tasks.start_soon(self._listen)
        with anyio.move_on_after(_QUIET_SECONDS):
            await self._heard.wait()
        if not self._relay:
            # Servers are told what the host can do, so this start is only to report mistakes.
            async with background() as trial:
                await Relay(self._plan, Notifier(self._host), trial).load(OWN_HELLO)
        await self._ended.wait()
        if self._relay:
            await self._opened.wait()
        with anyio.move_on_after(_LAST_CALLS_SECONDS):
            await self._wire.idle()
        if self._failure:
            raise self._failure

    async def _listen(self) -> None:
        await self._wire.listen()
        self._ended.set()
        self._notifier.has_left.set()
        await self._wire.idle()  # a request that came with the end of input starts first
        self._heard.set()

    async def _request(self, id: RequestId, method: str, params: Json) -> Json:
        """Each request says which revision it is in, so a host may change its mind."""
        is_stamped, hello = revisions.is_stamped(params), self._notifier.handshake
        if method == "initialize" and ("protocolVersion" in params or not is_stamped):
            return await self._initialize(params)
        if method == "ping" and not is_stamped:
            return {}
        if hello and not is_stamped:
            return await self._after_handshake(hello, method, params)
        try:
            return revisions.stateless_result(method, await self._stateless(id, method, params))
        except MCPError as error:
            raise revisions.stateless_error(error) from error

    async def _initialize(self, params: Json) -> Json:
        if self._notifier.handshake:
            raise MCPError(INVALID_REQUEST, "The session has already begun.")
        self._notifier.handshake = hello = revisions.handshake_hello(params)
        relay = await self._relay_for(hello, params)
        return relay.greeting | {"protocolVersion": hello.version, "serverInfo": IDENTITY}

    async def _after_handshake(self, hello: Hello, method: str, params: Json) -> Json:
        relay = await self._relay_for(hello, params)
        if method == "logging/setLevel":
            level = revisions.log_level(params.get("level"))
            self._notifier.handshake = replace(hello, log_level=level)
            await relay.set_log_level(level)
            return {}
        if method in ("resources/subscribe", "resources/unsubscribe"):
            await relay.subscribe(params.get("uri"), method == "resources/subscribe")
            return {}
        caller = Caller(self._host, hello, params)
        result = await relay.host_request(method, revisions.bare(params), caller)
        return revisions.handshake_result(method, result)

    async def _stateless(self, id: RequestId, method: str, params: Json) -> Json:
        hello = revisions.stateless_hello(params)
        relay = await self._relay_for(hello, params)
        if method == DISCOVER:
            return relay.greeting | {"supportedVersions": list(MODERN_PROTOCOL_VERSIONS)}
        if method == LISTEN:
            return await relay.listen(id, params)
        handler = partial(relay.host_request, method, revisions.bare(params))
        return await self._rounds.serve(hello, method, params, handler)

    async def _relay_for(self, hello: Hello, params: Json) -> Relay:
        """The first request starts the servers. Any request may bring the user's message."""
        if self._relay is None:
            self._relay = Relay(self._plan, self._notifier, self._tasks)
            self._heard.set()
            # In a task of its own, which goes on if the host gives up this request.
            self._tasks.start_soon(self._open, self._relay, hello)
        await self._opened.wait()
        if self._failure:
            raise MCPError(INTERNAL_ERROR, f"policyeval cannot start: {self._failure}")
        await self._relay.gate.hear(params)
        return self._relay

    async def _open(self, relay: Relay, hello: Hello) -> None:
        try:
            await relay.open(hello)
        except (InputError, OSError) as error:
            self._failure = error
        self._opened.set()
        if self._failure:
            await anyio.sleep(_FALLBACK_SECONDS if hello.is_stateless else 0)
            self._ended.set()

    async def _notification(self, method: str, params: Json) -> None:
        if self._relay and self._notifier.handshake:
            await self._opened.wait()
            if method == "notifications/initialized":
                await self._notifier.ready()
            elif not self._failure:
                await self._relay.host_notification(method, params)
