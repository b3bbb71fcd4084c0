"""Find the conversation of a run that the application started, and record its new message."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from evaluator.frameworks.adapter import Adapter
from evaluator.frameworks.stored import StoredConversation
from evaluator.frameworks.turns import Turn, calls_tried, shows_every_call
from evaluator.guard.chats.exchanges import leaves_out_calls
from evaluator.guard.chats.index import ConversationIndex, Entry, name_of
from evaluator.guard.chats.lifecycle import CallLifecycle
from evaluator.guard.chats.reading import authors_in, hear, is_content, record_content, user_words
from evaluator.guard.guard import deployment_of
from evaluator.guard.handle import ConversationHandle
from evaluator.messages.authors import Heard
from evaluator.messages.shown import Returned, Shown, Utterance
from evaluator.store.base import StoreError
from evaluator.trace.events import Deployment, Event, Message, Output, Start, words_of

GIVE_AN_ID = "give each chat an `id` in `options`"
# The kinds of history that a provider keeps, and how it answers if it cannot list one.
RESPONSE, CONVERSATION = "response", "conversation"
NO_SUCH_ROUTE = (404, 405, 501)


class ChatFinder:
    """For one run. An adapter's subclass looks in `_find` at what its framework keeps.

    `history` ends with the new `message`, if there is one. `id` is for a new conversation, and
    `chat` is the application's name for the chat. An `id` in `options` replaces both.
    """

    def __init__(
        self,
        adapter: Adapter,
        message: Sequence[str] | None = None,
        history: Sequence[Shown] = (),
        id: str | None = None,
        chat: str | None = None,
    ) -> None:
        self._adapter, self._index = adapter, ConversationIndex(adapter.settings)
        self._message, self._history, self._earlier = message, history, _before(message, history)
        self._id, self._chat = id, chat
        self._is_named = False  # by `options`
        self._inherited: list[Utterance] | None = None  # from the chat that this one branches off
        self.turn = Turn()

    def begin(self, context: object, known: StoredConversation | None = None) -> StoredConversation:
        """`known` is from the framework's state, and spares storing its events again."""
        adapter = self._adapter
        options = dict(adapter.options(context)) if adapter.options else {}
        if name := options.pop("id", None):
            if not isinstance(name, str):
                raise TypeError(f"a conversation's `id` is text, not {type(name).__name__}")
            self._id, self._chat, self._is_named = name, name, True
        try:
            handle, opening = self._open(options)
            stored = StoredConversation(adapter.guard, handle)
            _deploy(stored.handle, options)
        except StoreError as error:
            adapter.raise_or_warn(error)
            opening = self._hear(None)
            stored = StoredConversation(adapter.guard, self._new(opening, options))
        self._record_message(stored.handle, opening)
        return known if known and known.handle is stored.handle else stored

    def take_turn(self, handle: ConversationHandle) -> None:
        """However the run has found its conversation."""
        if said := [text for role, text in self._inherited or () if role == "user"]:
            words = [words_of(e) for e in handle.events if isinstance(e, Start | Message)]
            handle.recall(said, latest="".join(words[-1:]))
        with suppress(StoreError):  # its first call will meet that too
            if self._inherited:
                CallLifecycle(handle, None).read(self._inherited)
            if self.turn.held is None:
                self.turn.take(handle, self._chat)

    def _find(self) -> ConversationHandle | None:
        """Raises InputError if the run goes on from a history that is lost, and StoreError."""
        return None

    @property
    def _is_branch(self) -> bool:
        return self._inherited is not None

    def _by_id(self, id: str | None, key: str | None = None) -> ConversationHandle | None:
        return ConversationHandle.find(self._adapter.guard, id, key) if id else None

    def _by_entry(self, entry: Entry) -> ConversationHandle | None:
        found = self._by_id(entry.id, entry.key)
        if found is None and self._adapter.settings.store.is_durable:
            cause = f"the conversation `{entry.id}` has been deleted"
            self._adapter.history_lost(cause, "begin a new chat")
        return found

    def _by_provider(self, kind: str, id: str) -> ConversationHandle | None:
        if not (entries := self._index.find(name_of(kind, id))):
            return None
        found = self._by_entry(entries[-1])
        return found if kind == CONVERSATION else self._go_on(found, entries[-1].position)

    def _go_on(self, found: ConversationHandle | None, position: int) -> ConversationHandle | None:
        """From the reply at this position. If not, the run branches off, and must lose no call."""
        if found is None or self.turn.take(found, self._chat, position):
            return found
        before, after = found.events[:position], found.events[position:]
        may_be_edit = self._chat is None  # then the later calls are this chat's too
        is_hidden = not self._shows_every_call(before)
        if is_hidden or (may_be_edit and calls_tried(after)):
            cause = "this run goes back to an earlier reply of a chat"
            self._adapter.history_lost(cause, GIVE_AN_ID)
        self._inherited = list(_said(before, is_same_user=may_be_edit))
        return None

    def _shows_every_call(self, events: Sequence[Event]) -> bool:
        return shows_every_call(self._history, events)

    def _open(self, options: Mapping[str, Any]) -> tuple[ConversationHandle, Heard | None]:
        """The conversation, and the message as it was heard if the conversation begins with it."""
        adapter, settings = self._adapter, self._adapter.settings
        if found := self._find():
            return found, None
        may_lose_calls = settings.defense.reads_conversation and not self._is_named
        if may_lose_calls and leaves_out_calls(settings, self._history):
            cause = "these messages leave out the calls of the chat that they go on from"
            adapter.history_lost(cause, f"keep the calls in the history, or {GIVE_AN_ID}")
        # Without a store, a framework's own id is only as good as the state that it keeps.
        id = self._id if self._is_named or settings.store.is_durable else None
        if found := self._by_id(id):
            return found, None
        opening = self._hear(None)
        if not id:
            return self._new(opening, options), opening
        handle = ConversationHandle.open(adapter.guard, id, deployment_of(**options), opening.words)
        handle.refresh()  # another run may have come first
        return handle, opening if opening.words in user_words(handle) else None

    def _new(self, opening: Heard, options: Mapping[str, Any]) -> ConversationHandle:
        guard = self._adapter.guard
        return ConversationHandle(guard.conversation(opening.words, id=self._id, **options))

    def _hear(self, handle: ConversationHandle | None) -> Heard:
        return hear(handle, self._message or (), self._earlier)

    def _record_message(self, handle: ConversationHandle, opening: Heard | None) -> None:
        if self._adapter.trusts_history:
            prompt = (opening or self._hear(handle)).words
            unknown = _unknown_words(handle, self._earlier, prompt)
            handle.recall(unknown, latest=prompt if opening else "")
        if self._message is not None:
            heard = opening or self._hear(handle)
            if not opening:
                handle.conversation.user(heard.words)  # even none end an earlier yes
            record_content(handle, self._message, heard)


