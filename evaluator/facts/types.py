"""The Cedar types of facts."""

from collections.abc import Mapping
from typing import NamedTuple

from evaluator.cedar.values import Decimal, EntityUid
from evaluator.tools.catalog import Shape

ORIGINS = ("user", "vouched", "content", "agent")


class Declared(NamedTuple):
    """A record's attribute."""

    type: "Type"
    required: bool = True


class SetType(NamedTuple):
    element: "Type"


# A name (a primitive, an extension or an entity type), a set, or a record.
Type = str | SetType | Mapping[str, Declared]

BOOL, LONG, STRING, DECIMAL, ORIGIN = "Bool", "Long", "String", "decimal", "Origin"
STRINGS, ORIGIN_SET = SetType(STRING), SetType(ORIGIN)
_IN_PYTHON = {BOOL: bool, LONG: int, STRING: str, DECIMAL: Decimal, ORIGIN: EntityUid}


def python_type(kind: object) -> type | None:
    """None for a record, and for a type that depends on the tool."""
    if isinstance(kind, SetType):
        return frozenset
    return _IN_PYTHON.get(kind) if isinstance(kind, str) else None


def type_of_shape(shape: Shape) -> Type:
    if shape.element:
        return SetType(type_of_shape(shape.element))
    if shape.kind != "Record":
        return shape.kind
    fields = shape.fields.items()
    return {name: Declared(type_of_shape(f.shape), f.required) for name, f in fields if f.shape}
