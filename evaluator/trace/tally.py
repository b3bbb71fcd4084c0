"""A tracker's state, as a lower and an upper bound on what has really happened.

A call that is running or has failed may or may not have had its effect. So may one that ran beside
a clearing call have come before it or after it.
"""

from collections import deque
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from evaluator.base import limits
from evaluator.cedar.values import Record


class Counted(NamedTuple):
    """One call's part in a tally."""

    units: int = 0  # of its amount
    keys: frozenset[str] | None = frozenset()  # None: only its output will tell, so it may be any
    kept: Record | None = None  # None: only its output will tell
    # Nothing is known of it, so the tally is not known either.
    error: str | None = None


class Change(NamedTuple):
    """What one event does to one tally.

    `recount` is an `end` whose output says how the call counts, and whether it cleared. `read`
    changes nothing: it puts a decision that read a shared tracker in order with the others.
    """

    phase: Literal["start", "end", "recount", "fail", "cancel", "read"]
    call: str = ""  # the same for a call's start and its end
    tool: str = ""
    counted: Counted | None = None
    clears: bool = False
    # False if that depends on the fate of other calls.
    is_sure: bool = True
    time: float | None = None
    order: int = 0


@dataclass(slots=True)
class Total:
    count: int = 0
    units: int = 0
    kept: dict[int, Record] = field(default_factory=dict)  # by entry, the latest last


@dataclass(slots=True)
class Entry:
    """One call, from the change that started it."""

    change: Change
    number: int
    started: int  # these two count changes
    ended: int = 0


class Bound:
    """The totals of some of the calls."""

    def __init__(self) -> None:
        self.entries: dict[int, Entry] = {}
        self.whole = Total()
        self.by_key: dict[str, Total] = {}
        self.any_key = Total()  # of the calls whose keys are not known
        self.errors: dict[int, str] = {}

    def add(self, entry: Entry) -> None:
        if (counted := entry.change.counted) is None:
            return
        self.entries[entry.number] = entry
        if counted.error:
            self.errors[entry.number] = counted.error
        for total in self._totals(counted):
            total.count += 1
            total.units += counted.units
            if counted.kept and total is not self.whole:
                total.kept[entry.number] = counted.kept

    def remove(self, entry: Entry) -> None:
        if not (self.entries.pop(entry.number, None) and (counted := entry.change.counted)):
            return
        self.errors.pop(entry.number, None)
        for total in self._totals(counted):
            total.count -= 1
            total.units -= counted.units
            total.kept.pop(entry.number, None)
        for key in counted.keys or ():
            if not self.by_key[key].count:
                del self.by_key[key]

    def _totals(self, counted: Counted) -> list[Total]:
        if counted.keys is None:
            return [self.whole, self.any_key]
        return [self.whole, *(self.by_key.setdefault(key, Total()) for key in counted.keys)]


class Tally:
    """Each call is added once and taken away once, so a check does not grow with the history."""

    def __init__(self, milliseconds: int | None) -> None:
        self.most = Bound()  # every call that may count
        self.cleared_by: Change | None = None
        self.calls: set[str] = set()  # all that started within the window
        self._sure = Bound()
        self._window = milliseconds
        self._changes = 0
        self._last_cleared = 0
        self._running: dict[str, Entry] = {}
        self._clearing: set[int] = set()
        self._ended = deque[Entry]()
        self._inside = deque[Entry]()

    @property
    def least(self) -> Bound:
        """The calls that surely count."""
        return Bound() if self._clearing else self._sure

    @property
    def is_in_doubt(self) -> bool:
        return len(self.least.entries) != len(self.most.entries)

    def is_running(self, call: str) -> bool:
        return call in self._running

    def apply(self, change: Change) -> None:
        self._changes += 1
        if change.phase == "start":
            self._running[change.call] = entry = self._enter(change, self._changes)
            if change.clears:
                self._clearing.add(entry.number)
            return
        started = self._running.pop(change.call, None)
        if started and started.change.clears:
            self._clear(started, change)
        if started and change.phase in ("cancel", "recount"):
            self.most.remove(started)
        if change.phase == "recount":
            self._end(self._enter(change, started.started if started else 0), is_done=True)
        elif started and change.phase != "cancel":
            self._end(started, is_done=change.phase == "end")

    def expire(self, now: float | None, began: float | None = None) -> None:
        """A call without a time counts as simultaneous with `began`, the first that has one."""
        while self._window and self._inside and now is not None:
            entry = self._inside[0]
            time = began if entry.change.time is None else entry.change.time
            if time is None or round((now - time) * 1000) < self._window:
                break
            self._inside.popleft()
            self.most.remove(entry)
            self._sure.remove(entry)
            self._clearing.discard(entry.number)
            self.calls.discard(entry.change.call)
            if self._running.get(entry.change.call) is entry:
                del self._running[entry.change.call]
            while self._ended and self._ended[0].number not in self.most.entries:
                self._ended.popleft()

    def _enter(self, change: Change, started: int) -> Entry:
        keys = change.counted.keys if change.counted else None
        known = self.most.by_key
        if keys and len(known) + sum(key not in known for key in keys) > limits.TRACKED_KEYS:
            error = f"it has more keys than the limit of {limits.TRACKED_KEYS:,}"
            change = change._replace(counted=Counted(error=error))
        entry = Entry(change, self._changes, started)
        self.most.add(entry)
        self.calls.add(change.call)
        if self._window:
            self._inside.append(entry)
        return entry

    def _end(self, entry: Entry, is_done: bool) -> None:
        entry.ended = self._changes
        if entry.number in self.most.entries:
            self._ended.append(entry)
            # An output from before a clearing is about how things were.
            if is_done and entry.change.is_sure and entry.started > self._last_cleared:
                self._sure.add(entry)

    def _clear(self, clearing: Entry, end: Change) -> None:
        self._clearing.discard(clearing.number)
        if end.phase == "cancel":
            return
        self._sure, self._last_cleared = Bound(), self._changes
        self.cleared_by = clearing.change
        if clearing.change.is_sure and (end.phase == "end" or end.clears):
            while self._ended and self._ended[0].ended < clearing.started:
                self.most.remove(self._ended.popleft())