def _deploy(handle: ConversationHandle, options: Mapping[str, Any]) -> None:
    """A role may have been withdrawn, or a browser may have edited the saved one.

    What other code has said of a stored conversation, with `Guard.open`, stays.
    """
    handle.refresh()
    start, given = handle.events[0], deployment_of(**options)._asdict()
    is_shared = handle.settings.store.is_durable and isinstance(start, Start) and start.policy
    ours = [*handle.notes.get("options", ()), *options] if is_shared else Deployment._fields
    deployment = handle.deployment._replace(**{name: given[name] for name in ours})
    if deployment != handle.deployment:
        handle.deploy(deployment)
    if sorted(options) != handle.notes.get("options", []):
        handle.note(lambda: {"options": sorted(options)})


def _before(message: Sequence[str] | None, history: Sequence[Shown]) -> Sequence[Shown]:
    last = None if message is None else Utterance("user", "\n".join(message))
    return history[: max((n for n, item in enumerate(history) if item == last), default=None)]


def _unknown_words(handle: ConversationHandle, history: Sequence[Shown], prompt: str) -> list[str]:
    """The user's, in a history that is trusted."""
    known, authors, unknown = {"", prompt, *user_words(handle)}, authors_in(handle), []
    for item in history:
        if isinstance(item, Returned):
            authors.read.add(item.text)
        elif isinstance(item, Utterance) and item.role == "user":
            is_met = item.text in known or is_content(handle, item.text)
            if not is_met and (words := authors.hear(item.text).words) not in known:
                unknown.append(words)
    return unknown


def _said(events: Sequence[Event], is_same_user: bool) -> Iterator[Utterance]:
    """The user's words, and the content that no call returned."""
    for event in events:
        if isinstance(event, Output) and not event.id:
            yield Utterance("other", event.text)
        elif isinstance(event, Start | Message) and (text := words_of(event)):
            yield Utterance("user" if is_same_user else "other", text)
