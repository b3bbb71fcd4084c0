"""The one way from the host to a tool: judge the call, pass it on, and record what comes back."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, TypeVar

import anyio
from mcp import MCPError
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import INTERNAL_ERROR, INVALID_PARAMS, INVALID_REQUEST

from evaluator.base.text import printable, sha256, shorten
from evaluator.guard.chats.reading import authors_in
from evaluator.guard.chats.stages import OTHER_MESSAGES
from evaluator.guard.conversation import WITHHELD
from evaluator.guard.denial import denial
from evaluator.guard.handle import ConversationHandle
from evaluator.proxy import approval, outputs
from evaluator.proxy.config import Options
from evaluator.proxy.coverage import Coverage
from evaluator.proxy.host import Caller
from evaluator.proxy.peer import CALL, OUR_META, Json, meta, warn, without
from evaluator.proxy.registry import ASIDE, OTHER, READ, ServerTool, ToolRegistry
from evaluator.proxy.router import ResourceRouter
from evaluator.proxy.upstream import TOOL_CHANGED, Upstream
from evaluator.store.base import StoreError, new_key
from evaluator.trace.arguments import Malformed
from evaluator.trace.decision import failure
from evaluator.trace.events import Message

T = TypeVar("T")
Record = Callable[[Json, outputs.Observe], Json]

PROMPT, TURN = f"{OUR_META}prompt", f"{OUR_META}turn"
_HEARD = "heard turn "
_UNRECORDED = "The server has answered, but the proxy cannot record the answer, and withholds it."


class _Call(NamedTuple):
    name: str
    args: Json
    server: Upstream
    caller: Caller
    id: str | None = None  # if it is judged. Ours, since two hosts may use the same one


class Gate:
    def __init__(
        self,
        handle: ConversationHandle,
        options: Options,
        registry: ToolRegistry,
        coverage: Coverage,
        router: ResourceRouter,
    ) -> None:
        self._handle = handle
        self._settings = handle.settings
        self._conversation = handle.conversation
        self._deployment = options.deployment
        self._registry = registry
        self._coverage = coverage
        self._router = router
        self._asides: set[str] = set()  # each is recorded once, since an output counts as a call
        self._hearing = anyio.Lock()
        # Hosts that share a conversation only by chance must not speak for each other's users.
        self._host = None if options.is_named else new_key()
        shared = reversed(() if self._host else handle.events)
        self._last_prompt = next((e.text for e in shared if isinstance(e, Message)), "")

    async def hear(self, params: Json) -> None:
        """Take the user's message from a request of the host. Nothing else may come here."""
        prompt, turn = meta(params).get(PROMPT), meta(params).get(TURN)
        if isinstance(prompt, str):
            async with self._hearing:
                await _run_shielded(self._hear, prompt, turn)

    def _hear(self, prompt: str, turn: object) -> None:
        """Only its turn tells a message that is written twice from one that is sent again."""
        key = "" if turn is None else _HEARD + sha256(repr([turn, prompt]))
        may_be_resent = not key or key in self._handle.notes
        if may_be_resent and prompt == self._last_prompt:
            return
        self._handle.pin(self._deployment, self._host)
        words, content = authors_in(self._handle).hear(prompt)
        if key in self._handle.notes:  # late, or to a proxy that has been restarted
            self._handle.recall([words])
        else:
            # A proxy that has been restarted knows only the words of the last message.
            if not (may_be_resent and words == self._last_prompt):
                self._conversation.user(words)
            for part in content:
                self._conversation.observe(OTHER_MESSAGES, {}, part.text)
        self._last_prompt = prompt
        if key:
            with suppress(StoreError):  # the call will meet that too
                self._handle.note(lambda: {key: True})

    async def list_tools(self) -> Json:
        offers = await self._registry.current()
        return {"tools": [self._shown(offer) for offer in offers if self._is_listed(offer)]}

    async def call(self, params: Json, caller: Caller) -> Json:
        name, args = params.get("name"), params.get("arguments")
        offer = await self._registry.find(name) if isinstance(name, str) else None
        args = {} if args is None else args
        if offer is None or not isinstance(args, dict):
            return await self._refuse(name, args, offer)
        call = _Call(offer.tool.name, args, offer.upstream, caller, new_key())
        fault = self._coverage.mismatch(offer.tool) or self._coverage.fault(offer.tool, args)
        if refusal := await self._judge(call, fault):
            return _tool_error(refusal)
        # Built afresh: a server that ignores letter case must not find a second `Name`.
        sent = {"name": offer.own_name, "arguments": args}
        sent |= {"_meta": meta(params)} if meta(params) else {}
        try:
            result = await self._send(call, CALL, sent, offer.definition.get("inputSchema"))
        except ConnectionClosedError:
            closed = f"The connection to {call.server.title} has closed"
            if caller.times_sent:
                return _tool_error(f"{closed}. The call may or may not have taken effect.")
            return _tool_error(f"{closed}, so nothing was sent.")
        for uri in outputs.linked_uris(result):
            self._router.link(uri, offer.upstream)
        record = partial(outputs.tool_result, layout=self._layout(call.name))
        return await _run_shielded(self._record, call, result, record)

    async def read(
        self, name: str, server: Upstream, method: str, params: Json, caller: Caller, record: Record
    ) -> Json:
        """Pass on a request that is not a call. Its answer is content, recorded under `name`.

        It is judged as a call of `name` if the catalog has such a tool.
        """
        args = without(params, "_meta")
        args = {"method": method, "params": args} if name == OTHER else args
        is_judged, fault = name in self._settings.defense.tables.tools, None
        if name == READ and not is_judged and await self._router.may_leak(params, server):
            fault = "the URI holds a web address that no server has offered"
        call = _Call(name, args, server, caller, new_key() if is_judged or fault else None)
        if call.id and (refusal := await self._judge(call, fault)):
            raise MCPError(INVALID_REQUEST, printable(refusal))
        return await _run_shielded(
            self._record, call, await self._send(call, method, params), record
        )

    def may_forward(self, name: str) -> bool:
        """Whether a request under this name would be judged, or nothing is enforced anyway."""
        return name in self._settings.defense.tables.tools or self._settings.is_shadow

    async def _judge(self, call: _Call, fault: str | None) -> str | None:
        """The denial, if any. A call that is allowed is in the store, and open until it ends."""
        approval.CALLER.set(call.caller)
        args, server = Malformed(fault) if fault else call.args, call.server.server.name
        decision = await self._conversation.check_async(call.name, args, id=call.id, server=server)
        return None if decision.allowed else denial(decision, call.caller.could_not_approve)

    async def _refuse(self, name: Any, args: object, offer: ServerTool | None) -> Json:
        """A call that cannot be passed on as it was written, not even in shadow mode."""
        is_unknown = offer is None and not isinstance(args, Malformed)
        if not isinstance(args, Malformed):
            unknown = f"no server offers a tool `{shorten(str(name), 100)}`"
            args = Malformed("the arguments are not a JSON object" if offer else unknown)
        server = offer.upstream.server.name if offer else None
        await self._conversation.check_async(name, args, server=server)
        if is_unknown:  # MCP keeps tool errors for tools that exist
            raise MCPError(INVALID_PARAMS, printable(args.reason))
        return _tool_error(denial(failure(args.reason)))

    async def _send(self, call: _Call, method: str, params: Json, schema: object = None) -> Json:
        """The result. On any other outcome, the call has ended."""
        try:
            return await call.server.request(method, params, call.caller, schema)
        except BaseException as error:
            if not isinstance(error, MCPError) or isinstance(error, ConnectionClosedError):
                await _run_shielded(self._abandon, call)
                raise
            if call.caller.times_sent:
                observe = partial(self._observe, call)
                raise await _run_shielded(outputs.failed, error, observe) from None
            await _run_shielded(self._abandon, call)
            raise _not_sent(call.server, error) from None

    def _abandon(self, call: _Call) -> None:
        """Nothing came back. If it was sent it may have run, and so it counts."""
        if call.id and call.caller.times_sent:
            self._conversation.observe(call.name, call.args, "", id=call.id, failed=True)
        elif call.id:
            self._conversation.cancel(call.id)

    def _record(self, call: _Call, result: Json, record: Record) -> Json:
        """What the host gets."""
        parts: list[str] = []

        def observe(text: str, /, *, failed: bool = False) -> str:
            parts.append(text)
            return self._observe(call, text, failed=failed)

        shown = record(result, observe)
        if call.id and not parts:
            observe("")
        asides = () if call.name == OTHER else outputs.asides(shown, [*parts, *call.args.values()])
        if news := [text for text in dict.fromkeys(asides) if text not in self._asides]:
            self._observe(call._replace(name=ASIDE, id=None), "\n\n".join(news))
            self._asides.update(news)
        return shown

    def _observe(self, call: _Call, text: str, /, *, failed: bool = False) -> str:
        shown = self._conversation.observe(call.name, call.args, text, id=call.id, failed=failed)
        if shown is WITHHELD:  # nor may the host get an image, or a part that is not rewritten
            raise MCPError(INTERNAL_ERROR, _UNRECORDED)
        return shown

    def _layout(self, tool: str) -> outputs.Layout:
        """A tracker reads fields at the top level. So does `@vouches("*")`, which wants a list."""
        defenses = self._settings.defenses
        vouches_top = any("*" in each.tables.vouches.get(tool, ()) for each in defenses)
        if not vouches_top and any(("output",) in each.reads for each in defenses):
            return "object"
        return "list" if any(each.reads_fields(tool) for each in defenses) else "text"

    def _is_listed(self, offer: ServerTool) -> bool:
        allowed = self._deployment.allowed_tools
        is_allowed = allowed is None or offer.tool.name in allowed
        may_run = not self._coverage.mismatch(offer.tool) and is_allowed
        return (may_run or self._settings.is_shadow) and not offer.upstream.is_closed

    def _shown(self, offer: ServerTool) -> Json:
        settings = self._settings
        may_rewrite = settings.spotlight or settings.redact_threshold is not None
        if may_rewrite and offer.tool.name not in settings.trusted_outputs:
            # A rewritten result has no structured content, and a client would insist on it.
            return without(offer.definition, "outputSchema")
        return offer.definition


def _not_sent(server: Upstream, error: MCPError) -> MCPError:
    """A server's own words about a failed restart are on no record, so the model gets ours."""
    if error.message == TOOL_CHANGED:
        return error
    warn(f"{server.title} cannot be reached: {shorten(error.message, 300)}")
    return MCPError(error.code, f"The proxy cannot reach {server.title}, so nothing was sent.")


def _tool_error(text: str) -> Json:
    return {"content": [{"type": "text", "text": printable(text)}], "isError": True}


async def _run_shielded(function: Callable[..., T], *args: Any) -> T:
    """In a thread, since a detector may be slow. A cancellation must not lose what it records."""
    with anyio.CancelScope(shield=True):
        result = await anyio.to_thread.run_sync(function, *args)
    return result
