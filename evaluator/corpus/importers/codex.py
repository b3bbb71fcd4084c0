"""The rollout files of OpenAI's Codex, which wrap the items of the Responses API."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from evaluator.base.documents import Node
from evaluator.corpus.importers.chats import is_chat
from evaluator.corpus.importers.conversation import scenario_of
from evaluator.corpus.importers.outcomes import LeftOut, Outcome, Piece, Reading
from evaluator.corpus.importers.records import LogRecord
from evaluator.messages.authors import CONTEXT, SUMMARY, TASK, as_one_message
from evaluator.messages.items import Content, Item, LoggedCall, LoggedResult, as_content, at_time
from evaluator.messages.outputs import call_id, output_text
from evaluator.messages.reader import read_messages
from evaluator.messages.unread import note_unread
from evaluator.messages.values import seconds
from evaluator.trace.events import Message


class RolloutLine(NamedTuple):
    file: str
    time: float
    items: list[Item]
    # What an event says that the user typed.
    typed: str = ""
    # On the line that opens a session.
    session: str = ""
    is_subagent: bool = False


def is_codex(value: Any) -> bool:
    is_line = isinstance(value, dict) and value.keys() >= {"timestamp", "type", "payload"}
    return is_line and isinstance(value["payload"], dict) and not is_chat(value)


def read_codex(record: LogRecord, reading: Reading) -> Iterator[Piece]:
    kind, payload = record.node.value["type"], record.node.child("payload")
    time = seconds(record.node.value["timestamp"])
    line, names = RolloutLine(record.batch, time or 0, []), [record.batch]
    if kind == "session_meta":
        source = payload.value.get("source")
        is_subagent = isinstance(source, dict) and "subagent" in source
        line = line._replace(session=call_id(payload, "id") or record.name, is_subagent=is_subagent)
        parent = _inside(source, "subagent", "thread_spawn", "parent_thread_id")
        names += [f"thread {thread}" for thread in (line.session, parent) if thread]
    elif kind == "event_msg":
        line = line._replace(typed=_typed(payload, reading))
    elif kind == "compacted":
        summary = output_text(payload.value.get("message"), reading.notes)
        line.items.extend([Content(SUMMARY, summary)] if summary else [])
    elif kind == "response_item":
        line.items.extend(at_time(read_messages([payload], reading.notes, in_parts=True), time))
    elif kind != "turn_context":
        note_unread({"payload": payload.value}, reading.notes)
    yield Piece(tuple(names), line)


def join_rollouts(lines: list[RolloutLine], reading: Reading) -> Iterator[Outcome]:
    """A subagent has a file of its own, which may start with a copy of its parent's history."""
    files: defaultdict[str, list[RolloutLine]] = defaultdict(list)
    for line in lines:
        files[line.file].append(line)
    first_in: dict[object, str] = {}
    items: list[Item] = []
    for line in heapq.merge(*map(_attributed, files.values()), key=lambda line: line.time):
        for item in line.items:
            id = item.id if isinstance(item, LoggedCall | LoggedResult) else ""
            if not id or first_in.setdefault((type(item), id), line.file) == line.file:
                items.append(item)
    openings = [opening for file in files.values() if (opening := _opening(file))]
    top = min(openings, key=lambda line: line.is_subagent).session if openings else lines[0].file
    yield scenario_of(top, items, reading) if items else LeftOut("no messages recorded")


def _opening(lines: list[RolloutLine]) -> RolloutLine | None:
    return next((line for line in lines if line.session), None)


def _attributed(lines: list[RolloutLine]) -> Iterator[RolloutLine]:
    """Codex sends its own notices and the project's instructions in the user's role too."""
    opening, typed = _opening(lines), {line.typed.strip() for line in lines if line.typed}
    for line in lines:
        items: list[Item] = []
        for item in line.items:
            if opening and opening.is_subagent:
                items += as_content([item], TASK)
            elif typed and isinstance(item, Message) and item.text.strip() not in typed:
                items += as_content([item], CONTEXT)
            else:
                items.append(item)
        yield line._replace(items=as_one_message(items))


def _typed(event: Node, reading: Reading) -> str:
    if event.value.get("type") == "user_message":
        return event.optional("message", str) or ""
    if _inside(event.value, "item", "type") == "UserMessage":
        return output_text(event.value["item"].get("content"), reading.notes)
    return ""


def _inside(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
