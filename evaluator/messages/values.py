"""Fields, arguments and times, in the many spellings that messages have for them."""

import json
import warnings
from ast import literal_eval
from collections.abc import Mapping
from typing import Any

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.errors import InputError
from evaluator.base.jsontext import is_too_deep, parse_json
from evaluator.base.times import parse_time

_YEAR_3000 = 32_503_680_000


def first_of(fields: Mapping[str, Any], *keys: str) -> Any:
    """The value of the first of these keys that is there, or None."""
    for key in keys:
        if key in fields:
            return fields[key]
    return None


def first_text(node: Node, *keys: str) -> str:
    """The first of these fields that is filled in, such as an id, which may be a number."""
    for key in keys:
        if (value := node.value.get(key)) is not None and value != "":
            return str(value).strip()
    return ""


def inside(value: Any, *keys: str) -> Any:
    """What stands at this path of keys, or None if anything on the way is no mapping."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def listed(node: Node, key: str) -> list[Node]:
    """The items of an optional list."""
    return node.child(key).items() if node.optional(key, list) else []


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def without(fields: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if key not in keys}


def arguments(given: object) -> Mapping[str, Any] | str:
    """A JSON object, or else the text of whatever the model sent, which no policy allows."""
    if isinstance(given, str) and not given.strip():
        return {}  # as several providers call a tool that has no arguments
    try:
        value = parse_json(given) if isinstance(given, str) else given
    except InputError:
        value = None
    # A corpus file nests the arguments a few levels deeper, and must still be readable.
    is_short = isinstance(given, str) and len(given) < limits.NESTING
    if isinstance(value, dict) and (is_short or not is_too_deep([[[[[value]]]]])):
        return value
    return given if isinstance(given, str) else json.dumps(given)


def python_literal(text: str) -> Any:
    """The value that this `repr` spells, or None."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return literal_eval(text)
        except (ValueError, SyntaxError, TypeError, OverflowError, MemoryError, RecursionError):
            return None


def seconds(given: object) -> float | None:
    """From ISO 8601 text, or seconds or milliseconds since 1970. None for anything else."""
    if isinstance(given, str):
        try:
            given = parse_time(given)
        except (ValueError, OverflowError):
            return None
    if isinstance(given, bool) or not isinstance(given, int | float):
        return None
    if _YEAR_3000 < given < 1000 * _YEAR_3000:  # as JavaScript counts
        given /= 1000
    return round(float(given), 6) if 0 < given < _YEAR_3000 else None
