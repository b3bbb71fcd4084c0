"""Put a conversation's guard round a tool function."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Iterator
from functools import wraps
from typing import Any, cast

from evaluator.guard.objects import as_text
from evaluator.guard.running import RunningCall
from evaluator.guard.signatures import Parameters
from evaluator.tools.catalog import Tool
from evaluator.trace.arguments import Malformed


def guarded(
    start: Callable[[str, dict[str, Any] | Malformed], RunningCall],
    function: Callable[..., Any],
    tool: str,
    listed: Tool | None,
) -> Callable[..., Any]:
    if isinstance(function, staticmethod | classmethod):
        method: Any = type(function)(guarded(start, function.__func__, tool, listed))
        return cast(Callable[..., Any], method)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError(f"{tool} is a generator, whose output could not be observed")
    parameters = Parameters(inspect.signature(function), listed)

    def observed(running: RunningCall, result: object) -> object:
        """The tool's own result, unless the model has to see something else."""
        try:
            text = _text_of(result)
        except TypeError as error:
            running.observe("")  # it ran, so it counts in the history
            raise TypeError(f"{tool} gave {error}") from None
        shown = running.observe(text)
        return result if shown == text else shown

    @wraps(function)
    def call(*positional: Any, **named: Any) -> Any:
        bound, args = parameters.bind(positional, named)
        with start(tool, args) as running:
            return observed(running, function(*bound.args, **bound.kwargs))

    @wraps(function)
    async def call_async(*positional: Any, **named: Any) -> Any:
        bound, args = parameters.bind(positional, named)
        async with start(tool, args) as running:
            result = await function(*bound.args, **bound.kwargs)
            return await asyncio.to_thread(observed, running, result)

    return call_async if inspect.iscoroutinefunction(function) else call


def _text_of(result: object) -> str:
    """A result whose content comes later would reach the model without being observed."""
    if inspect.isawaitable(result):
        raise TypeError("an awaitable, so it must be listed `async def` and await it")
    if isinstance(result, Iterator | AsyncIterator):
        raise TypeError("an iterator, whose output could not be observed: return a list or a text")
    return as_text(result)
