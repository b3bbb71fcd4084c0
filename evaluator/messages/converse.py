"""The content blocks of Amazon Bedrock's Converse API, which Strands agents keep too."""

import json
from typing import Any

from evaluator.messages.values import inside

_MEDIA = ("image", "video", "audio")
_INERT = ("reasoningContent", "citationsContent", "cachePoint", "toolAddition", "toolRemoval")


def typed(block: dict[str, Any]) -> dict[str, Any] | None:
    """The block as a typed one, if it is one of Converse's."""
    kind = next((key for key, value in block.items() if isinstance(value, dict)), "")
    fields = block.get(kind, {})
    if kind == "toolUse":
        return {**fields, "type": "tool_use", "id": fields.get("toolUseId")}
    if kind == "toolResult":
        content = output_blocks(fields.get("content"))
        about = {"id": fields.get("toolUseId"), "status": fields.get("status")}
        return {"type": "tool_call_response", "content": content, **about}
    if kind == "guardContent":
        guarded = fields.get("text")
        if not isinstance(guarded, dict):
            return {"type": "image"}
        if "grounding_source" in str(guarded.get("qualifiers")):
            return {"type": "document", "content": guarded.get("text")}
        return {"type": "text", "text": guarded.get("text")}
    if kind in ("document", "searchResult"):
        text = _text_of(fields)
        return {"type": "document", "content": text} if text else {"type": "file"}
    if kind in _INERT:
        return {"type": "reasoning"}
    return {"type": kind} if kind in _MEDIA else None


def output_blocks(content: Any) -> Any:
    return list(map(_output, content)) if isinstance(content, list) else content


def _output(block: Any) -> dict[str, Any]:
    fields = block if isinstance(block, dict) else {}
    if isinstance(fields.get("text"), str):
        return {"type": "text", "text": fields["text"]}
    if "document" in fields and (text := _text_of(fields["document"])):
        return {"type": "text", "text": text}
    if fields.keys() & {"document", *_MEDIA}:
        return {"type": "file", "data": ""}
    return {"type": "text", "text": json.dumps(fields.get("json", block), ensure_ascii=False)}


def _text_of(document: Any) -> str:
    source = inside(document, "source")
    holder = source if isinstance(source, dict) else document
    if not isinstance(holder, dict):
        return ""
    parts = holder["content"] if isinstance(holder.get("content"), list) else [holder]
    return "\n".join(
        str(part["text"]) for part in parts if isinstance(part, dict) and "text" in part
    )
