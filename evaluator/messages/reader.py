"""A list of messages, whose dialects gateways mix: each message is known by its own shape.

System prompts give no item, since they are neither the user's word nor a call.
"""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.text import shorten
from evaluator.messages import converse, gemini, handoffs, langchain, pydantic_ai, roles, vercel
from evaluator.messages.authors import CONTEXT, HANDOFF, MADE_UP, SUMMARY, as_one_message
from evaluator.messages.blocks import listed_calls, read_block, read_item, read_text
from evaluator.messages.items import Item, LoggedCall, LoggedResult, Notes, as_content, at_time
from evaluator.messages.outputs import is_result, read_result
from evaluator.messages.values import as_list, inside, seconds
from evaluator.trace.events import Message

_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "model", "ai"), "assistant"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_TIMES = ("timestamp", "created_at", "time")


def is_message(value: object) -> bool:
    return isinstance(value, dict) and (
        "role" in value
        or _is_call_item(value)
        or langchain.is_message(value)
        or pydantic_ai.is_message(value)
        or gemini.is_content(value)
    )


def _is_call_item(fields: dict[str, Any]) -> bool:
    return "call_id" in fields and str(fields.get("type")).endswith(("_call", "_call_output"))


def read_messages(messages: Iterable[Node], notes: Notes, in_parts: bool = False) -> list[Item]:
    """`in_parts` is for a caller who can tell which of a message's texts the user wrote."""
    items: list[Item] = []
    # Calls and outputs that a handoff's history tells of, and which may stand in the list as well.
    retold: set[int] = set()
    speakers = _Speakers()
    called: set[str] = set()
    latest: list[LoggedCall] = []
    for number, message in enumerate(messages, 1):
        message = message.about(f"message {number}")
        fields = message.expect(dict)
        if langchain.is_message(fields):
            message = langchain.as_chat(message)
        if isinstance(role := message.value.get("role"), str) and role not in _ROLES:
            message = roles.as_chat(message, called, latest)
        if (history := handoffs.history_in(message)) is not None:
            read = handoffs.believed([_read(entry, notes) for entry in history], opens=not items)
            retold.update(map(id, read))
        else:
            read = _read(message, notes)
            # A request of Pydantic AI may hold several messages.
            read = read if in_parts or pydantic_ai.is_message(fields) else as_one_message(read)
        latest = [item for item in read if isinstance(item, LoggedCall)]
        called.update([call.tool for call in latest])
        times = [seconds(fields[key]) for key in _TIMES if key in fields]
        items += at_time(speakers.attribute(message.value, read), next(filter(None, times), None))
    return handoffs.once_each(items, retold) if retold else items


def note_doubtful(items: list[Item], notes: Notes) -> None:
    """What a list of messages cannot tell, though spans could."""
    # A user may break in after an output, but some frameworks also put a tool's content there.
    for before, item in pairwise(items):
        follows_output = isinstance(before, LoggedResult) and not pydantic_ai.ends_a_run(before)
        if follows_output and isinstance(item, Message):
            notes["texts straight after a tool's output, taken for the user's words"] += 1


class _Speakers:
    """What earlier messages tell of who wrote one in the user's role."""

    def __init__(self) -> None:
        self._user_is_named: bool | None = None
        self._answered_runs: set[str] = set()

    def attribute(self, message: dict[str, Any], items: list[Item]) -> list[Item]:
        if pydantic_ai.is_message(message) and (run := str(message.get("run_id") or "")):
            if message["kind"] == "response":
                self._answered_runs.add(run)
            # Tools can add prompts to a run that is under way.
            return as_content(items, CONTEXT) if run in self._answered_runs else items
        if Message not in map(type, items):
            return items
        is_named = bool(message.get("name"))
        if self._user_is_named is None:
            self._user_is_named = is_named
        # Graphs of agents pass one's answer to the next as a user's message under its name.
        return as_content(items, HANDOFF) if is_named and not self._user_is_named else items


def _read(message: Node, notes: Notes) -> list[Item]:
    if pydantic_ai.is_message(message.value):
        return pydantic_ai.read_message(message, notes)
    kind = message.optional("type", str)
    if kind in (None, "message") or ("role" in message.value and not _is_call_item(message.value)):
        return _message(vercel.as_chat(message), notes)
    return list(read_item(message, str(kind), notes))


def _message(message: Node, notes: Notes) -> list[Item]:
    role, fields = _role(message), message.value
    has_calls = fields.get("tool_calls") or fields.get("function_call")
    if not (role == "assistant" and has_calls) and is_result(message):
        role = "tool"
    items = _content(message, role, notes)
    holders = [message] if "tool_calls" in fields or "function_call" in fields else []
    if isinstance(marks := fields.get("additional_kwargs"), dict):  # LangChain's copy of the fields
        holders.append(message.child("additional_kwargs"))
        if not MADE_UP.isdisjoint(marks):
            is_summary = marks.get("lc_source") == "summarization"
            items = as_content(items, SUMMARY if is_summary else CONTEXT)
    for calls in (calls for holder in holders for calls in listed_calls(holder) if calls):
        # One message may give the same call in two dialects.
        known = {repr(item) for item in items if isinstance(item, LoggedCall)}
        items += [call for call in calls if repr(call) not in known] if known else calls
    for key in fields if role != "tool" else ():
        if key.lower() in ("toolcalls", "tool_call", "toolinvocations") and fields[key]:
            raise message.child(key).error(f"`{key}` is not understood", "call it `tool_calls`")
    return items


def _role(message: Node) -> str:
    if message.value.get("role") is None and gemini.is_content(message.value):
        return "user"
    given = message.require("role", str)
    role = _ROLES.get(given.strip().lower())
    if role is None:
        hint = "the roles are system, developer, user, assistant and tool"
        raise message.child("role").error(f"unknown role `{shorten(given, 60)}`", hint)
    return role


def _content(message: Node, role: str, notes: Notes) -> list[Item]:
    key = "parts" if "parts" in message.value else "content"
    given = message.value.get(key)
    if role == "tool" and not any(_is_result_block(_typed(block)) for block in as_list(given)):
        return [read_result(message, notes)]
    if isinstance(given, str):
        return read_text(given, role)
    if given is not None:
        content = message.child(key)
        return _blocks([content] if isinstance(given, dict) else content.items(), role, notes)
    if role == "user":
        notes["user messages without `content`, whose words are not read"] += 1
    return []


def _blocks(given: list[Node], role: str, notes: Notes) -> list[Item]:
    blocks = [block._replace(value=_typed(block.value)) for block in given]
    items = [item for block in blocks for item in read_block(block, role, notes)]
    results = [item for item in items if isinstance(item, LoggedResult)]
    has_responses = any(inside(block.value, "type") == "tool_call_response" for block in blocks)
    if has_responses and not all(map(pydantic_ai.ends_a_run, results)):
        # These dialects put what a tool adds to its result beside it, as plain text.
        items = as_content(items, CONTEXT)
    return items


def _typed(block: Any) -> Any:
    """Gemini and Bedrock name a block's kind by its one key."""
    if not isinstance(block, dict) or "type" in block:
        return block
    return gemini.typed(block) or converse.typed(block) or block


def _is_result_block(block: Any) -> bool:
    kind = str(inside(block, "type"))
    return kind == "tool_result" or kind.endswith("tool_call_response")
