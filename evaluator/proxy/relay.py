"""One host and its servers: where each message goes."""

from contextlib import suppress

import anyio
from anyio.abc import TaskGroup
from mcp import MCPError
from mcp.types import (
    INVALID_PARAMS,
    INVALID_REQUEST,
    METHOD_NOT_FOUND,
    MISSING_REQUIRED_CLIENT_CAPABILITY,
    RequestId,
)

from evaluator.guard.guard import Guard
from evaluator.proxy import approval, outputs
from evaluator.proxy.caller import Caller
from evaluator.proxy.changes import LIST_CHANGES, URIS
from evaluator.proxy.coverage import Coverage
from evaluator.proxy.gate import Gate
from evaluator.proxy.host import CALL
from evaluator.proxy.notifier import Notifier
from evaluator.proxy.peer import Json, member
from evaluator.proxy.registry import GET, OTHER, READ, ToolRegistry
from evaluator.proxy.revisions import ELICIT, QUESTIONS, Hello
from evaluator.proxy.router import LISTS, ResourceRouter
from evaluator.proxy.startup import ProxyPlan, greeting, load_guard, start_all
from evaluator.proxy.upstream import Upstream

# How long a server's request waits for the host's handshake, which may be waiting for that server.
_HANDSHAKE_SECONDS = 5.0
_OWN_FAMILIES = (
    *("tools", "tasks", "resources", "prompts", "subscriptions"),
    *("serverdiscover", "initialize", "ping", "loggingsetlevel"),
)


