"""Record what a model could read in a result, and hand on what the guard lets through."""

import json
import re
from base64 import b64decode
from collections.abc import Iterator, Sequence
from typing import Any, Literal, Protocol

from mcp import MCPError

from evaluator.base.errors import InputError
from evaluator.base.jsontext import parse_json, strings_in
from evaluator.proxy.peer import OUR_META, Json, without

# How the parts of a result make one output: as paragraphs, as a JSON list in which fields can be
# found at any depth, or as the structured content with the other parts in one more field.
Layout = Literal["text", "list", "object"]

_OTHER_PARTS = f"{OUR_META}parts"
_MEDIA = ("image", "audio")
_NOT_READ = ("type", "mimeType", "annotations", "_meta")
_PROTOCOL_FIELDS = ("type", "role", "audience", "mimeType")
_PROTOCOL_WORD = re.compile(
    r"\w+|(?:text|image|audio|video|application)/[\w.+-]+(?:; ?\w+=[\w-]+)*"
)
_HOLDERS = ("content", "contents", "messages", "resource")
_ID_OR_TIME = re.compile(r"[\dA-Fa-fTZ:.+-]*")


class Observe(Protocol):
    def __call__(self, text: str, /, *, failed: bool = False) -> str:
        """Record a text as content, and give what the model may see in its place."""


def tool_result(result: Json, observe: Observe, layout: Layout = "text") -> Json:
    """One call is one output, so that an injection split over blocks is scored whole."""
    blocks = _listed(result.get("content"))
    texts = [block["text"] for block in blocks if _is_plain_text(block)]
    others = [text for block in blocks if not _is_plain_text(block) for text in _strings(block)]
    others += _strings(without(result, "content", "structuredContent", "isError"))
    if (structured := result.get("structuredContent")) is not None:
        texts = _with_structured(texts, structured)
    if layout != "text" and len(texts) + len(others) > 1:
        # In a list of their own, attachments are never read as fields.
        parts: Any = [*map(_data, texts), others]
        if layout == "object" and isinstance(structured, dict) and structured in parts:
            parts.remove(structured)
            key = _OTHER_PARTS
            while key in structured:
                key += "_"
            parts = structured | {key: parts}
        text = _dumps(parts)
    else:
        text = "\n\n".join(texts + others)
    is_error = result.get("isError") is True
    shown = observe(text, failed=is_error)
    if shown == text:
        return result
    # Built afresh, so that the original survives in no other field.
    content = [{"type": "text", "text": shown}, *filter(None, map(_binary, blocks))]
    return {"content": content, "isError": is_error}


def resource_result(result: Json, observe: Observe) -> Json:
    """Each of its contents is an output."""
    before = _listed(result.get("contents"))
    after = [_resource(item, observe) for item in before]
    return result if after == before else {"contents": after}


def prompt_result(result: Json, observe: Observe) -> Json:
    """Each of its messages is an output."""
    before = _listed(result.get("messages"))
    after = [_message(message, observe) for message in before]
    return result if after == before else {"messages": after}


def other_result(result: Json, observe: Observe) -> Json:
    """Its shape is unknown to us, so it is recorded and cannot be rewritten."""
    observe(_dumps(result))
    return result


def asides(result: Json, known: Sequence[Any]) -> Iterator[str]:
    """The texts in metadata and unknown fields. Some hosts show a model the result as JSON."""
    for text in _aside_texts(without(result, "structuredContent")):
        spellings = text, _dumps(text)
        if not any(s in each for each in known if isinstance(each, str) for s in spellings):
            yield text


def _aside_texts(value: Any, field: str = "", is_meta: bool = False) -> Iterator[str]:
    if isinstance(value, str):
        is_word = field in _PROTOCOL_FIELDS and _PROTOCOL_WORD.fullmatch(value)
        is_body = not is_meta and field in ("text", "blob", "data")
        yield from () if is_word or is_body or _ID_OR_TIME.fullmatch(value) else [value]
    elif isinstance(value, list):
        for item in value:
            yield from _aside_texts(item, field, is_meta)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from [key] if re.search(r"[\s@]|://", key) else ()
            is_inner = is_meta or (field != "" and field not in _HOLDERS) or key in _NOT_READ
            yield from _aside_texts(item, key, is_inner)


