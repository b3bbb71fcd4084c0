"""What a remote caller asks of a conversation. Any replica may get it, and get it again.

Nothing waits in the process for the store: the caller is told, and tries again. A request's
receipt is stored in one transaction with its event, so it counts once.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from evaluator.guard.chats.reading import authors_in, place_of_output
from evaluator.guard.chats.stages import note_key
from evaluator.guard.conversation import Conversation, _answer, _proposal
from evaluator.guard.guard import Guard
from evaluator.guard.handle import ConversationHandle, settings_of
from evaluator.guard.outputs import for_the_model
from evaluator.guard.questions import Question, as_told
from evaluator.guard.record.recorder import Build
from evaluator.guard.record.state import ConversationState, Opening
from evaluator.guard.telemetry import report
from evaluator.messages.authors import CONTEXT
from evaluator.store.base import CONVERSATION, Address
from evaluator.trace.events import Cancellation, Event, Message, Note, Output, Proposal, Ruling

_TURN = "latest turn"


class Request(NamedTuple):
    key: str  # the caller's choice
    digest: str  # of what it asks


class UnknownError(Exception):
    def __init__(self) -> None:
        super().__init__("the store has no such conversation")


class NotOpenError(Exception):
    def __init__(self) -> None:
        super().__init__("no call with this id is open")


class ReusedKeyError(Exception):
    """The key was that of another request."""


class RemoteConversation:
    """For one request. Any method may raise StoreError, or OSError for the audit log."""

    def __init__(self, state: ConversationState, request: Request | None) -> None:
        self._state = state
        self._projection = state.projection
        self._request = request

    @classmethod
    def open(cls, guard: Guard, id: str, request: Request | None) -> "RemoteConversation":
        settings = settings_of(guard)
        stream = settings.store.open(Address(settings.tenant, CONVERSATION, id))
        return cls(guard._keyed(id, stream.key), request)

    @classmethod
    def find(cls, guard: Guard, id: str, request: Request | None) -> "RemoteConversation":
        settings = settings_of(guard)
        if stream := settings.store.find(Address(settings.tenant, CONVERSATION, id)):
            state = guard._keyed(id, stream.key)
            if not state.projection.events:
                state.refresh()
            if state.projection.events:
                return cls(state, request)
        raise UnknownError

    def handle(self) -> ConversationHandle:
        """With what other replicas have added."""
        self._state.refresh()
        return ConversationHandle(Conversation(self._state))

    def user(self, text: str, deployment: Mapping[str, Any], turn: str | None = None) -> None:
        """The fields of `deployment` apply from now on. What a framework put in is content."""
        self._state.refresh()
        is_retry = turn is not None and turn == self._projection.notes.get(_TURN)
        handle = ConversationHandle(Conversation(self._state))
        words, content = authors_in(handle).hear(text) if text and not is_retry else ("", [])

        def build(now: float) -> Sequence[Event]:
            # A message without words of the user's still ends an earlier yes.
            said = [Message(words, now)] if (words or content) and self._projection.events else []
            return [*self._state.opening(Opening(words, deployment), now), *said]

        self._once(build)
        for number, part in enumerate(content, 1):
            self.content(part.text, number)
        # Last, or a retry could skip parts that were never stored.
        if text and turn != self._projection.notes.get(_TURN):
            self._once(lambda now: [Note(_TURN, turn, now)], part=-1)

    def content(self, text: str, part: int = 0) -> str:
        """Something that no call returned. Gives the text to show to the model."""
        output = Output(CONTEXT, {}, text)
        return self._observe(output, partial(self._state.stamped, output), part)

    def note_own(self, text: str) -> None:
        if (key := note_key("other", text)) not in self._projection.notes:
            self._state.transact(lambda now: [Note(key, "", now)])

    def as_shown(self, text: str) -> str | None:
        """What the model got for this text before. None if the conversation does not have it."""
        handle = self.handle()
        handle.flush()
        if (place := place_of_output(handle, text)) is None:
            return text if note_key("other", text) in handle.notes else None
        before, output = handle.events[place - 1 : place + 1]
        match before:
            case Note(key, [_, shown]) if key.startswith("request "):
                return text if shown is None else str(shown)
        assert isinstance(output, Output)
        return handle.for_the_model(output.tool, text)

    def check(
        self, id: str, tool: str, args: object, server: str | None, agent: str | None
    ) -> Ruling:
        call = _proposal(tool, args, None, server, id)
        call.agent = agent
        return self._rule(call)

    def respond(self, text: str) -> Ruling:
        return self._rule(_answer(text))

    def observe(self, id: str, text: str, failed: bool) -> str:
        """Gives the text to show to the model."""
        call = self._running_now(id)
        if call is None:
            self._require_done()
            return self._shown(text)
        # Without its arguments an echo could not be told, so it vouches for nothing.
        args = {"output": text} if call.fault else call.args
        output = Output(call.tool, args, text, failed, id=id)
        return self._observe(output, partial(self._ending, call, output))

    def cancel(self, id: str) -> None:
        if call := self._running_now(id):
            self._once(partial(self._ending, call, Cancellation(id)), Cancellation(id))
        else:
            self._require_done()

    def question(self, id: str) -> Question | None:
        self._state.refresh()
        return self._projection.questions.by_id.get(id)

    def _rule(self, call: Proposal) -> Ruling:
        started = time.time_ns()
        added = self._once(lambda now: [self._state.judged(call, now)], call)
        ruling = added[-1] if added else self._after_receipt()
        assert isinstance(ruling, Ruling)
        if added:
            report(self._state.settings, call.tool, as_told(ruling), ruling.candidate, started)
        return ruling

    def _observe(self, output: Output, build: Build, part: int = 0) -> str:
        self._state.score(output.text)
        shown = for_the_model(
            self._state.settings, output.tool, output.text, self._projection.scores
        )
        if not self._once(build, output, part, None if shown == output.text else shown):
            return self._shown(output.text, part)
        self._state.prepare()
        return shown

    def _ending(self, call: Proposal, end: Output | Cancellation, now: float) -> Sequence[Event]:
        if self._running(end.id or "") is not call:  # another request came first
            raise NotOpenError
        return self._state.stamped(end, now)

    def _running_now(self, id: str) -> Proposal | None:
        self._state.refresh()
        return self._state.run(self._running, id)

    def _running(self, id: str) -> Proposal | None:
        """In shadow mode a call runs whatever was decided."""
        ended = 0
        for event in reversed(self._projection.events):
            if isinstance(event, Output | Cancellation) and event.id == id:
                ended += 1
            elif isinstance(event, Ruling) and event.call.id == id:
                if not event.is_shadow:
                    break
                if not ended:
                    return event.call
                ended -= 1
        return self._projection.named(id)

    def _once(
        self,
        build: Build,
        subject: Proposal | Event | None = None,
        part: int = 0,
        shown: str | None = None,
    ) -> Sequence[Event]:
        """The events that were added: none if the request has been here before."""

        def unless_done(now: float) -> Sequence[Event]:
            if self._request is None:
                return build(now)
            if self._is_done(part):
                return ()
            name, digest = self._name(part), self._request.digest
            # A conversation begins with its start, and a call's event must come last.
            if subject is None:
                return [*build(now), Note(name, [digest], now)]
            return [Note(name, [digest, shown], now), *build(now)]

        return self._state.transact(unless_done, subject)

    def _is_done(self, part: int = 0) -> bool:
        if not self._request or not (receipt := self._projection.notes.get(self._name(part))):
            return False
        if receipt[0] != self._request.digest:
            raise ReusedKeyError
        return True

    def _require_done(self) -> None:
        """A call that has ended can be ended again only by the request that did it."""
        if not self._is_done():
            raise NotOpenError
        self._state.flush()

    def _after_receipt(self) -> Event:
        """From the end, since a request is sent again soon."""
        name = self._name(0)
        pairs: Iterator[tuple[Event, Event]] = pairwise(reversed(self._projection.events))
        return next(event for event, note in pairs if type(note) is Note and note.key == name)

    def _shown(self, text: str, part: int = 0) -> str:
        """What the model got the first time, since spotlighting is random."""
        shown: str | None = self._projection.notes[self._name(part)][1]
        return text if shown is None else shown

    def _name(self, part: int) -> str:
        assert self._request
        return f"request {part} {self._request.key}"
