"""The tables and statements that SQLite and PostgreSQL share.

Each record's checksum continues that of the one before, and a stream's row has the last. So a
record that was changed, lost or moved shows, also at the end.
"""

import json
import time
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Protocol

from evaluator.base.errors import Place
from evaluator.base.text import sha256
from evaluator.store import codec
from evaluator.store.base import (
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

# The statements that lead to each version of the tables. A released step never changes.
MIGRATIONS = (
    (
        """CREATE TABLE policyeval_streams (
            id {serial}, address TEXT NOT NULL, slot TEXT NOT NULL, key TEXT NOT NULL,
            tenant TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
            position BIGINT NOT NULL, checksum BIGINT NOT NULL, updated DOUBLE PRECISION NOT NULL,
            UNIQUE (address, slot))""",
        """CREATE TABLE policyeval_events (
            stream BIGINT NOT NULL, position BIGINT NOT NULL, time DOUBLE PRECISION,
            checksum BIGINT NOT NULL, body {bytes} NOT NULL, PRIMARY KEY (stream, position))""",
    ),
)
_PAGE = 1000


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchone(self) -> Any: ...

    def fetchall(self) -> list[Any]: ...


# Runs one statement, with `?` for each of the values that follow it.
Execute = Callable[..., Rows]


class _ConflictError(Exception):
    """Rolls the transaction back."""


class SqlStore(Store):
    types: ClassVar[dict[str, str]]

    @abstractmethod
    def _transaction(self, writes: bool = False) -> AbstractContextManager[Execute]:
        """Commits if the block ends well. The driver's errors become StoreError."""

    @abstractmethod
    def _has_version(self, execute: Execute) -> bool:
        """Whether the table `policyeval_version` exists."""

    def _lock_tables(self, execute: Execute) -> None:
        """Until this transaction ends, nobody else migrates."""

    def _migrate(self) -> None:
        with self._transaction() as execute:
            if self._version(execute) == len(MIGRATIONS):
                return
        with self._transaction(writes=True) as execute:
            self._lock_tables(execute)
            if not (version := self._version(execute)):
                execute("CREATE TABLE policyeval_version (version BIGINT NOT NULL)")
                execute("INSERT INTO policyeval_version VALUES (0)")
            for step in MIGRATIONS[version:]:
                for statement in step:
                    execute(statement.format_map(self.types))
            execute("UPDATE policyeval_version SET version = ?", len(MIGRATIONS))

    def _version(self, execute: Execute) -> int:
        if not self._has_version(execute):
            return 0
        row = execute("SELECT version FROM policyeval_version").fetchone()
        if row is None or type(row[0]) is not int or row[0] < 1:
            raise self._error("the store is damaged: it has no version")
        if row[0] > len(MIGRATIONS):
            raise self._error("a newer release wrote this store", "upgrade agent-policyeval")
        return row[0]

    def find(self, address: Address, key: str | None = None) -> Stream | None:
        with self._transaction() as execute:
            return _find(execute, address, key)

    def open(self, address: Address, key: str | None = None) -> Stream:
        found = self.find(address, key)
        while not found:
            with self._transaction(writes=True) as execute:
                # Those who ask for no key race for the one empty slot.
                execute(
                    "INSERT INTO policyeval_streams"
                    " (address, slot, key, tenant, kind, name, position, checksum, updated)"
                    " VALUES (?, ?, ?, ?, ?, ?, 0, 0, ?) ON CONFLICT DO NOTHING",
                    *(_digest(address), key or "", key or new_key()),
                    *map(json.dumps, address),  # a column cannot hold every text
                    time.time(),
                )
                found = _find(execute, address, key)
        return found

    def read(self, stream: Stream) -> list[Record]:
        with self._transaction() as execute:
            end = self._end(execute, stream)
            rows = execute(
                "SELECT time, checksum, body FROM policyeval_events"
                " WHERE stream = ? AND position > ? AND position <= ? ORDER BY position",
                *(stream.handle, stream.position, end[0]),
            ).fetchall()
        records, checksum = [], stream.checksum
        for number, (moment, stored, body) in enumerate(rows, stream.position + 1):
            try:
                if (checksum := _continued(checksum, moment, body)) != stored:
                    raise ValueError("it does not match its checksum")
                records.append(codec.from_bytes(body))
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise self._damaged(stream, f"event {number}: {error}") from error
        if (stream.position + len(rows), checksum) != end:
            raise self._damaged(stream, "some of its events are missing")
        stream.position, stream.checksum = end
        return records

    def append(self, batches: Sequence[Batch]) -> bool:
        # In one order everywhere, so that two writers cannot wait for each other.
        ordered = sorted(batches, key=lambda batch: batch[0].handle)
        prepared = [(stream, list(_rows(stream, records))) for stream, records in ordered]
        try:
            with self._transaction(writes=True) as execute:
                for stream, rows in prepared:
                    _advance(execute, stream, rows)
                for _, rows in prepared:
                    for row in rows:
                        execute("INSERT INTO policyeval_events VALUES (?, ?, ?, ?, ?)", *row)
        except _ConflictError:
            return False
        for stream, rows in prepared:
            stream.position, stream.checksum = _end_after(stream, rows)
        return True

    def skip(self, stream: Stream, until: float | None = None) -> None:
        with self._transaction() as execute:
            if until is None:
                stream.position, stream.checksum = self._end(execute, stream)
            elif row := execute(
                "SELECT position, checksum FROM policyeval_events WHERE stream = ? AND time <= ?"
                " AND position > ? ORDER BY position DESC LIMIT 1 OFFSET 1",
                *(stream.handle, until, stream.position),
            ).fetchone():
                stream.position, stream.checksum = row

    def streams(self, tenant: str, kind: str | None = None) -> Iterator[Summary]:
        after = 0
        while True:
            with self._transaction() as execute:
                rows = execute(
                    "SELECT id, kind, name, key, position, updated FROM policyeval_streams"
                    f" WHERE id > ? AND tenant = ? AND position > 0 ORDER BY id LIMIT {_PAGE}",
                    *(after, json.dumps(tenant)),
                ).fetchall()
            for id, own_kind, name, key, position, updated in rows:
                address = Address(tenant, json.loads(own_kind), json.loads(name))
                if kind in (None, address.kind):
                    yield Summary(Stream(address, key, id), position, updated)
            if len(rows) < _PAGE:
                return
            after = rows[-1][0]

    def delete(self, stream: Stream, records: int | None = None) -> bool:
        with self._transaction(writes=True) as execute:
            statement = "DELETE FROM policyeval_streams WHERE id = ? AND position <= ?"
            most = 1 << 62 if records is None else records
            if not execute(statement, stream.handle, most).rowcount:
                return False
            execute("DELETE FROM policyeval_events WHERE stream = ?", stream.handle)
        return True

    def _end(self, execute: Execute, stream: Stream) -> tuple[int, int]:
        statement = "SELECT position, checksum FROM policyeval_streams WHERE id = ? AND key = ?"
        if (row := execute(statement, stream.handle, stream.key).fetchone()) is None:
            raise DeletedError(f"this {stream.address.kind} has been deleted", Place(self.name))
        return row[0], row[1]

    def _damaged(self, stream: Stream, reason: str) -> StoreError:
        _, kind, name = stream.address
        return self._error(f"the store is damaged: the {kind} `{name}`: {reason}")

    def _error(self, message: str, hint: str | None = None) -> StoreError:
        return StoreError(message, Place(self.name), hint)


def _digest(address: Address) -> str:
    """An index cannot hold a long name."""
    return sha256(json.dumps(address))[:32]


def _find(execute: Execute, address: Address, key: str | None) -> Stream | None:
    row = execute(
        "SELECT key, id FROM policyeval_streams WHERE address = ? AND (? = '' OR key = ?)"
        " ORDER BY id DESC LIMIT 1",
        *(_digest(address), key or "", key or ""),
    ).fetchone()
    return Stream(address, *row) if row else None


def _continued(checksum: int, moment: float | None, body: bytes) -> int:
    return zlib.crc32(body, zlib.crc32(b"%.3f" % (moment or 0), checksum))


def _rows(stream: Stream, records: Sequence[Record]) -> Iterator[tuple[Any, ...]]:
    checksum = stream.checksum
    for position, record in enumerate(records, stream.position + 1):
        body = codec.to_bytes(record)
        checksum = _continued(checksum, record.time, body)
        yield stream.handle, position, record.time, checksum, body


def _end_after(stream: Stream, rows: list[tuple[Any, ...]]) -> tuple[int, int]:
    return (rows[-1][1], rows[-1][3]) if rows else (stream.position, stream.checksum)


def _advance(execute: Execute, stream: Stream, rows: list[tuple[Any, ...]]) -> None:
    moved = execute(
        "UPDATE policyeval_streams SET position = ?, checksum = ?, updated = ?"
        " WHERE id = ? AND key = ? AND position = ? AND checksum = ?",
        *(*_end_after(stream, rows), time.time()),
        *(stream.handle, stream.key, stream.position, stream.checksum),
    )
    if not moved.rowcount:
        raise _ConflictError
