"""The guard's middlewares, with the agent's own between them."""

from asyncio import to_thread
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool
from langgraph.channels import UntrackedValue
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp
from langgraph.managed.is_last_step import RemainingStepsManager
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime

from evaluator.frameworks.adapter import STATE_KEY, Adapter, Options
from evaluator.frameworks.langchain import history, provider, subagents
from evaluator.frameworks.langchain.answers import GuardAnswer
from evaluator.frameworks.langchain.calls import NO_MIDDLEWARE, GuardedCall, Refusal, ToolResult
from evaluator.frameworks.langchain.checkpoints import GraphThread, StateValue, lifecycle_of
from evaluator.frameworks.langchain.messages import (
    files_in_prompt,
    new_message,
    read_reply,
    shown_in,
)
from evaluator.frameworks.langchain.watch import BypassWatch, ModelWatch
from evaluator.frameworks.turns import Turn
from evaluator.guard.guard import Guard
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.recent import Recent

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

    docs/enforcing.md has the options.
    """
    adapter = Adapter(guard, unguarded, trust_history, options, allow_lost_history)
    answers = [GuardAnswer(adapter)] if adapter.judges_answers else []
    return [GuardEntry(adapter), *answers, *others, GuardMiddleware(adapter)]


def _around(adapter: Adapter, others: Sequence[Middleware]) -> list[Middleware]:
    """For a sub-agent, which may have the guard already."""
    if any(isinstance(each, GuardMiddleware) for each in others):
        return list(others)
    return [GuardEntry(adapter), *others, GuardMiddleware(adapter)]


class _GuardState(AgentState[Any]):
    policyeval: NotRequired[Annotated[Any, UntrackedValue, PrivateStateAttr]]
    policyeval_steps: NotRequired[Annotated[int, PrivateStateAttr, RemainingStepsManager]]


class GuardEntry(AgentMiddleware[Any, Any, Any]):
    """First, so that it sees the user's message before other middleware adds any."""

    state_schema = _GuardState

    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter
        self.callers: list[str] = []  # the running tools that are known to run this agent

    def before_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        thread = GraphThread(self.adapter)
        if not self.adapter.active():
            thread.load()
        update = self._begin(thread, state, runtime)
        thread.save()
        return update

    async def abefore_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        thread = GraphThread(self.adapter)
        if not self.adapter.active():
            await thread.load_async()
        update = await to_thread(self._begin, thread, state, runtime)
        await thread.save_async()
        return update

    def wrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
        with self._noting_failure(request.state):
            return handler(request)

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Any) -> Any:
        with self._noting_failure(request.state):
            return await handler(request)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        watch = BypassWatch(self.adapter, request.tool_call["name"])
        with self._noting_failure(request.state), watch.active():
            return handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        watch = BypassWatch(self.adapter, request.tool_call["name"])
        with self._noting_failure(request.state), watch.active():
            return await handler(request)

    @contextmanager
    def _noting_failure(self, state: Any) -> Iterator[None]:
        """LangChain has no hook for a run that fails, but what passes this middleware ends it."""
        try:
            yield
        except BaseException as error:
            is_own = isinstance(state.get(STATE_KEY), StateValue) and not self.adapter.active()
            if is_own and not isinstance(error, GraphBubbleUp):
                state[STATE_KEY].turn.fail()
            raise

    def _begin(
        self, thread: GraphThread, state: Any, runtime: Runtime[Any]
    ) -> dict[str, Any] | None:
        messages, adapter = state["messages"], self.adapter
        shown = shown_in(messages)
        if handle := adapter.active():
            lifecycle_of(handle).read(shown, is_stored=True)
            return None
        self._refuse_unless_first(thread, state)
        known, turn, prompt = thread.stored, Turn(adapter), new_message(messages)
        find = None if known else partial(history.marked, adapter, turn, messages)
        thread.stored = adapter.begin(known, prompt, shown, runtime.context, thread.id, find)
        handle = thread.stored.handle
        if not thread.can_pause:
            turn.begin(handle, None)
        if not known:
            history.note_beginning(lifecycle_of(handle), handle, messages)
        lifecycle_of(handle).read(shown, is_stored=True)  # before any summary
        return {STATE_KEY: StateValue(thread.stored, turn)}

    def _refuse_unless_first(self, thread: GraphThread, state: Any) -> None:
        """The last message counts as the user's, so nothing else may have had a hand in it."""
        if thread.is_nested:
            self.adapter.refuse(
                "this agent runs inside another graph, so its input may not be the user's words",
                "guard the agent that calls it, or run the graph in `with conversation.active():`",
            )
        for tool in self.callers[:1]:
            self.adapter.refuse(
                f"the tool `{tool}` runs this agent, and this run is outside its conversation",
                "in a thread, run it with `contextvars.copy_context().run`; "
                "if users talk to it too, build a second agent for them",
            )
        if _steps_before(state) > 0:
            self.adapter.refuse(
                "other middleware has run before the guard, and could pass for the user",
                "give it to the guard: guard_middleware(guard, [...])",
            )


