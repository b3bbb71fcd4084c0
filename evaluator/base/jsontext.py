"""Strict JSON: no duplicate keys, bounded nesting, and errors that name the place."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from evaluator.base import limits
from evaluator.base.errors import InputError, Place, Source
from evaluator.base.files import check_decoded

TOO_DEEP = f"lists and mappings are nested deeper than the limit of {limits.NESTING}"
_LONG_TEXT = 100_000
_STRING = r'(?s)"(?>[^"\\]++|\\.)*+"?'


class _DuplicateKeyError(Exception):
    pass


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise _DuplicateKeyError(key)
            seen.add(key)
    return mapping


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys)


def parse_json(text: str, path: str = "<json>") -> Any:
    """NaN and the infinities are read, so that a call which holds one can be denied."""
    most = limits.JSON_CONTAINERS
    if has_too_many_containers(text):
        raise InputError(
            f"there are more lists and mappings than the limit of {most:,}", Place(path)
        )
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        message = f"invalid JSON: {error.msg.removesuffix(' at')}"
        hint = "use straight quotes" if text[error.pos : error.pos + 1] in set("“”‘’") else None
        raise InputError(message, Source(path, text).place(error.pos), hint) from error
    except _DuplicateKeyError as error:
        hint = "programs differ on which of the two counts, so keep one"
        raise InputError(
            f"the key `{error}` stands twice in one object", Place(path), hint
        ) from error
    except RecursionError as error:
        raise InputError(TOO_DEEP, Place(path)) from error
    except ValueError as error:
        raise InputError("a number has too many digits", Place(path)) from error
    if _may_be_too_deep(text) and is_too_deep(value):
        raise InputError(TOO_DEEP, Place(path))
    return value


def has_too_many_containers(text: str) -> bool:
    most = limits.JSON_CONTAINERS
    return (
        len(text) > most and _brackets(text) > most and _brackets(re.sub(_STRING, "", text)) > most
    )


def _may_be_too_deep(text: str) -> bool:
    """A long text nearly always has enough brackets, so they are not worth counting."""
    return len(text) > _LONG_TEXT or _brackets(text) > limits.NESTING


def _brackets(text: str) -> int:
    return text.count("[") + text.count("{")


def parse_json_line(line: str, path: str, number: int) -> Any:
    """One line from `read_lines`."""
    if not line.isascii():
        check_decoded(line, Place(path, number))
    try:
        return parse_json(line, path)
    except InputError:
        pass  # only an error's place needs the line end gone, and a long line is slow to copy
    try:
        return parse_json(line.rstrip("\n"), path)
    except InputError as error:
        place = (error.place or Place(path))._replace(line=number)
        raise InputError(error.message, place, error.hint) from error


def json_at(line: str, start: int) -> tuple[Any, int]:
    """The value that starts there, and its end.

    Raises a bare ValueError for whatever `parse_json` might refuse in an object that holds it.
    """
    try:
        value, end = _DECODER.raw_decode(line, start)
    except (RecursionError, _DuplicateKeyError) as error:
        raise ValueError from error
    is_long = type(value) is not str and end - start >= 2 * limits.NESTING
    if is_long and _brackets(line[start:end]) >= limits.NESTING:
        raise ValueError
    return value, end


def is_too_deep(value: object) -> bool:
    level = [value] if isinstance(value, (dict, list, tuple)) else []
    for _ in range(limits.NESTING):
        if not level:
            return False
        # Keyed by identity, so that shared and circular parts cannot multiply the work.
        inner = {
            id(item): item
            for container in level
            for item in (container.values() if isinstance(container, dict) else container)
            if isinstance(item, (dict, list, tuple))
        }
        level = list(inner.values())
    return bool(level)


def strings_in(value: Any, fields: Callable[[dict[str, Any]], Iterable[Any]]) -> Iterator[str]:
    """At any depth. `fields` gives the values of an object that are looked into."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in fields(value) if isinstance(value, dict) else value:
            yield from strings_in(item, fields)
