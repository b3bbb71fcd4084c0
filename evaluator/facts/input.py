"""`context.input`: a call's arguments as Cedar values, exactly or not at all."""

from collections.abc import Mapping
from typing import Any, cast

from evaluator.cedar.values import Decimal, EvaluationError, make_set
from evaluator.facts.registry import fact, shared
from evaluator.facts.types import type_of_shape
from evaluator.tools.catalog import Shape, Tool
from evaluator.tools.tables import Tables
from evaluator.trace.events import Proposal
from evaluator.trace.trace import Trace

_DECIMAL_UNITS = range(-(1 << 63), 1 << 63)
_AS_THEY_ARE = {"String": str, "Bool": bool, "Long": int}
_EXPECTED = {
    "String": "text",
    "Long": "a whole number",
    "Bool": "true or false",
    "decimal": "a number with at most four decimals",
    "Set": "a list",
    "Record": "an object",
}


class PartlyReadable(dict[str, Any]):
    """A record that has some attributes more, which it is an error to read."""

    def __init__(self) -> None:
        self.faults: dict[str, str] = {}

    def __contains__(self, name: object) -> bool:
        return name in self.faults or super().__contains__(name)

    def __missing__(self, name: str) -> Any:
        if name in self.faults:
            raise EvaluationError(self.faults[name])
        raise KeyError(name)


@shared  # a tracker reads it too
def _by_argument(call: Proposal, tables: Tables) -> Any:
    """A number that no decimal can hold fits the catalog, so it fails only its own argument."""
    tool = tables.actions.get(call.tool)
    try:
        return cedar_input(tool, call.args)
    except EvaluationError:
        if tool is None:
            raise
    found = PartlyReadable()
    for name in cedar_input(tool, zeroed(dict(call.args), tool.input)):
        try:
            found[name] = convert(
                call.args[name], cast(Shape, tool.arguments[name].shape), f"input.{name}"
            )
        except EvaluationError as error:
            found.faults[name] = error.message
    return found


def zeroed(value: Any, shape: Shape | None) -> Any:
    """With 0 for each number that the type takes for a decimal."""
    if shape and shape.element and isinstance(value, list):
        return [zeroed(item, shape.element) for item in value]
    if shape and isinstance(value, dict):
        fields = shape.fields
        return {n: zeroed(v, fields[n].shape) if n in fields else v for n, v in value.items()}
    return 0 if shape and shape.kind == "decimal" and type(value) in (int, float) else value


@fact(
    "input",
    lambda site: type_of_shape(site.tool.input),
    in_parts=lambda call, trace: _by_argument(call, trace.tables),
)
def input_of(call: Proposal, trace: Trace) -> Any:
    """The [arguments themselves](#input)"""
    return cedar_input(trace.tables.actions.get(call.tool), call.args)


def cedar_input(tool: Tool | None, args: Mapping[str, Any]) -> Any:
    if tool is None:
        raise EvaluationError("there is no `context.input` for a tool outside the catalog")
    return convert(args, tool.input, "input")


def convert(value: Any, shape: Shape, path: str, is_open: bool = False) -> Any:
    """With `is_open`, fields that the type lacks are passed over. Raises EvaluationError."""
    if _AS_THEY_ARE.get(shape.kind) is type(value):  # far quicker than `match`
        return value
    if shape.kind == "Record" and isinstance(value, dict):
        return _record(value, shape, path, is_open)
    match shape.kind, value:
        case "String", str():
            return value
        case _, bool():
            pass
        case "Long", int() | float() if value == int(value):
            return int(value)
        case "decimal", int() | float() if (units := _units(value)) is not None:
            return Decimal(units)
        case "Set", list() if shape.element:
            return make_set(convert(item, shape.element, f"{path}[…]", is_open) for item in value)
    raise EvaluationError(f"`{path}` is not {_EXPECTED[shape.kind]}, as the catalog says it is")


def _record(given: dict[str, Any], shape: Shape, path: str, is_open: bool) -> dict[str, Any]:
    for name, value in given.items():
        if name not in shape.fields and value is not None and not (is_open or shape.is_open):
            raise EvaluationError(f"`{path}.{name}` is not in the catalog")
    record = {}
    for name, field in shape.fields.items():
        if (value := given.get(name)) is None:
            if field.required:
                raise EvaluationError(f"`{path}.{name}` is missing")
        elif field.shape and _AS_THEY_ARE.get(field.shape.kind) is type(value):
            record[name] = value
        elif field.shape:
            record[name] = convert(value, field.shape, f"{path}.{name}", is_open)
    return record


def _units(number: int | float) -> int | None:
    from fractions import Fraction

    # Through its shortest spelling, so that 0.57 is 0.57 and not the float just below it.
    units = Fraction(repr(number)) * 10_000
    return units.numerator if units.denominator == 1 and units.numerator in _DECIMAL_UNITS else None
