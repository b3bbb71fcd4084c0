"""The guard's middlewares, with the agent's own between them."""

from asyncio import to_thread
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langgraph.channels import UntrackedValue
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime

from evaluator.frameworks.adapter import STATE_KEY, Adapter, Options
from evaluator.frameworks.langchain.answers import GuardAnswer
from evaluator.frameworks.langchain.calls import (
    ToolResult,
    answer_to,
    error_message,
    observed,
    proposed,
    refusal,
    running,
    starting,
)
from evaluator.frameworks.langchain.checkpoints import GraphThread, StateValue, lifecycle_of
from evaluator.frameworks.langchain.messages import is_user, read_reply, shown_in
from evaluator.guard.guard import Guard
from evaluator.guard.lifecycle import CallLifecycle
from evaluator.messages.shown import typed_text

Middleware = AgentMiddleware[Any, Any, Any]


def guard_middleware(
    guard: Guard,
    others: Sequence[Middleware] = (),
    *,
    unguarded: Iterable[str] = (),
    trust_history: bool = False,
    options: Options | None = None,
    allow_lost_history: bool = False,
) -> list[Middleware]:
    """For `create_agent(..., middleware=...)`: the agent's other middleware, inside the guard.

    docs/frameworks.md has the options.
    """
    adapter = Adapter(guard, unguarded, trust_history, options, allow_lost_history)
    answers = [GuardAnswer(adapter)] if adapter.judges_answers else []
    return [GuardEntry(adapter), *answers, *others, GuardMiddleware(adapter)]


class _GuardState(AgentState[Any]):
    policyeval: NotRequired[Annotated[Any, UntrackedValue, PrivateStateAttr]]


class GuardEntry(AgentMiddleware[Any, Any, Any]):
    """First, so that it sees the user's message before other middleware adds any."""

    state_schema = _GuardState

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter

    def before_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        thread = GraphThread(self._adapter)
        if not self._adapter.active():
            thread.load()
        update = self._begin(thread, state, runtime)
        thread.save()
        return update

    async def abefore_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        thread = GraphThread(self._adapter)
        if not self._adapter.active():
            await thread.load_async()
        update = await to_thread(self._begin, thread, state, runtime)
        await thread.save_async()
        return update

    def _begin(
        self, thread: GraphThread, state: Any, runtime: Runtime[Any]
    ) -> dict[str, Any] | None:
        messages, adapter = state["messages"], self._adapter
        history = shown_in(messages)
        if handle := adapter.active():
            lifecycle_of(handle).read(history, is_stored=True)
            return None
        if thread.is_nested:
            adapter.refuse(
                "this agent runs inside another graph, so its input may not be the user's words",
                "guard the agent that calls it, or run the graph in `with conversation.active():`",
            )
        prompt = typed_text(messages[-1].content) if messages and is_user(messages[-1]) else None
        thread.stored = adapter.begin(thread.stored, prompt, history, runtime.context, thread.id)
        lifecycle_of(thread.stored.handle).read(history, is_stored=True)  # before any summary
        return {STATE_KEY: StateValue(thread.stored)}


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Last, so that it sees the request that the model gets and the arguments that a tool gets."""

    state_schema = _GuardState

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        thread = GraphThread(self._adapter)
        lifecycle = lifecycle_of(thread.join(request.state, request.runtime.context))
        try:
            self._before_model(lifecycle, request)
            response = handler(request)
            read_reply(lifecycle, response)
            return response
        finally:
            thread.save()

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        thread = GraphThread(self._adapter)
        lifecycle = lifecycle_of(await thread.join_async(request.state, request.runtime.context))
        try:
            await to_thread(self._before_model, lifecycle, request)
            response = await handler(request)
            await to_thread(read_reply, lifecycle, response)
            return response
        finally:
            await thread.save_async()

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        thread, call = GraphThread(self._adapter), proposed(request)
        lifecycle = lifecycle_of(thread.join(request.state, request.runtime.context))
        try:
            answer = answer_to(lifecycle, call)
            if answer is False:
                return error_message(call, lifecycle.refuse(call))
            decision = lifecycle.admit(call, bool(answer), thread.can_pause)
            if not decision.allowed:
                return refusal(lifecycle, call, decision, thread.can_pause)
            with starting(lifecycle, call):
                thread.save()
            with running(lifecycle, call), thread.active():
                result = handler(request)
            return observed(lifecycle, call, result)
        finally:
            thread.save()

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        thread, call = GraphThread(self._adapter), proposed(request)
        lifecycle = lifecycle_of(await thread.join_async(request.state, request.runtime.context))
        try:
            answer = answer_to(lifecycle, call)
            if answer is False:
                return error_message(call, await to_thread(lifecycle.refuse, call))
            decision = await lifecycle.admit_async(call, bool(answer), thread.can_pause)
            if not decision.allowed:
                return await to_thread(refusal, lifecycle, call, decision, thread.can_pause)
            with starting(lifecycle, call):
                await thread.save_async()
            with running(lifecycle, call), thread.active():
                result = await handler(request)
            return await to_thread(observed, lifecycle, call, result)
        finally:
            await thread.save_async()

    def _before_model(self, lifecycle: CallLifecycle, request: ModelRequest[Any]) -> None:
        for tool in request.tools:
            if isinstance(tool, dict) and (name := _hosted_name(tool)):
                self._adapter.cannot_guard(name, "it is the model provider's own")
        lifecycle.read(shown_in(request.messages))


def _hosted_name(tool: dict[str, Any]) -> str | None:
    """None for the definition of a function, whose calls come back to the agent."""
    kind = tool.get("type")
    if kind in ("function", "object") or (kind is None and tool.keys() & {"name", "title"}):
        return None
    return str(tool.get("name") or kind or next(iter(tool), ""))
