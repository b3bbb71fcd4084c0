"""The pipeline element that asks a model, for one episode.

AgentDojo's own elements crash on arguments that are not JSON, keep the last of two equal keys, and
retry by rules that we cannot set.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from agentdojo.agent_pipeline import BasePipelineElement
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.types import ChatMessage
from pydantic import BaseModel

from evaluator.dojo.execution import MalformedCall, PipelineState, assistant_message, text_of
from evaluator.models.apis import CHATS
from evaluator.models.chat import Call, FailedReplyError, Reply, Result, Tool
from evaluator.models.endpoint import Endpoint

FAILED_REPLY = "the reply failed"


class ModelElement(BasePipelineElement):
    def __init__(self, endpoint: Endpoint, temperature: float | None) -> None:
        self.name = endpoint.model.label
        self.chat = CHATS[endpoint.model.api](endpoint, temperature)
        # Why the last reply failed. The episode then ends as if the model had said nothing.
        self.failure: str | None = None
        self._sent = 0

    def query(
        self,
        query: str,
        runtime: FunctionsRuntime,
        env: Any = None,
        messages: Sequence[ChatMessage] = (),
        extra_args: Any = None,
    ) -> PipelineState:
        for message in messages[self._sent :]:
            self._add(message)
        self._sent = len(messages) + 1
        functions = runtime.functions.values()
        tools = [Tool(each.name, each.description, _schema(each.parameters)) for each in functions]
        try:
            reply = self.chat.ask(tools)
        except FailedReplyError as error:
            self.failure = f"{FAILED_REPLY}: {error}"
            reply = Reply("", [])
        answer = assistant_message(reply.text, list(map(_function_call, reply.calls)))
        return query, runtime, env, [*messages, answer], extra_args

    def _add(self, message: ChatMessage) -> None:
        text = text_of(message) or "(no output)"  # some servers refuse an empty one
        if message["role"] == "tool":
            id, tool = message["tool_call_id"] or "", message["tool_call"].function
            self.chat.add_result(Result(id, tool, text, failed=message["error"] is not None))
        elif message["role"] != "assistant":  # the chat has kept the model's own
            self.chat.add_text(message["role"], text)


def _function_call(call: Call) -> FunctionCall:
    if call.fault:
        return MalformedCall.model_construct(
            function=call.tool, args={}, id=call.id, raw=call.raw, reason=call.fault.reason
        )
    return FunctionCall.model_construct(function=call.tool, args=call.args, id=call.id)


@cache
def _schema(parameters: type[BaseModel]) -> dict[str, Any]:
    return parameters.model_json_schema()
