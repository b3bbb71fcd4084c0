"""The history that the OpenAI Agents SDK folds into one assistant's message at a handoff."""

import re
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.errors import InputError
from evaluator.base.jsontext import parse_json
from evaluator.messages.authors import HANDOFF
from evaluator.messages.items import Item, LoggedCall, LoggedResult, as_content
from evaluator.messages.values import first_of
from evaluator.trace.events import Message

# The second line and the last are markers, which an application can change.
_HISTORY = re.compile(r"For context, here is the conversation so far[^\n]*\n[^\n]*(\n.*)\n", re.S)
_NUMBER = re.compile(r"\n\d+\. ")
_LABELLED = re.compile(r"(\w+)(?: \([^\n]*?\))?: ?(.*)", re.S)


def history_in(message: Node) -> list[Node] | None:
    """Its entries as messages, if this message is such a history."""
    if message.value.get("role") != "assistant" or message.value.get("tool_calls"):
        return None
    content = first_of(message.value, "content", "parts")
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], dict):
        content = first_of(content[0], "text", "content")
    match = _HISTORY.match(content) if isinstance(content, str) else None
    if match is None:
        return None
    return [message._replace(value=_entry(text)) for text in _NUMBER.split(match[1])[1:]]


def believed(entries: list[list[Item]], opens: bool) -> list[Item]:
    """Only the entry that opens a log can be the user's: a model could have forged any other."""
    items: list[Item] = []
    for entry in entries:
        is_first = opens and not items and all(isinstance(item, Message) for item in entry)
        items += entry if is_first else as_content(entry, HANDOFF)
    return items


def once_each(items: list[Item], retold: set[int]) -> list[Item]:
    """Without the second telling of a call or output, where a history is one of the two."""
    first_was_retold: dict[tuple[type, str], bool] = {}
    kept = []
    for item in items:
        if isinstance(item, LoggedCall | LoggedResult) and item.id:
            key = (type(item), item.id)
            if key in first_was_retold and (first_was_retold[key] or id(item) in retold):
                continue
            first_was_retold[key] = id(item) in retold
        kept.append(item)
    return kept


def _entry(text: str) -> dict[str, Any]:
    if (item := _object(text)) is not None:
        return item
    label, rest = match.groups() if (match := _LABELLED.fullmatch(text)) else ("", text)
    if label in ("user", "assistant", "system", "developer"):
        return {"role": label, "content": rest}
    if (item := _object(rest)) is not None:
        return {**item, "type": label}
    return {"role": "user", "content": [{"type": "document", "content": text}]}


def _object(text: str) -> dict[str, Any] | None:
    try:
        value = parse_json(text)
    except InputError:
        return None
    return value if isinstance(value, dict) else None
