"""A text file's JSON records: one a line, one in all, several in a row, or a list of them."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import PurePath
from typing import NamedTuple

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place, Source
from evaluator.base.files import check_decoded
from evaluator.messages.jsontext import parse_with_calls
from evaluator.messages.reader import is_message

Line = tuple[int, str]

_STRING = re.compile(r'"(?>[^"\\]++|\\.)*+"?')
_BETWEEN_ITEMS = re.compile(r"[\s,]*")


class LogRecord(NamedTuple):
    node: Node
    start: Place
    # For a scenario that has no id of its own, such as `chats/7` for line 7 of chats.jsonl.
    name: str
    # The file that it stands in, or the list within that file.
    batch: str


def read_records(path: str, lines: Iterable[Line]) -> Iterator[LogRecord | InputError]:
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
    for index, (start, text) in enumerate(lines if by_line else _values(path, lines)):
        name = f"{stem}/{start}" if by_line or index else stem
        try:
            yield from _records(Place(path, start), name, text.rstrip(), is_first=not index)
        except InputError as error:
            yield error


def _values(path: str, lines: Iterable[Line]) -> Iterator[Line]:
    """Each top-level value's first line number and text.

    No JSON string spans lines, so brackets can be counted a line at a time.
    """
    text = io.StringIO()
    start = previous = depth = 0
    awaits_value = False
    for number, line in lines:
        if start and line.startswith("{") and not awaits_value:
            yield start, text.getvalue()  # it was cut short, and here is the next
            start = 0
        if not start:
            text, start, previous, depth = io.StringIO(), number, number - 1, 0
        text.write("\n" * (number - previous - 1) + line)
        previous, awaits_value = number, line.rstrip().endswith((",", "[", ":"))
        if text.tell() > limits.DOCUMENT_BYTES:
            hint = "write one conversation a line, which can be read as a stream"
            raise InputError("the record is past the size limit", Place(path, start), hint)
        bare = _STRING.sub("", line)
        depth += bare.count("{") + bare.count("[") - bare.count("}") - bare.count("]")
        if depth <= 0:
            yield start, text.getvalue()
            start = 0
    if start:
        yield start, text.getvalue()


def _records(place: Place, name: str, text: str, is_first: bool) -> Iterator[LogRecord]:
    path, start = place.path, place.line or 1
    if not text.isascii():
        for number, line in enumerate(io.StringIO(text), start):
            check_decoded(line, Place(path, number))
    try:
        value = parse_with_calls(text, path)
    except InputError as error:
        inner = error.place or Place(path)
        inner = inner._replace(line=start + (inner.line or 1) - 1)
        raise InputError(error.message, inner, error.hint) from error
    if isinstance(value, list) and value and not any(map(is_message, value)):
        for index, (item, offset) in enumerate(zip(value, _item_lines(text), strict=False), 1):
            place = Place(path, start + offset)
            yield LogRecord(Node(item, place), place, f"{name}/{index}", f"{path}:{start}")
    else:
        # Finding a field's line takes a pass over the text, so only a short first record gets that.
        exact = is_first and "\n" in text and len(text) < limits.MEGABYTE
        origin = Source(path, "\n" * (start - 1) + text) if exact else place
        yield LogRecord(Node(value, origin), place, name, path)


def _item_lines(text: str) -> Iterator[int]:
    """For each item of the list in this valid JSON, the number of lines before it."""
    decoder = json.JSONDecoder()
    counted, lines, position = 0, 0, text.index("[") + 1
    while between := _BETWEEN_ITEMS.match(text, position):
        lines += text.count("\n", counted, between.end())
        counted = between.end()
        yield lines
        position = decoder.raw_decode(text, counted)[1]
