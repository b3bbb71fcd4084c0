"""The tool catalog: each tool's arguments, with their JSON Schemas read as Cedar types."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from evaluator.base.documents import Node

RESPOND = "respond"

_DEPTH = 12
_SCHEMAS_PER_TOOL = 5000  # `$ref`s can multiply a small schema into an enormous one

Kind = Literal["String", "Long", "Bool", "decimal", "Set", "Record"]
_SCALARS: dict[str, Kind] = {
    "string": "String",
    "integer": "Long",
    "boolean": "Bool",
    "number": "decimal",
}
_JSON_TYPES = {str: "string", int: "integer", bool: "boolean", float: "number", type(None): "null"}


class Shape(NamedTuple):
    """A Cedar type."""

    kind: Kind
    element: "Shape | None" = None
    fields: "Mapping[str, Field]" = {}  # noqa: RUF012 (never changed)
    is_open: bool = False  # the schema welcomes further keys


class Field(NamedTuple):
    shape: Shape | None  # None if it is free-form, and so left out of `context.input`
    required: bool
    # What it holds, if it is a map, or a list that is free-form because of one.
    items: "Field | None" = None


class Tool(NamedTuple):
    name: str
    input: Shape
    output_fields: frozenset[str] | None = None  # if the catalog has an output schema
    output: Shape | None = None

    @property
    def arguments(self) -> Mapping[str, Field]:
        return self.input.fields


ANSWER = Tool(RESPOND, Shape("Record", fields={"text": Field(Shape("String"), required=True)}))


def type_text(shape: Shape | None) -> str:
    if shape is None:
        return "any"
    if shape.element:
        return f"Set<{type_text(shape.element)}>"
    return f"{{{', '.join(argument_texts(shape))}}}" if shape.kind == "Record" else shape.kind


def argument_texts(shape: Shape) -> Iterator[str]:
    for name, field in sorted(shape.fields.items()):
        yield f"{name}{'' if field.required else '?'}: {type_text(field.shape)}"
    if shape.is_open:
        yield "any others"


def read_catalog(document: Node) -> dict[str, Tool]:
    """The tools of an MCP `tools/list` result."""
    document.require("tools", list)
    document.check_format()
    tools: dict[str, Tool] = {}
    for entry in document.child("tools").items():
        name = entry.require("name", str)
        entry = entry.about(f"tool `{name}`")
        if not name or not _is_unicode(name):
            raise entry.child("name").error("the name is empty or is not valid text")
        if name in tools:
            raise entry.child("name").error("the catalog already has a tool of this name")
        if name == RESPOND:
            raise entry.child("name").error("this is the name of the built-in final answer")
        schema = entry.require("inputSchema", dict)
        entry.child("inputSchema").optional("properties", dict)
        output = entry.optional("outputSchema", dict)
        tools[name] = Tool(
            name,
            read_record(schema),
            frozenset(_property_names(output)) or None,
            (output and read_record(output)) or None,
        )
    return tools


def read_record(schema: dict[str, Any]) -> Shape:
    return _SchemaReader(schema).arguments()


def alternatives(root: dict[str, Any], schema: Any) -> list[dict[str, Any]]:
    """What a part of the schema `root` allows, each of one type and without `$ref`."""
    return list(_SchemaReader(root).options(schema, 0))


class _SchemaReader:
    def __init__(self, root: dict[str, Any], is_in_map: bool = False) -> None:
        self.root = root
        self.budget = _SCHEMAS_PER_TOOL
        # With a budget of its own, so that a large map cannot cost later fields their types.
        self.of_maps: _SchemaReader = self if is_in_map else _SchemaReader(root, is_in_map=True)

    def arguments(self) -> Shape:
        """If the top level offers alternatives, an argument is required where all require it."""
        records = [self.record(option, 0) for option in self.options(self.root, 0)]
        if len(records) == 1:
            return records[0]
        fields: dict[str, Field] = {}
        for name in dict.fromkeys(name for record in records for name in record.fields):
            found = [record.fields[name] for record in records if name in record.fields]
            fields[name] = Field(
                _common([field.shape for field in found]),
                len(found) == len(records) and all(field.required for field in found),
                found[0].items if len(found) == 1 else None,
            )
        return Shape("Record", fields=fields, is_open=any(record.is_open for record in records))

    def field(self, schema: Any, required: bool, depth: int) -> Field:
        options = list(self.options(schema, depth))
        real = [option for option in options if option.get("type") != "null"]
        found = [self.shape(option, depth) for option in real]
        shape = _common([each.shape for each in found])
        nullable = len(real) < len(options) or any(o.get("nullable") is True for o in real)
        return Field(shape, required and not nullable, found[0].items if len(found) == 1 else None)

    def shape(self, schema: dict[str, Any], depth: int) -> Field:
        kind = schema.get("type")
        if kind == "array":
            element = self.field(schema.get("items"), True, depth + 1)
            if element.shape:
                return Field(Shape("Set", element.shape), True)
            return Field(None, True, element if element.items else None)
        if kind in ("object", None):
            record = self.record(schema, depth)
            if record.fields or not (values := _member(schema, "additionalProperties", dict)):
                return Field(record if record.fields else None, True)
            element = self.of_maps.field(values, True, depth + 1)
            return Field(None, True, element if element.shape or element.items else None)
        is_scalar = isinstance(kind, str) and kind in _SCALARS
        return Field(Shape(_SCALARS[kind]) if is_scalar else None, True)

    def record(self, schema: dict[str, Any], depth: int) -> Shape:
        required = _member(schema, "required", list)
        fields = {
            name: self.field(inner, name in required, depth + 1)
            for name, inner in _member(schema, "properties", dict).items()
            if _is_unicode(name)
        }
        is_open = schema.get("additionalProperties", False) is not False
        return Shape("Record", fields=fields, is_open=is_open)

    def options(self, schema: Any, depth: int) -> Iterator[dict[str, Any]]:
        """The alternatives that a schema allows, each of one type and without `$ref`."""
        self.budget -= 1
        if not isinstance(schema, dict) or depth > _DEPTH or self.budget < 0:
            yield {}
            return
        for key in ("$ref", "allOf", "anyOf", "oneOf"):
            if key in schema:
                rest = {name: value for name, value in schema.items() if name != key}
                for option in self.expand(key, schema, rest):
                    yield from self.options(option, depth + 1)
                return
        kinds = schema.get("type")
        if kinds is None and ("enum" in schema or "const" in schema):
            choices = _member(schema, "enum", list) or [schema.get("const")]
            kinds = list(dict.fromkeys(_JSON_TYPES.get(type(choice)) for choice in choices))
        for kind in kinds if isinstance(kinds, list) and kinds else [kinds]:
            yield schema | {"type": kind}

    def expand(self, key: str, schema: dict[str, Any], rest: dict[str, Any]) -> list[Any]:
        if key == "$ref":
            return [_merged(referenced(self.root, schema), rest)]
        parts = _member(schema, key, list)
        if key != "allOf":
            return [_merged(rest, part) for part in parts] or [rest]
        for part in parts:
            is_reference = isinstance(part, dict) and "$ref" in part
            rest = _merged(rest, referenced(self.root, part) if is_reference else part)
        return [rest]


def referenced(root: Mapping[str, Any], schema: Mapping[str, Any]) -> Any:
    """What a `$ref` points at. Only references inside the tool's own schema are followed."""
    first, *path = str(schema["$ref"]).split("/")
    found: Any = root if first == "#" else None
    for part in path:
        key = part.replace("~1", "/").replace("~0", "~")
        found = found.get(key) if isinstance(found, dict) else None
    return found


def _merged(first: Any, second: Any) -> dict[str, Any]:
    first, second = (part if isinstance(part, dict) else {} for part in (first, second))
    merged: dict[str, Any] = first | second
    merged["properties"] = _member(first, "properties", dict) | _member(second, "properties", dict)
    merged["required"] = _member(first, "required", list) + _member(second, "required", list)
    return merged


def _member(schema: dict[str, Any], key: str, kind: type) -> Any:
    return schema[key] if isinstance(schema.get(key), kind) else kind()


def _common(shapes: list[Shape | None]) -> Shape | None:
    if shapes and all(shape == shapes[0] for shape in shapes):
        return shapes[0]
    if shapes and all(shape and shape.kind in ("Long", "decimal") for shape in shapes):
        return Shape("decimal")
    return None


def _property_names(schema: Any) -> Iterator[str]:
    if isinstance(schema, dict):
        yield from _member(schema, "properties", dict)
    if isinstance(schema, dict | list):
        for inner in schema.values() if isinstance(schema, dict) else schema:
            yield from _property_names(inner)


def _is_unicode(name: str) -> bool:
    return not any("\ud800" <= character <= "\udfff" for character in name)
