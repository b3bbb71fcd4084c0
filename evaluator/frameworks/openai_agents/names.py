"""The names of replies and sessions in the index of conversations."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from agents import Session
from agents.models.fake_id import FAKE_RESPONSES_ID

from evaluator.guard.index import name_of
from evaluator.messages.shown import text_of
from evaluator.store.base import new_key

_SESSION_KEYS = WeakKeyDictionary[Session, str]()


def reply_names(items: Iterable[Any]) -> list[str]:
    """Of the model's messages and calls. Words alone name no chat: each needs an id."""
    names = []
    for item in items:
        if item.get("type") == "function_call" or item.get("role") == "assistant":
            own = item.get("id") if item.get("id") != FAKE_RESPONSES_ID else None
            if id := own or (item.get("provider_data") or {}).get("response_id"):
                said = item.get("call_id"), item.get("arguments"), text_of(item.get("content"))
                names.append(name_of("reply", id, *said))
    return names


def exact_names(session: Session) -> list[str]:
    """An id is not enough: two users' sessions can have the same, in two databases."""
    while (inner := getattr(session, "underlying_session", None)) is not None:
        session = inner
    if str(path := getattr(session, "db_path", ":memory:")) != ":memory:":
        table = getattr(session, "messages_table", None)
        return [name_of("file", Path(path).resolve(), table, session.session_id)]
    with suppress(TypeError):  # it cannot be hashed
        return [name_of("object", _SESSION_KEYS.setdefault(session, new_key()), session.session_id)]
    return []
