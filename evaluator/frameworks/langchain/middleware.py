"""The guard's middlewares, with the agent's own between them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any, NotRequired

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool
from langgraph.channels import UntrackedValue
from langgraph.config import get_config
from langgraph.managed.is_last_step import RemainingStepsManager
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import Runtime

from evaluator.frameworks.adapter import STATE_KEY, Adapter, Options
from evaluator.frameworks.langchain import history, provider, subagents
from evaluator.frameworks.langchain.answers import GuardAnswer
from evaluator.frameworks.langchain.calls import NO_MIDDLEWARE, GuardedCall, Refusal, ToolResult
from evaluator.frameworks.langchain.checkpoints import GraphThread, StateValue, lifecycle_of
from evaluator.frameworks.langchain.hooks import GuardHooks, Handler, node_hooks, wrapping_hooks
from evaluator.frameworks.langchain.messages import files_in_prompt, read_reply, shown_in
from evaluator.frameworks.langchain.watch import BypassWatch, ModelWatch
from evaluator.guard.cache import LruCache
from evaluator.guard.guard import Guard
from evaluator.guard.handle import ConversationHandle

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


class GuardEntry(GuardHooks):
    """First, so that it sees the user's message before other middleware adds any."""

    state_schema = _GuardState

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self.callers: list[str] = []  # the running tools that are known to run this agent

    async def _start(self, thread: GraphThread, state: Any, runtime: Runtime[Any]) -> object:
        if not self.adapter.active():
            await thread.load()
        update = await thread.call(self._begin, thread, state, runtime.context)
        await thread.save()
        return update

    async def _tool_call(
        self, thread: GraphThread, request: ToolCallRequest, handler: Handler
    ) -> object:
        with BypassWatch(self.adapter, request.tool_call["name"]).active():
            return await handler(request)

    before_agent, abefore_agent = node_hooks(_start)
    wrap_tool_call, awrap_tool_call = wrapping_hooks(_tool_call)

    def _begin(self, thread: GraphThread, state: Any, context: object) -> dict[str, Any] | None:
        messages, known = state["messages"], thread.stored
        shown = shown_in(messages)
        if handle := self.adapter.active():
            lifecycle_of(handle).read(shown, is_stored=True)
            return None
        self._refuse_unless_first(thread, state)
        earlier = history.History(self.adapter, thread, messages, shown)
        history.release_on_failure(earlier.turn)
        thread.stored = earlier.begin(context, known)
        handle = thread.stored.handle
        if not thread.can_pause:
            earlier.take_turn(handle)
        if not known:
            provider.note_beginning(handle, messages)
        lifecycle_of(handle).read(shown, is_stored=True)  # before any summary
        return {STATE_KEY: StateValue(thread.stored)}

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


class GuardMiddleware(GuardHooks):
    """Last, so that it sees the request that the model gets and the arguments that a tool gets."""

    state_schema = _GuardState

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter)
        self._tools = LruCache[_Tool]()

    async def _model_call(
        self, thread: GraphThread, request: ModelRequest[Any], handler: Handler
    ) -> object:
        async with thread.joined(request.state, request.runtime.context) as handle:
            with (await thread.call(self._before_model, thread, handle, request)).active():
                response = await handler(request)
            await thread.call(_after_model, thread, handle, response)
            return response

    async def _tool_call(
        self, thread: GraphThread, request: ToolCallRequest, handler: Handler
    ) -> ToolResult:
        async with thread.joined(request.state, request.runtime.context) as handle:
            call = GuardedCall(self.adapter, thread, lifecycle_of(handle), request)
            try:
                await call.admit()
                with call.starting():
                    await thread.save()
                with call.running(), self._guarded(request) as guarded:
                    result = await handler(guarded)
                return await thread.call(call.observed, result)
            except Refusal as refusal:
                return refusal.message

    wrap_model_call, awrap_model_call = wrapping_hooks(_model_call)
    wrap_tool_call, awrap_tool_call = wrapping_hooks(_tool_call)

    @contextmanager
    def _guarded(self, request: ToolCallRequest) -> Iterator[ToolCallRequest]:
        if request.tool is None:
            yield request
            return
        known = self._know(request.tool)
        with known.running():
            yield request.override(tool=known.tool)

    def _know(self, tool: BaseTool) -> _Tool:
        known = self._tools.get(id(tool), lambda: _Tool(self.adapter, tool))
        if known.has_unguarded_agent:
            self.adapter.cannot_guard(tool.name, NO_MIDDLEWARE)
        if subagents.starts_remote_agent(tool):
            self.adapter.cannot_guard(tool.name, "its agent runs on a server, out of this history")
        return known

    def _before_model(
        self, thread: GraphThread, handle: ConversationHandle, request: ModelRequest[Any]
    ) -> ModelWatch:
        """Checks and reads the request, and gives what does so again if it is changed."""
        adapter, lifecycle = self.adapter, lifecycle_of(handle)
        is_kept = thread.can_pause or adapter.settings.store.is_durable
        name = handle.conversation.id if is_kept else None

        def check(settings: list[provider.Settings]) -> None:
            provider.refuse_hosted(adapter, settings, request.tools)
            if thread.stored or handle.is_child:  # if not, the application keeps the conversation
                provider.refuse_unseen(adapter, handle, settings, name)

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
    provider.note_replies(lifecycle, reply.result)
    if thread.stored and not thread.can_pause:
        history.mark(handle, reply.result)
