"""A YAML or JSON file that people write, with typed access whose errors point into the file."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from evaluator.base.errors import InputError, Place, Source, did_you_mean
from evaluator.base.files import read_source
from evaluator.base.jsontext import parse_json

T = TypeVar("T")

_KINDS: dict[type, str] = {
    str: "text",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "a list",
    dict: "a mapping",
    type(None): "nothing",
}
_FLAG_WORDS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


class Node(NamedTuple):
    """A value, and what it takes to say where it stands."""

    value: Any
    origin: Source | Place  # a Place where only the line is known, as in JSON Lines
    path: tuple[str | int, ...] = ()
    subject: str = ""  # opens each message, such as "scenario `pay-bill`"

    @property
    def place(self) -> Place:
        if isinstance(self.origin, Place):
            return self.origin
        from evaluator.base.yamltext import locate

        return locate(self.origin, self.path)

    def error(self, message: str, hint: str | None = None) -> InputError:
        return InputError(
            f"{self.subject}: {message}" if self.subject else message, self.place, hint
        )

    def about(self, subject: str) -> "Node":
        return self._replace(subject=subject)

    def entry(self, noun: str) -> "Node":
        """This node as the subject of its messages: by its key, its id or name, or its number."""
        key = self.path[-1] if self.path else None
        fields = self.value if isinstance(self.value, dict) else {}
        name = key if isinstance(key, str) else fields.get("id", fields.get("name"))
        if isinstance(name, str | int):
            return self.about(f"{noun} `{name}`")
        return self.about(f"{noun} {key + 1}") if isinstance(key, int) else self

    def child(self, key: str | int) -> "Node":
        """The node under `key`. Its value is None if a mapping lacks the key."""
        value = self.value.get(key) if isinstance(self.value, dict) else self.value[key]
        return Node(value, self.origin, (*self.path, key), self.subject)

    def expect(self, kind: type[T]) -> T:
        value = self.value
        if kind is bool and isinstance(value, str):
            value = _FLAG_WORDS.get(value.lower(), value)
        if kind is float and type(value) is int and abs(value) < 1 << 63:
            value = float(value)
        if type(value) is kind:
            return value
        raise self.mismatch(kind)

    def mismatch(self, kind: type) -> InputError:
        value = self.value
        found = "NaN" if value != value else _KINDS.get(type(value), type(value).__name__)
        hint = "put quotes round it" if kind is str and isinstance(value, int | float) else None
        return self.error(f"{self.name} must be {_KINDS[kind]}, but it is {found}", hint)

    def items(self) -> list["Node"]:
        return [self.child(index) for index in range(len(self.expect(list)))]

    def check_fields(self, known: Collection[str]) -> None:
        """Refuse unknown fields: a misspelled one would silently change the meaning."""
        for key in self.expect(dict):
            if key not in known:
                hint = did_you_mean(key, known) or f"the fields are {', '.join(known)}"
                raise self.child(key).error(f"unknown field `{key}`", hint)

    def require(self, key: str, kind: type[T]) -> T:
        if key not in self.expect(dict):
            raise self.error(f"the field `{key}` is missing")
        value = self.value[key]
        return value if type(value) is kind else self.child(key).expect(kind)

    def optional(self, key: str, kind: type[T]) -> T | None:
        return None if self.expect(dict).get(key) is None else self.require(key, kind)

    def texts(self, key: str) -> tuple[str, ...] | None:
        """An optional list of texts."""
        if (given := self.optional(key, list)) is None:
            return None
        if all(type(item) is str for item in given):  # spares a node for each of a corpus's texts
            return tuple(given)
        return tuple(item.expect(str) for item in self.child(key).items())

    def check_format(self, newest: int = 1) -> None:
        version = self.optional("format", int)
        if version is not None and not 1 <= version <= newest:
            message = f"this file has format {version}, and this release reads up to {newest}"
            raise self.child("format").error(message, "upgrade agent-policyeval")

    @property
    def name(self) -> str:
        if not self.path:
            return "the top level"
        if isinstance(self.path[-1], str):
            return f"`{self.path[-1]}`"
        return f"item {self.path[-1] + 1} of {self._replace(path=self.path[:-1]).name}"


def read_document(path: str | Path) -> Node:
    return parse_document(read_source(path))


def parse_document(source: Source) -> Node:
    """JSON if the name says so, and YAML otherwise."""
    if source.path.lower().removesuffix(".gz").endswith(".json"):
        return Node(parse_json(source.text, source.path), source)
    from evaluator.base.yamltext import parse_yaml

    return Node(parse_yaml(source), source)
