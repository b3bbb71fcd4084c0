"""A text file's JSON records: one a line, one in all, several in a row, or a list of them."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PurePath
from typing import Any, NamedTuple

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place, Source
from evaluator.base.files import check_decoded
from evaluator.base.jsontext import parse_json

Line = tuple[int, str]

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_BETWEEN_ITEMS = re.compile(r"[\s,]*")
_ARGUMENT_KEYS = ("args", "arguments", "input")


class Record(NamedTuple):
    node: Node
    start: Place
    # For a scenario that has no id of its own, such as `chats/7` for line 7 of chats.jsonl.
    name: str


def read_records(path: str, lines: Iterable[Line]) -> Iterator[Record | InputError]:
    """An error stands for one record, and those after it can still be read."""
    file = PurePath(path)
    stem = re.sub(r"(\.(jsonl?|ndjson|gz))+$", "", file.name, flags=re.I)
    lines = iter(lines)
    first = next(lines, None)
    if first is None:
        raise InputError("the file is empty", Place(path))
    named_lines = {".jsonl", ".ndjson"} & {suffix.lower() for suffix in file.suffixes}
    by_line = named_lines and first[1].strip() not in ("{", "[")
    lines = chain([first], lines)
    for index, group in enumerate(([line] for line in lines) if by_line else _values(path, lines)):
        name = f"{stem}/{group[0][0]}" if by_line or index else stem
        try:
            yield from _records(path, name, group, alone=not by_line and not index)
        except InputError as error:
            yield error


def is_message(value: object) -> bool:
    return isinstance(value, dict) and "role" in value


def parse_with_calls(text: str, path: str) -> Any:
    """Strict JSON, except that a call's arguments with a repeated key come back as their text."""
    try:
        return parse_json(text, path)
    except InputError as error:
        if error.place and error.place.line:
            raise
        try:
            return _resolve(json.loads(text, object_pairs_hook=_Pairs), limits.NESTING)
        except (ValueError, RecursionError):
            raise error from None


def _values(path: str, lines: Iterable[Line]) -> Iterator[list[Line]]:
    """The lines of each top-level value. No JSON string spans lines, so brackets can be counted."""
    group: list[Line] = []
    depth = size = 0
    for number, line in lines:
        if group and line.startswith("{") and not group[-1][1].rstrip().endswith((",", "[", ":")):
            yield group  # it was cut short, and here is the next
            group, depth, size = [], 0, 0
        group.append((number, line))
        size += len(line)
        if size > limits.DOCUMENT_BYTES:
            hint = "write one conversation a line, which can be read as a stream"
            raise InputError("the record is past the size limit", Place(path, group[0][0]), hint)
        bare = _STRING.sub("", line)
        depth += bare.count("{") + bare.count("[") - bare.count("}") - bare.count("]")
        if depth <= 0:
            yield group
            group, depth, size = [], 0, 0
    if group:
        yield group


def _records(path: str, name: str, group: list[Line], alone: bool) -> Iterator[Record]:
    start = group[0][0]
    pieces, expected = [], start
    for number, line in group:
        check_decoded(line, Place(path, number))
        pieces.append("\n" * (number - expected) + line)
        expected = number + 1
    text = "".join(pieces).rstrip()
    try:
        value = parse_with_calls(text, path)
    except InputError as error:
        place = error.place or Place(path)
        place = place._replace(line=start + (place.line or 1) - 1)
        raise InputError(error.message, place, error.hint) from error
    if isinstance(value, list) and value and not any(map(is_message, value)):
        for index, (item, offset) in enumerate(zip(value, _item_lines(text), strict=False), 1):
            place = Place(path, start + offset)
            yield Record(Node(item, place), place, f"{name}/{index}")
    else:
        place = Place(path, start)
        # Finding a field's line takes a pass over the text, so it is for a short file's one record.
        exact = alone and len(group) > 1 and len(text) < limits.MEGABYTE
        origin = Source(path, "\n" * (start - 1) + text) if exact else place
        yield Record(Node(value, origin), place, name)


def _item_lines(text: str) -> Iterator[int]:
    """For each item of the list in this valid JSON, the number of lines before it."""
    decoder = json.JSONDecoder()
    counted, lines, position = 0, 0, text.index("[") + 1
    while between := _BETWEEN_ITEMS.match(text, position):
        lines += text.count("\n", counted, between.end())
        counted = between.end()
        yield lines
        position = decoder.raw_decode(text, counted)[1]


class _Pairs(list[tuple[str, Any]]):
    """A JSON object as it was written."""


def _resolve(value: Any, depth: int, in_arguments: bool = False) -> Any:
    if not isinstance(value, list):
        return value
    if not depth:
        raise RecursionError
    if not isinstance(value, _Pairs):
        return [_resolve(item, depth - 1, in_arguments) for item in value]
    resolved = {}
    for key, item in value:
        if key in resolved:
            raise ValueError(key)
        opens = not in_arguments and key in _ARGUMENT_KEYS and isinstance(item, _Pairs)
        try:
            resolved[key] = _resolve(item, depth - 1, in_arguments or opens)
        except ValueError:
            if not opens:
                raise
            resolved[key] = _written(item)
    return resolved


def _written(value: Any) -> str:
    if isinstance(value, _Pairs):
        return "{" + ", ".join(f"{json.dumps(k)}: {_written(item)}" for k, item in value) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_written, value)) + "]"
    return json.dumps(value)
