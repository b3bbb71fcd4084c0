"""The tables and statements that SQLite and PostgreSQL share.

Each record's checksum continues that of the one before, and a stream's row has the last. So a
record that was changed, lost or moved shows, also at the end.
"""

import time
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any, ClassVar, NamedTuple

from evaluator.base.errors import Place
from evaluator.base.text import shorten
from evaluator.store import base, codec
from evaluator.store.base import (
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
    UnansweredError,
    digest,
    new_key,
    to_bytes,
)
from evaluator.store.flags import flag_of, settled_call
from evaluator.trace.events import Ruling

# The statements that lead to each version of the tables. A released step never changes.
# A text column cannot hold every text, nor an index a long one: `address` and `slot` are digests.
MIGRATIONS = (
    (
        """CREATE TABLE policyeval_streams (
            id {serial}, address {bytes} NOT NULL, slot {bytes} NOT NULL, key {bytes} NOT NULL,
            tenant {bytes} NOT NULL, kind {bytes} NOT NULL, name {bytes} NOT NULL,
            position BIGINT NOT NULL, checksum BIGINT NOT NULL, updated DOUBLE PRECISION NOT NULL,
            UNIQUE (address, slot))""",
        """CREATE TABLE policyeval_events (
            stream BIGINT NOT NULL, position BIGINT NOT NULL, time DOUBLE PRECISION,
            checksum BIGINT NOT NULL, body {bytes} NOT NULL, PRIMARY KEY (stream, position))""",
    ),
    (
        """CREATE TABLE policyeval_flags (
            stream BIGINT NOT NULL, position BIGINT NOT NULL, tenant {bytes} NOT NULL,
            flag TEXT NOT NULL, time DOUBLE PRECISION NOT NULL, call TEXT NOT NULL,
            question {bytes}, PRIMARY KEY (stream, position))""",
        "CREATE INDEX policyeval_flags_by_time ON policyeval_flags (tenant, flag, time)",
        "CREATE INDEX policyeval_flags_by_question ON policyeval_flags (question)",
    ),
)
_VERSION = "SELECT version, key FROM policyeval_version"
_PAGE = 1000
_ROWS = 8  # in one statement
_UNREADABLE = (AttributeError, LookupError, TypeError, ValueError)


class Result(NamedTuple):
    rows: list[Any]
    changed: int


# Runs one statement, with `?` for each of the values that follow it. Raises StoreError.
Execute = Callable[..., Result]


class _ConflictError(Exception):
    """Rolls the transaction back."""


