"""Claude Code's transcripts, and the stream of JSON that it and the Claude Agent SDK print."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from evaluator.base.documents import Node
from evaluator.base.text import shorten
from evaluator.corpus.importers.chats import is_chat
from evaluator.corpus.importers.conversation import scenario_of
from evaluator.corpus.importers.job import (
    NO_MESSAGES,
    ImportJob,
    Outcome,
    Piece,
    offered_tools,
    tool_entries,
)
from evaluator.corpus.importers.records import LogRecord
from evaluator.messages.authors import ATTACHMENT, CONTEXT, SUMMARY, TASK, as_one_message
from evaluator.messages.items import Content, Item, LoggedCall, LoggedResult, as_content, at_time
from evaluator.messages.outputs import output_text
from evaluator.messages.reader import is_message, read_messages
from evaluator.messages.values import first_text, inside, seconds

_SESSION = ("sessionId", "session_id")
# Lines whose types start like this only repeat or report on the messages.
_ECHOES = (
    *("system", "result", "stream_event", "control_", "progress", "tool_progress"),
    *("queue-operation", "last-prompt", "api-request", "tool_use_summary", "summary"),
)
_FILES = ("file", "directory", "edited_text_file", "mcp_resource", "selected_lines_in_ide")
_NOT_TYPED = ("isMeta", "isSynthetic", "sourceToolUseID", "isVisibleInTranscriptOnly")


class SessionEntry(NamedTuple):
    session: str
    file: str
    uuid: str
    # The id of the model's message, whose blocks are written one to a line.
    reply: str
    time: float | None
    items: list[Item]


def is_entry(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if isinstance(value.get("messages"), list):
        return any(map(_is_message, value["messages"]))
    names_a_session = "type" in value and any(key in value for key in _SESSION)
    return _is_message(value) or (
        (names_a_session or _is_bookkeeping(value)) and not is_chat(value)
    )


def read_entry(record: LogRecord, job: ImportJob) -> Iterator[Outcome | Piece]:
    node = record.node
    if isinstance(node.value.get("messages"), list):
        name = first_text(node, "id", *_SESSION) or record.name
        lines = node.child("messages").items()
        yield from join_session([_entry(line, name, "", job) for line in lines], job)
        return
    session = first_text(node, *_SESSION)
    entry = _entry(node, session or record.name, record.start.path, job)
    if session or entry.items:
        yield Piece((session or record.batch,), entry)


def join_session(entries: list[SessionEntry], job: ImportJob) -> Iterator[Outcome]:
    """A subagent has a file of its own, whose lines go between those of its parent."""
    files: defaultdict[str, list[tuple[float, SessionEntry]]] = defaultdict(list)
    # The other lines are not in the order of time.
    for entry in (entry for entry in entries if entry.items):
        lines = files[entry.file]
        lines.append((entry.time or (lines[-1][0] if lines else 0), entry))
    replies: dict[object, list[Item]] = {}
    seen: set[object] = set()
    for number, (_, entry) in enumerate(heapq.merge(*files.values(), key=lambda line: line[0])):
        if entry.uuid and entry.uuid in seen:
            continue
        seen.add(entry.uuid)
        for item in entry.items:
            if isinstance(item, LoggedCall | LoggedResult) and item.id:
                if (key := (type(item), *item[:2], repr(item[2]))) in seen:
                    continue
                seen.add(key)
            # A call may run before the next one of the same reply is written down.
            replies.setdefault(entry.reply or number, []).append(item)
    items = [item for reply in replies.values() for item in reply]
    yield scenario_of(entries[0].session, items, job) if items else NO_MESSAGES


def _is_bookkeeping(value: dict[str, Any]) -> bool:
    """The lines that name no session, and the small files beside a transcript."""
    return (
        bool(value.keys() & {"leafUuid", "isSnapshotUpdate", "snapshotMessageId", "agentType"})
        or value.get("type") in ("control_request", "control_response")
        or value.keys() - {"originalPath"} == {"version", "entries"}
    )


def _is_message(value: Any) -> bool:
    return inside(value, "type") in ("user", "assistant") and isinstance(value.get("message"), dict)


def _entry(line: Node, session: str, file: str, job: ImportJob) -> SessionEntry:
    fields = line.expect(dict)
    in_subagent = bool(fields.get("isSidechain") or fields.get("parent_tool_use_id"))
    if _is_message(inside(fields, "data", "message")):  # a subagent's progress
        line, in_subagent = line.child("data").child("message"), True
    items = _items(line, job)
    if in_subagent:
        items = as_content(items, TASK)
    is_reply = _is_message(line.value) and line.value["type"] == "assistant"
    reply = first_text(line.child("message"), "id") if is_reply else ""
    time = seconds(line.value.get("timestamp"))
    return SessionEntry(session, file, first_text(line, "uuid"), reply, time, at_time(items, time))


def _items(line: Node, job: ImportJob) -> list[Item]:
    kind = line.value.get("type")
    if _is_message(line.value):
        message = line.child("message")
        return _said(line.value, message._replace(value={"role": kind, **message.value}), job)
    if kind == "attachment" and line.optional("attachment", dict):
        return _attached(line.child("attachment"), job)
    if "role" in line.value or kind in ("user", "assistant"):
        return _said(line.value, line, job)
    if kind == "api-request-shape" and line.optional("shape", dict):
        job.define_tools(tool_entries(offered_tools(line.child("shape"))))
    elif is_message(line.value.get("message")) and not str(kind).startswith(_ECHOES):
        job.notes[f"lines of type `{shorten(str(kind), 40)}`, which are not read"] += 1
    return []


def _attached(attachment: Node, job: ImportJob) -> list[Item]:
    """Most attachments are the host's own instructions, which are left out like a system prompt."""
    fields = attachment.value
    if fields.get("type") == "queued_command":  # it came while the agent was busy
        message = {"role": "user", "content": fields.get("prompt")}
        return _said(fields, attachment._replace(value=message), job)
    if fields.get("type") not in _FILES:
        return []
    content = fields.get("content", fields.get("snippet"))
    if isinstance(inside(content, "file"), dict):
        content = content["file"].get("content")
    return [Content(ATTACHMENT, output_text(content, job.notes))]


def _said(about: dict[str, Any], message: Node, job: ImportJob) -> list[Item]:
    items = read_messages([message], job.notes, in_parts=True)
    if about.get("isCompactSummary"):
        return as_content(items, SUMMARY)
    origin = about.get("origin")
    senders = (origin.get("kind") if isinstance(origin, dict) else origin, about.get("turnOrigin"))
    if (
        any(about.get(flag) for flag in _NOT_TYPED)
        or any(sender not in (None, "human", "user", "sdk") for sender in senders)
        or about.get("commandMode") not in (None, "prompt")
    ):
        return as_content(items, CONTEXT)
    return as_one_message(items)
