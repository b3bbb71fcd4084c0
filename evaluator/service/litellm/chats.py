"""Which conversation a request goes on with.

Without a session id, it is the one that got the last reply in the request's history. A request that
cannot take that conversation's turn begins anew.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from evaluator.base.errors import InputError
from evaluator.frameworks.turns import Turn, calls_made, latest_turn
from evaluator.guard.chats.index import ConversationIndex, Entry, name_of
from evaluator.guard.chats.reading import user_words
from evaluator.guard.guard import Guard
from evaluator.guard.handle import ConversationHandle, settings_of
from evaluator.messages.items import Item, LoggedCall
from evaluator.messages.shown import Utterance
from evaluator.service.litellm.history import Context, History, names_of
from evaluator.store.base import CONVERSATION, Address, new_key
from evaluator.trace.events import Deployment, Event, Message

_MOST = 20  # conversations that are opened for one request
_LOST = "the policy reads the history, and these messages leave out a part of their chat"
_NAME_IT = "send the whole history, or name the chat in the header `x-litellm-session-id`"


class Chat(NamedTuple):
    handle: ConversationHandle
    is_repeat: bool  # the conversation has had this request, and no other since


class ChatFinder:
    """For one request. Raises StoreError."""

    def __init__(self, guard: Guard, history: History, deployment: Deployment) -> None:
        self._guard, self._history, self._deployment = guard, history, deployment
        self._settings = settings_of(guard)
        self._index = ConversationIndex(self._settings)
        self._request = history.context.history

    def find(self, session: str | None) -> Chat:
        """Raises InputError if a limit would be lost."""
        id = f"litellm/{self._history.context.key[:16]}/{session or new_key()}"
        if session and (named := self._named(id)):
            return self._enter(named)
        if not session and (stopped := self._stopped()):
            return Chat(stopped, is_repeat=True)
        entries, is_exact = self._search()
        found = self._load(entries)
        is_known = is_exact or (len(entries) == len(found) == 1 and self._fits(found[0][0]))
        if not session and is_known and (chat := self._go_on(found)):
            return chat
        # Without a name it may be an edit, so the calls after that reply belong to it too.
        pasts = (handle.events[: position if session else None] for handle, position in found)
        is_unsure = not is_exact and len(entries) > _MOST
        is_lost = is_unsure or any(hides_calls(past, self._history) for past in pasts)
        is_needed = self._settings.defense.reads_conversation and not self._settings.is_shadow
        if is_needed and (is_lost or (self._history.is_cut and not entries)):
            raise InputError(_LOST, hint=_NAME_IT)
        return self._begin(id, user_words(found[0][0]) if found and is_exact else set())

    def _stopped(self) -> ConversationHandle | None:
        """The conversation in which the reply to this very request was last stopped."""
        for handle, _ in self._load(self._index.find(_stopped(self._request))):
            turn = latest_turn(handle)
            if turn.run == self._request and turn.has_failed:
                return handle
        return None

    def _named(self, id: str) -> ConversationHandle | None:
        """By its key, as the other routes find it, so that this process keeps one copy."""
        stream = self._settings.store.find(Address(self._settings.tenant, CONVERSATION, id))
        return ConversationHandle.find(self._guard, id, stream.key) if stream else None

    def _search(self) -> tuple[list[Entry], bool]:
        """The conversations that got its replies, and whether they had this very history."""
        replies, find = self._history.replies, self._index.find
        exact = find(replies[-1].exact) if replies else []
        # What opened one chat may have followed calls in another.
        if exact and (self._history.call_ids or not find(_after_calls(replies[0].exchange))):
            return exact, True
        entries: list[Entry] = []
        for names in reversed(replies):
            found = find(names.exchange) or find(names.alone)
            keys = {entry.key for entry in found}
            entries = [entry for entry in entries if entry.key in keys] or entries or found
            if len(entries) == 1:
                break
        return entries, False

    def _fits(self, handle: ConversationHandle) -> bool:
        """Many chats get the answer "Done", and this one may be another user's."""
        earlier = self._history.earlier()
        said = {i.text for i in earlier if isinstance(i, Utterance) and i.role == "user"}
        has_calls = calls_made(handle.events) & Counter(self._history.call_ids)
        return bool(has_calls or not said or said & user_words(handle))

    def _load(self, entries: list[Entry]) -> list[tuple[ConversationHandle, int]]:
        latest = entries[::-1][:_MOST]
        found = ((ConversationHandle.find(self._guard, id, key), at) for id, key, at in latest)
        return [(handle, position) for handle, position in found if handle]

    def _go_on(self, found: list[tuple[ConversationHandle, int]]) -> Chat | None:
        turn = Turn(self._request)
        for handle, position in found:
            # One that was stopped has had more words, and among several they may be another user's.
            is_ours = len(found) == 1 or not latest_turn(handle).has_failed
            if is_ours and turn.take(handle, position=position):
                return Chat(handle, turn.is_repeat)
        repeats = (handle for handle, _ in found if latest_turn(handle).run == self._request)
        return next((Chat(handle, True) for handle in repeats), None)

    def _enter(self, handle: ConversationHandle) -> Chat:
        turn = Turn(self._request)
        turn.take(handle)
        return Chat(handle, turn.is_repeat)

    def _begin(self, id: str, inherited: set[str]) -> Chat:
        """`inherited` are the user's words in the chat that it branches off."""
        handle = ConversationHandle.open(self._guard, id, self._deployment)
        said = (item.text for item in self._history.items if isinstance(item, Message))
        handle.recall([text for text in said if text in inherited])
        return self._enter(handle)


def note_stopped(handle: ConversationHandle, context: Context) -> None:
    """The same request will find the conversation again, and so its approval."""
    Turn(context.history, handle).fail()
    ConversationIndex(handle.settings).put([_stopped(context.history)], handle)


def note_reply(
    handle: ConversationHandle, context: Context, is_whole: bool, reply: Sequence[Item]
) -> None:
    Turn(context.history).take(handle)  # a repeat of the request has not taken it
    is_answer = not any(isinstance(item, LoggedCall) for item in reply)
    for names in names_of(context, reply):
        later = [_after_calls(names.exchange)] if is_answer and calls_made(handle.events) else []
        ConversationIndex(handle.settings).put(
            [*(names if is_whole else names[1:]), *later], handle
        )


def hides_calls(events: Sequence[Event], history: History) -> bool:
    return bool(calls_made(events) - Counter(history.call_ids))


def _stopped(request: str) -> str:
    return name_of("litellm stopped", request)


def _after_calls(exchange: str) -> str:
    return name_of("litellm after calls", exchange)
