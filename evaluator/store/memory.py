"""The store of one process. It keeps the conversations that are in use, and the latest others."""

import threading
import time
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from itertools import count
from weakref import WeakValueDictionary

from evaluator.base import limits
from evaluator.base.system import after_fork
from evaluator.store.base import (
    TRACKER,
    Address,
    Batch,
    DeletedError,
    Record,
    Store,
    StoreError,
    Stream,
    Summary,
    new_key,
)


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
        digest = blake2b(ascii(address).encode(), digest_size=24).digest()
        return [(n // 8 % len(self._bits), 1 << n % 8) for n in memoryview(digest).cast("I")]


class MemoryStore(Store):
    name = "memory"
    is_durable = False

    def __init__(self) -> None:
        self._latest = WeakValueDictionary[Address, _Log]()
        self._recent = OrderedDict[Address, _Log]()
        self._trackers: dict[Address, _Log] = {}  # never dropped, or a limit would start again
        self._forgotten = _Forgotten()
        self._numbers = count()
        self._new_lock()
        after_fork(self, MemoryStore._new_lock)

    def _new_lock(self) -> None:
        self._lock = threading.RLock()

    def find(self, address: Address, key: str | None = None) -> Stream | None:
        with self._lock:
            log = self._latest.get(address)
            if log is not None and key in (None, log.key):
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
            log = self._latest[address] = _Log(address, key or new_key(), next(self._numbers))
            self._keep(log)
            return log.stream()

    def _keep(self, log: _Log) -> None:
        if log.address.kind == TRACKER:
            self._trackers[log.address] = log
            return
        self._recent[log.address] = log
        self._recent.move_to_end(log.address)
        if len(self._recent) > limits.CONVERSATIONS:
            self._forgotten.add(self._recent.popitem(last=False)[0])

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
                stream.handle += records
                stream.position += len(records)
                stream.handle.updated = time.time()
        return True

    def skip(self, stream: Stream, until: float | None = None) -> None:
        start, records = stream.position, self.read(stream)
        if until is not None:
            old = sum(record.time is not None and record.time <= until for record in records)
            stream.position = start + max(old - 1, 0)

    def streams(self, tenant: str, kind: str | None = None) -> Iterator[Summary]:
        with self._lock:
            logs = sorted(self._latest.values(), key=lambda log: log.number)
        for log in logs:
            if log and log.address.tenant == tenant and kind in (None, log.address.kind):
                yield Summary(log.stream(), len(log), log.updated)

    def delete(self, stream: Stream, records: int | None = None) -> bool:
        with self._lock:
            log: _Log = stream.handle
            if log.is_deleted or records not in (None, len(log)):
                return False
            log.is_deleted = True
            for kept in (self._latest, self._recent, self._trackers):
                if kept.get(log.address) is log:
                    del kept[log.address]
            return True
