"""A tracker with `@per`: one process's copy of the tally that a stream of the store holds."""

from collections.abc import Iterable, Iterator, Sequence
from typing import cast

from evaluator.base.times import EARLIEST
from evaluator.guard.latch import Latch
from evaluator.store.base import Address, DeletedError, Read, Store, Stream
from evaluator.trace.tally import Change, Tally, patience


class SharedTracker:
    """Its latch must be held. Time and order never run backwards in its stream."""

    def __init__(self, store: Store, address: Address, milliseconds: int | None) -> None:
        self.latch = Latch()
        self.address = address
        self.time: float = EARLIEST
        self.order = 0
        self.tally = Tally(milliseconds)
        self._store = store
        self._milliseconds = milliseconds
        self._stream: Stream | None = None

    def stream(self, now: float) -> Stream:
        """A process that is new to it reads only what can still count."""
        if self._stream is None:
            stream = self._store.open(self.address)
            if self._milliseconds:
                self._store.skip(stream, now - patience(self._milliseconds) / 1000 - 1)
            changes = self._store.read(stream)
            self._stream, self.tally = stream, Tally(self._milliseconds)
            self.absorb(cast(list[Change], changes))
        return self._stream

    def catch_up(self, read: Read) -> bool:
        """False if it has been deleted, which is how a person resets a limit."""
        try:
            if self._stream:
                self.absorb(cast(list[Change], read(self._stream)))
        except DeletedError:
            self._stream = None
        return self._stream is not None

    def absorb(self, changes: Iterable[Change]) -> None:
        for change in changes:
            self.time, self.order = max(self.time, change.time or EARLIEST), change.order
            self.tally.expire(change.time)
            self.tally.apply(change)

    def unknown(self, changes: Sequence[Change]) -> Iterator[Change]:
        """Of a conversation that ran elsewhere, what this tracker has not counted.

        Its place among the others is not known, so it can make a decision only stricter.
        """
        for change in changes:
            age = (self.time - (change.time or self.time)) * 1000
            is_recent = not self._milliseconds or age < self._milliseconds
            is_open = change.phase != "start" and change.call in self.tally.running
            if is_open or (is_recent and change.call not in self.tally.calls):
                yield change._replace(is_sure=False)
