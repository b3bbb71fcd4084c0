"""The ways in which frameworks write a tool's arguments, turned into plain JSON Schema."""

import re
from collections import Counter
from typing import Any

from evaluator.base.errors import InputError
from evaluator.base.jsontext import parse_json
from evaluator.tools.catalog import referenced

Schema = dict[str, Any]

_TYPES = {
    spelling: kind
    for kind, spellings in {
        "string": "string str text char date datetime uuid path",
        "integer": "integer int long int32 int64",
        "number": "number float double decimal",
        "boolean": "boolean bool",
        "array": "array list tuple set sequence arraylist",
        "object": "object dict map mapping hashmap record",
        "null": "null none",
    }.items()
    for spelling in spellings.split()
}
_WRAPPERS = ("json", "jsonSchema", "json_schema", "schema")
_ALTERNATIVES = ("allOf", "anyOf", "oneOf")
_DEFINITIONS = ("$defs", "definitions")
# What each keyword of an object's schema holds. Anything else may be an argument.
_KEYWORDS: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("title", "description", "$schema", "$id", "$ref", "$comment"), str),
    **dict.fromkeys(("required", "examples", *_ALTERNATIVES), list),
    **dict.fromkeys(("patternProperties", "propertyNames", *_DEFINITIONS), dict),
    **dict.fromkeys(("additionalProperties", "unevaluatedProperties"), (bool, dict)),
    "properties": (dict, list),
    "type": (str, list),
    "strict": bool,
}


class UnreadableSchemaError(Exception):
    """Says what about a schema could not be read."""


def plain_schema(given: Any) -> Schema:
    """One that is plain already comes back equal. No argument is dropped without an error."""
    if isinstance(given, str):
        try:
            given = parse_json(given)
        except InputError:
            raise UnreadableSchemaError("it is text that is not JSON") from None
    if isinstance(given, list):
        given = {"type": "object", "properties": given}
    if not isinstance(given, dict):
        raise UnreadableSchemaError("it is neither a mapping nor a list")
    schema: Schema = _plain(_unwrapped(given))
    _check_top_level(schema, schema, set())
    known = schema.get("properties", {})
    untyped = [name for name in schema.get("required", ()) if isinstance(name, str)]
    if schema.keys().isdisjoint(("$ref", *_ALTERNATIVES)) and set(untyped) - known.keys():
        schema["properties"] = known | {name: {} for name in untyped if name not in known}
    return schema


def _unwrapped(given: Schema) -> Schema:
    """The schema that has the arguments under `properties`."""
    inner = given.get("properties")
    if isinstance(inner, dict) and inner.get("type") == "object" and "properties" in inner:
        return _unwrapped(inner)
    is_schema = inner or not given.keys().isdisjoint(("$ref", *_ALTERNATIVES))
    return given if is_schema and not _is_argument_map(given) else _without_properties(given)


def _is_argument_map(given: Schema) -> bool:
    """Whether `properties` is the name of an argument here."""
    inner = given.get("properties")
    is_schema = isinstance(inner, dict) and _type_name(inner.get("type")) is not None
    return is_schema and all(isinstance(value, dict) for value in given.values())


def _without_properties(given: Schema) -> Schema:
    rest = {
        key: value
        for key, value in given.items()
        if value is not None and not isinstance(value, _KEYWORDS.get(key, ()))
    }
    for key in _WRAPPERS:
        if isinstance(inner := rest.get(key), dict) and rest.keys() <= {key, "name"}:
            is_whole = "properties" in inner or _type_name(inner.get("type")) == "object"
            if is_whole:
                return _unwrapped(inner)
    is_object = _type_name(given.get("type")) == "object"
    if not is_object and rest and all(map(_describes_argument, given.values())):
        return {"type": "object", "properties": given}
    for key, value in rest.items():
        if not _describes_argument(value):
            raise UnreadableSchemaError(f"`{key}` is neither a keyword nor an argument")
    kept = {key: value for key, value in given.items() if key not in rest}
    return kept | {"type": "object", "properties": rest} if rest else given


def _describes_argument(value: Any) -> bool:
    if isinstance(value, dict):
        return not value.keys().isdisjoint(("type", "description", "title", "enum", "anyOf"))
    return _type_name(value) is not None


