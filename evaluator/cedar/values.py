"""Cedar's values at run time.

Bool, Long and String are `bool`, `int` and `str`, a record is a `dict` and a set is a `frozenset`.
Python's `True` equals 1 and its dicts have no hash, so inside a set those two kinds are wrapped.
`make_set` and `set_items` wrap and unwrap; a frozenset of any other kinds is already a valid set.
"""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple, TypeAlias

from evaluator.base.text import shorten

LONG_MIN = -(2**63)
LONG_MAX = 2**63 - 1


class EvaluationError(Exception):
    """An expression has no value, so Cedar skips its rule."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class EntityUid(NamedTuple):
    type: str
    id: str

    def __str__(self) -> str:
        return f"{self.type}::{quote(self.id)}"


class Extension:
    """A value of an extension type. It equals only its own kind, and its `str` is Cedar text."""

    __slots__: tuple[str, ...] = ()

    def _parts(self) -> tuple[int, ...]:
        return tuple([getattr(self, name) for name in self.__slots__])

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other._parts() == self._parts()

    def __hash__(self) -> int:
        return hash(self._parts())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map(str, self._parts()))})"


class Decimal(Extension):
    __slots__ = ("units",)

    def __init__(self, units: int) -> None:
        self.units = units  # ten-thousandths

    def __str__(self) -> str:
        whole, fraction = divmod(abs(self.units), 10_000)
        sign = "-" if self.units < 0 else ""
        return f'decimal("{sign}{whole}.{f"{fraction:04}".rstrip("0") or "0"}")'


class IpAddr(Extension):
    """An address with a prefix length. The host bits are kept, and count in equality."""

    __slots__ = ("width", "address", "prefix")  # noqa: RUF023 (the order of the arguments)

    def __init__(self, width: int, address: int, prefix: int) -> None:
        self.width = width  # 32 or 128 bits
        self.address = address
        self.prefix = prefix

    def __str__(self) -> str:
        from ipaddress import IPv4Address, IPv6Address

        text = str(IPv4Address(self.address) if self.width == 32 else IPv6Address(self.address))
        if self.width == 128 and self.address >> 32 == 0xFFFF:
            # Newer Pythons write these with dots, which Cedar refuses.
            text = f"::ffff:{self.address >> 16 & 0xFFFF:x}:{self.address & 0xFFFF:x}"
        return f'ip("{text}")' if self.prefix == self.width else f'ip("{text}/{self.prefix}")'


class Duration(Extension):
    __slots__ = ("milliseconds",)

    def __init__(self, milliseconds: int) -> None:
        self.milliseconds = milliseconds

    def __str__(self) -> str:
        rest, text = abs(self.milliseconds), ""
        for unit, size in MILLISECONDS.items():
            count, rest = divmod(rest, size)
            text += f"{count}{unit}" if count else ""
        return f'duration("{"-" if self.milliseconds < 0 else ""}{text or "0ms"}")'


class Datetime(Extension):
    __slots__ = ("milliseconds",)

    def __init__(self, milliseconds: int) -> None:
        self.milliseconds = milliseconds  # since 1970 began, in UTC

    def __str__(self) -> str:
        from datetime import datetime, timedelta

        try:
            moment = datetime(1970, 1, 1) + timedelta(milliseconds=self.milliseconds)
        except OverflowError:
            return f'datetime("1970-01-01").offset({Duration(self.milliseconds)})'
        text = moment.isoformat(timespec="milliseconds").removesuffix(".000") + "Z"
        return f'datetime("{text.removesuffix("T00:00:00Z")}")'


MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1}

Record: TypeAlias = dict[str, Any]
Value: TypeAlias = bool | int | str | EntityUid | Extension | frozenset[Any] | Record

TYPE_NAMES: dict[type, str] = {
    bool: "Bool",
    int: "Long",
    str: "String",
    EntityUid: "entity",
    frozenset: "set",
    dict: "record",
    Decimal: "decimal",
    IpAddr: "ipaddr",
    Datetime: "datetime",
    Duration: "duration",
}


class _Wrapped(NamedTuple):
    """A Bool or a record as a member of a set."""

    kind: type
    content: Any


_WRAPPED_BOOLS = (_Wrapped(bool, False), _Wrapped(bool, True))


def member(value: Any) -> Hashable:
    """The value as a set holds it. Two members are equal in Python just when they are in Cedar."""
    if type(value) is bool:
        return _WRAPPED_BOOLS[value]
    if isinstance(value, dict):
        return _Wrapped(dict, frozenset([(name, member(item)) for name, item in value.items()]))
    return value  # type: ignore[no-any-return]


def _unwrapped(item: Any) -> Any:
    if type(item) is not _Wrapped:
        return item
    if item.kind is bool:
        return item.content
    return {name: _unwrapped(inner) for name, inner in item.content}


def make_set(items: Iterable[Value]) -> frozenset[Any]:
    return frozenset(map(member, items))


def set_items(items: frozenset[Any]) -> list[Value]:
    """The values in a set, in no particular order."""
    return [_unwrapped(item) for item in items]


def equal(left: Value, right: Value) -> bool:
    """Cedar's `==`."""
    return member(left) == member(right)


def type_error(expected: str, value: Value) -> EvaluationError:
    found = TYPE_NAMES.get(type(value), "record" if isinstance(value, dict) else "value")
    shown = "" if isinstance(value, dict) else f" {shorten(format_value(value), 60)}"
    return EvaluationError(f"expected {expected}, got the {found}{shown}")


def format_value(value: Value) -> str:
    """Cedar text that evaluates to the value. Equal values give the same text."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return quote(value)
    if isinstance(value, frozenset):
        numbers = sorted(item for item in value if type(item) is int)
        others = sorted(format_value(_unwrapped(item)) for item in value if type(item) is not int)
        return f"[{', '.join([*map(str, numbers), *others])}]"
    if isinstance(value, dict):
        fields = [f"{quote(name)}: {format_value(value[name])}" for name in sorted(value)]
        return f"{{{', '.join(fields)}}}"
    return str(value)


_ESCAPES = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t", "\0": "\\0"}


def quote(text: str) -> str:
    """A Cedar string literal, in which invisible characters show as escapes."""
    if text.isprintable():
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    escaped = (_ESCAPES.get(c) or (c if c.isprintable() else f"\\u{{{ord(c):x}}}") for c in text)
    return f'"{"".join(escaped)}"'
