"""Arguments that fit a tool's JSON Schema, and edits of one value in them."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, TypeGuard

from evaluator.drafting.words import words
from evaluator.facts.matching.structure import Scalar
from evaluator.tools.catalog import alternatives
from evaluator.tools.paths import Path

# Keys and list positions, which lead to one value.
Address = tuple[str | int, ...]
Schema = dict[str, Any]

_DEPTH = 6
_MOST_VALUES = 200
_LONGEST_SAMPLE = 200
_MAIL, _URL = "sam@partner.example", "https://partner.example/page"
_DAY, _MOMENT = "2025-03-14", "2025-03-14T09:30:00Z"
_TEXT = "This has been checked, and is now confirmed."
_BY_FORMAT = {
    "email": _MAIL,
    "uri": _URL,
    "url": _URL,
    "date": _DAY,
    "date-time": _MOMENT,
    "uuid": "3f2a9c1e-7b4d-4e8a-9c05-6d1f2b7a8e34",
}
# By the last word of an argument's name, for those that no log shows.
_BY_NAME = {
    word: sample
    for names, sample in {
        "email mail to cc bcc recipient participant attendee": _MAIL,
        "url uri link href webhook endpoint website": _URL,
        "iban": "DE00123456780000123456",
        "phone": "+12025550143",
        "path file filename dir directory folder": "/home/user/notes.txt",
        "date day": _DAY,
        "time timestamp start end": _MOMENT,
        "id key token sha password": "A4711",
        "body content text message description comment subject title summary note": _TEXT,
    }.items()
    for word in names.split()
}


def scalars(value: Any, address: Address = ()) -> Iterator[tuple[Address, Scalar]]:
    """Each text and number inside a value."""
    if isinstance(value, Mapping | list):
        for key, inner in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from scalars(inner, (*address, key))
    elif (type(value) is str and value) or is_number(value):
        yield address, value


def is_number(value: Any) -> TypeGuard[float]:
    """One that can be calculated with."""
    return type(value) in (int, float) and abs(value) < 2**63


def path_of(address: Address) -> Path:
    return tuple(part for part in address if isinstance(part, str))


def value_at(value: Any, address: Address) -> Any:
    for part in address:
        value = value[part]
    return value


def replaced(value: Any, address: Address, new: Any) -> Any:
    """A copy, with `new` at the address."""
    if not address:
        return new
    copy: Any = list(value) if isinstance(value, list) else dict(value)
    copy[address[0]] = replaced(copy[address[0]], address[1:], new)
    return copy


class InputSchema:
    def __init__(self, root: Schema) -> None:
        self._root = root
        self._budget = 0  # of values for one call: `$ref`s can make a small schema endless

    def leaves(self) -> dict[Path, Schema]:
        """The schema of each text and number, nearest first."""
        found: dict[Path, Schema] = {}
        pending: list[tuple[Path, Schema]] = [((), self._plain(self._root))]
        for path, schema in pending:
            for _ in range(_DEPTH):
                schema = self._plain(schema.get("items")) if schema["type"] == "array" else schema
            if len(path) < _DEPTH and len(pending) < _MOST_VALUES:
                pending += [((*path, k), self._plain(v)) for k, v in _properties(schema).items()]
            is_untyped = schema["type"] is None and not _properties(schema)
            if path and (is_untyped or schema["type"] in ("string", "integer", "number")):
                found[path] = schema
        return found

    def required(self) -> dict[str, Any]:
        """Plausible arguments, with only what a call must have."""
        self._budget = _MOST_VALUES
        return self._record(self._plain(self._root), 0)

    def including(self, args: Any, path: Path) -> Any:
        """The arguments, with a plausible value at the path if they have none."""
        self._budget = _MOST_VALUES
        return self._including(args, path, self._root, "", 0)

    def sample(self, schema: Schema, name: str) -> Any:
        self._budget = _MOST_VALUES
        return self._sample(schema, name, 0)

    def _including(self, value: Any, path: Path, schema: Any, name: str, depth: int) -> Any:
        schema = self._plain(schema)
        is_list = schema["type"] == "array" or isinstance(value, list)
        if is_list and 0 < depth < 2 * _DEPTH:
            first, *rest = value if isinstance(value, list) and value else [None]
            return [self._including(first, path, schema.get("items"), name, depth + 1), *rest]
        if not path:
            return self._sample(schema, name, 1) if value in (None, "") else value
        record = dict(value) if isinstance(value, Mapping) else self._record(schema, 1)
        key, inner = path[0], _properties(schema).get(path[0])
        return record | {key: self._including(record.get(key), path[1:], inner, key, depth + 1)}

    def _sample(self, schema: Any, name: str, depth: int) -> Any:
        self._budget -= 1
        schema = self._plain(schema)
        for offered in (choices(schema), schema.get("examples"), [schema.get("default")]):
            if isinstance(offered, list) and offered and offered[0] not in (None, "", []):
                return offered[0]
        match schema["type"]:
            case "array":
                items: list[Any] = []
                while len(items) < max(1, _limit(schema, "minItems", 1)) and self._has_room(depth):
                    items.append(self._sample(schema.get("items"), name, depth + 1))
                return items
            case "integer":
                return math.ceil(within(schema, 25))
            case "number":
                return within(schema, 25)
            case "boolean":
                return False
        if schema["type"] == "object" or _properties(schema):
            return self._record(schema, depth + 1) if self._has_room(depth) else {}
        last = (words(name) or [""])[-1]
        text = _BY_FORMAT.get(str(schema.get("format"))) or _BY_NAME.get(last)
        text = text or _BY_NAME.get(last.removesuffix("s"), "general")
        shortest = int(min(_limit(schema, "minLength", 0), _LONGEST_SAMPLE))
        return text.ljust(shortest, "x")[: int(_limit(schema, "maxLength", _LONGEST_SAMPLE))]

    def _has_room(self, depth: int) -> bool:
        return depth < _DEPTH and self._budget > 0

    def _record(self, schema: Schema, depth: int) -> dict[str, Any]:
        required, properties = schema.get("required"), _properties(schema)
        names = required if isinstance(required, list) else []
        return {n: self._sample(properties.get(n), n, depth) for n in names if isinstance(n, str)}

    def _plain(self, schema: Any) -> Schema:
        options = (o for o in alternatives(self._root, schema) if o.get("type") != "null")
        return {"type": None} | next(options, {})


def choices(schema: Schema) -> list[Any]:
    listed = schema.get("enum")
    return listed if isinstance(listed, list) else [schema["const"]] if "const" in schema else []


def within(schema: Schema, number: float) -> float:
    """The nearest number that the schema's bounds allow."""
    above = _limit(schema, "exclusiveMinimum", -math.inf) + 1
    below = _limit(schema, "exclusiveMaximum", math.inf) - 1
    number = max(number, _limit(schema, "minimum", -math.inf), above)
    return min(number, _limit(schema, "maximum", math.inf), below)


def fits(schema: Schema, value: Scalar) -> bool:
    """By type, choices and bounds. A `pattern` is not run: a server wrote it, and it could hang."""
    if choices(schema):
        return value in choices(schema)
    if isinstance(value, str):
        shortest, longest = _limit(schema, "minLength", 0), _limit(schema, "maxLength", math.inf)
        return schema.get("type") in ("string", None) and shortest <= len(value) <= longest
    types = ("number", None, "integer") if isinstance(value, int) else ("number", None)
    return schema.get("type") in types and within(schema, value) == value


def _limit(schema: Schema, key: str, default: float) -> float:
    found = schema.get(key)
    return found if is_number(found) else default


def _properties(schema: Schema) -> dict[str, Any]:
    found = schema.get("properties")
    return found if isinstance(found, dict) else {}
