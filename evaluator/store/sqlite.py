"""A store in one private file, which the processes of one machine can share."""

import os
import sqlite3
import stat
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

from evaluator.store.base import StoreError, new_key
from evaluator.store.sql import Execute, Result, SqlStore

_PRIVATE = 0o600
_ENDINGS = ("", "-wal", "-shm", "-journal")
_POLL_SECONDS = 0.001
_LOG_BYTES = 256_000  # a process that is the first to open the store reads all of the log
SETTINGS = (
    "journal_mode = WAL",
    "synchronous = FULL",  # not even a power cut loses a call that was allowed
    "secure_delete = ON",
    "journal_size_limit = 8000000",
)
_sync = getattr(os, "fdatasync", os.fsync)
_STORES: "WeakSet[SqliteStore]" = WeakSet()
# Reentrant, since one thread may hold it for a fork.
_FORKING = threading.RLock()
_held_for_fork: "list[SqliteStore]" = []


class SqliteStore(SqlStore):
    types: ClassVar = {"serial": "INTEGER PRIMARY KEY AUTOINCREMENT", "bytes": "BLOB"}

    def __init__(self, path: str | os.PathLike[str], must_exist: bool = False) -> None:
        self.name = self.path = os.path.abspath(path)
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._has_waited = False
        self._deferring: set[int] = set()  # threads
        self._is_deferred = self._has_lost_writes = False
        with _FORKING:
            _STORES.add(self)
        try:
            self._real_path = os.path.realpath(path)
            self.files = [self.path, *(self._real_path + end for end in _ENDINGS)]
            self._file = self._find_file(must_exist)
            self._migrate(must_exist)
            self._make_private()  # only now, in case it is some other file
        except StoreError:
            raise
        except (OSError, ValueError, sqlite3.Error) as error:
            raise self._unusable(getattr(error, "strerror", error)) from error

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def leave(self) -> None:
        """The last connection to close moves the log into the file, which takes three syncs more.

        One that only reads cannot, so such a one closes last. The log is as durable as the file.
        """
        with self._lock, suppress(OSError, sqlite3.Error):
            if self._connection and os.path.getsize(f"{self._real_path}-wal") < _LOG_BYTES:
                with closing(sqlite3.connect(self._url("ro"), timeout=0, uri=True)) as reader:
                    reader.execute("PRAGMA user_version")
                    self.close()
        self.close()

    @contextmanager
    def unsynced(self) -> Iterator[None]:
        """A power cut may undo what this thread commits, so tell nobody of it before `sync`."""
        self._deferring.add(thread := threading.get_ident())
        try:
            yield
        finally:
            self._deferring.remove(thread)

    def sync(self) -> None:
        """Every commit so far is then on the disk, as if it had been synced by itself.

        This is all that `synchronous = FULL` adds to `NORMAL`. SQLite holds no lock on the log,
        so opening it drops none, and removes it only once the database has been synced.
        """
        try:
            log = os.open(f"{self._real_path}-wal", os.O_RDWR)
        except FileNotFoundError:
            return
        except OSError as error:
            raise self._unusable(error.strerror) from error
        try:
            _sync(log)
        except OSError:  # the system may drop the pages, and call the next sync a success
            self._has_lost_writes = True
        finally:
            os.close(log)
        self._require_no_loss()

    @contextmanager
    def _begun(self, writes: bool | None, seconds: float) -> Iterator[Execute]:
        execute = partial(self._execute, time.monotonic() + seconds)
        if not self._lock.acquire(timeout=seconds):
            raise self._unusable("it was busy for too long")
        try:
            self._require_no_loss()
            self._require_same_file()
            if writes and self._has_waited:  # others want their turn, and poll as we did
                self._has_waited = False
                time.sleep(_POLL_SECONDS)
            with self._connection or self._connect(execute):
                if writes and self._is_deferred != (threading.get_ident() in self._deferring):
                    execute(f"PRAGMA synchronous = {'FULL' if self._is_deferred else 'NORMAL'}")
                    self._is_deferred = not self._is_deferred
                if writes is not None:
                    execute("BEGIN IMMEDIATE" if writes else "BEGIN")
                yield execute
        except sqlite3.Error as error:
            self.close()
            raise self._unusable(error) from error
        finally:
            self._lock.release()

    def _execute(self, latest: float, statement: str, *values: object) -> Result:
        """SQLite's own waiting tries ever more rarely, so that a busy writer starves the others."""
        assert self._connection
        while True:
            try:
                cursor = self._connection.execute(statement, values)
                return Result(cursor.fetchall(), cursor.rowcount)
            except OverflowError as error:
                raise self._unusable(error) from error
            except sqlite3.OperationalError as error:
                is_busy = getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY
                if not is_busy or time.monotonic() > latest:
                    raise
            self._has_waited = True
            time.sleep(_POLL_SECONDS)

    def _has_version(self, execute: Execute) -> bool:
        return bool(execute("SELECT 1 FROM sqlite_master WHERE name = 'policyeval_version'").rows)

    def _connect(self, execute: Execute) -> sqlite3.Connection:
        self._connection = sqlite3.connect(
            self._url("rw"), timeout=0, isolation_level=None, check_same_thread=False, uri=True
        )
        self._is_deferred = False
        for setting in SETTINGS:
            execute(f"PRAGMA {setting}")
        return self._connection

    def _url(self, mode: str) -> str:
        return f"{Path(self._real_path).as_uri()}?mode={mode}"  # with a mode, no file is made

    def _find_file(self, must_exist: bool) -> tuple[int, int]:
        """An existing file is never opened here: closing it would drop SQLite's own locks."""
        path = self._real_path
        has_log = os.path.exists(f"{path}-wal")  # first, since another process may make both
        if not os.path.exists(path):
            if has_log:
                hint = "put it back, or delete the -wal and -shm files too, to start afresh"
                raise self._error("the store's file has been removed", hint)
            if must_exist:
                raise self._error("there is no such store")
            _create(path)
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise self._error("the store must be an ordinary file")
        return status.st_dev, status.st_ino

    def _make_private(self) -> None:
        for path in self.files:
            with suppress(FileNotFoundError):
                if os.stat(path).st_mode & 0o077:
                    os.chmod(path, _PRIVATE)

    def _require_no_loss(self) -> None:
        if self._has_lost_writes:
            raise self._error("the disk has failed to sync the store", "check it, and restart")

    def _require_same_file(self) -> None:
        """Or we would write to a file that no other process sees."""
        try:
            status = os.stat(self._real_path)
        except OSError as error:
            raise self._error(f"the store's file is gone: {error.strerror}") from error
        if (status.st_dev, status.st_ino) != self._file:
            raise self._error("the store has been replaced by another")
        if status.st_size < 512:  # the smallest page; SQLite would take it for a new store
            hint = "restore it, or delete it to start afresh"
            raise self._error("the store is damaged: its file is empty or cut short", hint)


def _create(path: str) -> None:
    """It gets its name only as a database, so an empty file is always a damaged one."""
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    draft = f"{path}.{new_key()}"
    with _FORKING:
        os.close(os.open(draft, os.O_CREAT | os.O_EXCL, _PRIVATE))
        try:
            with closing(sqlite3.connect(draft)) as connection:
                connection.execute("PRAGMA journal_mode = WAL")
            with suppress(FileExistsError):
                os.link(draft, path)
        finally:
            os.unlink(draft)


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
