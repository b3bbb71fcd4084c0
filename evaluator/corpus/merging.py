"""Tell apart the conversations that have one id, and put the events of each in the live order.

An event has its conversation's key and its position there. One that an earlier release wrote has
only its time.
"""

import logging
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, groupby, pairwise
from math import inf
from operator import attrgetter
from typing import Any, NamedTuple

from evaluator.base.errors import Place, describe

_COPIES = "two copies of this conversation went on from one save, and are replayed as one"
_OWNER, _POSITION, _TIME = attrgetter("tenant", "key"), attrgetter("position"), attrgetter("time")


# The fields of an Entry, which takes far longer to make.
Row = tuple[str, Any, float, str, str, int, str, int]


class Entry(NamedTuple):
    """One line of a log."""

    kind: str
    value: Any  # a step, or the scenario's fields for a start
    time: float
    tenant: str
    key: str  # empty if an earlier release wrote it
    position: int
    log: str
    line: int

    @property
    def place(self) -> Place:
        return Place(self.log, self.line)


def conversations(rows: Sequence[Row]) -> Sequence[Sequence[Row]]:
    """The earliest first."""
    if rows and _is_one_in_order(rows):
        return [rows]
    by_key: dict[tuple[str, str], list[Entry]] = {}
    unkeyed: list[Entry] = []
    for (tenant, key), run in groupby(map(Entry._make, rows), _OWNER):
        (by_key.setdefault((tenant, key), []) if key else unkeyed).extend(run)
    old, new = _by_start(_by_time(unkeyed)) if unkeyed else [], []
    for events in map(_by_position, by_key.values()):
        new.append(_with_its_past(events, old) if old else events)
    return sorted([*old, *new], key=lambda events: events[0].time)


def _is_one_in_order(rows: Sequence[Row]) -> bool:
    """As nearly all are."""
    own_tenant, own_key = rows[0][3:5]
    last = -inf
    for _, _, _, tenant, key, position, _, _ in rows:
        if position <= last or key != own_key or tenant != own_tenant:
            return False
        last = position
    return bool(own_key)


def _by_position(entries: list[Entry]) -> list[Entry]:
    """An event counts once, though both a log and a store may have it."""
    if _is_one_in_order(entries):
        return entries
    found, fork = [], None
    for _, alike in groupby(sorted(entries, key=_POSITION), _POSITION):
        distinct: list[Entry] = []
        for entry in alike:
            if all(repr(entry[:3]) != repr(other[:3]) for other in distinct):
                distinct.append(entry)
        found += distinct
        fork = fork or next(iter(distinct[1:]), None)
    if not fork:
        return found
    logging.getLogger("policyeval").warning(describe(_COPIES, fork.place))
    common = found.index(fork) - 1
    # Positions say nothing of the order of two copies, but the lines of one log do.
    is_one_log = len({entry.log for entry in found[common:]}) == 1
    order = attrgetter("time", "line") if is_one_log else _TIME
    return found[:common] + sorted(found[common:], key=order)


def _with_its_past(events: list[Entry], old: list[list[Entry]]) -> list[Entry]:
    """A conversation from an earlier release's save goes on with a key. It leaves `old`."""
    first = events[0]
    if first.kind != "start":
        earlier = [at for at, each in enumerate(old) if each[0].time <= first.time]
        return old.pop(earlier[-1]) + events if earlier else events
    # A store has all of it, from a start whose time the save did not keep.
    if not first.time and (same := [at for at, each in enumerate(old) if _begins(each, events)]):
        del old[same[-1]]
    return events


def _begins(part: list[Entry], whole: list[Entry]) -> bool:
    return part[0].kind == "start" and part[0].value["prompt"] == whole[0].value["prompt"]


def _by_start(entries: list[Entry]) -> list[list[Entry]]:
    """A program may give a new conversation an id that it has used before."""
    found: list[list[Entry]] = []
    for entry in entries:
        if not found or entry.kind == "start":
            found.append([])
        found[-1].append(entry)
    return found


def _by_time(entries: list[Entry]) -> list[Entry]:
    """At equal times, the stretch of lines that began first comes first."""
    if entries[0].log == entries[-1].log and all(a.time <= b.time for a, b in pairwise(entries)):
        return entries
    runs: list[list[Entry]] = []
    for _, lines in groupby(entries, attrgetter("log")):
        runs.append([])
        for entry in _on_the_guards_clock(list(lines)):
            if runs[-1] and entry.time < runs[-1][-1].time:
                runs.append([])
            runs[-1].append(entry)
    if len(runs) == 1:
        return runs[0]
    runs.sort(key=lambda run: (run[0].time, run[0].kind != "start", -len(run)))
    return sorted(chain.from_iterable(_without_copies(runs)), key=_TIME)


def _on_the_guards_clock(entries: list[Entry]) -> list[Entry]:
    """Starts and messages were timed by the system's clock, which need not be the guard's."""
    calls = [None if entry.kind in ("start", "user", "reply") else entry.time for entry in entries]
    before = accumulate(calls, _latest)
    after = reversed(list(accumulate(reversed(calls), _latest)))
    return list(map(_between, entries, before, after))


def _latest(earlier: float | None, later: float | None) -> float | None:
    return earlier if later is None else later


def _between(entry: Entry, before: float | None, after: float | None) -> Entry:
    low, high = -inf if before is None else before, inf if after is None else after
    if low > high:  # logs were joined here, and a start belongs to the calls below it
        time = min(entry.time, high) if entry.kind == "start" else entry.time
    else:
        time = min(max(entry.time, low), high)
    return entry if time == entry.time else entry._replace(time=time)


def _without_copies(runs: list[list[Entry]]) -> Iterator[list[Entry]]:
    """A log may be there twice, and one copy may be from before the rest was written."""
    longest: dict[str, list[Entry]] = {}
    for run in runs:
        known = longest.setdefault(repr(run[0][:3]), run)
        if known is run or any(a[:2] != b[:2] for a, b in zip(run, known, strict=False)):
            yield run