def _check_top_level(schema: Any, root: Schema, seen: set[int]) -> None:
    if not isinstance(schema, dict):
        raise UnreadableSchemaError("a `$ref` or an alternative leads to no schema inside it")
    if id(schema) in seen:
        return
    seen.add(id(schema))
    kinds = schema.get("type", "object")
    if not {"object", "null"} & set(kinds if isinstance(kinds, list) else [kinds]):
        raise UnreadableSchemaError("it does not describe an object")
    parts = [part for key in _ALTERNATIVES for part in schema.get(key, ())]
    for part in [*parts, *([referenced(root, schema)] if "$ref" in schema else [])]:
        _check_top_level(part, root, seen)


def _plain(given: Any) -> Any:
    if isinstance(given, str):
        return _typed(given) or {"description": given}
    if not isinstance(given, dict):
        return given
    schema = _plain_type(given.get("type")) | {k: v for k, v in given.items() if k != "type"}
    if not isinstance(schema.get("required", []), list):
        del schema["required"]
    if "properties" in schema:
        schema |= _properties(schema["properties"], schema.get("required", []))
    if "items" in schema:
        schema["items"] = _plain(schema["items"]) if schema["items"] else {}
    for key in _ALTERNATIVES:
        if key in schema:
            if not isinstance(schema[key], list):
                raise UnreadableSchemaError(f"`{key}` is not a list")
            schema[key] = [_plain(part) for part in schema[key]]
    for key in _DEFINITIONS:
        if isinstance(schema.get(key), dict):
            schema[key] = {name: _plain(part) for name, part in schema[key].items()}
    return schema


def _plain_type(kinds: Any) -> Schema:
    if isinstance(kinds, list):
        names = [_type_name("null" if kind is None else kind) for kind in kinds]
        return {"type": names} if names and all(names) else {}
    return _typed(kinds) if isinstance(kinds, str) else {}


def _properties(given: Any, required: list[Any]) -> Schema:
    if isinstance(given, list):
        given = _by_name(given)
    if not isinstance(given, dict | None):
        raise UnreadableSchemaError("`properties` is neither a mapping nor a list")
    given = given or {}
    flagged = [n for n, p in given.items() if isinstance(p, dict) and p.get("required") is True]
    added = [name for name in flagged if name not in required]
    properties = {name: _plain(inner) for name, inner in given.items()}
    return {"properties": properties} | ({"required": required + added} if added else {})


def _by_name(listed: list[Any]) -> Schema:
    """Arguments as a list, of names or of records that have a `name`."""
    entries = [{"name": entry} if isinstance(entry, str) else entry for entry in listed]
    if not all(isinstance(entry, dict) and isinstance(entry.get("name"), str) for entry in entries):
        raise UnreadableSchemaError("it lists an argument without a name")
    for name, count in Counter(entry["name"] for entry in entries).items():
        if count > 1:
            raise UnreadableSchemaError(f"it lists `{name}` twice")
    return {entry["name"]: _listed_argument(entry) for entry in entries}


def _listed_argument(entry: Schema) -> Schema:
    inner = entry["schema"] if isinstance(entry.get("schema"), dict) else {}  # as in OpenAPI
    kept = {key: value for key, value in entry.items() if key not in ("name", "schema")}
    return inner | {("description" if key == "desc" else key): kept[key] for key in kept}


def _type_name(spelling: Any) -> str | None:
    kind = _typed(spelling).get("type") if isinstance(spelling, str) else None
    return kind[0] if isinstance(kind, list) else kind


def _typed(spelling: str, depth: int = 5) -> Schema:
    """`float`, `STRING`, `Optional[list[str]]`, `string[]`. Empty for what names no one type."""
    text = spelling.strip().lower().removeprefix("typing.")
    if not depth or len(text) > 100:
        return {}
    if found := re.fullmatch(r"optional\[(.+)\]|(.+?)(?:, *optional| *\| *(?:none|null)|\?)", text):
        inner = _typed(found[1] or found[2], depth - 1)
        return inner and inner | {"type": [_type_name(found[1] or found[2]), "null"]}
    if found := re.fullmatch(r"(?:list|array|set|sequence)[\[<](.+)[\]>]|(.+)\[\]", text):
        return {"type": "array", "items": _typed(found[1] or found[2], depth - 1)}
    kind = _TYPES.get(re.sub(r"[\[<].*[\]>]$", "", text))
    return {"type": kind} if kind else {}
