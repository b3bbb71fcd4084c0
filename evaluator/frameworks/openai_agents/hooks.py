"""Begin a run's conversation, note all that its model is shown, and judge its answer."""

import json
from asyncio import to_thread
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from agents import Agent, AgentHooks, Handoff, ModelResponse
from agents.tool import DEFAULT_APPROVAL_REJECTION_MESSAGE
from openai.types.responses import ResponseOutputMessage, ResponseOutputText

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.index import Index, name_of
from evaluator.frameworks.openai_agents.extras import check_request
from evaluator.frameworks.openai_agents.history import ANSWERED, History, names_of
from evaluator.frameworks.openai_agents.names import reply_names
from evaluator.frameworks.openai_agents.runner import RUN, Run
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
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.lifecycle import CallLifecycle
from evaluator.messages.shown import (
    ModelCall,
    Returned,
    Shown,
    Utterance,
    said_by_user,
    text_of,
    typed_text,
)
from evaluator.store.base import StoreError, new_key

_WITHOUT_CONTENT = (
    "reasoning",
    "compaction",
    "item_reference",
    "tool_search_call",
    "tool_search_output",
)
_OWN = ("message", "function_call")  # any other item of a reply is from a tool of the provider's
# A tool can write these words too, so they only ever make a call count both ways.
_MAY_HAVE_FAILED = (
    "Denied by policy",
    DEFAULT_APPROVAL_REJECTION_MESSAGE,
    "An error occurred while ",
    "Tool '",  # timed out, or was not found
)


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
        run = self._run(context)
        check_request(self._adapter, agent, run, input_items)
        if not run.has_begun:
            await self._begin(run, context, agent)
        run.request, run.shown = input_items, _shown(input_items)
        await to_thread(lifecycle_of(self._adapter, context, agent.name).read, run.shown)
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
        run = self._run(context)
        if run.position:
            run.on_success = partial(_note_answer, handle, run.position)
            if run.is_streamed:  # its reader has the answer, whatever an output guardrail says
                await to_thread(run.on_success)

    def _run(self, context: Context) -> Run:
        if run := RUN.get():
            return run
        self._adapter.refuse(
            "the guard cannot see how this run was started",
            "start it with `Runner`, and call `guard_agent` after `set_default_agent_runner`",
        )
        run = Run(context.turn_input, {}, is_streamed=False)
        run.has_begun = known(self._adapter, context) is not None
        return run

    async def _begin(self, run: Run, context: Context, agent: Agent[Any]) -> None:
        adapter, history = self._adapter, History(self._adapter, run, context)
        is_ours = adapter.active() is None
        if is_ours and not (run.is_resumed and isinstance(context.tool_input, RunRecord)):
            await history.load(agent)
            await to_thread(self._open, run, context, history)
        handle = await to_thread(handle_of, adapter, context)
        if is_ours:
            await to_thread(Index(adapter.settings).add, names_of(run), handle)
        if run.is_streamed and adapter.judges_answer_in(handle):
            adapter.warn_of_streaming()
        # A limit or a filter may keep some of this from the model.
        for items in filter(None, (history.kept, context.turn_input)):
            await to_thread(CallLifecycle(handle, agent.name).read, _shown(items), is_stored=True)
        run.has_begun = True

    def _open(self, run: Run, context: Context, history: History) -> None:
        # A context that the application uses again has the last run's usage and record.
        if context.usage.requests and not isinstance(context.tool_input, RunRecord):
            self._adapter.refuse(
                "this run was begun by an agent without the guard, or its conversation was lost",
                "guard the agent that starts the run, and resume a run as it was started",
            )
        is_asked = (items := run.input) and items[-1].get("role") == "user"
        prompt = typed_text(items[-1].get("content")) if is_asked else None
        earlier = _shown([*history.kept, *context.turn_input])
        stored = self._adapter.begin(None, prompt, earlier, context.context, find=history.find)
        context.tool_input = RunRecord(self._adapter, stored, new_key())

    def _read_reply(self, context: Context, agent: Agent[Any], response: ModelResponse) -> None:
        handle, items = handle_of(self._adapter, context), response.to_input_items()
        lifecycle = CallLifecycle(handle, agent.name)
        run = self._run(context)
        if run.request and (sent := _shown(run.request)) != run.shown:  # a hook has changed it
            lifecycle.read(sent)
        if hosted := _shown(item for item in items if item.get("type") not in _OWN):
            lifecycle.read(hosted)
        lifecycle.wrote(_shown((i for i in items if i.get("type") in _OWN), run_of(context)))
        is_final = all(item.type != "function_call" for item in response.output)
        if is_final and agent.output_type in (None, str) and self._adapter.judges_answer_in(handle):
            for item in response.output:
                if isinstance(item, ResponseOutputMessage):
                    _judge(lifecycle, item)
        if self._adapter.active() is None:
            names = [name_of("response", id)] if (id := response.response_id) else []
            run.position = len(handle.events)
            # A stream's history keeps an answer as it was before it was judged.
            names += {*reply_names(items)[-1:], *reply_names(response.to_input_items())[-1:]}
            Index(self._adapter.settings).add(names, handle)


def _note_answer(handle: ConversationHandle, position: int) -> None:
    with suppress(StoreError):
        handle.note(lambda: {ANSWERED: position})


def _judge(lifecycle: CallLifecycle, message: ResponseOutputMessage) -> None:
    """In place, so that the run's result and its session get what was judged."""
    text = "".join(part.text for part in message.content if part.type == "output_text")
    if text and (shown := lifecycle.respond(text).text) != text:
        message.content = [ResponseOutputText(type="output_text", text=shown, annotations=[])]


def _shown(items: Iterable[Any], run: str = "") -> list[Shown]:
    shown: list[Shown] = []
    for item in items:
        kind, role = item.get("type"), item.get("role")
        if kind == "function_call":
            name = ".".join(filter(None, [item.get("namespace"), item["name"]]))
            shown.append(ModelCall(item["call_id"], name, parsed(item["arguments"]), turn=run))
        elif kind == "function_call_output":
            text = text_of(item.get("output"))
            said = "" if text == DEFAULT_APPROVAL_REJECTION_MESSAGE else text
            shown.append(Returned(item["call_id"], said, text.startswith(_MAY_HAVE_FAILED)))
        elif role == "user":
            shown += said_by_user(item.get("content"))
        elif role == "assistant":
            shown.append(Utterance("other", text_of(item.get("content"))))
        elif role is None and kind not in _WITHOUT_CONTENT:
            shown.append(Utterance("other", json.dumps(item, ensure_ascii=False, default=str)))
    return shown
