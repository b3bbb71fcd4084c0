"""Learn how a run was started. The SDK tells no hook of its session, ids or `RunConfig`."""

from asyncio import to_thread
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import ItemHelpers, RunConfig, RunResult, RunResultStreaming, RunState, Session
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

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
        self.position = 0  # in the conversation, of the last reply
        self.on_success: Callable[[], None] | None = None

    @property
    def input(self) -> list[Any]:
        """Without what a session adds."""
        return [] if self.is_resumed else ItemHelpers.input_to_new_input_list(self._input)

    @property
    def config(self) -> RunConfig:
        given = self._config or {}
        return given if isinstance(given, RunConfig) else RunConfig(**given)


RUN: ContextVar[Run | None] = ContextVar("policyeval_run", default=None)


def watch_runs() -> None:
    if not isinstance(own := get_default_agent_runner(), _WatchingRunner):
        set_default_agent_runner(_WatchingRunner(own))


class _WatchingRunner(AgentRunner):
    """It changes no run."""

    def __init__(self, own: AgentRunner) -> None:
        self._own = own

    async def run(self, starting_agent: Any, input: Any, **options: Any) -> RunResult:
        with _current(Run(input, options, is_streamed=False)) as run:
            result = await self._own.run(starting_agent, input, **options)
        if run.on_success:
            await to_thread(run.on_success)
        return result

    def run_sync(self, starting_agent: Any, input: Any, **options: Any) -> RunResult:
        with _current(Run(input, options, is_streamed=False)) as run:
            result = self._own.run_sync(starting_agent, input, **options)
        if run.on_success:
            run.on_success()
        return result

    def run_streamed(self, starting_agent: Any, input: Any, **options: Any) -> RunResultStreaming:
        with _current(Run(input, options, is_streamed=True)):  # its task copies the context
            return self._own.run_streamed(starting_agent, input, **options)


@contextmanager
def _current(run: Run) -> Iterator[Run]:
    token = RUN.set(run)
    try:
        yield run
    finally:
        RUN.reset(token)