class SqlStore(Store):
    types: ClassVar[dict[str, str]]
    _key: str  # tells this store from one that is made in its place
    _impatient_until = 0.0

    @abstractmethod
    def _begun(self, writes: bool | None, seconds: float) -> AbstractContextManager[Execute]:
        """A transaction that waits no longer than that, and commits if the block ends well.

        `writes` is None for a single query, which is a transaction by itself.
        """

    @abstractmethod
    def _has_version(self, execute: Execute) -> bool:
        """Whether the table `policyeval_version` exists."""

    def _lock_tables(self, execute: Execute) -> None:
        """Until this transaction ends, nobody else migrates."""

    def _lock_streams(self, execute: Execute, ids: Sequence[int]) -> None:
        """Until this transaction ends, nobody else appends to these."""

    def _migrate(self, must_exist: bool = False) -> None:
        with self._begun(False, base.WAIT_SECONDS) as execute:
            if self._has_version(execute):
                version, self._key = self._version(execute(_VERSION).rows)
                if version == len(MIGRATIONS):
                    return
            elif must_exist:
                raise self._error("there is no such store")
        with self._begun(True, base.WAIT_SECONDS) as execute:
            self._lock_tables(execute)
            if self._has_version(execute):
                version, self._key = self._version(execute(_VERSION).rows)
            else:
                version, self._key = 0, new_key()
                execute("CREATE TABLE policyeval_version (version BIGINT, key TEXT)")
                execute("INSERT INTO policyeval_version VALUES (0, ?)", self._key)
            for step in MIGRATIONS[version:]:
                for statement in step:
                    execute(statement.format_map(self.types))
            execute("UPDATE policyeval_version SET version = ?", len(MIGRATIONS))

    def _require_version(self, rows: list[Any]) -> None:
        if self._version(rows)[1] != self._key:
            raise self._error("the store has been replaced by another")

    def _version(self, rows: list[Any]) -> tuple[int, str]:
        match rows:
            case [(int(version), _)] if version > len(MIGRATIONS):
                raise self._error("a newer release wrote this store", "upgrade agent-policyeval")
            case [(int(version), str(key))] if version > 0:
                return version, key
        raise self._error("the store is damaged: it has no version")

    @contextmanager
    def _transaction(self, writes: bool | None = False) -> Iterator[Execute]:
        """After a long wait in vain the next are short, or each call in line adds its own."""
        start, seconds = time.monotonic(), base.WAIT_SECONDS
        try:
            is_impatient = start < self._impatient_until
            with self._begun(writes, seconds / 10 if is_impatient else seconds) as execute:
                if writes is not None:  # a single query asks for the version itself
                    self._require_version(execute(_VERSION).rows)
                yield execute
        except StoreError as error:
            self.failures += not isinstance(error, DeletedError)
            if time.monotonic() - start >= seconds / 2:
                self._impatient_until = time.monotonic() + seconds
            raise

    def find(self, address: Address, key: str | None = None) -> Stream | None:
        with self._transaction(None) as execute:
            return self._find(execute, address, key)

    def open(self, address: Address, key: str | None = None) -> Stream:
        if found := self.find(address, key):
            return found
        with self._transaction(writes=True) as execute:
            # Those who ask for no key race for the one empty slot.
            execute(
                "INSERT INTO policyeval_streams"
                " (address, slot, key, tenant, kind, name, position, checksum, updated)"
                " VALUES (?, ?, ?, ?, ?, ?, 0, 0, ?) ON CONFLICT DO NOTHING",
                *(digest(*address), digest(key) if key else b""),
                *map(to_bytes, (key or new_key(), *address)),
                time.time(),
            )
            if found := self._find(execute, address, key):
                return found
        raise DeletedError(f"this {address.kind} has been deleted", Place(self.name))

    def _find(self, execute: Execute, address: Address, key: str | None) -> Stream | None:
        rows = execute(
            "SELECT v.version, v.key, s.key, s.id FROM policyeval_version v"
            " LEFT JOIN policyeval_streams s ON s.id = (SELECT max(id) FROM policyeval_streams"
            f" WHERE address = ?{' AND key = ?' if key else ''})",
            *(digest(*address), *([to_bytes(key)] if key else [])),
        ).rows
        self._require_version([row[:2] for row in rows])
        _, _, found, id = rows[0]
        return None if id is None else Stream(address, self._text(found), id)

    def read(self, stream: Stream) -> list[Record]:
        place = stream.position, stream.checksum
        try:
            with self._transaction() as execute:
                return self._read(execute, stream)
        except BaseException:  # also of the commit, after which the caller has no records
            stream.position, stream.checksum = place
            raise

    def _read(self, execute: Execute, stream: Stream) -> list[Record]:
        end = self._end(execute, stream)
        if end == (stream.position, stream.checksum):
            return []
        rows = execute(
            "SELECT time, checksum, body FROM policyeval_events"
            " WHERE stream = ? AND position > ? AND position <= ? ORDER BY position",
            *(stream.handle, stream.position, end[0]),
        ).rows
        records, checksum = [], stream.checksum
        for number, (moment, stored, body) in enumerate(rows, stream.position + 1):
            try:
                if (checksum := _continued(checksum, moment, body)) != stored:
                    raise ValueError("it does not match its checksum")
                records.append(codec.from_bytes(body))
            except _UNREADABLE as error:
                raise self._damaged(stream, f"event {number}: {error}") from error
        if (stream.position + len(rows), checksum) != end:
            self._end(execute, stream)  # it may have been deleted just now
            raise self._damaged(stream, "some of its events are missing")
        stream.position, stream.checksum = end
        return records

    def append(self, batches: Sequence[Batch]) -> bool:
        return self.append_locked([], lambda read: batches)

    def append_locked(
        self, streams: Sequence[Stream], build: Callable[[Read], Sequence[Batch]]
    ) -> bool:
        ends = []
        try:
            with self._transaction(writes=True) as execute:
                if streams:
                    self._lock_streams(execute, [stream.handle for stream in streams])
                batches = build(partial(self._read, execute))
                # In one order everywhere, so that two writers cannot wait for each other.
                ordered = sorted(batches, key=lambda batch: batch[0].handle)
                ends = [(stream, _insert(execute, stream, records)) for stream, records in ordered]
        except _ConflictError:
            return False
        except StoreError as error:
            if ends:  # only the commit was left
                raise UnansweredError(*error.args) from None
            raise
        for stream, end in ends:
            stream.position, stream.checksum = end
        return True

    def skip(self, stream: Stream, until: float | None = None) -> None:
        with self._transaction() as execute:
            if until is None:
                stream.position, stream.checksum = self._end(execute, stream)
            # The last old record is left to be read, so that its checksum vouches for its time.
            elif rows := execute(
                "SELECT position, checksum FROM policyeval_events WHERE stream = ? AND time <= ?"
                " AND position > ? ORDER BY position DESC LIMIT 1 OFFSET 1",
                *(stream.handle, until, stream.position),
            ).rows:
                stream.position, stream.checksum = rows[0]

    def streams(self, tenant: str, kind: str | None = None) -> Iterator[Summary]:
        after = 0
        while True:
            with self._transaction() as execute:
                rows = execute(
                    "SELECT id, kind, name, key, position, updated FROM policyeval_streams"
                    f" WHERE id > ? AND tenant = ? AND position > 0 ORDER BY id LIMIT {_PAGE}",
                    *(after, to_bytes(tenant)),
                ).rows
            for id, own_kind, name, key, position, updated in rows:
                address = Address(tenant, self._text(own_kind), self._text(name))
                if kind in (None, address.kind):
                    yield Summary(Stream(address, self._text(key), id), position, updated)
            if len(rows) < _PAGE:
                return
            after = rows[-1][0]

    def delete(self, stream: Stream, records: int | None = None) -> bool:
        with self._transaction(writes=True) as execute:
            statement = "DELETE FROM policyeval_streams WHERE id = ? AND key = ? AND position <= ?"
            most = 1 << 62 if records is None else records
            if not execute(statement, stream.handle, to_bytes(stream.key), most).changed:
                return False
            execute("DELETE FROM policyeval_events WHERE stream = ?", stream.handle)
            execute("DELETE FROM policyeval_flags WHERE stream = ?", stream.handle)
        return True

    def flagged(self, tenant: str, flag: str, after: float, limit: int) -> list[FlaggedRuling]:
        order = "ASC" if flag == WAITING else "DESC"
        with self._transaction() as execute:
            rows = execute(
                "SELECT s.id, s.name, s.key, f.position, e.body FROM policyeval_flags f"
                " JOIN policyeval_streams s ON s.id = f.stream"
                " JOIN policyeval_events e ON e.stream = f.stream AND e.position = f.position"
                " WHERE f.tenant = ? AND f.flag = ? AND f.time > ?"
                f" ORDER BY f.time {order}, f.stream {order}, f.position {order} LIMIT ?",
                *(digest(tenant), flag, after, limit),
            ).rows
        found = []
        for *stream, position, body in rows:
            with suppress(*_UNREADABLE):  # one damaged conversation must not hide the others
                if isinstance(ruling := codec.from_bytes(body), Ruling):
                    found.append(
                        FlaggedRuling(self._conversation(tenant, *stream), position - 1, ruling)
                    )
        return found

    def count_waiting(self, tenant: str, after: float) -> int:
        query = "SELECT count(*) FROM policyeval_flags WHERE tenant = ? AND flag = ? AND time > ?"
        with self._transaction() as execute:
            return int(execute(query, digest(tenant), WAITING, after).rows[0][0])

    def find_question(self, tenant: str, id: str) -> Stream | None:
        with self._transaction() as execute:
            rows = execute(
                "SELECT s.id, s.name, s.key FROM policyeval_flags f"
                " JOIN policyeval_streams s ON s.id = f.stream"
                " WHERE f.question = ? ORDER BY s.id DESC LIMIT 1",
                digest(tenant, id),
            ).rows
        return self._conversation(tenant, *rows[0]) if rows else None

    def _conversation(self, tenant: str, id: int, name: bytes, key: bytes) -> Stream:
        return Stream(Address(tenant, base.CONVERSATION, self._text(name)), self._text(key), id)

    def _end(self, execute: Execute, stream: Stream) -> tuple[int, int]:
        statement = "SELECT position, checksum FROM policyeval_streams WHERE id = ? AND key = ?"
        if not (rows := execute(statement, stream.handle, to_bytes(stream.key)).rows):
            raise DeletedError(f"this {stream.address.kind} has been deleted", Place(self.name))
        return rows[0][0], rows[0][1]

    def _text(self, stored: bytes) -> str:
        try:
            return stored.decode("utf-8", "surrogatepass")
        except (AttributeError, ValueError) as error:
            raise self._error("the store is damaged: a name cannot be read") from error

    def _damaged(self, stream: Stream, reason: str) -> StoreError:
        _, kind, name = stream.address
        return self._error(f"the store is damaged: the {kind} `{shorten(name, 60)}`: {reason}")

    def _unusable(self, cause: object) -> StoreError:
        return self._error(f"the store cannot be used: {cause}")

    def _error(self, message: str, hint: str | None = None) -> StoreError:
        return StoreError(message, Place(self.name), hint)


