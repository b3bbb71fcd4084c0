"""Which run may go on from a reply. Two users can have the same opening, so only the first does."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from evaluator.frameworks.adapter import Adapter
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.lifecycle import CallLifecycle
from evaluator.messages.shown import ModelCall, Shown, Utterance
from evaluator.store.base import StoreError, new_key
from evaluator.trace.events import Event, Message, Output, Proposal, Ruling, Start, words_of

GIVE_AN_ID = "give each chat an `id` in `options`"
# How a provider answers that cannot list what a conversation holds.
NO_SUCH_ROUTE = (404, 405, 501)
_NOTE = "latest turn"


class _LatestTurn(NamedTuple):
    chat: str = ""  # the application's name for it
    run: str = ""  # empty once another run has wanted the same reply
    begun: int = 0  # how many events the conversation had
    earlier: int = 0  # the same, for the turn before


class Turn:
    """One run's hold on its conversation."""

    def __init__(self, adapter: Adapter) -> None:
        self._adapter, self._key = adapter, new_key()
        self._held: ConversationHandle | None = None
        self.is_branch = False
        self._inherited: list[Utterance] = []  # from the chat that it branches off

    def goes_on(
        self, handle: ConversationHandle, position: int, chat: str | None, shown: Iterable[Shown]
    ) -> bool:
        """From the reply at this position. If not, the run begins a chat, and must lose no call."""
        if self._take(handle, chat, position):
            return True
        before, after = handle.events[:position], handle.events[position:]
        unseen = _call_ids(before) - {item.id for item in shown if isinstance(item, ModelCall)}
        if unseen or (chat is None and _call_ids(after)):  # with no name, it may be an edit
            self._adapter.history_lost(
                "this run goes back to an earlier reply of a chat", GIVE_AN_ID
            )
        self.is_branch = True
        self._inherited = list(_said(before, is_same_user=chat is None))
        return False

    def begin(self, handle: ConversationHandle, chat: str | None) -> None:
        """However the run has found its conversation."""
        if said := [text for role, text in self._inherited if role == "user"]:
            words = [words_of(e) for e in handle.events if isinstance(e, Start | Message)]
            handle.recall(said, latest="".join(words[-1:]))
        with suppress(StoreError):  # its first call will meet that too
            if self._inherited:
                CallLifecycle(handle, None).read(self._inherited)
            if self._held is None:
                self._take(handle, chat, None)

    def resume(self, handle: ConversationHandle) -> None:
        """The run goes on with a turn that has paused."""
        self._held, self._key = handle, _latest(handle).run or self._key

    def fail(self) -> None:
        """The user got no answer, so the next run goes on from the same reply."""
        if (handle := self._held) is None:
            return

        def build() -> dict[str, Any]:
            latest = _latest(handle)
            is_ours = latest.run == self._key
            return {_NOTE: list(latest._replace(begun=latest.earlier))} if is_ours else {}

        with suppress(StoreError):
            handle.note(build)

    def _take(self, handle: ConversationHandle, chat: str | None, position: int | None) -> bool:
        def build() -> dict[str, Any]:
            latest, self._held = _latest(handle), None
            if position is not None and latest.chat:
                if chat not in (None, latest.chat):
                    return {}
                if chat is None and position <= latest.begun:
                    return {_NOTE: list(latest._replace(run=""))}
            self._held, name = handle, chat or latest.chat or handle.conversation.id
            return {_NOTE: [name, self._key, len(handle.events), latest.begun]}

        handle.note(build)
        return self._held is not None


def has_calls(handle: ConversationHandle) -> bool:
    return bool(_call_ids(handle.events))


def _latest(handle: ConversationHandle) -> _LatestTurn:
    return _LatestTurn(*handle.notes.get(_NOTE, ()))


def _call_ids(events: Sequence[Event]) -> set[str]:
    calls = (event.call if isinstance(event, Ruling) else event for event in events)
    ids = (call.id for call in calls if isinstance(call, Proposal | Output))
    return {id.rpartition("#")[0] for id in ids if id}


def _said(events: Sequence[Event], is_same_user: bool) -> Iterator[Utterance]:
    """The user's words, and the content that no call returned."""
    for event in events:
        if isinstance(event, Output) and not event.id:
            yield Utterance("other", event.text)
        elif isinstance(event, Start | Message) and (text := words_of(event)):
            yield Utterance("user" if is_same_user else "other", text)
