"""The JSON Lines form of a corpus.

After a header, the file is a run of blocks. Each starts with a line of its distinct texts, to which
its scenarios refer by position. A block needs nothing outside it, so a reader holds one at a time,
and several processes can take one each.
"""

import json
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place, describe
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
# Reads some scenarios, in a worker or here, each with its file and line. In a document, a
# scenario's index stands for the line.
Chunk = Callable[[], Iterable[tuple[Scenario, Place | None]]]


def line_node(path: str, number: int, line: str) -> Node:
    return Node(parse_json_line(line, path, number), Place(path, number))


def warn_of_torn_line(path: str, number: int) -> None:
    message = describe("this line was cut short, and is left out", Place(path, number))
    logging.getLogger("policyeval").warning(message)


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


def line_chunks(path: str, lines: Iterable[Line]) -> Iterator[Chunk]:
    """Their lines are not parsed yet, so that a worker can do that too."""
    texts, chunk, size = None, list[Line](), 0
    for line in lines:
        starts_block = _TEXTS_START.match(line[1])
        if chunk and (starts_block or size > _CHUNK_CHARACTERS):
            yield partial(_scenarios, path, texts, chunk)
            chunk, size = [], 0
        if starts_block:
            texts = line
        else:
            chunk.append(line)
            size += len(line[1])
    if chunk:
        yield partial(_scenarios, path, texts, chunk)


def _scenarios(
    path: str, texts_line: Line | None, lines: list[Line]
) -> Iterator[tuple[Scenario, Place]]:
    texts = line_node(path, *texts_line).texts("texts") if texts_line else None
    for node in read_ahead(line_node(path, *line) for line in lines):
        # Files that were joined with `cat` have a header in the middle.
        if not is_header(node):
            yield decode_scenario(node, texts), node.place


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
