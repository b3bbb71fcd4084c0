"""One process's copy of a conversation's record, and the transaction that adds to it.

At first nothing is locked in the store while a call is judged. The events are appended only if the
conversation and its shared trackers still end where they did. If not, the recorder locks them, so
that it cannot lose again, reads what is new, and the call is judged again.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

from evaluator.base.errors import Place
from evaluator.base.times import EARLIEST, LATEST
from evaluator.guard.detection import Scores
from evaluator.guard.latch import Latch, OvertakenError, UnlockError
from evaluator.guard.settings import Settings
from evaluator.guard.shared import SharedTracker
from evaluator.store import codec
from evaluator.store.audit import call_hash
from evaluator.store.base import (
    CONVERSATION,
    TRACKER,
    Address,
    Batch,
    Read,
    StoreError,
    Stream,
    UnansweredError,
)
from evaluator.trace.events import (
    Approval,
    Cancellation,
    Deployment,
    Event,
    Loss,
    Note,
    Output,
    Proposal,
    Ruling,
    ScopeChange,
    Start,
)
from evaluator.trace.loop import CallEvent, Loop
from evaluator.trace.tally import Change
from evaluator.trace.trace import Trace

# Given the time, the events to append. Only the last may be a call's.
Build = Callable[[float], Sequence[Event]]

_OF_CALLS = (Ruling, Output, Cancellation)
_ROUNDS = 20
# With more news than this, folding them would keep the other writers waiting.
_FEW = 50


class Sent(NamedTuple):
    """An append whose answer was lost."""

    subject: Proposal | Event | None
    position: int
    bodies: list[bytes]


class _Held(NamedTuple):
    loop: int
    name: str
    tracker: SharedTracker


class Recorder:
    """Its latch must be held for every method."""

    def __init__(self, settings: Settings, id: str, key: str | None) -> None:
        """Without a `key`, it is the latest conversation with this id."""
        self.address = Address(settings.tenant, CONVERSATION, id)
        self.latch = Latch()
        self.scores = {n: Scores(each, self.latch) for n, each in settings.detectors.items()}
        self.stream: Stream | None = None
        self.events: list[Event] = []
        self.loops: list[Loop] = []  # one for each policy
        self.scope = ScopeChange(Deployment())  # the record's latest
        self.pinned: ScopeChange | None = None  # this process's, whatever others put on record
        self.notes: dict[str, Any] = {}
        self.approvals: dict[str, float] = {}  # when each expires, by the call's hash
        self.answered: set[str] = set()  # questions
        self.lost: str | None = None  # why no call can be judged
        self.unanswered: Sent | None = None
        self._settings = settings
        self._key = key
        self._time: float = EARLIEST
        self._order = 0
        self._folded = self._folded_by = 0
        self._set_aside: ScopeChange | None = None  # `scope`, while the traces have `pinned`

    @property
    def deployment(self) -> Deployment:
        return self.scope.deployment

    def connect(self) -> Stream:
        if self.stream is None:
            stream = self._settings.store.open(self.address, self._key)
            self._absorb(cast(list[Event], self._settings.store.read(stream)))
            self.stream = stream
        return self.stream

    def catch_up(self) -> None:
        if self.stream is None:
            self.connect()
        else:
            self._absorb(cast(list[Event], self._settings.store.read(self.stream)))

    def settle(self) -> range:
        """Where the unanswered append stands, if it was stored. The lock waits for its end."""
        assert self.stream and self.unanswered
        stream, (_, position, bodies) = self.stream, self.unanswered

        def read_only(read: Read) -> list[Batch]:
            self._absorb(cast(list[Event], read(stream)))
            return []

        self._settings.store.append_locked([stream], read_only)
        self.unanswered, end = None, position + len(bodies)
        is_stored = [codec.to_bytes(event) for event in self.events[position:end]] == bodies
        return range(position, end if is_stored else position)

    def commit(self, build: Build, subject: Proposal | Event | None = None) -> Sequence[Event]:
        """`subject` is the call or event that may meet shared trackers. Raises StoreError."""
        if self.pinned and subject is not None:
            build = partial(self._in_scope, self.pinned, build)
        events, rounds = self.attempt(build, subject), 1
        while events is None:
            if rounds == _ROUNDS:
                message = "the store cannot be used: other writers kept coming first"
                raise StoreError(message, Place(self._settings.store.name))
            events = self._attempt_shared(build, subject, is_locked=rounds % 2 == 1)
            rounds += 1
        return events

    def _in_scope(self, scope: ScopeChange, build: Build, now: float) -> Sequence[Event]:
        """A change of scope is appended with the events, so that no other can come between."""
        events = build(now)
        return [scope._replace(time=now), *events] if events and scope != self.scope else events

    def attempt(
        self, build: Build, subject: Proposal | Event | None, is_import: bool = False
    ) -> Sequence[Event] | None:
        """None if another writer came first. For an import, what it wrote has then been read."""
        stream = self.stream or self.connect()
        if is_import or self._settings.has_shared_trackers:
            return self._attempt_shared(build, subject, is_import)
        events = build(self._now())
        try:
            if events and not self._settings.store.append(((stream, events),)):
                return None
        except UnansweredError:
            self._remember(subject, events)
            raise
        self._absorb(events)
        return events

    def _remember(self, subject: Proposal | Event | None, events: Sequence[Event]) -> None:
        self.unanswered = Sent(subject, len(self.events), [codec.to_bytes(e) for e in events])

    def _attempt_shared(
        self,
        build: Build,
        subject: Proposal | Event | None,
        is_import: bool = False,
        is_locked: bool = False,
    ) -> Sequence[Event] | None:
        store, now, planned = self._settings.store, self._now(), list[Any]()

        def plan(read: Read | None = None) -> list[Batch]:
            if read and not self._catch_up_with(read, held, subject):
                raise UnlockError
            planned.extend(self._plan(build, held, max(now, self._time), is_import))
            return list(zip(streams, planned, strict=False))

        try:
            held = self._hold(subject)
            streams = [self.connect(), *(each.tracker.stream(now) for each in held)]
            if is_locked:
                self.latch.locks_store = True
                is_stored = store.append_locked(streams, plan)
            else:
                is_stored = not (batches := plan()) or store.append(batches)
            if is_import and not is_stored:
                self._catch_up_with(store.read, held, subject)
            return self._absorb_plan(planned, held) if is_stored else None
        except UnlockError:
            return None
        except UnansweredError:
            self._remember(subject, planned[0])
            raise
        finally:
            if is_locked:
                self.latch.locks_store = False
            self.latch.release_inner()

    def _catch_up_with(
        self, read: Read, held: list[_Held], subject: Proposal | Event | None
    ) -> bool:
        """False if there is too much to fold, or the subject now meets other trackers."""
        news = cast(list[Event], read(self.connect()))
        self._absorb(news)
        exist = [each.tracker.catch_up(read) for each in held]
        if len(news) > _FEW or not all(exist):
            return False
        addresses = [address for _, _, address, _ in self._shares(subject)]
        return addresses == [each.tracker.address for each in held]

    def _plan(
        self, build: Build, held: list[_Held], now: float, is_import: bool
    ) -> list[Sequence[Event] | Sequence[Change]]:
        """The events, if there are any, and then what they do to each tracker."""
        now = max([now, *(each.tracker.time for each in held)])
        for loop, name, tracker in held:
            self.loops[loop].trace.tallies[name] = tracker.tally
            if not is_import:
                self._time = tracker.time = now  # its window moves on, whether or not we commit
        events, changes = list(build(now)), []
        if held and events and isinstance(last := events[-1], _OF_CALLS):
            order = 1 + max(self._order, *(each.tracker.order for each in held))
            events[-1] = last if is_import else last._replace(order=order)
            changes = [self._changes(each, last, order, is_import) for each in held]
        return [events, *changes] if events else []

    def _absorb_plan(self, planned: list[Any], held: list[_Held]) -> Sequence[Event]:
        events, *changes = planned or [()]
        self._absorb(events)
        for each, own in zip(held, changes, strict=False):
            each.tracker.absorb(own)
        return cast(Sequence[Event], events)

    def _shares(
        self, subject: Proposal | Event | None
    ) -> Iterator[tuple[int, str, Address, int | None]]:
        if self._settings.has_shared_trackers and isinstance(subject, (Proposal, *_OF_CALLS)):
            self.fold()
            for index, loop in enumerate(self.loops):
                for name, owner, milliseconds in loop.shares(subject):
                    # A candidate must not move the trackers that are enforced.
                    label = f"{'candidate ' * index}{name} {owner}"
                    yield index, name, Address(self._settings.tenant, TRACKER, label), milliseconds

    def _hold(self, subject: Proposal | Event | None) -> list[_Held]:
        """In the order of their names, so that two conversations cannot wait for each other."""
        settings, held = self._settings, []
        for index, name, address, milliseconds in self._shares(subject):
            make = partial(SharedTracker, settings.store, address, milliseconds)
            held.append(_Held(index, name, settings.trackers.get(address, make)))
        for each in sorted(held, key=lambda each: each.tracker.address):
            self.latch.take(each.tracker.latch)
        return held

    def _changes(self, held: _Held, event: CallEvent, order: int, is_import: bool) -> list[Change]:
        moves = self.loops[held.loop].shared_moves(cast(CallEvent, _seen_by(held.loop, event)))
        changes = [move.change for move in moves if move.tracker == held.name]
        if is_import:
            changes = list(held.tracker.unknown(changes))
        elif not changes:
            changes = [Change("read")]
        earliest = held.tracker.time
        return [c._replace(time=max(c.time or earliest, earliest), order=order) for c in changes]

    def _absorb(self, events: Sequence[Event]) -> None:
        self.events += events
        for event in events:
            if isinstance(event, _OF_CALLS):
                self._absorb_call(event)
            elif isinstance(event, Note):
                if event.value is None:
                    self.notes.pop(event.key, None)
                else:
                    self.notes[event.key] = event.value
            elif isinstance(event, Start):
                self.scope = ScopeChange(event.deployment)
            elif isinstance(event, ScopeChange):
                self.scope = event._replace(time=None)
            elif isinstance(event, Approval) and event.question not in self.answered:
                self.approvals[event.call] = event.expires
                self.answered.update(filter(None, [event.question]))
            elif isinstance(event, Loss):
                self.lost = self.lost or event.reason

    def _absorb_call(self, event: CallEvent) -> None:
        moment = event.time
        if moment is not None and moment > self._time:
            self._time = moment
        if event.order > self._order:
            self._order = event.order
        if self.approvals and isinstance(event, Ruling) and event.call.approved:
            self.approvals.pop(call_hash(event.call), None)
        if self.scores and not isinstance(event, Cancellation) and event.scores:
            for scores in self.scores.values():
                scores.learn(event.scores)

    def fold(self) -> None:
        """Bring each policy's trace up to date. A failure closes the conversation."""
        try:
            while self._folded < len(self.events):
                event = self.events[self._folded]
                if self._set_aside and type(event) is not ScopeChange:
                    for loop in self.loops:
                        loop.apply(self._set_aside)
                self._set_aside = None
                if not self.loops:
                    self.loops = self._start(event)
                while self._folded_by < len(self.loops):
                    index = self._folded_by
                    self.loops[index].apply(_seen_by(index, event) if index else event)
                    self._folded_by += 1
                if type(event) is Ruling:
                    event.call.shared.clear()
                self._folded, self._folded_by = self._folded + 1, 0
            if self.pinned and (self._set_aside or self.pinned != self.scope):
                self._set_aside = self.scope
                for loop in self.loops:
                    loop.apply(self.pinned)
        except OvertakenError:
            raise
        except Exception as error:
            self.lost = self.lost or f"its history cannot be read: {type(error).__name__}: {error}"

    def _start(self, start: Event) -> list[Loop]:
        if not isinstance(start, Start):
            raise ValueError("it has no start")
        given = start.prompt, start.deployment, self.scores, self._settings.is_brief, start.key
        return [Loop(each, Trace(each.tables, *given)) for each in self._settings.defenses]

    def _now(self) -> float:
        """To the millisecond, as the audit log has it, and never before an earlier call."""
        try:
            now = float(self._settings.clock())
            if not self._time <= now <= LATEST:
                now = min(max(now, self._time), LATEST)
            now = round(now * 1000) / 1000
        except Exception as error:
            self.lost = f"the clock failed: {type(error).__name__}: {error}"
            now = max(round(time.time(), 3), self._time)
        return now


def _seen_by(loop: int, event: Event) -> Event:
    """A candidate that is new follows the enforced policy."""
    if loop and isinstance(event, Ruling) and event.candidate is not None:
        return event._replace(decision=event.candidate)
    return event
