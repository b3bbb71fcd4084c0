"""YAML as plain data, read the way people mean it.

`no`, `2022-01-01`, `12:30` and `0123` stay strings. Keys are always strings, and a duplicate key is
an error. Values are built from the parser's events, so nesting and aliases are limited before they
can cost anything.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from evaluator.base import limits
from evaluator.base.errors import InputError, Place, Source
from evaluator.base.jsontext import TOO_DEEP

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,4000})")
_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][-+]?[0-9]+)?")
_WORDS = {
    spelling: value
    for word, value in {
        "": None,
        "~": None,
        "null": None,
        "true": True,
        "false": False,
        ".nan": float("nan"),
        ".inf": float("inf"),
        "-.inf": float("-inf"),
    }.items()
    for spelling in (word, word.title(), word.upper())
}
_MERGE_KEY = "<<"
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


# A finished value, and with aliases expanded its values, characters and depth.
_Value = tuple[Any, int, int, int]


@dataclass
class _OpenCollection:
    """A list or mapping whose end has not come yet."""

    value: Any
    anchor: str | None
    key: str | None = None
    merges: bool = False
    values: int = 1
    characters: int = 0
    depth: int = 0
    merged: dict[str, Any] = field(default_factory=dict)


class _Builder:
    def __init__(self, source: Source, max_values: int) -> None:
        self.source = source
        self.max_values = max_values
        self.root = _OpenCollection([], None)
        self.stack = [self.root]
        self.anchors: dict[str, _Value] = {}

    def refuse(self, event: Any, message: str, hint: str | None = None) -> InputError:
        return InputError(message, _place(self.source, event.start_mark), hint)

    def feed(self, event: Any) -> None:
        if isinstance(event, yaml.ScalarEvent):
            parent = self.stack[-1]
            is_key = parent.key is None and isinstance(parent.value, dict)
            is_text = is_key or not event.implicit[0]
            value = event.value if is_text else _plain_scalar(event.value)
            if event.style == '"' and not value.isascii():  # two escapes may make one character
                value = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            self.add((value, 1, len(event.value), 0), event.anchor, event)
        elif isinstance(event, yaml.CollectionStartEvent):
            if len(self.stack) > limits.NESTING:
                raise self.refuse(event, TOO_DEEP)
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            self.stack.append(_OpenCollection({} if is_mapping else [], event.anchor))
        elif isinstance(event, yaml.CollectionEndEvent):
            done = self.stack.pop()
            value = done.merged | done.value if done.merged else done.value
            self.add((value, done.values, done.characters, done.depth + 1), done.anchor, event)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                message = f"the alias `*{event.anchor}` names no finished anchor"
                raise self.refuse(event, message, "put quotes round text that starts with `*`")
            self.add(self.anchors[event.anchor], None, event)
        elif isinstance(event, yaml.DocumentStartEvent) and self.root.value:
            raise self.refuse(event, "the file holds a second YAML document", "remove this `---`")

    def add(self, built: _Value, anchor: str | None, event: Any) -> None:
        if anchor:
            self.anchors[anchor] = built
        value, values, characters, depth = built
        parent = self.stack[-1]
        parent.values += values
        parent.characters += characters
        if depth > parent.depth:
            parent.depth = depth
        if parent.values > self.max_values or parent.characters > limits.DOCUMENT_BYTES:
            raise self.refuse(
                event, "with its aliases expanded, the document is past the size limit"
            )
        if parent.depth > limits.NESTING:
            raise self.refuse(event, TOO_DEEP)
        if isinstance(parent.value, list):
            parent.value.append(value)
        elif parent.key is None:
            if not isinstance(value, str):
                raise self.refuse(event, "a key must be text", "put quotes round it")
            if value in parent.value:
                raise self.refuse(event, f"the key `{value}` stands twice in one mapping")
            parent.key = value
            # In quotes it is a key like any other.
            parent.merges = value == _MERGE_KEY and not getattr(event, "style", None)
        else:
            items = value if isinstance(value, list) else (value,)
            if parent.merges and all(isinstance(item, dict) for item in items):
                for mapping in reversed(items):
                    parent.merged.update(mapping)
            else:
                parent.value[parent.key] = value
            parent.key = None


def parse_yaml(source: Source, max_values: int = limits.YAML_VALUES) -> Any:
    builder = _Builder(source, max_values)
    for event in _events(source):
        builder.feed(event)
    return builder.root.value[0] if builder.root.value else None


def dump_yaml(value: Any) -> str:
    """Text that `parse_yaml` reads back as the same value, and that a person can read."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=100, allow_unicode=True)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = None
        if not text.replace("\n", "").isprintable():
            style = '"'
        elif "\n" in text:
            style = "|"
        elif _plain_scalar(text) is not text:  # such as `1.5e3`, which YAML 1.1 takes for text
            style = "'"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def write_double_quoted(self, text: str, split: bool = True) -> None:
        """PyYAML's own would leave invisible characters as they are, and escape emoji."""
        escaped = (
            c if c.isprintable() and c != "\\" else c.encode("unicode_escape").decode()
            for c in text
        )
        self.write_indicator('"' + "".join(escaped).replace('"', '\\"') + '"', True)


