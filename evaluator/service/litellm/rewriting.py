"""Redaction and spotlighting, of the tools' outputs in a request."""

from collections.abc import Iterator, Sequence
from typing import Any

from evaluator.guard.chats.stages import note_key
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.items import Item, LoggedCall
from evaluator.messages.outputs import MEDIA

Path = list[int | str]

_IDS = ("tool_call_id", "tool_use_id", "call_id")
_TEXTS = ("content", "output", "text", "stdout", "stderr", "source", "data")


def rewritten(
    handle: ConversationHandle, messages: list[Any], items: Sequence[Item]
) -> list[tuple[Path, str]]:
    """Where the model is to read another text, and that text. Raises StoreError."""
    if not handle.settings.spotlight and handle.settings.redact_threshold is None:
        return []
    # Models reuse ids, and a trusted tool must not lend its name to another's output.
    tools: dict[str, str] = {}
    for call in (item for item in items if isinstance(item, LoggedCall)):
        tools[call.id] = call.tool if tools.get(call.id, call.tool) == call.tool else ""
    changes, notes = [], dict[str, str]()
    for place, result in _results(messages, []):
        tool = tools.get(next((str(result[key]) for key in _IDS if key in result), ""), "")
        for path, text in _texts(result, place):
            # Kept, since a boundary is random and a new one would spoil the provider's cache.
            key = note_key("rewritten", tool, text)
            shown = notes.get(key) or handle.notes.get(key) or handle.for_the_model(tool, text)
            if shown != text:
                notes[key] = shown
                changes.append((path, shown))
    handle.note(lambda: notes)
    return changes


def _results(value: Any, path: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for index, each in enumerate(value if isinstance(value, list) else ()):
        if isinstance(each, dict):
            kind = str(each.get("type"))
            if each.get("role") in ("tool", "function") or kind.endswith(("_result", "_output")):
                yield [*path, index], each
            elif each.get("role") == "user":
                yield from _results(each.get("content"), [*path, index, "content"])


def _texts(value: Any, path: Path) -> Iterator[tuple[Path, str]]:
    if isinstance(value, str) and value:
        yield path, value
    elif isinstance(value, list):
        for index, each in enumerate(value):
            yield from _texts(each, [*path, index])
    elif isinstance(value, dict) and value.get("type") not in (*MEDIA, "base64"):
        for key in _TEXTS:
            # That of a search result is its address.
            if key != "source" or isinstance(value.get(key), dict):
                yield from _texts(value.get(key), [*path, key])
