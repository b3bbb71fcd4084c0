"""The store of one process. It keeps the conversations that are in use, and the latest others."""

import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from weakref import WeakValueDictionary

from evaluator.base import limits
from evaluator.base.system import after_fork
from evaluator.store.base import (
    CONVERSATION,
    TRACKER,
    WAITING,
    Address,
    Batch,
    DeletedError,
    FlaggedRuling,
    Read,
    Record,
    Store,
    StoreError,
    Stream,
    Summary,
    digest,
    new_key,
)
from evaluator.store.flags import flags_in
from evaluator.trace.events import Ruling


class _Log(list[Record]):
    __slots__ = ("__weakref__", "address", "is_deleted", "key", "number", "updated")

    def __init__(self, address: Address, key: str, number: int) -> None:
        self.address, self.key, self.number = address, key, number
        self.updated = 0.0
        self.is_deleted = False

    def stream(self) -> Stream:
        return Stream(self.address, self.key, self)


class _Forgotten:
    """A Bloom filter: its size is fixed, and it errs only towards having seen an address."""

    def __init__(self) -> None:
        self._bits = bytearray()

    def add(self, address: Address) -> None:
        self._bits = self._bits or bytearray(4 * limits.MEGABYTE)
        for byte, bit in self._places(address):
            self._bits[byte] |= bit

    def __contains__(self, address: Address) -> bool:
        return bool(self._bits) and all(self._bits[at] & bit for at, bit in self._places(address))

    def _places(self, address: Address) -> list[tuple[int, int]]:
        numbers = memoryview(digest(*address)).cast("I")
        return [(n // 8 % len(self._bits), 1 << n % 8) for n in numbers]


class MemoryStore(Store):
    name = "memory"
    is_durable = False

    def __init__(self) -> None:
        self._latest = WeakValueDictionary[Address, _Log]()
        self._by_key = WeakValueDictionary[tuple[Address, str], _Log]()
        self._recent = OrderedDict[int, _Log]()  # by number
        self._entries = OrderedDict[int, _Log]()  # of indexes, which must push out no conversation
        self._trackers: dict[int, _Log] = {}  # never dropped, or a limit would start again
        self._forgotten = _Forgotten()
        self._numbers = count()
        self._new_lock()
        after_fork(self, MemoryStore._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.RLock()

    def find(self, address: Address, key: str | None = None) -> Stream | None:
        with self._lock:
            log = self._latest.get(address) if key is None else self._by_key.get((address, key))
            if log is not None:
                self._keep(log)
                return log.stream()
            if key is None and address in self._forgotten:
                kept = f"only the latest {limits.CONVERSATIONS:,} are kept in memory"
                hint = "give the guard a `store`, such as sqlite:///state.db"
                raise StoreError(f"this conversation has been forgotten: {kept}", hint=hint)
        return None

    def open(self, address: Address, key: str | None = None) -> Stream:
        with self._lock:
            if found := self.find(address, key):
                return found
            log = _Log(address, key or new_key(), next(self._numbers))
            self._latest[address] = self._by_key[address, log.key] = log
            self._keep(log)
            return log.stream()

    def _keep(self, log: _Log) -> None:
        if log.address.kind == TRACKER:
            self._trackers[log.number] = log
            return
        if log.address.kind != CONVERSATION:
            self._entries[log.number] = log
            self._entries.move_to_end(log.number)
            if len(self._entries) > limits.INDEX_ENTRIES:
                self._entries.popitem(last=False)
            return
        self._recent[log.number] = log
        self._recent.move_to_end(log.number)
        if len(self._recent) > limits.CONVERSATIONS:
            self._forgotten.add(self._recent.popitem(last=False)[1].address)

    def read(self, stream: Stream) -> list[Record]:
        if stream.handle.is_deleted:
            raise DeletedError(f"this {stream.address.kind} has been deleted")
        records: list[Record] = stream.handle[stream.position :]
        stream.position += len(records)
        return records

    def append(self, batches: Sequence[Batch]) -> bool:
        with self._lock:
            for stream, _ in batches:
                if len(stream.handle) != stream.position or stream.handle.is_deleted:
                    return False
            for stream, records in batches:
                log = stream.handle
                log += records
                stream.position, log.updated = len(log), time.time()
        return True

    def append_locked(
        self, streams: Sequence[Stream], build: Callable[[Read], Sequence[Batch]]
    ) -> bool:
        with self._lock:
            return self.append(build(self.read))

    def skip(self, stream: Stream, until: float | None = None) -> None:
        start, records = stream.position, self.read(stream)
        if until is not None:
            old = sum(record.time is not None and record.time <= until for record in records)
            stream.position = start + max(old - 1, 0)

    def streams(self, tenant: str, kind: str | None = None) -> Iterator[Summary]:
        for log in self._logs():
            if log and log.address.tenant == tenant and kind in (None, log.address.kind):
                yield Summary(log.stream(), len(log), log.updated)

    def delete(self, stream: Stream, records: int | None = None) -> bool:
        with self._lock:
            log: _Log = stream.handle
            if log.is_deleted or records not in (None, len(log)):
                return False
            log.is_deleted = True
            del self._by_key[log.address, log.key]
            self._recent.pop(log.number, None)
            self._entries.pop(log.number, None)
            self._trackers.pop(log.number, None)
            if self._latest.get(log.address) is log:
                del self._latest[log.address]
                self._latest.update(
                    (o.address, o) for o in self._logs() if o.address == log.address
                )
            return True

    def flagged(self, tenant: str, flag: str, after: float, limit: int) -> list[FlaggedRuling]:
        found = [
            (own.time, FlaggedRuling(log.stream(), position, own.ruling))
            for log in self._logs()
            if log.address.tenant == tenant
            for position, own in flags_in(log[:]).items()
            if own.name == flag and own.time > after
        ]
        found.sort(key=lambda each: each[0], reverse=flag != WAITING)
        return [each for _, each in found[:limit]]

    def count_waiting(self, tenant: str, after: float) -> int:
        return len(self.flagged(tenant, WAITING, after, sys.maxsize))

    def find_question(self, tenant: str, id: str) -> Stream | None:
        for log in self._logs():
            asked = (each.question for each in log[:] if type(each) is Ruling and each.expires)
            if log.address.tenant == tenant and id in asked:
                return log.stream()
        return None

    def _logs(self) -> list[_Log]:
        with self._lock:
            return sorted(self._by_key.values(), key=lambda log: log.number)
