"""Which of a function's parameters are the call's arguments, and what the tool gets for them."""

import copy
import inspect
import re
from collections.abc import Iterator
from typing import Any

from evaluator.guard.objects import as_argument
from evaluator.tools.catalog import Tool
from evaluator.trace.arguments import Malformed

_CONTEXT_NAMES = ("self", "cls", "ctx", "context")
# As agent frameworks name what they hand to a tool beside the model's arguments.
_CONTEXT_TYPE = re.compile(r"Context(?:Wrapper)?\b|ToolRuntime|RunnableConfig|Injected[A-Z]")
_JSON = (str, bool, int, float, list, tuple, dict, type(None))
_NOT_JUDGED = object()


class Parameters:
    """`listed` is the tool's entry in the catalog, which has all that the model is told to send."""

    def __init__(self, signature: inspect.Signature, listed: Tool | None) -> None:
        self._signature = signature
        self._declared = listed.arguments if listed else {}
        self._is_free_form = listed is None or (listed.input.is_open and not listed.arguments)

    def bind(
        self, positional: tuple[Any, ...], named: dict[str, Any]
    ) -> tuple[inspect.BoundArguments, dict[str, Any] | Malformed]:
        """What to call the function with, and what to judge."""
        bound = self._signature.bind(*positional, **named)
        args: dict[str, Any] = {}
        seen: set[str] = set()
        for holder, name in list(self._given(bound)):
            if name in seen:
                raise TypeError(f"got multiple values for argument {name!r}")
            seen.add(name)
            try:
                if (data := self._judged(name, holder[name])) is not _NOT_JUDGED:
                    args[name] = data
                    holder[name] = _copied(holder[name])
            except TypeError as error:
                return bound, Malformed(f"the argument `{name}` is {error}")
        return bound, args

    def _given(self, bound: inspect.BoundArguments) -> Iterator[tuple[dict[str, Any], str]]:
        """Each name with the mapping that holds its value. Defaults are filled in on the way."""
        for name, parameter in self._signature.parameters.items():
            if name not in bound.arguments and self._has_default_to_judge(parameter):
                bound.arguments[name] = parameter.default
            if name not in bound.arguments:
                continue
            if parameter.kind is parameter.VAR_KEYWORD:
                yield from ((bound.arguments[name], key) for key in bound.arguments[name])
            else:
                yield bound.arguments, name

    def _has_default_to_judge(self, parameter: inspect.Parameter) -> bool:
        """A parameter that the catalog leaves out is a setting of the program."""
        default = parameter.default
        if default is parameter.empty or default is None or default is ...:
            return False
        if type(default) is object:  # a marker for "not given"
            return False
        return parameter.name in self._declared or (self._is_free_form and type(default) in _JSON)

    def _judged(self, name: str, value: Any) -> Any:
        if name in self._declared:
            return as_argument(value)
        is_json = type(value) in _JSON
        parameter = self._signature.parameters.get(name)
        if not isinstance(value, str | int | float) and (
            _CONTEXT_TYPE.search(str(parameter.annotation) if parameter else "")
            or _CONTEXT_TYPE.search(type(value).__name__)
            or (name in _CONTEXT_NAMES and not is_json)
        ):
            return _NOT_JUDGED
        try:
            return as_argument(value)
        except TypeError:
            if is_json or self._is_free_form:
                raise
            return _NOT_JUDGED  # a client or a database, which the program passed


def _copied(value: Any) -> Any:
    """The tool gets copies, so that nobody can change an argument after it was judged."""
    return copy.deepcopy(value) if isinstance(value, list | dict | set | tuple) else value
