"""What a framework shows its model, in terms that every adapter shares."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

_MEDIA = ("image", "audio", "video", "file")


class ModelCall(NamedTuple):
    id: str
    tool: str
    args: Mapping[str, Any] | str  # as the model sent them
    schema: Mapping[str, Any] | None = None
    # Tells it from a call of another turn with the same id and arguments. Empty if unknown.
    turn: str = ""
    runs_with: Mapping[str, Any] | None = None  # what other code has made of `args`


class Utterance(NamedTuple):
    """`user` is only the role in which the text stands. Anyone may have written it."""

    role: Literal["user", "other"]
    text: str


class Returned(NamedTuple):
    id: str
    text: str
    failed: bool = False  # or may never have run


Shown = Utterance | ModelCall | Returned


def paired(shown: Iterable[Shown]) -> Iterator[Utterance | tuple[ModelCall, Returned]]:
    """Each result with the latest unanswered call of its id.

    A call that the conversation has left without a result has failed. The last ones may yet run.
    """
    waiting = defaultdict[str, list[ModelCall]](list)
    for item in shown:
        if isinstance(item, ModelCall):
            waiting[item.id].append(item)
        elif isinstance(item, Returned):
            calls = waiting[item.id]
            yield (calls.pop(), item) if calls else Utterance("other", item.text)
        else:
            if item.role == "user":
                left = [call for calls in waiting.values() for call in calls]
                yield from ((call, Returned(call.id, "", failed=True)) for call in left)
                waiting.clear()
            yield item


def text_of(content: object) -> str:
    """Of text, or of a provider's content blocks. A block of an unknown kind is read whole."""
    if isinstance(content, str):
        return content
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if content is None or is_media(content):
        return ""
    if isinstance(content, Mapping) and isinstance(content.get("text"), str):
        return str(content["text"])
    return json.dumps(content, ensure_ascii=False, default=str)


def typed_texts(content: object) -> list[str]:
    """Without attachments, which the user sent but did not write."""
    blocks = content if isinstance(content, list) else [content]
    return [text for block in blocks if _is_typed(block) and (text := text_of(block))]


def said_by_user(content: object) -> list[Shown]:
    attached = [b for b in content if not _is_typed(b)] if isinstance(content, list) else []
    return [Utterance("user", text_of(typed_texts(content))), Utterance("other", text_of(attached))]


def _is_typed(block: object) -> bool:
    if isinstance(block, Mapping):
        return block.get("type") in ("text", "input_text")
    return isinstance(block, str)


def is_media(block: object) -> bool:
    if not isinstance(block, Mapping) or "text" in block:
        return False
    kind = str(block.get("type")).removeprefix("input_").removesuffix("_url")
    return kind in _MEDIA
