"""A tool's result, as the text that the model read."""

import json
import re
from typing import Any

from evaluator.base.documents import Node
from evaluator.messages.items import LoggedResult, Notes
from evaluator.messages.values import first_of, first_text, inside, without

TEXT = ("text", "input_text", "output_text")
MEDIA = (
    *("image", "image_url", "input_image", "audio", "input_audio", "video"),
    *("file", "input_file", "blob", "uri", "binary"),
    *("image-url", "audio-url", "video-url", "document-url", "uploaded-file"),
)
MEDIA_NOTE = "images, sounds and files, which hold no text"
_RESULT_IDS = ("tool_call_id", "tool_use_id", "toolCallId", "call_id")
_RESULT_TEXTS = (
    *("content", "parts", "response", "output", "result", "text", "error"),
    "server_tool_call_response",
)
_RESULT_LABELS = (*_RESULT_IDS, "role", "type", "id", "name", "status", "is_error", "cache_control")
_RESULT_TYPE = re.compile("tool|(tool|function).*(result|output|response)", re.I)
_MEDIA_FIELDS = frozenset(
    ("source", "data", "base64", "image_url", "file_id", "file_data", "file_url")
)
# The OpenAI Agents SDK's items, and Pydantic AI's spans, mark a failure in no other way.
_FAILURES = ("An error occurred while running the tool.", "Tool execution was not approved.")
_RETRY = "\n\nFix the errors and try again."


def is_result(node: Node) -> bool:
    """Whatever role it is given: gateways pass a tool's output on as the user's message."""
    kind = node.value.get("type")
    return bool(first_text(node, *_RESULT_IDS) or (kind and _RESULT_TYPE.fullmatch(str(kind))))


def read_result(node: Node, notes: Notes) -> LoggedResult:
    filled = {key: value for key, value in node.value.items() if value not in (None, "", [], {})}
    texts = [filled[key] for key in _RESULT_TEXTS if key in filled]
    if any(text != texts[0] for text in texts) if texts else without(filled, *_RESULT_LABELS):
        notes["tool outputs with a field that is not read, and may hold their text"] += 1
    own_id = ["id"] if str(node.value.get("type")).endswith("tool_call_response") else []
    id, tool = first_text(node, *_RESULT_IDS, *own_id), node.optional("name", str) or ""
    output = output_text(texts[0] if texts else first_of(node.value, *_RESULT_TEXTS), notes)
    return LoggedResult(id, tool, output, has_failed(node.value, output))


def has_failed(fields: dict[str, Any], output: str) -> bool:
    """Only by a format's own mark: a tool's text can say anything."""
    kind = fields.get("type")
    return (
        any(map(fields.get, ("is_error", "isError", "error")))
        or fields.get("status") in ("error", "failed")
        or str(inside(fields, "content", "type")).endswith("_tool_result_error")
        or (kind == "function_call_output" and output.startswith(_FAILURES))
        or (kind == "tool_call_response" and output.endswith(_RETRY))
    )


def output_text(content: Any, notes: Notes) -> str:
    """What a model reads of a tool's result: text, the text of blocks, or else JSON."""
    if isinstance(content, list) and content and all(map(_is_content_block, content)):
        notes.update([MEDIA_NOTE] * sum(block["type"] in MEDIA for block in content))
        return "\n".join(_block_text(block) for block in content if block["type"] not in MEDIA)
    if content is None or isinstance(content, str):
        return content or ""
    return json.dumps(content, ensure_ascii=False)


def _is_content_block(block: Any) -> bool:
    """As against a tool's own data that happens to have a `type`."""
    if not isinstance(block, dict):
        return False
    if block.get("type") in TEXT:
        return isinstance(block.get("text", block.get("content")), str)
    if block.get("type") == "document" and isinstance(source := block.get("source"), dict):
        return source.get("type") == "text" and isinstance(source.get("data"), str)
    return block.get("type") in MEDIA and not _MEDIA_FIELDS.isdisjoint(block)


def _block_text(block: dict[str, Any]) -> str:
    if block["type"] == "document":
        about = [block[key] for key in ("title", "context") if block.get(key)]
        return "\n".join(map(str, [*about, block["source"]["data"]]))
    return str(block.get("text", block.get("content")))
