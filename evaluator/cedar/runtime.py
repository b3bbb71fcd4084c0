"""The functions that compiled policies call where a type is not known until the request comes."""

from typing import TYPE_CHECKING, Any, NoReturn

from evaluator.base.text import counted, shorten
from evaluator.cedar.answer import RuleError
from evaluator.cedar.extensions import SIGNATURES
from evaluator.cedar.values import (
    TYPE_NAMES,
    Datetime,
    Duration,
    EntityUid,
    EvaluationError,
    Record,
    Value,
    quote,
    type_error,
)

if TYPE_CHECKING:
    from evaluator.cedar.entities import Entities

__all__ = [
    "as_bool",
    "as_entity",
    "as_long",
    "as_set",
    "as_string",
    "as_type",
    "attribute",
    "call_extension",
    "difference",
    "get_tag",
    "has",
    "has_tag",
    "is_in",
    "like",
    "lookup",
    "missing",
    "skipped",
]


def as_bool(value: Value) -> bool:
    if type(value) is bool:
        return value
    raise type_error("a Bool", value)


def as_long(value: Value) -> int:
    if type(value) is int:
        return value
    raise type_error("a Long", value)


def as_string(value: Value) -> str:
    if type(value) is str:
        return value
    raise type_error("a String", value)


def as_set(value: Value) -> frozenset[Any]:
    if type(value) is frozenset:
        return value
    raise type_error("a set", value)


def as_entity(value: Value) -> EntityUid:
    if type(value) is EntityUid:
        return value
    raise type_error("an entity", value)


def as_type(value: Value, kind: type) -> Any:
    if type(value) is kind:
        return value
    name = TYPE_NAMES[kind]
    raise type_error(f"an {name}" if name[0] in "ei" else f"a {name}", value)


def difference(left: Value, right: Value) -> int:
    """Negative, zero or positive, for two values that `<` can compare."""
    if type(left) is int or type(right) is int:
        return as_long(left) - as_long(right)
    if isinstance(left, (Datetime, Duration)):
        return int(left.milliseconds - as_type(right, type(left)).milliseconds)
    raise type_error("a Long, a datetime or a duration", left)


def attribute(target: Value, name: str, entities: "Entities") -> Any:
    if type(target) is EntityUid:
        data = entities._get(target)
        if data is None:
            raise EvaluationError(f"the entity {target} does not exist")
        if name in data.attributes:
            return data.attributes[name]
        raise EvaluationError(f"{target} has no attribute `{shorten(name, 60)}`")
    if not isinstance(target, dict):
        raise type_error(f"a record or an entity before `.{shorten(name, 60)}`", target)
    if name not in target:
        raise EvaluationError(f"the record has no attribute `{shorten(name, 60)}`")
    return target[name]


def lookup(context: Record, path: tuple[str, ...], entities: "Entities") -> Any:
    """`context.a.b`"""
    value: Any = context
    rest = iter(path)
    try:
        for name in rest:
            value = value[name] if isinstance(value, dict) else attribute(value, name, entities)
    except KeyError as error:
        # A lazy context may fail for a reason of its own, which is not the rule's error.
        if error.args != (name,) or not isinstance(value, dict):
            raise
        missing(path[: len(path) - len(list(rest))])
    return value


def missing(path: tuple[str, ...]) -> NoReturn:
    owner = shorten(".".join(("context", *path[:-1])), 80)
    raise EvaluationError(f"`{owner}` has no attribute `{shorten(path[-1], 60)}`") from None


def has(target: Value, path: tuple[str, ...], entities: "Entities") -> bool:
    for position, name in enumerate(path, 1):
        if type(target) is EntityUid:
            data = entities._get(target)
            target = data.attributes if data else {}
        elif not isinstance(target, dict):
            raise type_error("a record or an entity before `has`", target)
        if name not in target:
            return False
        # The last one is only tested: a lazy record need not compute it.
        if position < len(path):
            target = target[name]
    return True


def has_tag(uid: EntityUid, name: str, entities: "Entities") -> bool:
    data = entities._get(uid)
    return data is not None and name in data.tags


def get_tag(uid: EntityUid, name: str, entities: "Entities") -> Any:
    data = entities._get(uid)
    if data is None:
        raise EvaluationError(f"the entity {uid} does not exist")
    if name not in data.tags:
        raise EvaluationError(f"{uid} has no tag {quote(shorten(name, 60))}")
    return data.tags[name]


def is_in(uid: EntityUid, within: Value, entities: "Entities") -> bool:
    if type(within) is EntityUid:
        return uid == within or within in entities._ancestors_of(uid)
    if type(within) is not frozenset:
        raise type_error("an entity or a set of entities after `in`", within)
    for item in within:
        if type(item) is not EntityUid:
            raise type_error("only entities in the set after `in`", within)
    return uid in within or not within.isdisjoint(entities._ancestors_of(uid))


def like(text: str, first: str, middle: tuple[str, ...], last: str) -> bool:
    """Taking the earliest match of each piece in turn is exact, and never backtracks."""
    position, end = len(first), len(text) - len(last)
    if position > end or not text.startswith(first) or not text.endswith(last):
        return False
    for piece in middle:
        position = text.find(piece, position, end)
        if position < 0:
            return False
        position += len(piece)
    return True


def call_extension(name: str, *args: Value) -> Value:
    parameters, _, apply = SIGNATURES[name]
    if len(args) != len(parameters):
        expected = counted(len(parameters), "value")
        raise EvaluationError(f"`{name}` works on {expected}, and was given {len(args)}")
    result: Value = apply(*map(as_type, args, parameters))
    return result


def skipped(rule: str, error: EvaluationError) -> tuple[RuleError]:
    return (RuleError(rule, error.message),)
