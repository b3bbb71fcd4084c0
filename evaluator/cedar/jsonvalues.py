"""Read requests, values and entity references from Cedar's JSON."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from evaluator.base import limits
from evaluator.base.errors import InputError, did_you_mean
from evaluator.base.jsontext import TOO_DEEP
from evaluator.base.text import shorten
from evaluator.cedar.extensions import FUNCTIONS, SIGNATURES
from evaluator.cedar.runtime import call_extension
from evaluator.cedar.strings import SyntaxFault, is_name, is_type_name, read_string
from evaluator.cedar.values import (
    LONG_MAX,
    LONG_MIN,
    EntityUid,
    EvaluationError,
    Record,
    Value,
    make_set,
    quote,
)

ESCAPES = frozenset(["__entity", "__extn", "__expr"])

_text = str.__str__  # a plain `str`, also from a subclass such as an enum's member
_UID_HINT = 'write it as {"type": "User", "id": "alice"}'


class JsonFault(Exception):  # noqa: N818
    """Bad JSON. Its path is filled in on the way out, so good JSON pays nothing for it."""

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint
        self.path = ""

    def under(self, key: str | int) -> "JsonFault":
        if isinstance(key, int):
            self.path = f"[{key}]{self.path}"
        else:
            key = shorten(key, 60)
            self.path = (f".{key}" if is_name(key) else f"[{quote(key)}]") + self.path
        return self

    def at(self, root: str) -> InputError:
        return InputError(f"{shorten(root + self.path, 200)}: {self.message}", hint=self.hint)


def read_request_uid(request: Mapping[str, Any], name: str) -> EntityUid:
    """The principal, action or resource, which may also be written `Type::"id"`."""
    data = request.get(name)
    try:
        return _parse_uid(data) if isinstance(data, str) else read_uid(data)
    except JsonFault as fault:
        if name not in request:
            raise InputError(f"request: `{name}` is missing", hint=_UID_HINT) from None
        raise fault.under(name).at("request") from None


def read_context(request: Mapping[str, Any]) -> Record:
    data = request.get("context")
    if data is None:
        # Without their context the forbids would fail to evaluate, and so be skipped.
        for key in request.keys() - {"principal", "action", "resource", "context"}:
            if hint := did_you_mean(str(key), ["context"]):
                raise InputError(f"request: unknown field `{shorten(str(key), 60)}`", hint=hint)
        return {}
    try:
        if isinstance(data, dict) and len(data) == 1 and _read_escape(data, 0) is not None:
            raise JsonFault("expected a record")
        return read_record(data)
    except JsonFault as fault:
        raise fault.at("request.context") from None


def read_uid(data: object) -> EntityUid:
    """`{"type": …, "id": …}`, bare or under `__entity`."""
    if isinstance(data, dict) and "__entity" in data and "type" not in data:
        data = data["__entity"]
    if not isinstance(data, dict) or not _is_uid(data):
        raise JsonFault("expected an entity's type and id, both strings", _UID_HINT)
    return tuple.__new__(EntityUid, (_type_name(data["type"]), _text(data["id"])))


def _parse_uid(text: str) -> EntityUid:
    match = re.fullmatch(r"""([^"]*)::("[^"\\]*+(?>\\.[^"\\]*+)*+")""", text)
    if not match:
        raise JsonFault(f"{quote(shorten(text, 60))} is not an entity", _UID_HINT)
    try:
        return EntityUid(_type_name(match[1]), read_string(match[2], 0))
    except SyntaxFault as fault:
        raise JsonFault(fault.message, fault.hint) from None


@lru_cache(maxsize=256)
def _type_name(text: str) -> str:
    if not is_type_name(text):
        raise JsonFault(f"{quote(shorten(text, 60))} is not a valid entity type")
    return _text(text)


def _is_uid(data: dict[Any, Any]) -> bool:
    return isinstance(data.get("type"), str) and isinstance(data.get("id"), str)


def read_record(data: object, depth: int = 0) -> Record:
    if not isinstance(data, dict):
        raise JsonFault("expected an object")
    record: Record = {}
    for name, item in data.items():
        if type(name) is not str:
            if not isinstance(name, str):
                raise JsonFault(f"a key must be a string, not {type(name).__name__}")
            name = _text(name)
        kind = type(item)
        if kind is str or kind is bool or (kind is int and LONG_MIN <= item <= LONG_MAX):
            record[name] = item
            continue
        try:
            record[name] = read_value(item, depth + 1)
        except JsonFault as fault:
            raise fault.under(name) from None
    return record


def read_value(data: object, depth: int = 0) -> Value:
    if depth >= limits.NESTING and isinstance(data, (list, tuple, dict)):
        raise JsonFault(TOO_DEEP)
    if isinstance(data, (list, tuple)):
        return _read_set(data, depth)
    if isinstance(data, dict):
        escaped = _read_escape(data, depth) if len(data) == 1 else None
        return read_record(data, depth) if escaped is None else escaped
    if isinstance(data, str):
        return _text(data)
    if isinstance(data, bool):
        return data
    if isinstance(data, int):
        if not LONG_MIN <= data <= LONG_MAX:
            raise JsonFault("the number does not fit in a Long, which has 64 bits")
        return int(data)
    if isinstance(data, float):
        hint = 'write a decimal as {"__extn": {"fn": "decimal", "arg": "0.5"}}'
        raise JsonFault("Cedar has no floating-point numbers", hint)
    if data is None:
        raise JsonFault("Cedar has no null", "leave the attribute out")
    raise JsonFault(f"a Python {type(data).__name__} is not a JSON value")


def _read_set(data: list[Any] | tuple[Any, ...], depth: int) -> frozenset[Any]:
    for item in data:
        if type(item) is not str:
            break
    else:
        return frozenset(data)
    items: list[Value] = []
    try:
        for item in data:
            items.append(read_value(item, depth + 1))
    except JsonFault as fault:
        raise fault.under(len(items)) from None
    return make_set(items)


def _read_escape(data: dict[Any, Any], depth: int) -> Value | None:
    """An entity or an extension value. As in Cedar, what only resembles one is a record."""
    ((key, inner),) = data.items()
    if key == "__expr" and isinstance(inner, str):
        raise JsonFault("Cedar no longer reads `__expr`", "use `__entity` or `__extn`")
    if not isinstance(inner, dict):
        return None
    if key == "__entity" and _is_uid(inner):
        return read_uid(inner)
    if key != "__extn" or not isinstance(inner.get("fn"), str):
        return None
    args = [inner["arg"]] if "arg" in inner else inner.get("args")
    if not isinstance(args, (list, tuple)):
        return None
    if inner["fn"] not in SIGNATURES:
        message = f"unknown extension function {quote(shorten(inner['fn'], 60))}"
        raise JsonFault(message, did_you_mean(inner["fn"], FUNCTIONS))
    try:
        return call_extension(inner["fn"], *[read_value(arg, depth + 2) for arg in args])
    except EvaluationError as error:
        raise JsonFault(error.message) from None
