"""Tie a run to its conversation: by the history's metadata, or else by an id.

What a run adds is saved in the metadata of its last message. With a store, only a reference is.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

from anyio.to_thread import run_sync
from pydantic_ai.messages import CompactionPart, ModelMessage, ModelResponse, UserPromptPart
from pydantic_ai.models import Model
from pydantic_ai.tools import RunContext

from evaluator.frameworks.adapter import STATE_KEY, Adapter
from evaluator.frameworks.pydantic_ai.messages import (
    RESERVED,
    is_from_browser,
    is_paused,
    last_prompt,
    shown,
    typed_texts,
)
from evaluator.frameworks.pydantic_ai.providers import CONVERSATION, histories_in, is_empty
from evaluator.frameworks.pydantic_ai.runs import is_named
from evaluator.frameworks.stored import StoredConversation
from evaluator.frameworks.turns import Turn
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.index import Index, name_of
from evaluator.messages.shown import Utterance
from evaluator.store.base import StoreError
from evaluator.trace.events import key_of

_USE_A_STORE = "give the guard a `store`"

Kept = Sequence[tuple[str, str]]


class History:
    """Of a run that the application started, as it was before any history processor."""

    def __init__(self, adapter: Adapter, ctx: RunContext[Any]) -> None:
        self._adapter, self._ctx = adapter, ctx
        self._index = Index(adapter.settings)
        self._messages = list(ctx.messages)
        self._prompt = last_prompt(ctx.messages) if ctx.prompt is None else typed_texts(ctx.prompt)
        self._shown, self._is_paused = shown(ctx.messages), is_paused(ctx.messages)
        self._seen: set[tuple[str, str]] = set()  # what the provider keeps of this conversation
        self._stamped: tuple[ModelMessage, str] | None = None
        self._known: StoredConversation | None = None  # from the metadata
        self._chat: str | None = None  # the application's name for it
        self.turn = Turn(adapter)
        self.stored: StoredConversation | None = None

    def begin(self, kept: Kept = ()) -> StoredConversation:
        adapter, ctx = self._adapter, self._ctx
        texts = [text for message in self._messages for text in _migrated_stamps(message)]
        self._known = known = adapter.load(texts)
        # An id that comes only from the history is also that of everyone who has a copy of it.
        is_inherited = any(each.conversation_id == ctx.conversation_id for each in self._messages)
        id = None if is_inherited and not is_named(ctx) else ctx.conversation_id
        find = None if texts and not known else partial(self._find, kept)
        given = [] if ctx.prompt is None else [Utterance("user", "\n".join(self._prompt or ()))]
        stored = adapter.begin(None, self._prompt, [*self._shown, *given], ctx.deps, id, find)
        if known and known.handle is stored.handle:
            stored = known  # which knows what the metadata has already
            self._seen |= set(histories_in(self._messages))
        if self._is_paused:
            self.turn.resume(stored.handle)
        else:
            self.turn.begin(stored.handle, self._chat)
        self.stored = stored
        return stored

    async def check(self, kept: Kept, model: Model) -> None:
        """The provider may go on only from what this conversation has on record."""
        handle = (self.stored or await run_sync(self.begin, kept)).handle
        for kind, id in set(kept) - self._seen:
            keys = await run_sync(self._keys, name_of(kind, id), handle)
            if not keys and kind == CONVERSATION and await self._is_new(id, model):
                await run_sync(self._index.add, [name_of(kind, id)], handle)
            elif key_of(handle.events) not in keys:
                cause = f"the provider goes on from the {kind} `{id}`, which is not on record here"
                self._adapter.history_lost(cause, f"{_USE_A_STORE} from the chat's start")
            self._seen.add((kind, id))

    def replied(self, response: ModelResponse) -> None:
        """The mark outlives the metadata. It tells the conversation, and how far that had come."""
        assert self.stored
        mark = [self.stored.handle.conversation.id, len(self.stored.handle.events)]
        response.provider_details = {**(response.provider_details or {}), STATE_KEY: mark}
        new = set(histories_in([response])) - self._seen
        self._seen |= new
        if not response.tool_calls:
            self._index.add([name_of(*each) for each in new], self.stored.handle)

    def _find(self, kept: Kept, id: str | None) -> ConversationHandle | None:
        # The id that Pydantic AI makes up for a run without one names no chat.
        is_ours = id != self._ctx.conversation_id or is_named(self._ctx)
        self._chat = id if is_ours and isinstance(id, str) else None
        found = self._by_name() or self._by_messages() or self._by_provider(kept)
        if not (found or self.turn.is_branch) and _had_a_conversation(self._messages):
            cause = f"these messages go on from a conversation that is not known as `{id}`"
            self._adapter.history_lost(cause, _USE_A_STORE)
        return found

    def _by_name(self) -> ConversationHandle | None:
        known = self._known and self._known.handle
        if known and (self._is_paused or known.conversation.id == self._chat):
            return known
        return ConversationHandle.find(self._adapter.guard, self._chat) if self._chat else None

    def _by_messages(self) -> ConversationHandle | None:
        id, position = _last_mark(self._messages)
        found = self._known.handle if self._known else None
        if found is None and id:
            found = ConversationHandle.find(self._adapter.guard, id)
        return found if self._is_paused else self._go_on(found, position)

    def _by_provider(self, kept: Kept) -> ConversationHandle | None:
        for kind, name in () if self.turn.is_branch else kept:
            for entry in self._index.find(name_of(kind, name))[-1:]:
                found = ConversationHandle.find(self._adapter.guard, entry.id, entry.key)
                found = found if kind == CONVERSATION else self._go_on(found, entry.position)
                self._seen |= {(kind, name)} if self.turn.is_branch else set()
                return found
        return None

    def _go_on(
        self, found: ConversationHandle | None, position: int | None
    ) -> ConversationHandle | None:
        if found is None or position is None:
            return found
        return found if self.turn.goes_on(found, position, self._chat, self._shown) else None

    def _keys(self, name: str, handle: ConversationHandle) -> set[str]:
        """Of the conversations that have had the name."""
        try:
            return {entry.key for entry in self._index.find(name)}
        except StoreError:
            if not self._adapter.settings.is_shadow:
                raise
            return {key_of(handle.events)}

    async def _is_new(self, id: str, model: Model) -> bool:
        """With nobody to ask, only a store that has missed no run can tell."""
        answer = await is_empty(model, id)
        return self._adapter.settings.store.is_durable if answer is None else answer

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


def _last_mark(messages: Sequence[ModelMessage]) -> tuple[str | None, int | None]:
    for message in reversed(messages):
        details = message.provider_details if isinstance(message, ModelResponse) else None
        match (details or {}).get(STATE_KEY):
            case [str(id), int(position)] if not is_from_browser(message):
                return id, position
    # The replies of older histories have no mark, and came before any that has one.
    return None, 1 if any(isinstance(each, ModelResponse) for each in messages) else None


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


def _migrated_stamps(message: ModelMessage) -> list[str]:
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
