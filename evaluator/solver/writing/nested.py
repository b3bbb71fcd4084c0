"""Put into a call's arguments or output what a tracker is to find inside its lists and maps."""

from collections.abc import Sequence
from typing import Any

from evaluator.cedar.values import Decimal
from evaluator.solver.entities import NESTED
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.solver.writing.samples import as_json
from evaluator.tools.catalog import Field, Shape, Tool
from evaluator.tools.nesting import element_of, fields_along, innermost
from evaluator.tools.paths import Path

_SAMPLES = {"String": "other", "Long": 1, "decimal": 1, "Bool": False}


def with_nested(
    data: dict[str, Any], tool: Tool | None, root: str, constraints: ExampleConstraints
) -> dict[str, Any]:
    """`root` is `input` or `output`. Only a list that is kept whole gets more than one item."""
    needed: dict[Path, Any] = {}
    for term, value in constraints.named(NESTED).items():
        match term.data:
            case (_, path, _, _, (), role) if path[0] == root:
                if role in ("value", "sum"):
                    needed[path] = value
                elif role == "readable" and value:
                    needed.setdefault(path, None)
    for path, value in sorted(needed.items(), key=lambda each: isinstance(each[1], frozenset)):
        fields = list(fields_along(tool, path))
        if len(fields) == len(path) and (leaf := innermost(fields[-1]).shape):
            values = sorted(value) if isinstance(value, frozenset) else [value]
            data = _with(data, fields, path[1:], [_as_given(each, leaf) for each in values])
    return data


def _as_given(value: Any, leaf: Shape) -> Any:
    if value is None or leaf.kind == "Record":
        return _sample(leaf)
    return as_json(Decimal(value), leaf) if leaf.kind == "decimal" else value


def _with(given: Any, fields: Sequence[Field], names: Path, values: list[Any]) -> Any:
    field, *rest = fields
    if inner := element_of(field):
        is_last = not any(map(element_of, (inner, *rest)))
        first = next(iter(given.values() if isinstance(given, dict) else given or ()), None)
        groups = [[value] for value in values] if is_last else [values]
        items = [_with(first, [inner, *rest], names, group) for group in groups]
        return items if field.shape else {str(n): item for n, item in enumerate(items, 1)}
    if not names:
        return values[0]
    record = _sample(field.shape) | (given if isinstance(given, dict) else {})
    return record | {names[0]: _with(record.get(names[0]), rest, names[1:], values)}


def _sample(shape: Shape | None) -> Any:
    if shape and shape.kind != "Record":
        return _SAMPLES.get(shape.kind, [])
    fields = shape.fields.items() if shape else ()
    return {name: _sample(field.shape) for name, field in fields if field.required}
