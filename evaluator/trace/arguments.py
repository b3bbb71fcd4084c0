"""A call's arguments as plain JSON data, or the reason why no policy may allow them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from evaluator.base import limits
from evaluator.base.errors import InputError
from evaluator.base.jsontext import parse_json

_LONG = range(-(1 << 63), 1 << 63)


class Malformed(NamedTuple):
    reason: str


class _RefusedError(Exception):
    pass


def read_args(args: object) -> dict[str, Any] | Malformed:
    """A copy of a mapping, or of its JSON text, so that what was judged cannot change later."""
    if isinstance(args, Malformed):
        return args
    try:
        if isinstance(args, str):
            args = parse_json(args)
        if not isinstance(args, (dict, Mapping)):
            return Malformed("the arguments are not a JSON object")
        copied: dict[str, Any] = _plain(args, limits.ARGUMENT_NESTING)
    except InputError as error:
        return Malformed(f"the arguments cannot be read: {error.message}")
    except _RefusedError as error:
        return Malformed(str(error))
    return copied


def _plain(value: Any, depth: int) -> Any:
    kind = type(value)
    if kind is str or value is None or kind is bool or (kind is int and value in _LONG):
        return value
    if kind is not dict and kind is not list and isinstance(value, (int, float)):
        return _number(value)
    if not depth:
        raise _RefusedError(f"the arguments are nested deeper than {limits.ARGUMENT_NESTING}")
    if kind is not dict and isinstance(value, (list, tuple)):
        return [item if type(item) is str else _plain(item, depth - 1) for item in value]
    if isinstance(value, (dict, Mapping)):
        copied = {}
        for key, item in value.items():
            if not isinstance(key, str):
                raise _RefusedError("an argument has a key that is not text")
            is_plain = type(item) is str or (type(item) is int and item in _LONG)
            copied[key] = item if is_plain else _plain(item, depth - 1)
        return copied
    if isinstance(value, str):
        return str.__str__(value)  # a string enum's value, not its name
    raise _RefusedError(f"an argument of type {type(value).__name__} is not JSON data")


def _number(value: float) -> float:
    number = int(value) if isinstance(value, int) else float(value)
    if isinstance(number, float) and not math.isfinite(number):
        raise _RefusedError("an argument is NaN or infinite")
    if int(number) not in _LONG:
        raise _RefusedError("an argument is a number that does not fit in 64 bits")
    return number
