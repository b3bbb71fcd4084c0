"""The life of the proxy's process: wait for the host, relay, and stop the servers at the end."""

import signal
import sys
import threading
from collections.abc import Callable
from contextlib import closing

import anyio
from anyio.abc import TaskGroup, TaskStatus
from mcp import MCPError
from mcp.types import INTERNAL_ERROR, INVALID_REQUEST, RequestId

from evaluator.base.errors import InputError
from evaluator.base.files import read_source
from evaluator.cedar.limits import POLICY_BYTES
from evaluator.cedar.parser import parse_rules
from evaluator.policy.defense import policy_path
from evaluator.proxy import revisions, startup
from evaluator.proxy.config import Options
from evaluator.proxy.history import History
from evaluator.proxy.host import Host
from evaluator.proxy.peer import Json, Peer
from evaluator.proxy.revisions import IDENTITY, Hello
from evaluator.proxy.tasks import background
from evaluator.proxy.wire import Wire, standard_wire

# A host speaks at once. After this long, a person is at the terminal.
_QUIET_SECONDS = 2.0
# For calls that are under way when the input ends.
_LAST_CALLS_SECONDS = 5.0
# A client takes an error in `server/discover` as a sign to shake hands, and shows only that error.
_FALLBACK_SECONDS = 1.0


def serve(options: Options, tell: Callable[[str], None]) -> None:
    """Until standard input ends. Raises InputError if the proxy cannot start."""
    parse_rules(read_source(policy_path(options.policy), POLICY_BYTES))  # before any server starts
    wire, history = standard_wire(), History(options, tell)
    with closing(history.store):  # so that SQLite leaves all of it in the one file
        anyio.run(_serve, options, history, wire)


async def _serve(options: Options, history: History, wire: Wire) -> None:
    async with background() as tasks:
        if sys.platform != "win32" and threading.current_thread() is threading.main_thread():
            await tasks.start(_stop_on_signal, tasks.cancel_scope)
        await _Session(options, history, wire, tasks).run()


async def _stop_on_signal(scope: anyio.CancelScope, task_status: TaskStatus[None]) -> None:
    """The servers are in process groups of their own, and would outlive us."""
    with anyio.open_signal_receiver(signal.SIGTERM, signal.SIGHUP) as signals:
        task_status.started()
        await anext(signals)
        scope.cancel()


class _Session:
    def __init__(self, options: Options, history: History, wire: Wire, tasks: TaskGroup) -> None:
        self._options, self._history, self._wire, self._tasks = options, history, wire, tasks
        peer = Peer("the host", wire.streams, self._request, self._notification)
        self._host = Host(peer, has_several_servers=len(options.config.servers) > 1)
        self._has_begun = False
        self._failure: Exception | None = None
        self._heard, self._opened, self._ended = anyio.Event(), anyio.Event(), anyio.Event()

    async def run(self) -> None:
        await self._tasks.start(self._host.peer.run)
        self._tasks.start_soon(self._listen)
        with anyio.move_on_after(_QUIET_SECONDS):
            await self._heard.wait()
        if not self._has_begun:
            await startup.try_out(self._options, self._history)
        await self._ended.wait()
        if self._has_begun:
            await self._opened.wait()
        with anyio.move_on_after(_LAST_CALLS_SECONDS):
            await self._wire.idle()
        if self._failure:
            raise self._failure

    async def _listen(self) -> None:
        await self._wire.listen()
        self._ended.set()
        self._host.has_left.set()
        await self._wire.idle()  # a request that came with the end of input starts first
        self._heard.set()

    async def _request(self, id: RequestId, method: str, params: Json) -> Json:
        """Each request says which revision it is in, so a host may change its mind."""
        is_stamped, hello = revisions.is_stamped(params), self._host.handshake
        if method == "initialize" and ("protocolVersion" in params or not is_stamped):
            return await self._initialize(params)
        if method == "ping" and not is_stamped:
            return {}
        if hello and not is_stamped:
            await self._begin(hello, params)
            return await self._relay.after_handshake(hello, method, params)
        try:
            hello = revisions.stateless_hello(params)
            await self._begin(hello, params)
            result = await self._relay.stateless(hello, id, method, params)
        except MCPError as error:
            raise revisions.stateless_error(error) from error
        return revisions.stateless_result(method, result)

    async def _initialize(self, params: Json) -> Json:
        if self._host.handshake:
            raise MCPError(INVALID_REQUEST, "The session has already begun.")
        self._host.handshake = hello = revisions.handshake_hello(params)
        await self._begin(hello, params)
        return self._relay.greeting | {"protocolVersion": hello.version, "serverInfo": IDENTITY}

    async def _begin(self, hello: Hello, params: Json) -> None:
        """The first request starts the servers. Any request may bring the user's message."""
        if not self._has_begun:
            self._has_begun = True
            self._heard.set()
            # In a task of its own, which goes on if the host gives up this request.
            self._tasks.start_soon(self._open, hello)
        await self._opened.wait()
        if self._failure:
            raise MCPError(INTERNAL_ERROR, f"policyeval cannot start: {self._failure}")
        await self._relay.gate.hear(params)

    async def _open(self, hello: Hello) -> None:
        try:
            self._relay = await startup.open_relay(
                self._options, self._history, self._host, hello, self._tasks
            )
        except (InputError, OSError) as error:
            self._failure = error
        self._opened.set()
        if self._failure:
            await anyio.sleep(_FALLBACK_SECONDS if hello.is_stateless else 0)
            self._ended.set()

    async def _notification(self, method: str, params: Json) -> None:
        if self._host.handshake:
            await self._opened.wait()
            if method == "notifications/initialized":
                await self._host.ready()
            elif not self._failure:
                await self._relay.notify(method, params)