def _steps_before(state: Any) -> int:
    """How many `before_agent` hooks have run already, apart from those of deepagents itself."""
    config = get_config()
    steps: int = config["recursion_limit"] - state["policyeval_steps"] - 1
    if config.get("metadata", {}).get("ls_integration") == "deepagents":
        return steps - 1 - ("async_tasks" in state)
    return steps


class _Tool:
    """A tool as it runs under the guard, and the agents that it is known to run."""

    def __init__(self, adapter: Adapter, tool: BaseTool) -> None:
        self.given = tool  # so that its id is not used again
        self.tool = subagents.guarded_task(tool, lambda others: _around(adapter, others))
        self.entries: list[GuardEntry] = []
        self.has_unguarded_agent = False
        for graph in subagents.agents_of(self.tool):
            if node := graph.nodes.get(f"{GuardEntry.__name__}.before_agent"):
                self.entries.append(node.bound.func.__self__)  # type: ignore[attr-defined]
            elif any(subagents.tools_of(graph)):
                self.has_unguarded_agent = True
        # A tool may name its own agent, to read its state.
        self.entries = [entry for entry in self.entries if entry.adapter is not adapter]

    @contextmanager
    def running(self) -> Iterator[None]:
        for entry in self.entries:
            entry.callers.append(self.tool.name)
        try:
            yield
        finally:
            for entry in self.entries:
                entry.callers.remove(self.tool.name)


class GuardMiddleware(AgentMiddleware[Any, Any, Any]):
    """Last, so that it sees the request that the model gets and the arguments that a tool gets."""

    state_schema = _GuardState

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter
        self._tools = Recent[_Tool]()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        thread = GraphThread(self._adapter)
        handle = thread.join(request.state, request.runtime.context)
        try:
            with self._before_model(thread, handle, request).active():
                response = handler(request)
            _after_model(thread, handle, response)
            return response
        finally:
            thread.save()

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        thread = GraphThread(self._adapter)
        handle = await thread.join_async(request.state, request.runtime.context)
        try:
            with (await to_thread(self._before_model, thread, handle, request)).active():
                response = await handler(request)
            await to_thread(_after_model, thread, handle, response)
            return response
        finally:
            await thread.save_async()

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], ToolResult]
    ) -> ToolResult:
        thread = GraphThread(self._adapter)
        lifecycle = lifecycle_of(thread.join(request.state, request.runtime.context))
        call = GuardedCall(self._adapter, thread, lifecycle, request)
        try:
            call.admit()
            with call.starting():
                thread.save()
            with call.running(), self._guarded(request) as guarded:
                result = handler(guarded)
            return call.observed(result)
        except Refusal as refusal:
            return refusal.message
        finally:
            thread.save()

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[ToolResult]]
    ) -> ToolResult:
        thread = GraphThread(self._adapter)
        lifecycle = lifecycle_of(await thread.join_async(request.state, request.runtime.context))
        call = GuardedCall(self._adapter, thread, lifecycle, request)
        try:
            await call.admit_async()
            with call.starting():
                await thread.save_async()
            with call.running(), self._guarded(request) as guarded:
                result = await handler(guarded)
            return await to_thread(call.observed, result)
        except Refusal as refusal:
            return refusal.message
        finally:
            await thread.save_async()

    @contextmanager
    def _guarded(self, request: ToolCallRequest) -> Iterator[ToolCallRequest]:
        if request.tool is None:
            yield request
            return
        known = self._know(request.tool)
        with known.running():
            yield request.override(tool=known.tool)

    def _know(self, tool: BaseTool) -> _Tool:
        known = self._tools.get(id(tool), lambda: _Tool(self._adapter, tool))
        if known.has_unguarded_agent:
            self._adapter.cannot_guard(tool.name, NO_MIDDLEWARE)
        if subagents.starts_remote_agent(tool):
            self._adapter.cannot_guard(tool.name, "its agent runs on a server, out of this history")
        return known

    def _before_model(
        self, thread: GraphThread, handle: ConversationHandle, request: ModelRequest[Any]
    ) -> ModelWatch:
        """Checks and reads the request, and gives what does so again if it is changed."""
        adapter, lifecycle = self._adapter, lifecycle_of(handle)
        name = (
            handle.conversation.id
            if thread.can_pause or adapter.settings.store.is_durable
            else None
        )

        def check(settings: list[provider.Settings]) -> None:
            provider.refuse_hosted(adapter, settings, request.tools)
            if thread.stored or handle.is_child:  # if not, the application keeps the conversation
                history.refuse_unseen(adapter, handle, settings, name)

        def see(messages: list[BaseMessage], settings: dict[str, Any]) -> None:
            check(list(provider.nested(settings)))
            if (final := shown_in(messages)) != shown:
                lifecycle.read(final)

        for tool in request.tools:
            if isinstance(tool, BaseTool):
                self._know(tool)
        check([{"tools": request.tools}, *provider.settings_in(request)])
        shown = shown_in(request.messages)
        lifecycle.read([*files_in_prompt(request.state), *shown])
        return ModelWatch(see)


def _after_model(
    thread: GraphThread, handle: ConversationHandle, reply: ModelResponse[Any]
) -> None:
    lifecycle = lifecycle_of(handle)
    read_reply(lifecycle, reply)
    history.note_replies(lifecycle, reply.result)
    if thread.stored and not thread.can_pause:
        history.mark(handle, reply.result)
