"""JSON that holds a model's calls, of which one may be malformed without spoiling the rest."""

import json
from typing import Any

from evaluator.base import limits
from evaluator.base.errors import InputError
from evaluator.base.jsontext import parse_json

_ARGUMENT_KEYS = ("args", "arguments", "input")


def parse_with_calls(text: str, path: str) -> Any:
    """Strict JSON, except that a call's arguments with a repeated key come back as their text."""
    try:
        return parse_json(text, path)
    except InputError as error:
        if error.place and error.place.line:
            raise
        try:
            return _resolve(json.loads(text, object_pairs_hook=_Pairs), limits.NESTING)
        except (ValueError, RecursionError):
            raise error from None


class _Pairs(list[tuple[str, Any]]):
    """A JSON object as it was written."""


def _resolve(value: Any, depth: int, in_arguments: bool = False) -> Any:
    if not isinstance(value, list):
        return value
    if not depth:
        raise RecursionError
    if not isinstance(value, _Pairs):
        return [_resolve(item, depth - 1, in_arguments) for item in value]
    resolved = {}
    for key, item in value:
        if key in resolved:
            raise ValueError(key)
        opens = not in_arguments and key in _ARGUMENT_KEYS and isinstance(item, _Pairs)
        try:
            resolved[key] = _resolve(item, depth - 1, in_arguments or opens)
        except ValueError:
            if not opens:
                raise
            resolved[key] = _written(item)
    return resolved


def _written(value: Any) -> str:
    if isinstance(value, _Pairs):
        return "{" + ", ".join(f"{json.dumps(k)}: {_written(item)}" for k, item in value) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_written, value)) + "]"
    return json.dumps(value)
