"""Pydantic AI's requests and responses, as `all_messages_json` writes them."""

import json
from collections.abc import Iterator
from typing import Any

from evaluator.base.documents import Node
from evaluator.messages.authors import CONTEXT, FEEDBACK, SUMMARY, as_one_message, attribute
from evaluator.messages.blocks import read_block
from evaluator.messages.items import (
    Content,
    Item,
    LoggedCall,
    LoggedResult,
    Notes,
    Prose,
    as_content,
)
from evaluator.messages.outputs import MEDIA_NOTE, output_text
from evaluator.messages.values import arguments, first_text

_CONTENT = {
    "retry-prompt": FEEDBACK,
    "retry-feedback": FEEDBACK,
    "compaction": SUMMARY,
    "capability": CONTEXT,
}
_INSTRUCTIONS = ("system-prompt", "instruction", "tool-availability")


def is_message(value: dict[str, Any]) -> bool:
    return value.get("kind") in ("request", "response") and "parts" in value


def ends_a_run(result: LoggedResult) -> bool:
    """The receipt for a structured answer, which is sent along with the user's next prompt."""
    return result.tool.startswith("final_result") and result.output == "Final result processed."


def read_message(message: Node, notes: Notes) -> list[Item]:
    items = [item for part in message.child("parts").items() for item in _part(part, notes)]
    # A tool's `ToolReturn.content` is stored as a user's prompt, beside the tool's result.
    from_tools = any(isinstance(item, LoggedResult) and not ends_a_run(item) for item in items)
    return as_content(items, CONTEXT) if from_tools else items


def _part(part: Node, notes: Notes) -> Iterator[Item]:
    kind, content = part.require("part_kind", str), part.value.get("content")
    id = first_text(part, "tool_call_id")
    if kind.endswith("tool-call"):
        given = part.value.get("args")
        args = arguments({} if given is None else given)
        yield LoggedCall(id, part.require("tool_name", str), args)
    elif kind.endswith("tool-return") or (kind == "retry-prompt" and part.value.get("tool_name")):
        failed = kind == "retry-prompt" or part.value.get("outcome") not in (None, "success")
        yield LoggedResult(id, part.require("tool_name", str), _result(content, notes), failed)
    elif kind == "user-prompt":
        yield from as_one_message(list(_prompt(part.child("content"), notes)))
    elif kind == "speech" and part.value.get("speaker") == "user":
        yield from attribute(part.optional("transcript", str) or "")
    elif kind in ("text", "speech"):
        yield Prose(output_text(content, notes))
    elif kind in _CONTENT:
        if content:
            yield Content(_CONTENT[kind], output_text(content, notes))
    elif not kind.startswith(_INSTRUCTIONS):
        yield from read_block(part._replace(value={**part.value, "type": kind}), "system", notes)


def _result(content: Any, notes: Notes) -> str:
    """Pydantic AI gives data to the model as JSON without spaces."""
    text = output_text(content, notes)
    is_data = text == json.dumps(content, ensure_ascii=False)
    return json.dumps(content, ensure_ascii=False, separators=(",", ":")) if is_data else text


def _prompt(content: Node, notes: Notes) -> Iterator[Item]:
    for piece in [content] if isinstance(content.value, str) else content.items():
        if isinstance(piece.value, str):
            yield from attribute(piece.value)
        elif (kind := piece.optional("kind", str)) == "text-content":
            yield from attribute(piece.require("content", str))
        elif kind == "structured-content":  # the application's data
            given = piece.value.get("content") or piece.value.get("value")
            yield Content(CONTEXT, output_text(given, notes))
        elif kind != "cache-point":
            notes[MEDIA_NOTE] += 1
