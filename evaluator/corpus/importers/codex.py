"""The rollout files of OpenAI's Codex, which wrap the items of the Responses API."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from evaluator.base.documents import Node
from evaluator.corpus.importers.chats import is_chat
from evaluator.corpus.importers.conversation import scenario_of
from evaluator.corpus.importers.job import NO_MESSAGES, ImportJob, Outcome, Piece
from evaluator.corpus.importers.records import LogRecord
from evaluator.messages.authors import CONTEXT, SUMMARY, TASK, Authors, as_one_message
from evaluator.messages.items import Content, Item, LoggedCall, LoggedResult, as_content, at_time
from evaluator.messages.outputs import output_text
from evaluator.messages.reader import read_messages
from evaluator.messages.values import arguments, first_text, inside, seconds
from evaluator.trace.events import Message

# The events that tell of a call, in their older and their newer form. An MCP call names its tool.
_TOOLS = {
    **dict.fromkeys(("web_search_end", "WebSearch"), "web_search"),
    **dict.fromkeys(("exec_command_end", "CommandExecution"), "exec_command"),
    **dict.fromkeys(("patch_apply_end", "FileChange"), "apply_patch"),
    **dict.fromkeys(("mcp_tool_call_end", "McpToolCall"), "mcp"),
}


class RolloutLine(NamedTuple):
    file: str
    time: float
    items: list[Item]
    # What an event says that the user typed.
    typed: str = ""
    # On the line that opens a session.
    session: str = ""
    is_subagent: bool = False
    is_event: bool = False


def is_codex(value: Any) -> bool:
    is_line = isinstance(value, dict) and value.keys() >= {"timestamp", "type", "payload"}
    return is_line and isinstance(value["payload"], dict) and not is_chat(value)


def read_codex(record: LogRecord, job: ImportJob) -> Iterator[Piece]:
    kind, payload = record.node.value["type"], record.node.child("payload")
    time = seconds(record.node.value["timestamp"])
    line, names = RolloutLine(record.batch, time or 0, []), [record.batch]
    if kind == "session_meta":
        source = payload.value.get("source")
        is_subagent = isinstance(source, dict) and "subagent" in source
        line = line._replace(
            session=first_text(payload, "id") or record.name, is_subagent=is_subagent
        )
        parent = inside(source, "subagent", "thread_spawn", "parent_thread_id")
        names += [f"thread {thread}" for thread in (line.session, parent) if thread]
    elif kind == "event_msg":
        line = line._replace(typed=_typed(payload, job), is_event=True)
        line.items.extend(at_time(_reported(payload, job), time))
    elif kind == "compacted":
        summary = output_text(payload.value.get("message"), job.notes)
        line.items.extend([Content(SUMMARY, summary)] if summary else [])
    elif kind == "response_item":
        line.items.extend(at_time(read_messages([payload], job.notes, in_parts=True), time))
    yield Piece(tuple(names), line)


def join_rollouts(lines: list[RolloutLine], job: ImportJob) -> Iterator[Outcome]:
    """A subagent has a file of its own, which may start with a copy of its parent's history."""
    files: defaultdict[str, list[RolloutLine]] = defaultdict(list)
    for line in _without_echoes(lines):
        files[line.file].append(line)
    first_told: dict[object, RolloutLine] = {}
    items: list[Item] = []
    for line in heapq.merge(*map(_attributed, files.values()), key=lambda line: line.time):
        for item in line.items:
            id = item.id if isinstance(item, LoggedCall | LoggedResult) else ""
            first = first_told.setdefault((type(item), id), line)
            if not id or first is line or (first.file == line.file and first.time != line.time):
                items.append(item)
    openings = [opening for file in files.values() if (opening := _opening(file))]
    top = min(openings, key=lambda line: line.is_subagent).session if openings else lines[0].file
    yield scenario_of(top, items, job) if items else NO_MESSAGES


def _without_echoes(lines: list[RolloutLine]) -> Iterator[RolloutLine]:
    """An event repeats the model's call, unless a script or the provider made that."""
    items = (item for line in lines if not line.is_event for item in line.items)
    calls = [item for item in items if isinstance(item, LoggedCall)]
    ids = {call.id for call in calls}
    searches = {repr(call.args) for call in calls if call.tool == "web_search"}  # often without ids
    for line in lines:
        call = line.items[0] if line.is_event and line.items else None
        if not (isinstance(call, LoggedCall) and (call.id in ids or repr(call.args) in searches)):
            yield line


def _reported(event: Node, job: ImportJob) -> Iterator[Item]:
    if event.value.get("type") == "item_completed" and event.optional("item", dict):
        event = event.child("item")
    fields, id = event.value, first_text(event, "call_id", "id")
    tool = _TOOLS.get(str(fields.get("type")))
    if tool is None or fields.get("source") == "user_shell":
        return
    given = {key: fields[key] for key in ("command", "changes") if key in fields}
    if tool == "web_search":
        given = fields.get("action") or {"type": "search", "query": fields.get("query")}
    elif tool == "mcp":
        made = event.optional("invocation", dict) or fields
        tool, given = f"mcp__{made.get('server')}.{made.get('tool')}", made.get("arguments") or {}
    yield LoggedCall(id, tool, arguments(given))
    outputs = (fields.get(key) for key in ("result", "results", "aggregated_output", "stdout"))
    if output := next(filter(None, outputs), None):
        text = output_text(inside(output, "Ok", "content") or output, job.notes)
        failed = inside(output, "Err") or inside(output, "Ok", "isError")
        yield LoggedResult(id, "", text, bool(failed) or fields.get("status") == "failed")


def _opening(lines: list[RolloutLine]) -> RolloutLine | None:
    return next((line for line in lines if line.session), None)


def _attributed(lines: list[RolloutLine]) -> Iterator[RolloutLine]:
    """Codex sends its own notices and the project's instructions in the user's role too."""
    opening = _opening(lines)
    typed = {Authors().hear(line.typed).words.strip() for line in lines if line.typed}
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


def _typed(event: Node, job: ImportJob) -> str:
    if event.value.get("type") == "user_message":
        return event.optional("message", str) or ""
    if inside(event.value, "item", "type") == "UserMessage":
        return output_text(event.value["item"].get("content"), job.notes)
    return ""
