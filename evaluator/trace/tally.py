"""A tracker's state: every call that may count, and which of those are in doubt.

A call has its effect at some moment between its start and its end. One that is running or has
failed may have had none. One that overlaps a clearing call, or the edge of the window, may lie on
either side of it.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from evaluator.base import limits
from evaluator.cedar.values import Record


class Part(NamedTuple):
    """What a call gives to one of its keys."""

    units: int
    kept: Record | None


class Contribution(NamedTuple):
    """One call's part in a tally."""

    units: int = 0  # of its amount
    keys: frozenset[str] | None = frozenset()  # None: any, and `units` is only an upper bound
    kept: Record | None = None  # None: the tracker keeps fields, and they are not known
    # Nothing is known of it, so the tally is not known either.
    error: str | None = None
    parts: Mapping[str, Part] | None = None  # by key, if the keys lie in records of their own

    def of(self, key: str | None) -> "Contribution":
        if not self.parts or key is None:
            return self
        return Contribution(self.parts[key].units, self.keys, self.parts[key].kept)


class Change(NamedTuple):
    """What one event does to one tally.

    An `end` says again how the call counts, since its output may have told. `read` changes
    nothing: it puts a decision that read a shared tracker in order with the others.
    """

    phase: Literal["start", "end", "cancel", "read"]
    call: str = ""  # the same for a call's start and its end
    tool: str = ""
    counted: Contribution | None = None
    clears: bool = False
    # False if the call has failed, or if what it does depends on the fate of other calls.
    is_sure: bool = True
    time: float | None = None
    order: int = 0
    # The call has an id, so its host can be relied on to end or cancel it.
    is_awaited: bool = False


@dataclass(slots=True, eq=False)
class Entry:
    """One call, with its latest change."""

    change: Change
    # These two count changes. A start that lies before the window is 0, as is an end yet to come.
    started: int
    ended: int = 0


@dataclass(slots=True)
class Total:
    entries: dict[Entry, Contribution]
    units: int = 0


class Totals:
    """Of some of the calls."""

    def __init__(self) -> None:
        self.whole = Total({})
        self.by_key: dict[str | None, Total] = {}  # under None, the calls that may have any key

    def of(self, key: str | None) -> list[Total]:
        """Those that make up a key's, or without one the whole tracker's."""
        if key is None:
            return [self.whole]
        found = [self.by_key[key]] if key in self.by_key else []
        return [*found, self.by_key[None]] if None in self.by_key else found

    def add(self, entry: Entry, counted: Contribution) -> None:
        self.whole.entries[entry] = counted
        self.whole.units += counted.units
        for key in _keys(counted):
            total = self.by_key.get(key) or self.by_key.setdefault(key, Total({}))
            total.entries[entry] = own = counted.of(key) if counted.parts else counted
            total.units += own.units

    def remove(self, entry: Entry) -> None:
        if (counted := self.whole.entries.pop(entry, None)) is None:
            return
        self.whole.units -= counted.units
        for key in _keys(counted):
            total = self.by_key[key]
            total.units -= total.entries.pop(entry).units
            if not total.entries:
                del self.by_key[key]


def _keys(counted: Contribution) -> Iterable[str | None]:
    return (None,) if counted.keys is None else counted.keys


def patience(milliseconds: int) -> int:
    """How long an open call with an id counts. Or a crash would use up a limit for ever."""
    return max(milliseconds, limits.OPEN_CALL_SECONDS * 1000)


