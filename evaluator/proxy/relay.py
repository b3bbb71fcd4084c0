"""One host and its servers: where each of the host's messages goes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from anyio.abc import TaskGroup
from mcp import MCPError
from mcp.types import INVALID_PARAMS, METHOD_NOT_FOUND, RequestId
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from evaluator.proxy import outputs, revisions
from evaluator.proxy.changes import LIST_CHANGES, URIS
from evaluator.proxy.gate import Gate
from evaluator.proxy.host import Caller, Host
from evaluator.proxy.peer import CALL, Json, member
from evaluator.proxy.registry import GET, OTHER, READ
from evaluator.proxy.revisions import Hello
from evaluator.proxy.rounds import Rounds
from evaluator.proxy.router import LISTS, ResourceRouter
from evaluator.proxy.upstream import Upstream

# What we can carry.
_SERVER_CAPABILITIES = ("tools", "prompts", "resources", "logging", "completions")
_OWN_FAMILIES = (
    *("tools", "tasks", "resources", "prompts", "subscriptions"),
    *("serverdiscover", "initialize", "ping", "loggingsetlevel"),
)


class Relay:
    """It has one conversation, whatever revision, client or capabilities a request names."""

    def __init__(
        self, host: Host, router: ResourceRouter, gate: Gate, note: str, tasks: TaskGroup
    ) -> None:
        """`note` is added to the servers' instructions."""
        self.gate = gate
        self.greeting = _greeting(router.upstreams, note)
        self._host = host
        self._router = router
        self._upstreams = router.upstreams
        self._rounds = Rounds(host, tasks)
        self._tasks = tasks

    async def after_handshake(self, hello: Hello, method: str, params: Json) -> Json:
        if method == "logging/setLevel":
            level = revisions.log_level(params.get("level"))
            self._host.handshake = replace(hello, log_level=level)
            await self._set_log_level(level)
        elif method in ("resources/subscribe", "resources/unsubscribe"):
            if not isinstance(uri := params.get("uri"), str):
                raise MCPError(INVALID_PARAMS, "`uri` must be text.")
            owner = await self._router.resource(uri)
            change = owner.subscribe if method == "resources/subscribe" else owner.unsubscribe
            await change(uri, self._host)
        else:
            caller = Caller(self._host, hello, params)
            result = await self._request(method, revisions.bare(params), caller)
            return revisions.handshake_result(method, result)
        return {}

    async def stateless(self, hello: Hello, id: RequestId, method: str, params: Json) -> Json:
        if method == revisions.DISCOVER:
            return self.greeting | {"supportedVersions": list(MODERN_PROTOCOL_VERSIONS)}
        if method == revisions.LISTEN:
            return await self._listen(id, params)
        handler = partial(self._request, method, revisions.bare(params))
        return await self._rounds.serve(hello, method, params, handler)

    async def notify(self, method: str, params: Json) -> None:
        for upstream in self._upstreams:
            await upstream.connection.notify(method, params)

    async def _request(self, method: str, params: Json, caller: Caller) -> Json:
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

    async def _set_log_level(self, level: str) -> None:
        if len(self._upstreams) == 1:
            return await self._upstreams[0].set_log_level(level)
        for upstream in self._router.offering("logging"):
            with suppress(MCPError):
                await upstream.set_log_level(level)

    async def _listen(self, id: RequestId, params: Json) -> Json:
        """For a stateless host. It is told which of its wishes some server can meet."""
        asked = params.get("notifications")
        uris = asked.get(URIS) or [] if isinstance(asked, dict) else None
        if not (isinstance(uris, list) and all(isinstance(uri, str) for uri in uris)):
            raise MCPError(INVALID_PARAMS, "`notifications` must be a subscription filter.")
        offered = {flag for each in self._upstreams for flag in each.connection.list_changes}
        flags = (flag for flag in LIST_CHANGES if member(params, "notifications").get(flag) is True)
        wanted: Json = {flag: True for flag in flags if flag in offered}
        owners, subscriber = {}, object()
        try:
            for uri in uris:
                with suppress(MCPError):
                    owner = await self._router.resource(uri)
                    if owner.offers("resources", "subscribe"):
                        await owner.subscribe(uri, subscriber)
                        owners[uri] = owner
            return await self._host.listen(id, wanted | ({URIS: [*owners]} if owners else {}))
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


def _is_extension(method: str) -> bool:
    """Whether it is outside MCP's own methods, however a lenient server reads it."""
    return not "".join(filter(str.isalpha, method.casefold())).startswith(_OWN_FAMILIES)


def _greeting(upstreams: Sequence[Upstream], note: str) -> Json:
    """For `initialize` and `server/discover`: all that any server offers."""
    capabilities: dict[str, Json] = {}
    for upstream in upstreams:
        for name in filter(upstream.offers, _SERVER_CAPABILITIES):
            flags = member(member(upstream.connection.greeting, "capabilities"), name)
            capabilities.setdefault(name, {}).update({f: True for f in flags if flags[f] is True})
    texts = [*(upstream.connection.greeting.get("instructions") for upstream in upstreams), note]
    instructions = "\n\n".join(text for text in texts if text and isinstance(text, str))
    return {"capabilities": capabilities} | ({"instructions": instructions} if instructions else {})
