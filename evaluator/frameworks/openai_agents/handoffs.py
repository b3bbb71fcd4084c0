"""Judge a handoff, and guard the agent that it leads to."""

import copy
from asyncio import to_thread
from collections.abc import Callable
from typing import Any

from agents import Agent, Handoff, handoff

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.openai_agents.items import parsed
from evaluator.frameworks.openai_agents.runs import TURNS, Context, lifecycle_of
from evaluator.guard.denial import denial
from evaluator.guard.running import CallDeniedError
from evaluator.messages.shown import ModelCall, Utterance

Prepare = Callable[[Agent[Any], Adapter], None]


def guarded_handoff(target: Any, adapter: Adapter, prepare: Prepare) -> Handoff[Any, Any]:
    own = target if isinstance(target, Handoff) else handoff(target)
    if isinstance(own.on_invoke_handoff, _Transfer):
        return own
    guarded = copy.copy(own)
    guarded.on_invoke_handoff = transfer = _Transfer(own, adapter, prepare)
    if transfer.is_judged:
        guarded.failure_error_function = transfer.on_error
    return guarded


class _Transfer:
    """A handoff is a call like any other if the catalog lists it, or if it takes arguments."""

    def __init__(self, own: Handoff[Any, Any], adapter: Adapter, prepare: Prepare) -> None:
        self._own, self._adapter, self._prepare = own, adapter, prepare
        is_listed = own.tool_name in adapter.settings.defense.tables.actions
        self.is_judged = is_listed or bool(own.input_json_schema.get("properties"))

    async def __call__(self, context: Context, arguments: str) -> Any:
        lifecycle = lifecycle_of(self._adapter, context, TURNS[context].agent)
        if not self.is_judged:
            agent = await self._next_agent(context, arguments)
            receipt = Utterance("other", self._own.get_transfer_message(agent))
            await to_thread(lifecycle.wrote, [receipt])
            return agent
        call = ModelCall("", self._own.tool_name, parsed(arguments), self._own.input_json_schema)
        if not (decision := await lifecycle.admit_async(call, can_ask=False)).allowed:
            await to_thread(lifecycle.refuse, call, decision)
            raise CallDeniedError(decision)
        try:
            agent = await self._next_agent(context, arguments)
        except Exception as error:
            lifecycle.fail(call, error)
            raise
        await to_thread(lifecycle.finish, call, self._own.get_transfer_message(agent))
        return agent

    def on_error(self, context: Context, error: Exception) -> Any:
        if isinstance(error, CallDeniedError):
            return denial(error.decision)
        if self._own.failure_error_function is None:
            raise error
        return self._own.failure_error_function(context, error)

    async def _next_agent(self, context: Context, arguments: str) -> Any:
        """A handoff may choose its agent only now."""
        agent = await self._own.on_invoke_handoff(context, arguments)
        self._prepare(agent, self._adapter)
        return agent
