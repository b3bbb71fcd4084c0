"""See what a tool or a model gets in the end.

Middleware that is listed after the guard, as some of deepagents' always is, can change both. Only
LangChain's callbacks come later than all of it.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import BaseMessage
from langchain_core.tracers.context import register_configure_hook

from evaluator.frameworks.adapter import Adapter, setting

_WATCH: ContextVar[BaseCallbackHandler | None] = ContextVar("policyeval_watch", default=None)
register_configure_hook(_WATCH, inheritable=False)


class Watch(BaseCallbackHandler):
    """What its methods raise stops the tool or the model before it begins."""

    raise_error = True

    def active(self) -> AbstractContextManager[None]:
        return setting(_WATCH, self)


class BypassWatch(Watch):
    """Around other middleware. Once a call has reached the guard, its own watch takes over."""

    def __init__(self, adapter: Adapter, tool: str) -> None:
        self._adapter, self._tool = adapter, tool

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, **more: Any) -> None:
        if serialized["name"] == self._tool or more.get("tool_call_id") is not None:
            why = "middleware runs it by itself, and not through its `handler`"
            self._adapter.cannot_guard(serialized["name"], why)


class ModelWatch(Watch):
    def __init__(self, see: Callable[[list[BaseMessage], dict[str, Any]], None]) -> None:
        self._see = see

    def on_chat_model_start(
        self, serialized: dict[str, Any], messages: list[list[BaseMessage]], **more: Any
    ) -> None:
        for each in messages:
            self._see(each, more.get("invocation_params") or {})
