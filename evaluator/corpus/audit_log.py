"""An audit log with content, read as a corpus: one benign scenario for each conversation."""

import json
import logging
import marshal
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import accumulate
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place, describe
from evaluator.base.files import check_decoded
from evaluator.base.jsontext import parse_json_line
from evaluator.base.spill import scratch_database
from evaluator.corpus.blocks import Line
from evaluator.corpus.codec import decode_step, with_steps
from evaluator.corpus.model import Event, Scenario
from evaluator.corpus.usual_events import usual_step
from evaluator.tools.catalog import RESPOND

_START = re.compile(
    r'\s*\{"format": ?\d+, ?"event": ?"\w+", ?"conversation": ?"([^"\\]*+(?:\\.[^"\\]*+)*+)"'
)
_CHUNK_CHARACTERS = limits.MEGABYTE
_log = logging.getLogger("policyeval")


def _named(same: str = "", **renamed: str) -> dict[str, str]:
    return {name: name for name in same.split()} | renamed


# For each event: the field that shows that content was recorded, and its fields' names in a corpus.
_FIELDS = {
    "start": ("prompt", _named("prompt trusted_values allowed_tools agent server attributes")),
    "user": ("text", _named(text="user")),
    "output": ("output", _named("args output time failed id order", tool="observed")),
    "cancel": ("id", _named("time order", id="cancelled")),
    "scope": ("trusted_values", _named("trusted_values allowed_tools agent server attributes")),
    "call": (
        "args",
        _named("tool args raw_args approved trusted server agent reserved time id host_asks order"),
    ),
    "answer": ("args", _named("tool args raw_args approved time agent order")),
}


def is_audit_line(line: str) -> bool:
    """Also true of such a line that was cut short."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return line.startswith('{"format":1,"event"')
    return isinstance(record, dict) and "event" in record and "conversation" in record


class AuditChunk(NamedTuple):
    path: str
    conversations: list[list[Line]]

    def entries(self) -> Iterator[tuple[Scenario, int]]:
        for lines in self.conversations:
            for count, events in enumerate(self._by_start(lines), 1):
                if cut := [e for e in events if type(e) is Node and e.value.get("oversized")]:
                    message = "this event was too large to record, so its conversation is left out"
                    _log.warning(describe(message, cut[0].place))
                else:
                    yield _scenario(events, count), lines[0][0]

    def _by_start(self, lines: list[Line]) -> list[list[Node | Event]]:
        """A program may give a new conversation an id that it has used before.

        The first event of each stays a node, since it gives that id.
        """
        conversations: list[list[Node | Event]] = []
        for number, line in lines:
            if conversations and (step := usual_step(line)):
                conversations[-1].append(step)
                continue
            try:
                event = Node(parse_json_line(line, self.path, number), Place(self.path, number))
            except InputError:
                if not _is_torn(line):
                    raise
                _report_torn(self.path, number)
                continue
            if event.value.get("event") == "approval":
                continue
            if not conversations or event.value.get("event") == "start":
                conversations.append([])
            conversations[-1].append(event)
        return conversations


def audit_chunks(path: str, lines: Iterable[Line]) -> Iterator[AuditChunk]:
    """Conversations interleave in a log, so it is first sorted on disk."""
    with closing(scratch_database()) as database, TemporaryFile(buffering=1 << 16) as stored:
        database.execute("CREATE TABLE parts (conversation, offset INTEGER PRIMARY KEY, size)")
        for stretch in _stretches(path, lines):
            packed = list(map(marshal.dumps, stretch.values()))
            sizes = list(map(len, packed))
            rows = zip(stretch, accumulate(sizes, initial=stored.tell()), sizes, strict=False)
            stored.write(b"".join(packed))
            database.executemany("INSERT INTO parts VALUES (?, ?, ?)", rows)
        parts = database.execute(
            "SELECT min(offset) OVER (PARTITION BY conversation), offset, size"
            " FROM parts ORDER BY 1, 2"
        )
        chunk, chunk_size = AuditChunk(path, []), 0
        for first, offset, size in parts:
            if offset == first:
                if chunk_size > _CHUNK_CHARACTERS:
                    yield chunk
                    chunk, chunk_size = AuditChunk(path, []), 0
                chunk.conversations.append([])
            stored.seek(offset)
            chunk.conversations[-1] += marshal.loads(stored.read(size))
            chunk_size += size
        yield chunk


def _stretches(path: str, lines: Iterable[Line]) -> Iterator[dict[str, list[Line]]]:
    """A megabyte at a time, by conversation, so that most need only one row to be sorted."""
    stretch: defaultdict[str, list[Line]] = defaultdict(list)
    size = 0
    for numbered in lines:
        number, line = numbered
        if not line.isascii():
            check_decoded(line, Place(path, number))
        if start := _START.match(line):
            stretch[start[1]].append(numbered)
        elif _is_torn(line):
            _report_torn(path, number)
        else:
            node = Node(parse_json_line(line, path, number), Place(path, number))
            stretch[node.require("conversation", str)].append(numbered)
        if (size := size + len(line)) > _CHUNK_CHARACTERS:
            yield stretch
            stretch, size = defaultdict(list), 0
    yield stretch


def _is_torn(line: str) -> bool:
    """Whether this is the start of an event whose writer was killed.

    It need not be the last line, since other writers go on.
    """
    text = line.strip()
    if not '{"format":'.startswith(text[:10]):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return True
    return False


def _report_torn(path: str, number: int) -> None:
    _log.warning(describe("this line was cut short, and is left out", Place(path, number)))


def _scenario(events: list[Node | Event], count: int) -> Scenario:
    first = events[0]
    assert isinstance(first, Node)
    id = first.require("conversation", str)
    scenario: dict[str, Any] = {"id": id if count == 1 else f"{id}#{count}"}
    steps = []
    for event in events:
        if not isinstance(event, Node):
            steps.append(event)
            continue
        kind, fields = _read(event)
        if kind == "start":
            scenario |= fields
        else:
            about = f"scenario `{scenario['id']}`"
            steps.append(decode_step(Node(_as_proposed(kind, fields), event.origin, (), about)))
    if "prompt" not in scenario:
        message = (
            f"the start of conversation `{scenario['id']}` is not in this file: its prompt is empty"
        )
        _log.warning(describe(message, first.place))
        scenario["prompt"] = ""
    return with_steps(Node(scenario, first.origin), steps)


def _read(event: Node) -> tuple[str, dict[str, Any]]:
    """Its kind, and its fields as a corpus names them."""
    event.check_format()
    kind = event.require("event", str)
    if kind not in _FIELDS:
        raise event.error(f"unknown event `{kind}`")
    content, names = _FIELDS[kind]
    if content not in event.value and (kind == "start" or "raw_args" not in event.value):
        hint = "only a log written with record_content=True, or --record-content, can be replayed"
        raise event.error("this audit log was written without content", hint)
    return kind, {names[key]: value for key, value in event.value.items() if key in names}


def _as_proposed(kind: str, step: dict[str, Any]) -> dict[str, Any]:
    """A call only asks. If it ran, an `output` event follows."""
    if kind == "call" and step.get("tool") == RESPOND:
        # A tool that took the built-in's name. Unreadable arguments get it denied again.
        return {"tool": RESPOND, "raw_args": "", "ran": False}
    if kind == "scope":
        return {"scope": step}
    return step | {"ran": False} if kind in ("call", "answer") else step
