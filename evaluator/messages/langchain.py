"""LangChain's messages, as `dumpd`, `messages_to_dict` and `model_dump` write them."""

from typing import Any

from evaluator.base.documents import Node
from evaluator.messages.values import inside, listed, without

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "system": "system",
    "tool": "tool",
    "function": "function",
    "chat": None,  # it has a role of its own
    "remove": "system",  # an order to the graph, which no model reads
}
_KEPT = ("content", "name", "tool_call_id", "status")
_COPIES = (
    *("tool_call", "tool_call_chunk", "invalid_tool_call", "custom_tool_call"),
    *("tool_use", "function_call", "functionCall"),
)


def is_message(value: dict[str, Any]) -> bool:
    if "type" not in value and "lc" not in value:
        return False
    kind = _kind(value)
    # A `system` line of Claude Code's has a subtype.
    if kind not in _ROLES or (kind != "chat" and "role" in value) or "subtype" in value:
        return False
    return "content" in value or any(isinstance(value.get(key), dict) for key in ("data", "kwargs"))


def as_chat(message: Node) -> Node:
    """In the shape of OpenAI's chat. The model never sees an `artifact` or the metadata."""
    kind = _kind(message.value)
    for key in ("kwargs", "data"):
        if "content" not in message.value and isinstance(message.value.get(key), dict):
            message = message.child(key)
    fields = message.value
    chat = {key: fields[key] for key in _KEPT if fields.get(key) is not None}
    chat["role"] = _ROLES[kind] or fields.get("role")
    extra = message.optional("additional_kwargs", dict) or {}
    calls = _calls(message, "tool_calls", "invalid_tool_calls")
    calls = calls or _calls(message, "tool_call_chunks")
    if kind == "ai":
        content = map(_unwrapped, _one_or_many(chat.get("content")))
        blocks = [*_one_or_many(extra.get("tool_outputs")), *content]
        extra = without(extra, "tool_outputs")
        if calls:  # these are what runs, and the others are the provider's copies of them
            blocks = [block for block in blocks if inside(block, "type") not in _COPIES]
            extra = without(extra, "tool_calls", "function_call")
        chat["content"] = blocks
    chat["tool_calls"] = [call | {"name": call.get("name") or ""} for call in calls]
    chat["additional_kwargs"] = extra
    return message._replace(value=chat)


def _calls(message: Node, *keys: str) -> list[dict[str, Any]]:
    return [call.expect(dict) for key in keys for call in listed(message, key)]


def _kind(value: dict[str, Any]) -> str:
    path = value.get("id")
    name = path[-1] if "lc" in value and isinstance(path, list) and path else value.get("type")
    return str(name).removesuffix("Chunk").removesuffix("Message").lower()


def _one_or_many(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _unwrapped(block: Any) -> Any:
    return block.get("value") if inside(block, "type") == "non_standard" else block
