"""What the guard knows of a run: its conversation, and how it was started.

The SDK tells no hook of a session, an id or a `RunConfig`, so its default runner is wrapped.
"""

from asyncio import Task
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from agents import (
    Handoff,
    ItemHelpers,
    RunConfig,
    RunContextWrapper,
    RunResult,
    RunResultStreaming,
    RunState,
    Session,
    Tool,
)
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

from evaluator.frameworks.adapter import STATE_KEY, Adapter, not_saved_error, setting
from evaluator.frameworks.chats import ChatFinder
from evaluator.frameworks.stored import StoredConversation
from evaluator.frameworks.turns import Turn
from evaluator.guard.chats.lifecycle import CallLifecycle
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.shown import Shown

Context = RunContextWrapper[Any]


class AgentTurn(NamedTuple):
    agent: str
    tools: list[Tool]


# Each run's current turn, of which `needs_approval`, hooks and handoffs are told too little.
TURNS: WeakKeyDictionary[Context, AgentTurn] = WeakKeyDictionary()


class RunRecord:
    """A run's conversation, kept in its `tool_input`, which a `RunState` saves.

    Only a sub-agent's run has another use for that field. Saved text is loaded on first use, since
    the SDK hides errors while it loads a state.
    """

    def __init__(self, adapter: Adapter, state: StoredConversation | str, run: str) -> None:
        self._adapter, self._state = adapter, state
        self.run = run  # within one run, the SDK lets no two calls have one id

    def stored(self, context: object) -> StoredConversation:
        if not isinstance(self._state, StoredConversation):
            found = self._adapter.load([self._state])
            self._state = found or ChatFinder(self._adapter).begin(context)
        return self._state

    def model_dump(self, **options: object) -> dict[str, str]:
        """What a `RunState` calls when it is saved. No earlier text is kept beside this one."""
        state = self._state
        text = state.part(beside=()) if isinstance(state, StoredConversation) else state
        return {STATE_KEY: text or "", "run": self.run}

    def __deepcopy__(self, memo: object) -> "RunRecord":
        return self


def known(adapter: Adapter, context: Context) -> ConversationHandle | None:
    if handle := adapter.active():
        return handle
    record = context.tool_input
    return record.stored(context.context).handle if isinstance(record, RunRecord) else None


def handle_of(adapter: Adapter, context: Context) -> ConversationHandle:
    if handle := known(adapter, context):
        return handle
    raise not_saved_error()


def lifecycle_of(adapter: Adapter, context: Context, agent: str | None) -> CallLifecycle:
    """The SDK's question shows a call, and has no place for what else a yes would cover."""
    return CallLifecycle(handle_of(adapter, context), agent, shows_advice=False)


def run_of(context: Context) -> str:
    return context.tool_input.run if isinstance(context.tool_input, RunRecord) else ""


class Run:
    """One call of the `Runner`."""

    def __init__(self, input: Any, options: Mapping[str, Any], is_streamed: bool) -> None:
        self._input, self._config = input, options.get("run_config")
        self.is_streamed, self.is_resumed = is_streamed, isinstance(input, RunState)
        self.session: Session | None = options.get("session")
        self.response_id: str | None = options.get("previous_response_id")
        self.conversation_id: str | None = options.get("conversation_id")
        self.has_begun = False
        self.request: list[Any] = []  # the list that the model gets
        self.shown: list[Shown] = []  # what the guard has read of it
        self.turn = Turn()

    @property
    def input(self) -> list[Any]:
        """Without what a session adds."""
        return [] if self.is_resumed else ItemHelpers.input_to_new_input_list(self._input)

    @property
    def config(self) -> RunConfig:
        given = self._config or {}
        return given if isinstance(given, RunConfig) else RunConfig(**given)


RUN: ContextVar[Run | None] = ContextVar("policyeval_run", default=None)
# Of the agent whose tool is running.
CALLER: ContextVar[Adapter | None] = ContextVar("policyeval_caller", default=None)


def is_guarded(agent: object) -> bool:
    return hasattr(agent, "_guard_adapter")


def watch_runs() -> None:
    if not isinstance(own := get_default_agent_runner(), _WatchingRunner):
        set_default_agent_runner(_WatchingRunner(own))


class _WatchingRunner(AgentRunner):
    """It changes no run."""

    def __init__(self, own: AgentRunner) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        """The application may use more of the runner that it has set."""
        return getattr(self.__dict__.get("_own"), name)

    async def run(self, starting_agent: Any, input: Any, **options: Any) -> RunResult:
        with _current(Run(input, options, is_streamed=False), starting_agent):
            return await self._own.run(starting_agent, input, **options)

    def run_sync(self, starting_agent: Any, input: Any, **options: Any) -> RunResult:
        with _current(Run(input, options, is_streamed=False), starting_agent):
            return self._own.run_sync(starting_agent, input, **options)

    def run_streamed(self, starting_agent: Any, input: Any, **options: Any) -> RunResultStreaming:
        # Its task copies the context.
        with _current(Run(input, options, is_streamed=True), starting_agent) as run:
            result = self._own.run_streamed(starting_agent, input, **options)

        def ended(task: Task[Any]) -> None:
            has_result = result.final_output is not None or result.interruptions
            if task.cancelled() or not has_result:
                run.turn.fail()

        if is_guarded(starting_agent) and result.run_loop_task:
            result.run_loop_task.add_done_callback(ended)
        return result


@contextmanager
def _current(run: Run, agent: Any) -> Iterator[Run]:
    if (caller := CALLER.get()) and not is_guarded(agent):
        _require_no_tools(agent, caller)
    try:
        with setting(RUN, run):
            yield run
    except BaseException:
        run.turn.fail()
        raise


def _require_no_tools(agent: Any, caller: Adapter) -> None:
    """A sub-agent that only writes text needs no guard."""
    for each in (*agent.tools, *agent.mcp_servers, *agent.handoffs):
        name = each.tool_name if isinstance(each, Handoff) else each.name
        caller.cannot_guard(name, f"`guard_agent` was not called on its sub-agent `{agent.name}`")
