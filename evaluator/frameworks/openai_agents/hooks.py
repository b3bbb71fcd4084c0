"""Begin a run's conversation, note all that its model is shown, and judge its answer."""

import json
from asyncio import to_thread
from collections.abc import Iterable
from typing import Any
from weakref import WeakSet

from agents import Agent, AgentHooks, Handoff, ModelResponse
from openai.types.responses import ResponseOutputMessage, ResponseOutputText

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.openai_agents.results import returned
from evaluator.frameworks.openai_agents.runs import (
    Context,
    RunRecord,
    handle_of,
    known,
    lifecycle_of,
    parsed,
    run_of,
)
from evaluator.frameworks.openai_agents.tools import spare_a_question
from evaluator.guard.lifecycle import CallLifecycle
from evaluator.messages.shown import (
    ModelCall,
    Shown,
    Utterance,
    said_by_user,
    text_of,
    typed_text,
)
from evaluator.store.base import new_key

_WITHOUT_CONTENT = ("reasoning", "item_reference", "tool_search_call", "tool_search_output")
_OWN = ("message", "function_call")  # any other item of a reply is from a tool of the provider's
_BEGUN = WeakSet[Context]()


class GuardHooks(AgentHooks[Any]):
    def __init__(self, adapter: Adapter, own: AgentHooks[Any]) -> None:
        self._adapter, self.own = adapter, own
        for name in ("on_start", "on_handoff", "on_tool_start", "on_tool_end"):
            setattr(self, name, getattr(own, name))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("own"), name)

    async def on_llm_start(
        self, context: Context, agent: Agent[Any], system_prompt: str | None, input_items: list[Any]
    ) -> None:
        await to_thread(self._read, context, agent, input_items)
        await self.own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(
        self, context: Context, agent: Agent[Any], response: ModelResponse
    ) -> None:
        await to_thread(self._read_reply, context, agent, response)
        transfers = {each.tool_name for each in agent.handoffs if isinstance(each, Handoff)}
        for item in response.output:
            if item.type == "function_call" and item.name not in transfers:
                await spare_a_question(context, agent, item)
        await self.own.on_llm_end(context, agent, response)

    async def on_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        """An answer that is structured, or a tool's own, can only be refused."""
        handle = handle_of(self._adapter, context)
        if self._adapter.judges_answer_in(handle):
            await to_thread(CallLifecycle(handle, agent.name).respond_with, output)
        await self.own.on_end(context, agent, output)

    def _read(self, context: Context, agent: Agent[Any], items: list[Any]) -> None:
        if known(self._adapter, context) is None:
            self._begin(context)
        lifecycle = lifecycle_of(self._adapter, context, agent.name)
        if context not in _BEGUN:
            _BEGUN.add(context)
            # A filter may keep some of the run's input from the model.
            lifecycle.read(_shown(context.turn_input), is_stored=True)
        lifecycle.read(_shown(items))

    def _begin(self, context: Context) -> None:
        if context.usage.requests:
            self._adapter.refuse(
                "this run was begun by an agent without the guard, or its conversation was lost",
                "guard the agent that starts the run, and resume a run as it was started",
            )
        items: list[Any] = context.turn_input
        is_asked = items and items[-1].get("role") == "user"
        prompt = typed_text(items[-1].get("content")) if is_asked else None
        stored = self._adapter.begin(None, prompt, _shown(items), context.context)
        context.tool_input = RunRecord(self._adapter, stored, new_key())

    def _read_reply(self, context: Context, agent: Agent[Any], response: ModelResponse) -> None:
        handle, items = handle_of(self._adapter, context), response.to_input_items()
        lifecycle = CallLifecycle(handle, agent.name)
        if hosted := _shown(item for item in items if item.get("type") not in _OWN):
            lifecycle.read(hosted)
        lifecycle.wrote(_shown((i for i in items if i.get("type") in _OWN), run_of(context)))
        is_final = all(item.type != "function_call" for item in response.output)
        if is_final and agent.output_type in (None, str) and self._adapter.judges_answer_in(handle):
            for item in response.output:
                if isinstance(item, ResponseOutputMessage):
                    _judge(lifecycle, item)


def _judge(lifecycle: CallLifecycle, message: ResponseOutputMessage) -> None:
    """In place, so that the run's result and its session get what was judged."""
    text = "".join(part.text for part in message.content if part.type == "output_text")
    if text and (shown := lifecycle.respond(text).text) != text:
        message.content = [ResponseOutputText(type="output_text", text=shown, annotations=[])]


def _shown(items: Iterable[Any], run: str = "") -> list[Shown]:
    calls: dict[str, ModelCall] = {}
    shown: list[Shown] = []
    for item in items:
        kind, role = item.get("type"), item.get("role")
        if kind == "function_call":
            name = ".".join(filter(None, [item.get("namespace"), item["name"]]))
            call = ModelCall(item["call_id"], name, parsed(item["arguments"]), turn=run)
            calls[call.id] = call
            shown.append(call)
        elif kind == "function_call_output":
            id = item["call_id"]
            shown.append(returned(id, text_of(item.get("output")), calls.get(id)))
        elif role == "user":
            shown += said_by_user(item.get("content"))
        elif role == "assistant":
            shown.append(Utterance("other", text_of(item.get("content"))))
        elif role is None and kind not in _WITHOUT_CONTENT:
            shown.append(Utterance("other", json.dumps(item, ensure_ascii=False, default=str)))
    return shown