class Tally:
    """Each call is added once and taken away once, so a check does not grow with the history."""

    def __init__(self, milliseconds: int | None) -> None:
        self.most = Totals()  # every call that may count
        self.errors: dict[Entry, str] = {}
        # By key, the calls whose kept fields may be the latest.
        self.latest: dict[str | None, dict[Entry, Contribution]] = {}
        self.cleared_by: Change | None = None
        self.calls: set[str] = set()  # all that it has heard of within the window
        self.running: dict[str, Entry] = {}
        self._sure: dict[Entry, Contribution] = {}
        self._unsure = Totals()
        self._newly_unsure: dict[Entry, Contribution] = {}  # most are sure again before anyone asks
        self._window = milliseconds
        self._quiet_until = math.inf  # nothing expires before this time
        self._changes = 0
        self._last_cleared = 0
        self._clearing: set[Entry] = set()
        self._ended = deque[Entry]()
        self._inside = deque[tuple[Change, Entry]]()
        self._awaited = deque[tuple[Change, Entry]]()

    @property
    def doubted(self) -> Totals:
        """Of `most`, the calls that may as well not count."""
        if self._clearing:
            return self.most
        if self._newly_unsure:
            for entry, counted in self._newly_unsure.items():
                self._unsure.add(entry, counted)
            self._newly_unsure = {}
        return self._unsure

    def apply(self, change: Change) -> None:
        if change.phase == "read":
            return
        self._changes += 1
        entry = self._start(change) if change.phase == "start" else self._end(change)
        self.calls.add(change.call)
        if self._window:
            self._inside.append((change, entry))
            if len(self._inside) == 1 or len(self._awaited) == 1:
                self._quiet_until = -math.inf

    def expire(self, now: float | None, began: float | None = None) -> None:
        """A call without a time counts as simultaneous with `began`, the first that has one."""
        if not self._window or now is None or now < self._quiet_until:
            return
        for change, entry in _older(self._inside, self._window, now, began):
            entry.started = 0
            if counted := self._sure.pop(entry, None):
                self._newly_unsure[entry] = counted
            if change.phase != "start" or not (entry.ended or change.is_awaited):
                self._forget(entry)
        for _, entry in _older(self._awaited, patience(self._window), now, began):
            if not entry.ended:
                self._forget(entry)
        while self._ended and self._ended[0] not in self.most.whole.entries:
            self._ended.popleft()
        self._quiet_until = min(
            _young_until(self._inside, self._window),
            _young_until(self._awaited, patience(self._window)),
        )

    def _start(self, change: Change) -> Entry:
        entry = self.running[change.call] = Entry(change, self._changes)
        self._add(entry, is_sure=False)
        if change.clears:
            self._clearing.add(entry)
        if self._window and change.is_awaited:
            self._awaited.append((change, entry))
        return entry

    def _end(self, change: Change) -> Entry:
        entry = self.running.pop(change.call, None) or Entry(change, started=0)
        if self._confirms(entry, change):
            self._sure[entry] = self.most.whole.entries[entry]
            if self._newly_unsure.pop(entry, None) is None:
                self._unsure.remove(entry)
            entry.change, entry.ended = change, self._changes
            self._ended.append(entry)
            return entry
        self._remove(entry)
        entry.change, entry.ended = change, self._changes
        if change.clears:
            self._clear(entry)
        if counted := change.counted:
            self._outdate(entry, counted)
            # An output from before a clearing is about how things were.
            self._add(entry, change.is_sure and entry.started > self._last_cleared)
            self._ended.append(entry)
        return entry

    def _confirms(self, entry: Entry, end: Change) -> bool:
        """The latest call has ended well, and counts as it did: only the doubt goes."""
        entries = self.most.whole.entries
        return (
            end.is_sure
            and entry.started > self._last_cleared
            and not (end.clears or self._clearing or self.latest or self.errors)
            and next(reversed(entries), None) is entry
            and entries[entry] is end.counted
        )

    def _clear(self, clearing: Entry) -> None:
        while clearing.change.is_sure and self._ended and self._ended[0].ended < clearing.started:
            self._remove(self._ended.popleft())
        self._newly_unsure |= self._sure
        self._sure, self._last_cleared, self.cleared_by = {}, self._changes, clearing.change

    def _outdate(self, entry: Entry, counted: Contribution) -> None:
        """Kept fields replace those from before their call began. Unknown ones hide all others."""
        if self.latest and (counted.kept is None or entry.change.is_sure):
            before = entry.ended if counted.kept is None else entry.started
            for key in _keys(counted):
                if own := self.latest.get(key):
                    self.latest[key] = {e: c for e, c in own.items() if not 0 < e.ended < before}

    def _add(self, entry: Entry, is_sure: bool) -> None:
        if (counted := entry.change.counted) is None:
            return
        known, keys = self.most.by_key, counted.keys or ()
        room = limits.TRACKED_KEYS - len(known)
        if len(keys) > room and sum(key not in known for key in keys) > room:
            counted = Contribution(
                error=f"it has more keys than the limit of {limits.TRACKED_KEYS:,}"
            )
        self.most.add(entry, counted)
        if is_sure:
            self._sure[entry] = counted
        else:
            self._newly_unsure[entry] = counted
        if counted.error:
            self.errors[entry] = counted.error
        for key in _keys(counted) if counted.kept != {} or counted.parts else ():
            if (own := counted.of(key)).kept != {}:
                self.latest.setdefault(key, {})[entry] = own

    def _remove(self, entry: Entry) -> None:
        counted = self.most.whole.entries.get(entry)
        for key in _keys(counted) if counted and self.latest else ():
            self.latest.get(key, {}).pop(entry, None)
            if not self.latest.get(key):
                self.latest.pop(key, None)
        self.most.remove(entry)
        self._unsure.remove(entry)
        self._newly_unsure.pop(entry, None)
        self._sure.pop(entry, None)
        self.errors.pop(entry, None)
        self._clearing.discard(entry)

    def _forget(self, entry: Entry) -> None:
        self._remove(entry)
        self.calls.discard(entry.change.call)
        if self.running.get(entry.change.call) is entry:
            del self.running[entry.change.call]


def _young_until(queue: deque[tuple[Change, Entry]], milliseconds: int) -> float:
    """Before this time `_older` finds nothing, however it rounds."""
    if not queue:
        return math.inf
    time = queue[0][0].time
    return -math.inf if time is None else time + (milliseconds - 2) / 1000


def _older(
    queue: deque[tuple[Change, Entry]], milliseconds: int, now: float, began: float | None
) -> Iterator[tuple[Change, Entry]]:
    """Takes them from the queue."""
    while queue:
        time = began if queue[0][0].time is None else queue[0][0].time
        if time is None or round((now - time) * 1000) < milliseconds:
            return
        yield queue.popleft()
