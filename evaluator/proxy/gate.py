"""The one way from the host to a tool: judge the call, pass it on, and record what comes back."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

import anyio
from mcp import MCPError
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types import INTERNAL_ERROR

from evaluator.base.errors import InputError
from evaluator.base.text import printable, shorten
from evaluator.guard.conversation import Conversation, ledger_of
from evaluator.guard.running import CallDeniedError
from evaluator.guard.settings import Settings
from evaluator.proxy import approval, outputs
from evaluator.proxy.caller import Caller
from evaluator.proxy.directory import Directory
from evaluator.proxy.host import CALL
from evaluator.proxy.peer import OUR_META, Json, meta
from evaluator.proxy.state import StateFile
from evaluator.proxy.toolbox import Offer, Toolbox, departure
from evaluator.proxy.upstream import Upstream
from evaluator.tools.undeclared import misspelling
from evaluator.trace.arguments import Malformed
from evaluator.trace.decision import Decision, failure
from evaluator.trace.events import Message

T = TypeVar("T")

PROMPT = f"{OUR_META}prompt"
_CANNOT_ASK = "It needs a person's approval, and this client cannot ask for one."

_log = logging.getLogger("policyeval")


class Gate:
    def __init__(
        self,
        settings: Settings,
        conversation: Conversation,
        state: StateFile | None,
        toolbox: Toolbox,
        directory: Directory,
    ) -> None:
        self._settings = settings
        self._conversation = conversation
        self._state = state
        ledger = ledger_of(conversation)
        self._allowed_tools = ledger.deployment.allowed_tools
        self._toolbox = toolbox
        self._directory = directory
        self._hearing = anyio.Lock()
        prompts = (event.text for event in reversed(ledger.events) if isinstance(event, Message))
        self._last_prompt = next(prompts, "")

    async def hear(self, params: Json) -> None:
        """Take the user's message from a request of the host. Nothing else may come here."""
        prompt = meta(params).get(PROMPT)
        async with self._hearing:
            if isinstance(prompt, str) and prompt != self._last_prompt:
                await _to_the_end(self._conversation.user, prompt)
                self._last_prompt = prompt
                await self._save()

    async def list_tools(self) -> Json:
        offers = await self._toolbox.current()
        return {"tools": [self._shown(offer) for offer in offers if self._is_listed(offer)]}

    async def call(self, params: Json, caller: Caller) -> Json:
        try:
            return await self._call(params, caller)
        finally:
            await self._save()

    async def read(
        self,
        name: str,
        server: Upstream,
        method: str,
        params: Json,
        caller: Caller,
        record: Callable[[Json, outputs.Observe], Json],
    ) -> Json:
        """Pass on a request that is not a call. Its answer is content, recorded under `name`."""
        args = {key: value for key, value in params.items() if key != "_meta"}
        observe = partial(self._conversation.observe, name, args)
        try:
            result = await server.request(method, params, caller)
            return await _to_the_end(record, result, observe)
        except ConnectionClosedError:
            raise
        except MCPError as error:
            raise await _to_the_end(outputs.failed, error, observe) from None
        finally:
            await self._save()

    async def _call(self, params: Json, caller: Caller) -> Json:
        name, args = params.get("name"), params.get("arguments")
        offer = await self._toolbox.find(name) if isinstance(name, str) else None
        args = {} if args is None else args
        if offer is None or not isinstance(args, dict):
            return await self._refuse(name, args, offer)
        approval.CALLER.set(caller)
        fault = self._departure(offer) or self._undeclared(offer, args)
        # Built afresh: a server that ignores letter case must not find a second `Name`.
        sent = {"name": offer.own_name, "arguments": args}
        judged, server = Malformed(fault) if fault else args, offer.upstream.server.name
        if offer.upstream.is_closed:  # it cannot run, so it is not reserved
            decision = await self._conversation.check_async(offer.tool.name, judged, server=server)
            closed = f"The connection to {offer.upstream.title} is closed, so nothing was sent."
            return _tool_error(closed) if decision.allowed else _denial(decision)
        try:
            async with self._conversation.call(offer.tool.name, judged, server=server) as running:
                await self._save()  # it counts even if we are killed while it runs
                sent |= {"_meta": meta(params)} if meta(params) else {}
                return await self._run(offer, caller, sent, running.observe)
        except CallDeniedError as denial:
            return _denial(denial.decision, caller.could_not_approve)

    async def _save(self) -> None:
        """The host must get nothing that the next proxy would not know of."""
        if self._state is None:
            return
        try:
            await _to_the_end(self._state.write, self._conversation)
        except (InputError, OSError) as error:
            _log.warning(printable(f"the conversation cannot be saved: {error}"))
            if not self._settings.is_shadow:
                reason = "The proxy cannot save its state, so it runs no call and shows no result."
                raise MCPError(INTERNAL_ERROR, reason) from error

    async def _refuse(self, name: Any, args: object, offer: Offer | None) -> Json:
        """A call that cannot be passed on as it was written, not even in shadow mode."""
        if not isinstance(args, Malformed):
            unknown = f"no server offers a tool `{shorten(str(name), 100)}`"
            args = Malformed("the arguments are not a JSON object" if offer else unknown)
        server = offer.upstream.server.name if offer else None
        await self._conversation.check_async(name, args, server=server)
        return _denial(failure(args.reason))

    async def _run(
        self, offer: Offer, caller: Caller, params: Json, observe: outputs.Observe
    ) -> Json:
        name, server = offer.tool.name, offer.upstream
        try:
            result = await server.request(CALL, params, caller, offer.definition.get("inputSchema"))
        except (ConnectionClosedError, anyio.get_cancelled_exc_class()) as error:
            # It may have run, so it counts in the history.
            await _to_the_end(partial(observe, failed=True), "")
            if isinstance(error, ConnectionClosedError):
                closed = f"The connection to {server.title} has closed."
                return _tool_error(f"{closed} The call may or may not have taken effect.")
            raise
        except MCPError as error:
            raise await _to_the_end(outputs.failed, error, observe) from None
        for uri in outputs.linked_uris(result):
            self._directory.link(uri, offer.upstream)
        return await _to_the_end(outputs.tool_result, result, observe, self._layout(name))

    def _layout(self, tool: str) -> outputs.Layout:
        """A tracker reads fields at the top level. So does `@vouches("*")`, which wants a list."""
        defenses = self._settings.defenses
        vouches_top = any("*" in each.tables.vouches.get(tool, ()) for each in defenses)
        if not vouches_top and any(("output",) in each.reads for each in defenses):
            return "object"
        return "list" if any(each.reads_fields(tool) for each in defenses) else "text"

    def _departure(self, offer: Offer) -> str | None:
        if reason := departure(offer.tool, self._settings.defense.tables.tools):
            self._toolbox.warn_once(f"{reason}, so it is denied: update the tables and restart")
        return reason

    def _undeclared(self, offer: Offer, args: Json) -> str | None:
        """A server may honour a `cc` that it never listed, which no table can then name."""
        tool = offer.tool
        if tool.name in self._settings.defense.tables.destinations and not tool.input.is_open:
            for name in sorted(args.keys() - tool.arguments.keys()):
                unknown = f"the tool has no argument `{shorten(name, 100)}`"
                return misspelling(args, tool.input) or unknown
        return None

    def _is_listed(self, offer: Offer) -> bool:
        is_allowed = self._allowed_tools is None or offer.tool.name in self._allowed_tools
        may_run = not self._departure(offer) and is_allowed
        return (may_run or self._settings.is_shadow) and not offer.upstream.is_closed

    def _shown(self, offer: Offer) -> Json:
        settings = self._settings
        may_rewrite = settings.spotlight or settings.redact_threshold is not None
        if may_rewrite and offer.tool.name not in settings.trusted_outputs:
            # A rewritten result has no structured content, and a client would insist on it.
            return {key: value for key, value in offer.definition.items() if key != "outputSchema"}
        return offer.definition


def _denial(decision: Decision, could_not_ask: bool = False) -> Json:
    rules = f" ({', '.join(decision.rules)})" if decision.rules else ""
    ending = f" {_CANNOT_ASK}" if could_not_ask or decision.outcome == "ask" else ""
    return _tool_error(f"Denied by policy{rules}: {decision.advice}{ending}")


def _tool_error(text: str) -> Json:
    return {"content": [{"type": "text", "text": printable(text)}], "isError": True}


async def _to_the_end(function: Callable[..., T], *args: Any) -> T:
    """In a thread, since a detector may be slow. A cancellation must not lose what it records."""
    with anyio.CancelScope(shield=True):
        result = await anyio.to_thread.run_sync(function, *args)
    return result
