"""The JSON Lines form of a corpus.

After a header, the file is a run of blocks. Each starts with a line of its distinct texts, to which
its scenarios refer by position. A block needs nothing outside it, so a reader holds one at a time,
and several processes can take one each.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.base.jsontext import parse_json_line
from evaluator.base.parallel import read_ahead
from evaluator.corpus.codec import decode_scenario, encode_scenario
from evaluator.corpus.model import Scenario

_BLOCK_STEPS = 30_000
_BLOCK_CHARACTERS = 16 * limits.MEGABYTE
_CHUNK_CHARACTERS = limits.MEGABYTE
_NEVER_IN_A_HEADER = frozenset(("id", "prompt", "steps", "scenarios", "event"))
_TEXTS_START = re.compile(r'[{ \t]*"texts":')

Line = tuple[int, str]


class LineChunk(NamedTuple):
    """Lines that are not parsed yet, so that a worker can do that too."""

    path: str
    texts: Line | None
    lines: list[Line]

    def entries(self) -> Iterator[tuple[Scenario, Place]]:
        texts = self._node(self.texts).texts("texts") if self.texts else None
        for node in read_ahead(map(self._node, self.lines)):
            # Files that were joined with `cat` have a header in the middle.
            if not is_header(node):
                yield decode_scenario(node, texts), node.place

    def _node(self, line: Line) -> Node:
        return Node(parse_json_line(line[1], self.path, line[0]), Place(self.path, line[0]))


def is_header(node: Node) -> bool:
    if "format" not in node.expect(dict) or not _NEVER_IN_A_HEADER.isdisjoint(node.value):
        return False
    node.check_format()
    return True


def is_audit_line(line: str) -> bool:
    """Also true of such a line that was cut short."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return line.startswith('{"format":1,"event"')
    return isinstance(record, dict) and "event" in record and "conversation" in record


def line_chunks(path: str, lines: Iterable[Line]) -> Iterator[LineChunk]:
    chunk, size = LineChunk(path, None, []), 0
    for line in lines:
        starts_block = bool(_TEXTS_START.match(line[1]))
        if starts_block or size > _CHUNK_CHARACTERS:
            if chunk.lines:
                yield chunk
            chunk, size = LineChunk(path, line if starts_block else chunk.texts, []), 0
        if not starts_block:
            chunk.lines.append(line)
            size += len(line[1])
    if chunk.lines:
        yield chunk


def corpus_lines(scenarios: Iterable[Scenario], about: Mapping[str, Any]) -> Iterator[str]:
    yield _line({"format": 1, **about})
    block = _Block()
    for scenario in scenarios:
        block.add(scenario)
        if block.steps >= _BLOCK_STEPS or block.characters >= _BLOCK_CHARACTERS:
            yield from block.lines()
            block = _Block()
    yield from block.lines()


class _Block:
    def __init__(self) -> None:
        self.positions: dict[str, int] = {}
        self.scenarios: list[str] = []
        self.steps = self.characters = 0

    def add(self, scenario: Scenario) -> None:
        self.scenarios.append(_line(encode_scenario(scenario, self._position)))
        self.steps += 1 + len(scenario.steps)
        self.characters += len(self.scenarios[-1])

    def lines(self) -> list[str]:
        return [_line({"texts": list(self.positions)}), *self.scenarios] if self.scenarios else []

    def _position(self, text: str) -> int:
        if text not in self.positions:
            self.positions[text] = len(self.positions)
            self.characters += len(text)
        return self.positions[text]


def _line(value: Any) -> str:
    line = json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n"
    if len(line) > limits.LINE_BYTES:
        raise InputError("a scenario is too large for a corpus: its line would be past the limit")
    return line
