"""Judge a LangChain agent's final answer."""

from asyncio import to_thread
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.config import get_config
from langgraph.runtime import Runtime

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.langchain.checkpoints import GraphThread, lifecycle_of
from evaluator.guard.handle import ConversationHandle


class GuardAnswer(AgentMiddleware[Any, Any, Any]):
    """Outside other middleware.

    It judges the model's reply before the graph's state has it, and at the end whatever a tool or
    other middleware has put in its place.
    """

    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        response, thread = handler(request), GraphThread(self._adapter)
        handle = thread.join(request.state, request.runtime.context)
        try:
            return self._reply(handle, response)
        finally:
            thread.save()

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        response, thread = await handler(request), GraphThread(self._adapter)
        handle = await thread.join_async(request.state, request.runtime.context)
        try:
            return await to_thread(self._reply, handle, response)
        finally:
            await thread.save_async()

    def after_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        thread = GraphThread(self._adapter)
        update = self._ending(thread.join(state, runtime.context), state)
        thread.save()
        return update

    async def aafter_agent(self, state: Any, runtime: Runtime[Any]) -> dict[str, Any] | None:
        thread = GraphThread(self._adapter)
        handle = await thread.join_async(state, runtime.context)
        update = await to_thread(self._ending, handle, state)
        await thread.save_async()
        return update

    def _reply(self, handle: ConversationHandle, reply: ModelResponse[Any]) -> ModelResponse[Any]:
        if not (self._adapter.judges_answer_in(handle) and reply.result):
            return reply
        if _is_streamed():
            self._adapter.warn_of_streaming()
        *earlier, last = reply.result
        if reply.structured_response is not None:
            lifecycle_of(handle).respond_with(reply.structured_response)
        elif isinstance(last, AIMessage) and not last.tool_calls:
            return replace(reply, result=[*earlier, _judged(handle, last)])
        return reply

    def _ending(self, handle: ConversationHandle, state: Any) -> dict[str, Any] | None:
        last = state["messages"][-1] if state["messages"] else None
        if not (self._adapter.judges_answer_in(handle) and isinstance(last, _ANSWERS)):
            return None
        if state.get("structured_response") is not None:
            lifecycle_of(handle).respond_with(state["structured_response"])
            return None
        judged = _judged(handle, last)
        return None if judged is last else {"messages": [judged]}


_ANSWERS = (AIMessage, ToolMessage)  # a tool's, if it returns directly


def _judged(handle: ConversationHandle, message: BaseMessage) -> BaseMessage:
    text = str(message.text)
    shown = lifecycle_of(handle).respond(text).text
    return message if shown == text else message.model_copy(update={"content": shown})


def _is_streamed() -> bool:
    """A handler that wants a model's tokens has this method."""
    handlers = getattr(get_config().get("callbacks"), "handlers", ())
    return any(hasattr(handler, "tap_output_iter") for handler in handlers)
