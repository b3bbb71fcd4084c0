"""The open questions and the denials of all of a tenant's conversations, whichever guard ruled."""

import time
from collections.abc import Sequence
from dataclasses import replace

from evaluator.guard.guard import Guard
from evaluator.guard.handle import ConversationHandle, settings_of
from evaluator.guard.questions import Question
from evaluator.store.base import DENIED, WAITING, FlaggedRuling, Stream
from evaluator.trace.events import Approval, Event, Ruling


class ClosedError(Exception):
    """The question has had its answer, or has expired."""

    def __init__(self, question: Question) -> None:
        super().__init__(question.status)
        self.question = question


class Inbox:
    """Any method may raise StoreError."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard
        self._store, self._tenant = settings_of(guard).store, settings_of(guard).tenant

    def waiting(self, limit: int) -> list[FlaggedRuling]:
        """Those that expire first."""
        return self._store.flagged(self._tenant, WAITING, time.time(), limit)

    def count(self) -> int:
        return self._store.count_waiting(self._tenant, time.time())

    def denials(self, seconds: float, limit: int) -> list[FlaggedRuling]:
        """The latest."""
        return self._store.flagged(self._tenant, DENIED, time.time() - seconds, limit)

    def conversation(self, found: FlaggedRuling) -> ConversationHandle | None:
        """None if it has been deleted since."""
        return ConversationHandle.find(self._guard, found.stream.address.name, found.stream.key)

    def find(self, id: str) -> tuple[FlaggedRuling, Question] | None:
        """The ruling that opened this question, and the question as it stands."""
        if located := self._locate(id):
            stream, handle, question = located
            for position, event in enumerate(handle.events):
                if isinstance(event, Ruling) and event.question == id:
                    return FlaggedRuling(stream, position, event), question
        return None

    def answer(self, id: str, is_approved: bool, by: str) -> Question | None:
        """None if there is no such question. Raises ClosedError unless this is its first answer."""
        if not (located := self._locate(id)):
            return None
        _, handle, question = located

        def build(now: float) -> Sequence[Event]:
            if question.status != "waiting":
                raise ClosedError(replace(question))
            expires = time.time() + handle.settings.approval_seconds
            return [Approval(question.call, expires, now, id, by, is_refusal=not is_approved)]

        handle._state.transact(build)
        return question

    def _locate(self, id: str) -> tuple[Stream, ConversationHandle, Question] | None:
        stream = self._store.find_question(self._tenant, id)
        handle = stream and ConversationHandle.find(self._guard, stream.address.name, stream.key)
        if stream and handle and (question := handle.question(id)):
            return stream, handle, question
        return None
