"""Begin a run's conversation, note all that its model is shown, and judge its answer."""

from asyncio import to_thread
from typing import Any

from agents import Agent, AgentHooks, Handoff, ModelResponse
from openai.types.responses import ResponseOutputMessage, ResponseOutputText

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.chats import RESPONSE
from evaluator.frameworks.openai_agents.extras import check_request
from evaluator.frameworks.openai_agents.history import History, kept_items, names_of
from evaluator.frameworks.openai_agents.items import reply_names, shown_in
from evaluator.frameworks.openai_agents.runs import (
    RUN,
    Context,
    Run,
    RunRecord,
    handle_of,
    known,
    lifecycle_of,
    run_of,
)
from evaluator.frameworks.openai_agents.tools import skip_needless_approval
from evaluator.guard.chats.index import ConversationIndex, name_of
from evaluator.guard.chats.lifecycle import CallLifecycle
from evaluator.store.base import new_key

_OWN = ("message", "function_call")  # any other item of a reply is from a tool of the provider's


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
        run.request, run.shown = input_items, shown_in(input_items)
        await to_thread(lifecycle_of(self._adapter, context, agent.name).read, run.shown)
        await self.own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(
        self, context: Context, agent: Agent[Any], response: ModelResponse
    ) -> None:
        await to_thread(self._read_reply, context, agent, response)
        transfers = {each.tool_name for each in agent.handoffs if isinstance(each, Handoff)}
        for item in response.output:
            if item.type == "function_call" and item.name not in transfers:
                await skip_needless_approval(context, agent, item)
        await self.own.on_llm_end(context, agent, response)

    async def on_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        """An answer that is structured, or a tool's own, can only be refused."""
        handle = handle_of(self._adapter, context)
        if self._adapter.judges_answer_in(handle):
            await to_thread(CallLifecycle(handle, agent.name).respond_with, output)
        await self.own.on_end(context, agent, output)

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
        adapter, kept = self._adapter, None
        is_ours = adapter.active() is None
        is_resumed = run.is_resumed and isinstance(context.tool_input, RunRecord)
        if is_ours and not is_resumed:
            kept = await kept_items(adapter, run, context, agent)
            await to_thread(self._open, run, context, kept)
        handle = await to_thread(handle_of, adapter, context)
        if is_ours and is_resumed:
            run.turn.resume(handle)
        if is_ours:
            await to_thread(ConversationIndex(adapter.settings).add, names_of(run), handle)
        if run.is_streamed and adapter.judges_answer_in(handle):
            adapter.warn_of_streaming()
        # A limit or a filter may keep some of this from the model.
        for shown in map(shown_in, filter(None, (kept, context.turn_input))):
            await to_thread(CallLifecycle(handle, agent.name).read, shown, is_stored=True)
        run.has_begun = True

    def _open(self, run: Run, context: Context, kept: list[Any] | None) -> None:
        # A context that the application uses again has the last run's usage and record.
        if context.usage.requests and not isinstance(context.tool_input, RunRecord):
            self._adapter.refuse(
                "this run was begun by an agent without the guard, or its conversation was lost",
                "guard the agent that starts the run, and resume a run as it was started",
            )
        history = History(self._adapter, run, context, kept)
        run.turn = history.turn
        stored = history.begin(context.context)
        history.take_turn(stored.handle)
        context.tool_input = RunRecord(self._adapter, stored, new_key())

    def _read_reply(self, context: Context, agent: Agent[Any], response: ModelResponse) -> None:
        handle, items = handle_of(self._adapter, context), response.to_input_items()
        lifecycle = CallLifecycle(handle, agent.name)
        run = self._run(context)
        if run.request and (sent := shown_in(run.request)) != run.shown:  # a hook has changed it
            lifecycle.read(sent)
        if hosted := shown_in(item for item in items if item.get("type") not in _OWN):
            lifecycle.read(hosted)
        lifecycle.wrote(shown_in((i for i in items if i.get("type") in _OWN), run_of(context)))
        is_final = all(item.type != "function_call" for item in response.output)
        if is_final and agent.output_type in (None, str) and self._adapter.judges_answer_in(handle):
            for item in response.output:
                if isinstance(item, ResponseOutputMessage):
                    _judge(lifecycle, item)
        if self._adapter.active() is None:
            names = [name_of(RESPONSE, id)] if (id := response.response_id) else []
            # A stream's history keeps an answer as it was before it was judged.
            names += {*reply_names(items)[-1:], *reply_names(response.to_input_items())[-1:]}
            ConversationIndex(self._adapter.settings).add(names, handle)


def _judge(lifecycle: CallLifecycle, message: ResponseOutputMessage) -> None:
    """In place, so that the run's result and its session get what was judged."""
    text = "".join(part.text for part in message.content if part.type == "output_text")
    if text and (shown := lifecycle.respond(text).text) != text:
        message.content = [ResponseOutputText(type="output_text", text=shown, annotations=[])]