def failed(error: MCPError, observe: Observe) -> MCPError:
    text = error.message if error.data in (None, "") else f"{error.message}\n\n{_dumps(error.data)}"
    shown = observe(text, failed=True)
    return error if shown == text else MCPError(error.code, shown)


def linked_uris(result: Json) -> Iterator[str]:
    for block in _listed(result.get("content")):
        if isinstance(block, dict) and block.get("type") == "resource_link":
            yield str(block.get("uri"))
        elif isinstance(block, dict) and isinstance(block.get("resource"), dict):
            yield str(block["resource"].get("uri"))


def _resource(item: Any, observe: Observe) -> Any:
    fields = item if isinstance(item, dict) else {"text": item}
    text = "\n\n".join(_strings(without(fields, "uri")))
    shown = observe(text)
    if shown == text or not text:
        return item
    body = {"blob": fields["blob"]} if _is_binary(fields) else {"text": shown}
    return {key: fields[key] for key in ("uri", "mimeType") if key in fields} | body


def _message(message: Any, observe: Observe) -> Any:
    fields = message if isinstance(message, dict) else {"content": message}
    text = "\n\n".join(_strings(fields.get("content")))
    shown = observe(text)
    if shown == text or not text:
        return message
    return {"role": fields.get("role"), "content": {"type": "text", "text": shown}}


def _with_structured(texts: list[str], structured: Any) -> list[str]:
    """Servers repeat their structured content as text, and it should be read once."""
    parsed = [_data(text, scalars=True) for text in texts]
    # The SDKs wrap what is not an object, and give each item of a list its own block.
    is_wrapped = isinstance(structured, dict) and list(structured) == ["result"]
    for value in (structured, structured["result"]) if is_wrapped else (structured,):
        if texts == [value]:
            return texts
        if parsed == [value] or value in (parsed, texts):
            return [_dumps(value)]
    return [*texts, _dumps(structured)]


def _strings(value: Any) -> Iterator[str]:
    """Every text inside a value, but for the protocol's own words and binary data."""
    return strings_in(value, _readable_fields)


def _readable_fields(block: Json) -> Iterator[Any]:
    for key, item in block.items():
        if key == "blob":
            yield _decoded(block) or None
        elif key not in _NOT_READ and not (key == "data" and block.get("type") in _MEDIA):
            yield item


def _decoded(resource: Json) -> str | None:
    """Hosts decode a blob that holds text, and show it to the model."""
    try:
        data = b64decode(resource["blob"])
    except (ValueError, TypeError):
        return str(resource["blob"])
    text = data.decode("utf-8", "replace")
    # A few stray bytes must not hide a text, and compressed data is about half such bytes.
    strays = text.count("\ufffd") + text.count("\0")
    is_text = str(resource.get("mimeType")).startswith("text/") or strays * 10 <= len(text)
    return text if is_text else None


def _binary(block: Any) -> Json | None:
    """A block that holds no text, with only the fields that it needs."""
    if not isinstance(block, dict):
        return None
    if block.get("type") in _MEDIA:
        return {key: block.get(key) for key in ("type", "data", "mimeType")}
    resource = block.get("resource")
    if isinstance(resource, dict) and _is_binary(resource):
        # Its address was part of the text.
        kept = {key: resource[key] for key in ("mimeType", "blob") if key in resource}
        return {"type": "resource", "resource": {"uri": "policyeval:attachment", **kept}}
    return None


def _is_binary(resource: Json) -> bool:
    return "blob" in resource and "text" not in resource and _decoded(resource) is None


def _is_plain_text(block: Any) -> bool:
    is_text = isinstance(block, dict) and block.get("type") == "text"
    return is_text and isinstance(block.get("text"), str)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _data(text: str, scalars: bool = False) -> Any:
    try:
        value = parse_json(text)
    except InputError:
        return text
    return value if scalars or isinstance(value, dict | list) else text


def _dumps(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
