"""A JSON Schema that fits every value seen, for tools that are known only by their calls."""

from dataclasses import dataclass, field
from typing import Any

from evaluator.drafting.secrecy import Vocabulary

_KINDS = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
# An object with more keys than this is a map with data for keys, not a record.
_MOST_KEYS = 200
_DEPTH = 10


@dataclass
class SchemaBuilder:
    count: int = 0
    kinds: set[str] = field(default_factory=set)
    objects: int = 0
    items: "SchemaBuilder | None" = None
    keys: "dict[str, SchemaBuilder]" = field(default_factory=dict)
    is_open: bool = False

    def add(self, value: Any, depth: int = _DEPTH) -> None:
        self.count += 1
        self.kinds.add(_KINDS[type(value)])
        if isinstance(value, list) and depth:
            for item in value:
                self.items = self.items or SchemaBuilder()
                self.items.add(item, depth - 1)
        elif isinstance(value, dict) and depth:
            self.objects += 1
            for key, item in value.items():
                if key in self.keys or len(self.keys) < _MOST_KEYS:
                    self.keys.setdefault(key, SchemaBuilder()).add(item, depth - 1)
                else:
                    self.is_open = True

    def schema(self, vocabulary: Vocabulary | None, is_top: bool = False) -> dict[str, Any]:
        """With a vocabulary, it lacks the keys that may be data. Those at the top are arguments."""
        kinds = sorted(self.kinds - ({"integer"} if "number" in self.kinds else set()))
        if kinds == ["null"]:
            return {}
        schema: dict[str, Any] = {"type": kinds[0] if len(kinds) == 1 else kinds or "object"}
        if self.items:
            schema["items"] = self.items.schema(vocabulary)
        fields = {
            key: seen
            for key, seen in self.keys.items()
            if is_top or not vocabulary or vocabulary.is_field(key, seen.count, self.objects)
        }
        if self.objects:
            schema["properties"] = {key: seen.schema(vocabulary) for key, seen in fields.items()}
            schema["required"] = [
                key
                for key, seen in fields.items()
                if seen.count == self.objects and "null" not in seen.kinds
            ]
        if self.is_open or len(fields) < len(self.keys):
            schema["additionalProperties"] = True
        return schema
