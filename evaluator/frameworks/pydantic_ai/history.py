"""Tie a run to its conversation: by the history's metadata, or else by an id.

What a run adds is saved in the metadata of its last message. With a store, only a reference is.
"""

from collections.abc import Sequence
from typing import Any

from anyio.to_thread import run_sync
from pydantic_ai.messages import CompactionPart, ModelMessage, ModelResponse, UserPromptPart
from pydantic_ai.models import Model
from pydantic_ai.tools import RunContext

from evaluator.frameworks.adapter import STATE_KEY, Adapter
from evaluator.frameworks.chats import CONVERSATION, ChatFinder
from evaluator.frameworks.pydantic_ai.messages import (
    RESERVED,
    is_from_browser,
    is_paused,
    last_prompt,
    shown,
    typed_texts,
)
from evaluator.frameworks.pydantic_ai.providers import histories_in, is_new
from evaluator.frameworks.pydantic_ai.runs import is_named
from evaluator.frameworks.stored import StoredConversation
from evaluator.guard.chats.index import name_of
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.shown import Utterance
from evaluator.store.base import StoreError
from evaluator.trace.events import key_of

_USE_A_STORE = "give the guard a `store`"

Kept = Sequence[tuple[str, str]]


class History(ChatFinder):
    """Of a run that the application started, as it was before any history processor."""

    def __init__(self, adapter: Adapter, ctx: RunContext[Any]) -> None:
        self._context, self._messages = ctx.deps, list(ctx.messages)
        history, prompt = shown(ctx.messages), last_prompt(ctx.messages)
        if ctx.prompt is not None:
            prompt = typed_texts(ctx.prompt)
            history.append(Utterance("user", "\n".join(prompt)))
        # The id that Pydantic AI makes up for a run without one names no chat.
        chat = ctx.conversation_id if is_named(ctx) else None
        # One that comes only from the history is also that of everyone who has a copy of it.
        is_inherited = any(each.conversation_id == ctx.conversation_id for each in ctx.messages)
        id = chat if is_inherited else ctx.conversation_id
        super().__init__(adapter, prompt, history, id, chat)
        self._is_paused = is_paused(ctx.messages)
        self._kept: Kept = ()  # what the provider puts before the messages
        self._seen: set[tuple[str, str]] = set()  # what the provider keeps of this conversation
        self._stamped: tuple[ModelMessage, str] | None = None
        self._known: StoredConversation | None = None  # from the metadata
        self.stored: StoredConversation | None = None

    def start(self) -> StoredConversation:
        texts = [text for message in self._messages for text in _migrated_stamps(message)]
        self._known = self._adapter.load(texts)
        stored = self.begin(self._context, self._known)
        if stored is self._known:
            self._seen |= set(histories_in(self._messages))
        if self._is_paused:
            self.turn.resume(stored.handle)
        else:
            self.take_turn(stored.handle)
        self.stored = stored
        return stored

    async def check(self, kept: Kept, model: Model) -> None:
        """The provider may go on only from what this conversation has on record."""
        self._kept = kept
        handle = (self.stored or await run_sync(self.start)).handle
        is_durable = self._adapter.settings.store.is_durable
        for kind, id in set(kept) - self._seen:
            keys = await run_sync(self._keys, name_of(kind, id), handle)
            if not keys and kind == CONVERSATION and await is_new(model, id, is_durable):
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

    def _find(self) -> ConversationHandle | None:
        known = self._known.handle if self._known else None
        if not known and any(map(_stamps, self._messages)):
            return None  # they could not be loaded, and the run may do without
        if known and (self._is_paused or known.conversation.id == self._chat):
            return known
        found = self._by_id(self._chat) or self._by_messages(known) or self._by_settings()
        if not (found or self._is_branch) and _had_a_conversation(self._messages):
            cause = f"these messages go on from a conversation that is not known as `{self._id}`"
            self._adapter.history_lost(cause, _USE_A_STORE)
        return found

    def _by_messages(self, known: ConversationHandle | None) -> ConversationHandle | None:
        id, position = _last_mark(self._messages)
        found = known or self._by_id(id)
        return found if self._is_paused or position is None else self._go_on(found, position)

    def _by_settings(self) -> ConversationHandle | None:
        for kind, id in self._kept:
            if self._is_branch:
                break
            if found := self._by_provider(kind, id):
                return found
            if self._is_branch:
                self._seen.add((kind, id))
        return None

    def _keys(self, name: str, handle: ConversationHandle) -> set[str]:
        """Of the conversations that have had the name."""
        try:
            return {entry.key for entry in self._index.find(name)}
        except StoreError:
            if not self._adapter.settings.is_shadow:
                raise
            return {key_of(handle.events)}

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
        last, self._stamped = messages[-1], None
        if text and text not in _stamps(last):
            self._stamped = last, text
            _set_stamps(last, [*_stamps(last), text])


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