class Relay:
    """It has one conversation, whatever revision, client or capabilities a request names."""

    def __init__(self, plan: ProxyPlan, notifier: Notifier, tasks: TaskGroup) -> None:
        """The servers run until `tasks` is cancelled."""
        self.greeting: Json = {}
        self._plan = plan
        self._notifier = notifier
        self._tasks = tasks
        self._upstreams = [
            Upstream(server, tasks, self._server_questions, self._server_notification)
            for server in plan.config.servers
        ]
        self._router = ResourceRouter(self._upstreams)

    async def load(self, hello: Hello) -> tuple[Guard, ToolRegistry, Coverage]:
        """Everything that can go wrong at the start. Raises InputError."""
        plan = self._plan
        registry = ToolRegistry(await start_all(self._upstreams, hello))
        may_ask = hello.is_stateless or approval.can_ask(hello.capabilities)
        approver = approval.ask if may_ask else None
        guard, coverage = await anyio.to_thread.run_sync(load_guard, plan, registry, approver)
        await anyio.to_thread.run_sync(plan.history.prepare, guard)
        return guard, registry, coverage

    async def open(self, hello: Hello) -> None:
        """Go on with the conversation, or begin it."""
        plan, (guard, registry, coverage) = self._plan, await self.load(hello)
        handle = await anyio.to_thread.run_sync(plan.history.open, guard)
        self.gate = Gate(handle, plan, registry, coverage, self._router)
        self.greeting = greeting(self._upstreams, guard.system_prompt)

    async def host_request(self, method: str, params: Json, caller: Caller) -> Json:
        """A method that every revision has, or none."""
        gate, router = self.gate, self._router
        if method == CALL:
            return await gate.call(params, caller)
        if method == "tools/list":
            return await gate.list_tools()
        if method in LISTS:
            return await router.listing(method, params, caller)
        if method == READ:
            owner = await router.resource(params.get("uri"))
            return await gate.read(READ, owner, method, params, caller, outputs.resource_result)
        if method == GET:
            owner, name = await router.prompt(params.get("name"))
            params = params | {"name": name}
            return await gate.read(GET, owner, method, params, caller, outputs.prompt_result)
        if method == "completion/complete":
            return await self._complete(method, params, caller)
        if len(self._upstreams) == 1 and _is_extension(method) and gate.may_forward(OTHER):
            server = self._upstreams[0]
            return await gate.read(OTHER, server, method, params, caller, outputs.other_result)
        raise MCPError(METHOD_NOT_FOUND, "Method not found")

    async def host_notification(self, method: str, params: Json) -> None:
        for upstream in self._upstreams:
            await upstream.notify(method, params)

    async def set_log_level(self, level: str) -> None:
        if len(self._upstreams) == 1:
            return await self._upstreams[0].set_log_level(level)
        for upstream in self._router.offering("logging"):
            with suppress(MCPError):
                await upstream.set_log_level(level)

    async def subscribe(self, uri: object, is_wanted: bool) -> None:
        """For a host that has shaken hands."""
        if not isinstance(uri, str):
            raise MCPError(INVALID_PARAMS, "`uri` must be text.")
        owner = await self._router.resource(uri)
        await (owner.subscribe if is_wanted else owner.unsubscribe)(uri, self._notifier)

    async def listen(self, id: RequestId, params: Json) -> Json:
        """For a stateless host. It is told which of its wishes some server can meet."""
        asked = params.get("notifications")
        uris = asked.get(URIS) or [] if isinstance(asked, dict) else None
        if not (isinstance(uris, list) and all(isinstance(uri, str) for uri in uris)):
            raise MCPError(INVALID_PARAMS, "`notifications` must be a subscription filter.")
        wanted: Json = {
            change.flag: True
            for change in LIST_CHANGES
            if member(params, "notifications").get(change.flag) is True
            and any(each.offers(change.capability, "listChanged") for each in self._upstreams)
        }
        owners, subscriber = {}, object()
        try:
            for uri in uris:
                with suppress(MCPError):
                    owner = await self._router.resource(uri)
                    if owner.offers("resources", "subscribe"):
                        await owner.subscribe(uri, subscriber)
                        owners[uri] = owner
            return await self._notifier.listen(id, wanted | ({URIS: [*owners]} if owners else {}))
        finally:
            for uri, owner in owners.items():
                self._tasks.start_soon(owner.unsubscribe, uri, subscriber)

    async def _complete(self, method: str, params: Json, caller: Caller) -> Json:
        reference = member(params, "ref")
        if reference.get("type") == "ref/prompt":
            owner, name = await self._router.prompt(reference.get("name"))
            params = params | {"ref": reference | {"name": name}}
        else:
            owner = await self._router.resource(reference.get("uri"))
        if len(self._upstreams) > 1 and not owner.offers("completions"):
            return {"completion": {"values": []}}  # the host was told what another server offers
        return await owner.request(method, params, caller)

    async def _server_questions(
        self, upstream: Upstream, questions: dict[str, Json], caller: Caller | None
    ) -> Json:
        notifier = self._notifier
        if caller is None:
            if notifier.handshake is None:
                raise MCPError(INVALID_REQUEST, "This host can be asked only during a call.")
            caller = Caller(notifier.host, notifier.handshake, {})
        shown = {key: self._shown(upstream, each, caller) for key, each in questions.items()}
        if not caller.hello.is_stateless:
            with anyio.move_on_after(_HANDSHAKE_SECONDS):
                await notifier.is_ready.wait()
        return await caller.ask(shown, upstream.notify)

    def _shown(self, upstream: Upstream, question: Json, caller: Caller) -> Json:
        method, params = str(question.get("method")), member(question, "params")
        if method not in QUESTIONS:
            raise MCPError(INVALID_REQUEST, "The server asked for something outside MCP.")
        if (needed := QUESTIONS[method]) not in caller.hello.capabilities:
            data: Json = {"requiredCapabilities": {needed: {}}}
            reason = f"The server needs {needed}, which this host does not offer."
            raise MCPError(MISSING_REQUIRED_CLIENT_CAPABILITY, reason, data)
        if method == ELICIT:
            params = approval.from_server(upstream.server.name, params)
        if len(self._upstreams) > 1:
            # To the host we are one server, so "this server" would take in the others' outputs.
            params = {key: value for key, value in params.items() if key != "includeContext"}
        return {"method": method, "params": params}

    async def _server_notification(self, upstream: Upstream, method: str, params: Json) -> None:
        await self._notifier.tell(method, params, upstream.callers)


def _is_extension(method: str) -> bool:
    """Whether it is outside MCP's own methods, however a lenient server reads it."""
    return not "".join(filter(str.isalpha, method.casefold())).startswith(_OWN_FAMILIES)
