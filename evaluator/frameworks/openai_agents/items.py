"""The SDK's items, as what the model is shown."""

import json
from collections.abc import Iterable
from typing import Any

from agents.models.fake_id import FAKE_RESPONSES_ID
from agents.tool import DEFAULT_APPROVAL_REJECTION_MESSAGE

from evaluator.guard.chats.index import name_of
from evaluator.messages.shown import ModelCall, Returned, Shown, Utterance, said_by_user, text_of

_WITHOUT_CONTENT = (
    "reasoning",
    "compaction",
    "item_reference",
    "tool_search_call",
    "tool_search_output",
)
# A tool can write these words too, so they only ever make a call count both ways.
_MAY_HAVE_FAILED = (
    "Denied by policy",
    DEFAULT_APPROVAL_REJECTION_MESSAGE,
    "An error occurred while ",
    "Tool '",  # timed out, or was not found
)


def shown_in(items: Iterable[Any], run: str = "") -> list[Shown]:
    shown: list[Shown] = []
    for item in items:
        kind, role = item.get("type"), item.get("role")
        if kind == "function_call":
            name = ".".join(filter(None, [item.get("namespace"), item["name"]]))
            shown.append(ModelCall(item["call_id"], name, parsed(item["arguments"]), turn=run))
        elif kind == "function_call_output":
            text = text_of(item.get("output"))
            said = "" if text == DEFAULT_APPROVAL_REJECTION_MESSAGE else text
            shown.append(Returned(item["call_id"], said, text.startswith(_MAY_HAVE_FAILED)))
        elif role == "user":
            shown += said_by_user(item.get("content"))
        elif role == "assistant":
            shown.append(Utterance("other", text_of(item.get("content"))))
        elif role is None and kind not in _WITHOUT_CONTENT:
            shown.append(Utterance("other", json.dumps(item, ensure_ascii=False, default=str)))
    return shown


def reply_names(items: Iterable[Any]) -> list[str]:
    """In the index of conversations. Words alone name no chat: each needs an id."""
    names = []
    for item in items:
        if item.get("type") == "function_call" or item.get("role") == "assistant":
            own = item.get("id") if item.get("id") != FAKE_RESPONSES_ID else None
            if id := own or (item.get("provider_data") or {}).get("response_id"):
                said = item.get("call_id"), item.get("arguments"), text_of(item.get("content"))
                names.append(name_of("reply", id, *said))
    return names


def parsed(arguments: str | None) -> dict[str, Any] | str:
    """As the SDK reads them, since those are the values that the tool gets."""
    try:
        value = json.loads(arguments or "{}")
    except (ValueError, RecursionError):
        value = None
    return value if isinstance(value, dict) else arguments or ""
