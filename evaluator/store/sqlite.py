"""A store in one private file, which the processes of one machine can share."""

import os
import sqlite3
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar
from weakref import WeakSet

from evaluator.store import base
from evaluator.store.sql import Execute, SqlStore

_PRIVATE = 0o600
_STORES: "WeakSet[SqliteStore]" = WeakSet()
# Reentrant, since one thread may hold it for a fork.
_FORKING = threading.RLock()
_held_for_fork: "list[SqliteStore]" = []


class SqliteStore(SqlStore):
    types: ClassVar = {"serial": "INTEGER PRIMARY KEY AUTOINCREMENT", "bytes": "BLOB"}

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = self.path = os.path.abspath(path)
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        with _FORKING:
            _STORES.add(self)
        try:
            self._file = self._make_private()
        except OSError as error:
            raise self._error(f"the store cannot be opened: {error.strerror}") from error
        self._migrate()

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self, writes: bool = False) -> Iterator[Execute]:
        if not self._lock.acquire(timeout=base.WAIT_SECONDS):
            raise self._error("the store cannot be used: it was busy for too long")
        try:
            self._require_same_file()
            connection = self._connection = self._connection or self._connect()
            with connection:
                connection.execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield lambda statement, *values: connection.execute(statement, values)
        except (sqlite3.Error, OverflowError) as error:
            self.close()
            raise self._error(f"the store cannot be used: {error}") from error
        finally:
            self._lock.release()

    def _has_version(self, execute: Execute) -> bool:
        query = "SELECT 1 FROM sqlite_master WHERE name = 'policyeval_version'"
        return execute(query).fetchone() is not None

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, base.WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        latest = time.monotonic() + base.WAIT_SECONDS
        while True:
            try:
                # FULL, so that not even a power cut loses a call that was allowed.
                for setting in ("journal_mode = WAL", "synchronous = FULL", "secure_delete = ON"):
                    connection.execute(f"PRAGMA {setting}")
                return connection
            except sqlite3.Error as error:
                # SQLite does not wait by itself while another process turns a new file to WAL.
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > latest:
                    connection.close()
                    raise
                time.sleep(0.01)

    def _make_private(self) -> Any:
        """An existing file is never opened here: closing it would drop SQLite's own locks."""
        os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
        with _FORKING, suppress(FileExistsError):
            os.close(os.open(os.path.realpath(self.path), os.O_CREAT | os.O_EXCL, _PRIVATE))
        status = os.stat(self.path)
        if not stat.S_ISREG(status.st_mode):
            raise self._error("the store must be an ordinary file")
        if status.st_mode & 0o077:
            os.chmod(self.path, _PRIVATE)
        return status.st_dev, status.st_ino

    def _require_same_file(self) -> None:
        """Or we would write to a file that no other process sees."""
        with suppress(OSError):
            status = os.stat(self.path)
            if (status.st_dev, status.st_ino) == self._file:
                return
        raise self._error("the store's file has been removed or replaced")


def _before_fork() -> None:
    """A connection that crosses a fork can damage the file."""
    _FORKING.acquire()
    for store in _STORES:
        store._lock.acquire()
        store.close()
        _held_for_fork.append(store)


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop()._lock.release()
    _FORKING.release()


if sys.platform != "win32":
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