_Dumper.add_representer(str, _Dumper.represent_text)


def locate(source: Source, path: Sequence[str | int]) -> Place:
    """The place of the key or item at `path`, or of the nearest thing above it that exists."""
    place = Place(source.path)
    try:
        events = (
            e for e in _events(source) if isinstance(e, yaml.NodeEvent | yaml.CollectionEndEvent)
        )
        node = next(events, None)
        if node is not None:
            place = _place(source, node.start_mark)
        for part in path:
            found = _child(node, part, events)
            if found is None:
                break
            label, node = found
            place = _place(source, label.start_mark)
            if isinstance(label, yaml.ScalarEvent):
                place = place._replace(width=max(1, len(label.value)))
    except InputError:
        pass  # JSON that is not YAML: the place reached so far is still right
    return place


class Scalar(NamedTuple):
    """How a text was written."""

    style: str  # a quote, `|` or `>`, or nothing
    text: str


def written_scalars(source: Source) -> dict[str, Scalar]:
    """By their values, so that an alias finds its anchor's."""
    events: Iterator[Any] = (e for e in _events(source) if isinstance(e, yaml.ScalarEvent))
    return {
        e.value: Scalar(e.style or "", source.text[e.start_mark.index : e.end_mark.index])
        for e in events
    }


def _child(node: Any, part: str | int, events: Iterator[Any]) -> tuple[Any, Any] | None:
    """The events that start the child's label (its key, or the item itself) and its value."""
    if not isinstance(node, yaml.CollectionStartEvent):
        return None
    is_mapping = isinstance(node, yaml.MappingStartEvent)
    for index, label in enumerate(events):
        if isinstance(label, yaml.CollectionEndEvent):
            break
        value = next(events) if is_mapping else label
        if part == (getattr(label, "value", None) if is_mapping else index):
            return label, value
        depth = int(isinstance(value, yaml.CollectionStartEvent))
        while depth:
            event = next(events)
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
    return None


def _events(source: Source) -> Iterator[Any]:
    # JSON's text can hold half of a surrogate pair, whose escape libyaml refuses.
    loader = yaml.SafeLoader if _SURROGATE.search(source.text) else _LOADER
    try:
        yield from yaml.parse(source.text, Loader=loader)
    except yaml.MarkedYAMLError as error:
        place = _place(source, error.problem_mark)
        hint = "indent with spaces, and put quotes round text that holds `: `, ` #` or a comma"
        if "escape" in str(error.problem) or "hexd" in str(error.problem):
            hint = "in double quotes a backslash starts an escape: use single quotes"
        raise InputError(f"invalid YAML: {error.problem}", place, hint) from error
    except (yaml.YAMLError, ValueError) as error:
        bad = next(
            (i for i, c in enumerate(source.text) if not (c.isprintable() or c.isspace())), 0
        )
        hint = 'inside double quotes, write it as an escape such as "\\x1b"'
        raise InputError(
            "invalid YAML: a character is not allowed", source.place(bad), hint
        ) from error


def _place(source: Source, mark: Any) -> Place:
    return source.place(min(mark.index, len(source.text))) if mark else Place(source.path)


def _plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else text