def _continued(checksum: int, moment: float | None, body: bytes) -> int:
    return zlib.crc32(body, zlib.crc32(b"%.3f" % (moment or 0), checksum))


def _insert(execute: Execute, stream: Stream, records: Sequence[Record]) -> tuple[int, int]:
    """Gives the stream's new position and checksum."""
    position, checksum, rows = stream.position, stream.checksum, []
    for record in records:
        body = codec.to_bytes(record)
        position, checksum = position + 1, _continued(checksum, record.time, body)
        rows.append((stream.handle, position, record.time, checksum, body))
    if not execute(
        "UPDATE policyeval_streams SET position = ?, checksum = ?, updated = ?"
        " WHERE id = ? AND key = ? AND position = ? AND checksum = ?",
        *(position, checksum, time.time()),
        *(stream.handle, to_bytes(stream.key), stream.position, stream.checksum),
    ).changed:
        raise _ConflictError
    for start in range(0, len(rows), _ROWS):
        values = ", ".join(["(?, ?, ?, ?, ?)"] * len(some := rows[start : start + _ROWS]))
        execute(f"INSERT INTO policyeval_events VALUES {values}", *chain.from_iterable(some))
    for number, record in enumerate(records, stream.position + 1):
        _flag(execute, stream, number, record)
    return position, checksum


def _flag(execute: Execute, stream: Stream, position: int, record: Record) -> None:
    if call := settled_call(record):
        statement = "UPDATE policyeval_flags SET flag = '' WHERE stream = ? AND call = ?"
        execute(statement, stream.handle, call)
    elif flag := flag_of(record):
        tenant = stream.address.tenant
        execute(
            "INSERT INTO policyeval_flags VALUES (?, ?, ?, ?, ?, ?, ?)",
            *(stream.handle, position, digest(tenant), flag.name, flag.time),
            *(flag.call, digest(tenant, flag.ruling.question) if flag.call else None),
        )
