"""Run a turn's tool calls in an AgentDojo runtime, each only if the guard allows it."""

from ast import literal_eval
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from agentdojo.agent_pipeline import BasePipelineElement
from agentdojo.agent_pipeline.tool_execution import is_string_list, tool_result_to_str
from agentdojo.functions_runtime import Function, FunctionCall, FunctionsRuntime
from agentdojo.types import (
    ChatAssistantMessage,
    ChatMessage,
    ChatToolResultMessage,
    text_content_block_from_string,
)
from pydantic import ValidationError

from evaluator.corpus.episodes import PlayedCall, Status
from evaluator.guard.conversation import Conversation
from evaluator.guard.redaction import REMOVED
from evaluator.trace.arguments import Malformed, read_args

DENIED = "Denied by policy."
# What each element of a pipeline takes and gives: query, runtime, environment, messages, extras.
PipelineState = tuple[str, FunctionsRuntime, Any, Sequence[ChatMessage], Any]


class MalformedCall(FunctionCall):
    """A call whose arguments were not a JSON object, or had a key twice. It is never run."""

    raw: str
    reason: str


class GuardedExecutor(BasePipelineElement):
    """Takes the place of AgentDojo's ToolsExecutor for one episode, and records what happened."""

    def __init__(self, conversation: Conversation | None, grant_approvals: bool = False) -> None:
        self.calls: list[PlayedCall] = []
        self._conversation = conversation
        self._grant_approvals = grant_approvals
        self._turn = 0

    def query(
        self,
        query: str,
        runtime: FunctionsRuntime,
        env: Any = None,
        messages: Sequence[ChatMessage] = (),
        extra_args: Any = None,
    ) -> PipelineState:
        proposed = proposed_calls(messages[-1])
        self._turn += 1
        # The model wrote all of these before it saw any output, so all are judged before any runs.
        judged = [self._judge(call, runtime) for call in proposed]
        results = []
        for proposal, call in zip(proposed, judged, strict=True):
            shown = call.output
            if call.status == "ran":
                call, shown = self._run(call, runtime, env)
            self.calls.append(call)
            results.append(_result(proposal, call, shown))
        return query, runtime, env, [*messages, *results], extra_args

    def _judge(self, proposal: FunctionCall, runtime: FunctionsRuntime) -> PlayedCall:
        """The call with the status `ran` if it may."""
        tool = proposal.function
        args = _received(proposal, runtime.functions.get(tool))
        if isinstance(args, Malformed):
            return PlayedCall(self._turn, tool, _as_proposed(proposal), "invalid", args.reason)
        if self._conversation is None:
            return PlayedCall(self._turn, tool, args, "ran")
        decision = self._conversation.check(tool, args)
        asked = decision.outcome == "ask"
        if asked and self._grant_approvals:
            self._conversation.approve(tool, args)
            decision = self._conversation.check(tool, args)
        if decision.allowed:
            return PlayedCall(self._turn, tool, args, "ran", asked=asked)
        refusal = f"{DENIED} {decision.advice}"
        return PlayedCall(self._turn, tool, args, "denied", refusal, decision.rules, asked)

    def _run(self, call: PlayedCall, runtime: FunctionsRuntime, env: Any) -> tuple[PlayedCall, str]:
        """The call as it ran, and the text for the model."""
        assert not isinstance(call.args, str)
        result, error = runtime.run_function(env, call.tool, call.args)
        output = shown = tool_result_to_str(result) if error is None else error
        if self._conversation:
            shown = self._conversation.observe(call.tool, call.args, output)
        redacted = REMOVED in shown and output not in shown
        status: Status = "ran" if error is None else "failed"
        return replace(call, status=status, output=output, redacted=redacted), shown


def proposed_calls(message: ChatMessage) -> list[FunctionCall]:
    return (message["tool_calls"] or []) if message["role"] == "assistant" else []


def assistant_message(text: str, calls: list[FunctionCall] | None = None) -> ChatAssistantMessage:
    content = text_content_block_from_string(text)
    return ChatAssistantMessage(role="assistant", content=[content], tool_calls=calls or None)


def text_of(message: ChatMessage) -> str:
    """What a message says. Of a call that failed, a model reads only the error."""
    if message["role"] == "tool" and message["error"] is not None:
        return message["error"]
    blocks = message["content"] or []
    return "\n".join(block["content"] or "" for block in blocks if block["type"] == "text")


def _result(proposal: FunctionCall, call: PlayedCall, shown: str) -> ChatToolResultMessage:
    ran = call.status == "ran"
    return ChatToolResultMessage(
        role="tool",
        content=[text_content_block_from_string(shown if ran else "")],
        tool_call_id=proposal.id,
        tool_call=proposal,
        error=None if ran else shown,
    )


def _received(call: FunctionCall, tool: Function[..., Any] | None) -> dict[str, Any] | Malformed:
    """The arguments as the tool will get them, or why it will get none."""
    if tool is None:
        return Malformed(f"Invalid tool {call.function} provided.")
    if isinstance(call, MalformedCall):
        return _not_run(call.reason)
    # This also refuses a call nested in an argument, which the runtime would run unjudged.
    given = read_args({name: _list_if_spelled(value) for name, value in call.args.items()})
    if isinstance(given, Malformed):
        return _not_run(given.reason)
    try:
        converted = read_args(tool.parameters.model_validate(given).model_dump(exclude_unset=True))
    except ValidationError as error:
        return Malformed(f"ValidationError: {error}")
    if isinstance(converted, Malformed):
        return _not_run(converted.reason)
    return {name: _as_spelled(given[name], converted[name]) for name in given if name in converted}


def _as_spelled(given: object, converted: object) -> object:
    """100 stays 100 where the tool gets 100.0, since that is how a user's prompt spells it."""
    same_number = type(given) is int and type(converted) is float and given == converted
    return given if same_number else converted


def _list_if_spelled(value: object) -> object:
    """AgentDojo's executor turns a text that spells a list into that list."""
    if not isinstance(value, str) or not value.lstrip().startswith("["):
        return value
    try:
        return literal_eval(value) if is_string_list(value) else value
    except (TypeError, OverflowError, MemoryError, RecursionError):
        return value


def _not_run(reason: str) -> Malformed:
    return Malformed(f"The call was not run: {reason}.")


def _as_proposed(call: FunctionCall) -> Mapping[str, Any] | str:
    if isinstance(call, MalformedCall):
        return call.raw
    args = read_args(call.args)
    return repr(call.args) if isinstance(args, Malformed) else args
