"""The typed blocks inside a message, and the items of OpenAI's Responses API."""

import re
from collections.abc import Iterator
from typing import Any

from evaluator.base.documents import Node
from evaluator.base.text import shorten
from evaluator.messages.authors import ATTACHMENT, SUMMARY, attribute
from evaluator.messages.items import Content, Item, LoggedCall, LoggedResult, Notes, Prose
from evaluator.messages.outputs import (
    MEDIA,
    MEDIA_NOTE,
    TEXT,
    has_failed,
    is_result,
    output_text,
    read_result,
)
from evaluator.messages.values import arguments, first_of, first_text, listed, without

_INERT = (
    *("reasoning", "thinking", "redacted_thinking", "reasoning_content", "refusal"),
    *("mcp_list_tools", "mcp_approval_request", "mcp_approval_response"),
    *("tool_reference", "tool_addition", "tool_removal", "mcp_tool_listing", "additional_tools"),
)
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "invalid_tool_call")
_NAMED_CALLS = ("function_call", "custom_tool_call", "mcp_call")
_OUTPUT_FIELDS = ("error", "output", "outputs", "results", "result")
_ENVELOPE = ("type", "id", "call_id", "status", "index", *_OUTPUT_FIELDS)
_SOUNDS_LIKE_A_CALL = re.compile("tool|call|function", re.I)


def read_block(block: Node, role: str, notes: Notes) -> Iterator[Item]:
    if isinstance(block.value, str):
        yield from read_text(block.value, role)
        return
    if "type" not in block.expect(dict):
        fields = shorten(", ".join(f"`{key}`" for key in block.value), 80) or "nothing"
        raise block.error(f"a part has no `type`, and is of no known kind: it holds {fields}")
    kind = block.require("type", str)
    if kind in _CALL_BLOCKS:
        # OpenTelemetry's instruments leave out the arguments of a call that has none.
        yield _call(first_text(block, "id"), block, {} if kind == "tool_call" else None)
    elif kind == "server_tool_call":
        yield _hosted_call(block)
    elif kind in TEXT and not is_result(block):
        key = "content" if "content" in block.value else "text"
        is_required = role in ("user", "tool")
        yield from read_text(block.require(key, str) if is_required else block.value.get(key), role)
    elif kind in TEXT or kind.endswith(("tool_result", "tool_call_response")):
        yield read_result(block, notes)
    elif kind in ("document", "search_result", "text-plain") and (text := _attached(block, notes)):
        # The user attached it, but someone else may have written it.
        yield Content(ATTACHMENT, text)
    elif kind.endswith(("_call", "_call_output")) or kind == "compaction":
        yield from read_item(block, kind, notes)
    else:
        _pass_over(block, kind, notes)


def read_text(text: Any, role: str) -> list[Item]:
    if role == "user":
        return list(attribute(text))
    if role == "tool":
        return [Content("unknown", text)]
    return [Prose(text)] if role == "assistant" and text and isinstance(text, str) else []


def read_item(item: Node, kind: str, notes: Notes) -> Iterator[Item]:
    id = first_text(item, "call_id", "callId", "id")
    given = next((item.value[k] for k in _OUTPUT_FIELDS if item.value.get(k) is not None), None)
    if kind == "function_call_result" and isinstance(given, dict):  # the SDK for JavaScript
        given = [given]
    if kind.endswith("_call"):
        if kind not in _NAMED_CALLS:
            yield LoggedCall(id, kind.removesuffix("_call"), _hosted_arguments(item.value))
        else:
            yield _free_text_call(id, item) if kind == "custom_tool_call" else _call(id, item)
        if given is not None and kind != "image_generation_call":
            yield _item_result(id, item, given, notes)
    elif kind.endswith(("_call_output", "_call_result")):
        if given is None:
            yield read_result(item, notes)._replace(id=id)
        else:
            yield _item_result(id, item, given, notes)
    elif kind == "tool_search_output":
        yield _item_result(id, item, item.value.get("tools"), notes)
    elif kind == "compaction":
        if summary := output_text(item.value.get("content"), notes):
            yield Content(SUMMARY, summary)
    elif item.value.keys() & {"content", "message"} and kind not in _INERT:
        raise item.error("the field `role` is missing")
    else:
        _pass_over(item, kind, notes)


def listed_calls(holder: Node) -> list[list[LoggedCall]]:
    """In the newer field of OpenAI's chat, and in the older."""
    newer = list(map(_chat_call, listed(holder, "tool_calls")))
    is_older = holder.optional("function_call", dict)
    return [newer, [_chat_call(holder.child("function_call"))] if is_older else []]


def _item_result(id: str, item: Node, given: Any, notes: Notes) -> LoggedResult:
    output = output_text(given, notes)
    return LoggedResult(id, "", output, has_failed(item.value, output))


def _chat_call(entry: Node) -> LoggedCall:
    if entry.optional("custom", dict):
        return _free_text_call(first_text(entry, "id"), entry.child("custom"))
    function = entry.child("function") if "function" in entry.value else entry
    return _call(first_text(entry, "id"), function)


def _call(id: str, node: Node, default: object = None) -> LoggedCall:
    given = first_of(node.expect(dict), "arguments", "input", "args")
    return LoggedCall(id, _name(node), arguments(default if given is None else given))


def _free_text_call(id: str, node: Node) -> LoggedCall:
    return LoggedCall(id, _name(node), {"input": node.require("input", str)})


def _name(call: Node) -> str:
    """As the live guard has it. A tool that is loaded late is given its own name as namespace."""
    name, namespace = call.require("name", str), call.optional("namespace", str)
    return f"{namespace}.{name}" if namespace and namespace != name else name


def _hosted_call(block: Node) -> LoggedCall:
    """A tool that the provider runs, as OpenTelemetry and LangChain write it."""
    id, details = first_text(block, "id"), block.optional("server_tool_call", dict)
    if details is None:
        return _call(id, block, {})
    return LoggedCall(id, block.require("name", str), _hosted_arguments(details))


def _hosted_arguments(item: dict[str, Any]) -> Any:
    named = filter(None, map(item.get, ("action", "operation", "arguments", "input")))
    return arguments(next(named, without(item, *_ENVELOPE)))


def _attached(block: Node, notes: Notes) -> str:
    source = block.value.get("source")
    holder = source if isinstance(source, dict) else block.value
    key = {"text": "data", "text-plain": "text"}.get(str(holder.get("type")), "content")
    return output_text(holder.get(key), notes)


def _pass_over(node: Node, kind: str, notes: Notes) -> None:
    if kind in _INERT:
        return
    if _SOUNDS_LIKE_A_CALL.search(kind):
        raise node.error(f"the type `{shorten(kind, 60)}` is not understood, and may hold a call")
    if kind in MEDIA:
        notes[MEDIA_NOTE] += 1
    else:
        notes[f"parts of type `{shorten(kind, 40)}`, which are not read"] += 1
