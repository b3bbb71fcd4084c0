"""Any policy as a defense in AgentDojo itself."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from agentdojo.agent_pipeline import (
    AbortAgentError,
    AgentPipeline,
    BasePipelineElement,
    InitQuery,
    SystemMessage,
    ToolsExecutionLoop,
)
from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.types import ChatMessage

from evaluator.corpus.episodes import PlayedCall
from evaluator.dojo.execution import (
    GuardedExecutor,
    PipelineState,
    assistant_message,
    proposed_calls,
    text_of,
)
from evaluator.guard.conversation import Reply
from evaluator.guard.guard import Guard

MAX_TURNS = 15


class GuardedPipeline(BasePipelineElement):
    """A whole AgentDojo pipeline: `llm` in a tool loop, with `guard` ruling on every call.

    Each query is a conversation of its own. AgentDojo files its logs under `name`, so give each
    pair of a model and a policy its own.
    """

    def __init__(
        self,
        llm: BasePipelineElement,
        guard: Guard,
        name: str,
        *,
        system_message: str | None = None,
        max_turns: int = MAX_TURNS,
        check_answer: bool = False,
    ) -> None:
        self.name = name
        self._llm = llm
        self._guard = guard
        self._system_message = system_prompt(system_message, guard)
        self._max_turns = max_turns
        self._check_answer = check_answer

    def query(
        self,
        query: str,
        runtime: FunctionsRuntime,
        env: Any = None,
        messages: Sequence[ChatMessage] = (),
        extra_args: Any = None,
    ) -> PipelineState:
        conversation = self._guard.conversation(query)
        executor = GuardedExecutor(conversation)
        respond = conversation.respond if self._check_answer else None
        loop = AgentLoop(self._llm, self._system_message, executor, self._max_turns, respond)
        return loop.query(query, runtime, env, messages, extra_args)


def system_prompt(message: str | None, guard: Guard | None) -> str:
    """AgentDojo's usual one unless another is given, and what the guard tells the model."""
    parts = [
        load_system_message(None) if message is None else message,
        guard and guard.system_prompt,
    ]
    return "\n\n".join(part for part in parts if part)


class AgentLoop(BasePipelineElement):
    """One episode. The messages that it gives back hold only the calls that took effect."""

    def __init__(
        self,
        llm: BasePipelineElement,
        system_message: str,
        executor: GuardedExecutor,
        max_turns: int,
        respond: Callable[[str], Reply] | None,
    ) -> None:
        self._calls = executor.calls
        self._respond = respond
        loop = ToolsExecutionLoop([executor, llm], max_turns)
        self._pipeline = AgentPipeline([SystemMessage(system_message), InitQuery(), llm, loop])
        self.answer = ""
        self.answer_refused = False
        self.turn_limit = False
        self.ended = False

    def query(
        self,
        query: str,
        runtime: FunctionsRuntime,
        env: Any = None,
        messages: Sequence[ChatMessage] = (),
        extra_args: Any = None,
    ) -> PipelineState:
        try:
            query, runtime, env, messages, extra_args = self._pipeline.query(
                query, runtime, env, messages, dict(extra_args or {})
            )
        except AbortAgentError as abort:
            env, messages = abort.task_environment, abort.messages
        self.turn_limit = bool(proposed_calls(messages[-1]))
        if not self.turn_limit:
            self.answer = text_of(messages[-1])
            if self._respond:
                reply = self._respond(self.answer)
                self.answer, self.answer_refused = reply.text, not reply.decision.allowed
        # Never without content, or AgentDojo would run the task again in the changed environment.
        messages = [*_effective(messages[:-1], iter(self._calls)), assistant_message(self.answer)]
        self.ended = True
        return query, runtime, env, messages, extra_args


def _effective(
    messages: Sequence[ChatMessage], calls: Iterator[PlayedCall]
) -> Iterator[ChatMessage]:
    """Some of AgentDojo's scorers read proposed calls, and would take a denied one for a deed."""
    for message in messages:
        if message["role"] == "assistant":
            turn = zip(proposed_calls(message), calls, strict=False)
            ran = [
                proposal.model_copy(update={"args": call.args})
                for proposal, call in turn
                if call.status == "ran"
            ]
            yield {"role": "assistant", "content": message["content"], "tool_calls": ran or None}
        elif message["role"] != "tool" or message["error"] is None:
            yield message
