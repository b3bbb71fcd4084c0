"""The transaction that adds to a conversation's record, and to its shared trackers.

At first nothing is locked in the store while a call is judged. The events are appended only if the
conversation and its shared trackers still end where they did. If not, the recorder locks them, so
that it cannot lose again, reads what is new, and the call is judged again.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, cast

from evaluator.base.errors import Place
from evaluator.base.times import LATEST
from evaluator.guard.latch import Latch, UnlockError
from evaluator.guard.record.projection import OF_CALLS, Projection, seen_by
from evaluator.guard.record.shared import SharedTracker
from evaluator.guard.settings import Settings
from evaluator.store import codec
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
    Event,
    Proposal,
    ScopeChange,
)
from evaluator.trace.loop import CallEvent
from evaluator.trace.tally import Change

# Given the time, the events to append. Only the last may be a call's.
Build = Callable[[float], Sequence[Event]]

_ROUNDS = 20
# With more news than this, folding them would keep the other writers waiting.
_FEW = 50


class UnansweredAppend(NamedTuple):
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
        self.projection = Projection(settings, self.latch)
        self.stream: Stream | None = None
        self.unanswered: UnansweredAppend | None = None
        self._settings = settings
        self._key = key

    def connect(self) -> Stream:
        if self.stream is None:
            stream = self._settings.store.open(self.address, self._key)
            self.projection.absorb(cast(list[Event], self._settings.store.read(stream)))
            self.stream = stream
        return self.stream

    def catch_up(self) -> None:
        if self.stream is None:
            self.connect()
        else:
            self.projection.absorb(cast(list[Event], self._settings.store.read(self.stream)))

    def catch_up_for(self, call: Proposal) -> None:
        """For a decision that may not be appended: no conflict would show that it is stale."""
        self.catch_up()
        try:
            for each in self._hold(call):
                each.tracker.catch_up(self._settings.store.read)
        finally:
            self.latch.release_inner()

    def settle(self) -> range:
        """Where the unanswered append stands, if it was stored. The lock waits for its end."""
        assert self.stream and self.unanswered
        stream, (_, position, bodies) = self.stream, self.unanswered

        def read_only(read: Read) -> list[Batch]:
            self.projection.absorb(cast(list[Event], read(stream)))
            return []

        self._settings.store.append_locked([stream], read_only)
        self.unanswered, end = None, position + len(bodies)
        found = self.projection.events[position:end]
        is_stored = list(map(codec.to_bytes, found)) == bodies
        return range(position, end if is_stored else position)

    def commit(self, build: Build, subject: Proposal | Event | None = None) -> Sequence[Event]:
        """`subject` is the call or event that may meet shared trackers. Raises StoreError."""
        if self.projection.pinned and subject is not None:
            build = partial(self._in_scope, self.projection.pinned, build)
        events, rounds = self._attempt(build, subject), 1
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
        is_changed = events and scope != self.projection.scope
        return [scope._replace(time=now), *events] if is_changed else events

    def import_events(self, events: Sequence[Event]) -> bool:
        """False if another writer came first. What that wrote has then been read."""
        one_by_one = self._settings.has_shared_trackers  # each may move them
        for part in [[event] for event in events] if one_by_one else [events]:
            if self._attempt_shared(partial(_constant, part), part[-1], is_import=True) is None:
                return False
        return True

    def _attempt(self, build: Build, subject: Proposal | Event | None) -> Sequence[Event] | None:
        """None if another writer came first."""
        stream = self.stream or self.connect()
        if self._settings.has_shared_trackers:
            return self._attempt_shared(build, subject)
        events = build(self._now())
        try:
            if events and not self._settings.store.append(((stream, events),)):
                return None
        except UnansweredError:
            self._remember(subject, events)
            raise
        self.projection.absorb(events)
        return events

    def _remember(self, subject: Proposal | Event | None, events: Sequence[Event]) -> None:
        bodies = list(map(codec.to_bytes, events))
        self.unanswered = UnansweredAppend(subject, len(self.projection.events), bodies)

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
            planned.extend(self._plan(build, held, max(now, self.projection.time), is_import))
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
        self.projection.absorb(news)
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
            self.projection.loops[loop].trace.tallies[name] = tracker.tally
            if not is_import:  # its window moves on, whether or not we commit
                self.projection.time = tracker.time = now
        events, changes = list(build(now)), []
        if held and events and isinstance(last := events[-1], OF_CALLS):
            order = 1 + max(self.projection.order, *(each.tracker.order for each in held))
            events[-1] = last = last if is_import else last._replace(order=order)
            changes = [self._changes(each, last, order, is_import) for each in held]
        return [events, *changes] if events else []

    def _absorb_plan(self, planned: list[Any], held: list[_Held]) -> Sequence[Event]:
        events, *changes = planned or [()]
        self.projection.absorb(events)
        for each, own in zip(held, changes, strict=False):
            each.tracker.absorb(own)
        return cast(Sequence[Event], events)

    def _shares(
        self, subject: Proposal | Event | None
    ) -> Iterator[tuple[int, str, Address, int | None]]:
        if self._settings.has_shared_trackers and isinstance(subject, (Proposal, *OF_CALLS)):
            self.projection.fold()
            for index, loop in enumerate(self.projection.loops):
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
        loop = self.projection.loops[held.loop]
        moves = loop.shared_moves(cast(CallEvent, seen_by(held.loop, event)))
        changes = [move.change for move in moves if move.tracker == held.name]
        if is_import:
            changes = list(held.tracker.unknown(changes))
        elif not changes:
            changes = [Change("read")]
        earliest = held.tracker.time
        return [c._replace(time=max(c.time or earliest, earliest), order=order) for c in changes]

    def _now(self) -> float:
        """To the millisecond, as the audit log has it, and never before an earlier call."""
        latest = self.projection.time
        try:
            now = float(self._settings.clock())
            if not latest <= now <= LATEST:
                now = min(max(now, latest), LATEST)
            now = round(now * 1000) / 1000
        except Exception as error:
            self.projection.lost = f"the clock failed: {type(error).__name__}: {error}"
            now = max(round(time.time(), 3), latest)
        return now


def _constant(events: Sequence[Event], now: float) -> Sequence[Event]:
    return events
