"""Python objects as the JSON data or text that a model would have sent or seen.

An object is read whole or refused with TypeError. Its `repr` may leave out the part that counts.
"""

import dataclasses
import json
import math
import os
import sys
from collections import UserString
from collections.abc import Callable, Mapping, Sequence, Set, ValuesView
from datetime import date, time, timedelta
from enum import Enum
from types import SimpleNamespace
from typing import Any

Fallback = Callable[[Any], Any]

# Classes whose text is their whole value. One whose module nobody has imported has no instances.
_SPELLED_OUT = {
    "uuid": ("UUID",),
    "ipaddress": ("IPv4Address", "IPv6Address", "IPv4Network", "IPv6Network"),
    "pydantic.networks": ("AnyUrl",),
}


def as_argument(value: Any) -> Any:
    """A `Decimal` becomes the number that the model sent."""
    return _converted(value, _number)


def as_text(output: object, trust_str: bool = False) -> str:
    """`trust_str` is for a caller who shows the model this text, and not the object itself."""
    if isinstance(output, str):
        return output
    data = _converted(output, _own_text if trust_str else _exact_text)
    if isinstance(data, dict | list):
        return json.dumps(data, ensure_ascii=False)
    return "" if data is None else str(data)


def _converted(value: Any, fallback: Fallback) -> Any:
    try:
        return _data(value, fallback)
    except RecursionError:
        raise TypeError("an object that holds itself, or is nested too deeply") from None


def _data(value: Any, fallback: Fallback) -> Any:
    if isinstance(value, Enum):
        return _data(value.value, fallback)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes | bytearray | memoryview):
        return bytes(value).decode("utf-8", "replace")
    if isinstance(value, Mapping):
        mapping = {_key(key, fallback): _data(item, fallback) for key, item in value.items()}
        if len(mapping) < len(value):
            raise TypeError("a mapping with two keys that are the same as text")
        return mapping
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, timedelta | BaseException | UserString) or _is_spelled_out(value):
        return str(value)
    if isinstance(value, Sequence | Set | ValuesView):
        return [_data(item, fallback) for item in value]
    return fallback(value) if isinstance(value, type) else _record(value, fallback)


def _record(value: Any, fallback: Fallback) -> Any:
    if callable(getattr(value, "model_dump", None)):  # pydantic
        try:
            return _data(value.model_dump(), fallback)
        except TypeError:  # a field that only the model's own serializer can write
            return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) or hasattr(value, "__attrs_attrs__"):
        fields = getattr(value, "__attrs_attrs__", None) or dataclasses.fields(value)
        return {field.name: _data(getattr(value, field.name), fallback) for field in fields}
    if isinstance(value, SimpleNamespace):
        return _data(vars(value), fallback)
    for method in ("to_dict", "tolist"):  # tables and arrays
        if callable(getattr(value, method, None)):
            return _data(getattr(value, method)(), fallback)
    return fallback(value)


def _key(key: Any, fallback: Fallback) -> str:
    data = _data(key, fallback)
    return data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)


def _is_spelled_out(value: Any) -> bool:
    return any(
        _is_a(value, module, name) for module, names in _SPELLED_OUT.items() for name in names
    )


def _is_a(value: Any, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _number(value: Any) -> int | float:
    if not _is_a(value, "decimal", "Decimal"):
        raise _unreadable(value)
    number = float(value) if value.is_finite() else math.inf
    if value.is_finite() and value.as_tuple().exponent >= 0 and abs(number) < 1e19:
        return int(value)
    if math.isinf(number) or type(value)(repr(number)) != value:
        raise TypeError(f"the Decimal {value:.20}, which no JSON number holds exactly")
    return number


def _exact_text(value: Any) -> str:
    if _is_a(value, "decimal", "Decimal") or _is_a(value, "fractions", "Fraction"):
        return str(value)
    raise _unreadable(value)


def _own_text(value: Any) -> str:
    if not any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]):
        raise _unreadable(value)
    return str(value)


def _unreadable(value: Any) -> TypeError:
    return TypeError(f"an object of type {type(value).__name__}, whose content cannot be read")
