"""A cache that lasts for one block, so that a live guard keeps nobody's text in it."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_MOST_CHARACTERS = 4_000_000


class _Results(dict[Hashable, Any]):
    characters = 0


_results: ContextVar[_Results | None] = ContextVar("results", default=None)


@contextmanager
def memoizing() -> Iterator[None]:
    """For many replays of the same conversations."""
    token = _results.set(_Results())
    try:
        yield
    finally:
        _results.reset(token)


def memoized(function: Function) -> Function:
    """For a pure function of a text and more, whose result nobody changes."""

    @wraps(function)
    def remembered(text: str, *more: Hashable) -> Any:
        if (results := _results.get()) is None:
            return function(text, *more)
        if (key := (function, text, more)) not in results:
            results.characters += len(text) + 100
            if results.characters > _MOST_CHARACTERS:
                results.clear()
                results.characters = 0
            results[key] = function(text, *more)
        return results[key]

    return cast(Function, remembered)
