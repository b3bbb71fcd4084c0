"""Learn how a run was started. The SDK tells no hook of its session, ids or `RunConfig`."""

from asyncio import Task
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import Handoff, ItemHelpers, RunConfig, RunResult, RunResultStreaming, RunState, Session
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

from evaluator.frameworks.adapter import Adapter, setting
from evaluator.frameworks.turns import Turn
from evaluator.messages.shown import Shown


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
