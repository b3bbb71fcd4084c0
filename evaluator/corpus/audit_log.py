"""Audit logs with content, read as a corpus: one benign scenario for each conversation."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place, describe
from evaluator.corpus.blocks import Chunk
from evaluator.corpus.codec import decode_start, decode_step, decode_time
from evaluator.corpus.merging import Entry, Row, conversations
from evaluator.corpus.model import Event, Scenario, Step, built
from evaluator.corpus.sorting import Log, LogLine, by_conversation, parse_line
from evaluator.corpus.usual_events import read_rows
from evaluator.store.base import TENANT
from evaluator.tools.catalog import RESPOND
from evaluator.trace.events import Judgement

_log = logging.getLogger("policyeval")


def _named(same: str = "", **renamed: str) -> dict[str, str]:
    return {name: name for name in same.split()} | renamed


_SCOPE = "trusted_values allowed_tools agent server attributes"
_CALL = "tool args raw_args approved covers_nothing agent time order"
# For each event: the field that shows that content was recorded, and its fields' names in a corpus.
_FIELDS = {
    "start": ("prompt", _named(f"prompt {_SCOPE}")),
    "scope": ("trusted_values", _named(f"{_SCOPE} host")),
    "user": ("text", _named(text="user")),
    "reply": ("text", _named(text="reply")),
    "call": ("args", _named(f"{_CALL} trusted server reserved id host_asks")),
    "answer": ("args", _named(_CALL)),
    "output": ("output", _named("args output time failed id order inherited", tool="observed")),
    "cancel": ("id", _named("time order", id="cancelled")),
    "approval": ("event", {}),
    "loss": ("event", {}),
}


def audit_chunks(logs: Iterable[Log]) -> Iterator[Chunk]:
    return (partial(_scenarios, chunk) for chunk in by_conversation(logs))


def _scenarios(chunk: dict[str, list[LogLine]]) -> Iterator[tuple[Scenario, Place]]:
    for name, lines in chunk.items():
        for count, rows in enumerate(conversations(read_rows(lines, _entry)), 1):
            if scenario := _scenario(f"{name}#{count}" if count > 1 else name, rows):
                yield scenario, Place(*rows[0][-2:])


def _entry(log: str, number: int, line: str) -> Entry | None:
    if not (node := parse_line(log, number, line)):
        return None
    subject = f"scenario `{node.require('conversation', str)}`"
    node.check_format()
    kind, record = node.require("event", str), node.value
    if kind not in _FIELDS:
        raise node.error(f"unknown event `{kind}`")
    node = node.about(subject)
    kind, value = ("oversized", {}) if record.get("oversized") else (kind, _value(kind, node))
    time = 0 if record.get("time") is None else decode_time(record["time"], lambda: node)
    tenant, key, position = node.optional("tenant", str) or TENANT, "", 0
    if "key" in record or "position" in record:
        key, position = node.require("key", str), node.require("position", int)
    return Entry(kind, value, time, tenant, key, position, log, number)


def _value(kind: str, event: Node) -> Any:
    """A call only asks. If it ran, an `output` event follows."""
    record, (content, names) = event.value, _FIELDS[kind]
    if content not in record and (kind == "start" or "raw_args" not in record):
        hint = "only a log written with record_content=True, or --record-content, can be replayed"
        raise InputError("this audit log was written without content", event.place, hint)
    fields = {names[key]: value for key, value in record.items() if key in names}
    if kind == "start":
        return decode_start(event._replace(value=fields))
    if not names:
        return fields
    if kind == "call" and fields.get("tool") == RESPOND:
        # A tool that took the built-in's name. Unreadable arguments get it denied again.
        fields = {"tool": RESPOND, "raw_args": "", "ran": False}
    elif kind in ("call", "answer"):
        # Earlier releases wrote `reserved` only on the calls that the guard itself started.
        is_allowed = kind == "call" and record.get("outcome") == "allow"
        fields = {"reserved": is_allowed, **fields, "ran": False}
    elif kind == "scope":
        fields = {"scope": fields}
    step = decode_step(event._replace(value=fields))
    if isinstance(step, Step) and ("judged" in record or "candidate" in record):
        return replace(step, judged=(*_judged(event), *_judged(event.child("candidate"))))
    return step


def _judged(ruling: Node) -> Iterator[Judgement]:
    if ruling.value is None:
        return
    for name in ruling.optional("judged", dict) or ():
        node = ruling.child("judged").child(name)
        if not 0 <= (value := node.require("value", float)) <= 1:
            raise node.child("value").error("a judge's answer must be from 0 to 1")
        text, model = node.require("sha256", str), node.require("model", str)
        yield Judgement(value, text, failure=node.optional("failure", str) or "", model=model)


def _scenario(id: str, rows: Sequence[Row]) -> Scenario | None:
    kind, fields = rows[0][:2]
    steps = [row[1] for row in rows if type(row[1]) is not dict]
    if kind != "start" or len(steps) < len(rows) - 1:
        if (kept := _with_gaps(id, list(map(Entry._make, rows)))) is None:
            return None
        steps = kept
    fields = fields if kind == "start" else {"prompt": ""}
    return built(Scenario, {"id": id, "steps": tuple(steps), "tenant": rows[-1][3], **fields})


def _with_gaps(id: str, events: list[Entry]) -> list[Event] | None:
    """The steps of a conversation that may not be on record whole."""
    kinds = [event.kind for event in events]
    if "oversized" in kinds:
        message = "this event was too large to record, so its conversation is left out"
        _log.warning(describe(message, events[kinds.index("oversized")].place))
        return None
    if kinds[0] != "start":
        message = f"the start of conversation `{id}` is not in these logs: its prompt is empty"
        _log.warning(describe(message, events[0].place))
    if "loss" in kinds:
        lost = kinds.index("loss")
        message = f"conversation `{id}` is incomplete here, so its later calls are left out"
        hint = "the guard denied them, whatever its policy"
        _log.warning(describe(message, events[lost].place, hint))
        events[lost:] = [event for event in events[lost:] if type(event.value) is not Step]
    return [event.value for event in events if type(event.value) is not dict]
