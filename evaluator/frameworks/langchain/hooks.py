"""LangChain wants each hook as a sync and an async method. Both are made from one coroutine."""

from asyncio import get_running_loop
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from langchain.agents.middleware import AgentMiddleware

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.langchain.checkpoints import GraphThread, run_now

Handler = Callable[[Any], Awaitable[Any]]
# A method that takes the `GraphThread`, and then the hook's own two arguments.
Step = Callable[[Any, GraphThread, Any, Any], Coroutine[Any, Any, Any]]


class GuardHooks(AgentMiddleware[Any, Any, Any]):
    def __init__(self, adapter: Adapter) -> None:
        self.adapter = adapter


def node_hooks(step: Step) -> tuple[Any, Any]:
    def sync(self: GuardHooks, state: Any, runtime: Any) -> Any:
        return run_now(step(self, GraphThread(self.adapter, None), state, runtime))

    async def async_(self: GuardHooks, state: Any, runtime: Any) -> Any:
        return await step(self, GraphThread(self.adapter, get_running_loop()), state, runtime)

    return sync, async_


def wrapping_hooks(step: Step) -> tuple[Any, Any]:
    def sync(self: GuardHooks, request: Any, handler: Callable[[Any], Any]) -> Any:
        async def awaitable(request: Any) -> Any:
            return handler(request)

        return run_now(step(self, GraphThread(self.adapter, None), request, awaitable))

    async def async_(self: GuardHooks, request: Any, handler: Handler) -> Any:
        return await step(self, GraphThread(self.adapter, get_running_loop()), request, handler)

    return sync, async_
