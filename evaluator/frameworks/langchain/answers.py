"""Judge a LangChain agent's final answer."""

from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.config import get_config
from langgraph.runtime import Runtime

from evaluator.frameworks.langchain.checkpoints import GraphThread, lifecycle_of
from evaluator.frameworks.langchain.hooks import GuardHooks, Handler, node_hooks, wrapping_hooks
from evaluator.guard.handle import ConversationHandle


class GuardAnswer(GuardHooks):
    """Outside other middleware.

    It judges the model's reply before the graph's state has it, and at the end whatever a tool or
    other middleware has put in its place.
    """

    async def _model_call(
        self, thread: GraphThread, request: ModelRequest[Any], handler: Handler
    ) -> ModelResponse[Any]:
        response = await handler(request)
        async with thread.joined(request.state, request.runtime.context) as handle:
            return await thread.call(self._reply, handle, response)

    async def _end(self, thread: GraphThread, state: Any, runtime: Runtime[Any]) -> object:
        async with thread.joined(state, runtime.context) as handle:
            return await thread.call(self._ending, handle, state)

    wrap_model_call, awrap_model_call = wrapping_hooks(_model_call)
    after_agent, aafter_agent = node_hooks(_end)

    def _reply(self, handle: ConversationHandle, reply: ModelResponse[Any]) -> ModelResponse[Any]:
        if not (self.adapter.judges_answer_in(handle) and reply.result):
            return reply
        if _is_streamed():
            self.adapter.warn_of_streaming()
        *earlier, last = reply.result
        if reply.structured_response is not None:
            lifecycle_of(handle).respond_with(reply.structured_response)
        elif isinstance(last, AIMessage) and not last.tool_calls:
            return replace(reply, result=[*earlier, _judged(handle, last)])
        return reply

    def _ending(self, handle: ConversationHandle, state: Any) -> dict[str, Any] | None:
        last = state["messages"][-1] if state["messages"] else None
        # A tool's message is the answer if the tool returns directly.
        if not (
            self.adapter.judges_answer_in(handle) and isinstance(last, AIMessage | ToolMessage)
        ):
            return None
        if state.get("structured_response") is not None:
            lifecycle_of(handle).respond_with(state["structured_response"])
            return None
        judged = _judged(handle, last)
        return None if judged is last else {"messages": [judged]}


def _judged(handle: ConversationHandle, message: BaseMessage) -> BaseMessage:
    text = str(message.text)
    shown = lifecycle_of(handle).respond(text).text
    return message if shown == text else message.model_copy(update={"content": shown})


def _is_streamed() -> bool:
    """A handler that wants a model's tokens has this method."""
    handlers = getattr(get_config().get("callbacks"), "handlers", ())
    return any(hasattr(handler, "tap_output_iter") for handler in handlers)
