"""Tie a run to its conversation: by the history's metadata, or else by an id.

What a run adds is saved in the metadata of its last message. With a store, only a reference is.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from pydantic_ai.messages import CompactionPart, ModelMessage, ModelResponse, UserPromptPart
from pydantic_ai.tools import RunContext

from evaluator.frameworks.adapter import STATE_KEY, Adapter
from evaluator.frameworks.index import Index, name_of
from evaluator.frameworks.pydantic_ai.messages import (
    RESERVED,
    is_from_browser,
    last_prompt,
    shown,
    typed,
)
from evaluator.frameworks.pydantic_ai.providers import CONVERSATION, histories_in
from evaluator.frameworks.stored import StoredConversation
from evaluator.guard.handle import ConversationHandle
from evaluator.store.base import StoreError
from evaluator.trace.events import Start

_STORE = "give the guard a `store`"

Kept = Sequence[tuple[str, str]]


class History:
    """Of a run that the application started, as it was before any history processor."""

    def __init__(self, adapter: Adapter, ctx: RunContext[Any]) -> None:
        self._adapter, self._ctx = adapter, ctx
        self._index = Index(adapter.settings)
        self._messages = list(ctx.messages)
        self._prompt = last_prompt(ctx.messages) if ctx.prompt is None else typed(ctx.prompt)
        self._shown = shown(ctx.messages)
        self._seen: set[tuple[str, str]] = set()  # what the provider keeps of this conversation
        self._stamped: tuple[ModelMessage, str] | None = None
        self.stored: StoredConversation | None = None

    def begin(self, kept: Kept = ()) -> StoredConversation:
        adapter, ctx = self._adapter, self._ctx
        texts = [text for message in self._messages for text in _taken(message)]
        known, find = adapter.load(texts), None if texts else partial(self._find, kept)
        if known:
            self._seen |= set(histories_in(self._messages))
        prompt, history = self._prompt, self._shown
        self.stored = adapter.begin(known, prompt, history, ctx.deps, ctx.conversation_id, find)
        return self.stored

    def check(self, kept: Kept) -> None:
        """The provider may go on only from what this conversation has on record."""
        handle = (self.stored or self.begin(kept)).handle
        for kind, id in set(kept) - self._seen:
            if not self._is_ours(handle, kind, id):
                cause = f"the provider goes on from the {kind} `{id}`, which is not on record here"
                self._adapter.lost(cause, f"{_STORE} from the chat's start")
            self._seen.add((kind, id))

    def replied(self, response: ModelResponse, is_kept: bool) -> None:
        """The mark outlives the metadata, and shows that there is a conversation to be found."""
        response.provider_details = {**(response.provider_details or {}), STATE_KEY: True}
        new = set(histories_in([response])) - self._seen
        self._seen |= new
        if self.stored and is_kept and not response.tool_calls:
            self._index.add([name_of(*each) for each in new], self.stored.handle)

    def _find(self, kept: Kept, id: str | None) -> ConversationHandle | None:
        guard = self._adapter.guard
        found = ConversationHandle.find(guard, id) if id and isinstance(id, str) else None
        # An id that the application chose has the last word. Pydantic AI's may have been made up.
        for kind, name in kept if found is None and id == self._ctx.conversation_id else ():
            for entry in self._index.find(name_of(kind, name))[-1:]:
                found = found or ConversationHandle.find(guard, entry.id, entry.key)
        if found is None and _had_a_conversation(self._messages):
            cause = f"these messages go on from a conversation that is not known as `{id}`"
            self._adapter.lost(cause, _STORE)
        return found

    def _is_ours(self, handle: ConversationHandle, kind: str, id: str) -> bool:
        try:
            entries = self._index.find(name_of(kind, id))
        except StoreError:
            if not self._adapter.settings.is_shadow:
                raise
            return True
        # Only a store that outlives the process can tell that a provider's conversation is new.
        if not entries and kind == CONVERSATION and self._adapter.settings.store.is_durable:
            self._index.add([name_of(kind, id)], handle)
            return True
        start = handle.events[0] if handle.events else None
        return any(isinstance(start, Start) and start.key == entry.key for entry in entries)

    def stamp(self, messages: Sequence[ModelMessage]) -> None:
        """One part for each run, which moves along to its latest message."""
        if self.stored is None or not messages:
            return
        if self._stamped:
            message, old = self._stamped
            _set_stamps(message, [text for text in _stamps(message) if text != old])
        others = [text for message in messages for text in _stamps(message)]
        # A reference is small, and with one in each run the history can be cut anywhere.
        text = self.stored.part(() if self._adapter.settings.store.is_durable else others)
        is_new = text and text not in _stamps(messages[-1])
        self._stamped = (messages[-1], text) if text and is_new else None
        if text and is_new:
            _set_stamps(messages[-1], [*_stamps(messages[-1]), text])


def _had_a_conversation(messages: Sequence[ModelMessage]) -> bool:
    """By a guarded reply, one that stands for earlier ones, or one that a browser sent back."""
    has_asked = False  # a user interface may open with a greeting of its own
    for message in messages:
        if not isinstance(message, ModelResponse):
            has_asked |= any(isinstance(part, UserPromptPart) for part in message.parts)
        elif (
            STATE_KEY in (message.provider_details or {})
            or any(isinstance(part, CompactionPart) for part in message.parts)
            or (has_asked and is_from_browser(message))
        ):
            return True
    return False


def _taken(message: ModelMessage) -> list[str]:
    """Older histories have theirs among the application's keys, where a browser can write too.

    But it cannot give a message a `run_id`.
    """
    if STATE_KEY in (metadata := message.metadata or {}):
        older = str(metadata[STATE_KEY]).split("\n") if message.run_id else []
        message.metadata = {key: value for key, value in metadata.items() if key != STATE_KEY}
        _set_stamps(message, [*older, *_stamps(message)])
    return _stamps(message)


def _stamps(message: ModelMessage) -> list[str]:
    """One a line: a run that resumes begins at a message which has the last run's."""
    reserved = (message.metadata or {}).get(RESERVED) or {}
    return str(reserved[STATE_KEY]).split("\n") if STATE_KEY in reserved else []


def _set_stamps(message: ModelMessage, texts: Sequence[str]) -> None:
    metadata = dict(message.metadata or {})
    reserved = {k: v for k, v in (metadata.pop(RESERVED, None) or {}).items() if k != STATE_KEY}
    reserved |= {STATE_KEY: "\n".join(texts)} if texts else {}
    message.metadata = metadata | ({RESERVED: reserved} if reserved else {}) or None
