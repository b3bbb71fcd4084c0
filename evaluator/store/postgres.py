"""A store in PostgreSQL, which any number of machines can share."""

import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, ClassVar, TypeVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from evaluator.base.system import after_fork
from evaluator.store.base import StoreError
from evaluator.store.sql import Execute, Result, SqlStore

T = TypeVar("T")

_CONNECTIONS = 10
_MIGRATION_LOCK = 0x706F_6C69_6379
# The settings last for one transaction, so that they also work behind a pooler.
_BEGIN = """BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL lock_timeout = {0}; SET LOCAL idle_in_transaction_session_timeout = 10000;
    SELECT set_config('synchronous_commit', 'on', true)
    WHERE current_setting('synchronous_commit') = 'off'"""
# With another `@`, or a query before it, part of a password could be taken for something else.
_UNAMBIGUOUS = re.compile(r"\w+://((?![^@]*(\?[^@]*|password)=)[^@/\0]*@)?[^@\0]*")
# What messages quote. Anything else there is most likely a password that has slipped.
_QUOTED = {"host": r"[^@=]*", "port": r"[\d,]*", "dbname": r"[^@=]*", "user": r"[^:=]*"}


class _Connection(psycopg.Connection[Any]):
    seconds: float | None = None

    def wait(self, gen: Any, *more: Any, **named: Any) -> Any:
        """A server that hangs cannot enforce its own time-outs."""
        return super().wait(gen, *more, **{"timeout": self.seconds, **named})


class PostgresStore(SqlStore):
    types: ClassVar = {
        "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "bytes": "BYTEA",
    }

    def __init__(self, url: str, must_exist: bool = False) -> None:
        settings = _read_url(url)
        # In a closure, which no dump of an object or of a traceback's variables shows.
        self._connect = lambda seconds: _Connection.connect(
            autocommit=True, **{"connect_timeout": seconds, **settings}
        )
        host, port, database = (settings.get(n, "") for n in ("host", "port", "dbname"))
        self.name = f"postgresql://{host}{f':{port}' if port else ''}/{database}"
        self._idle: list[_Connection] = []
        self._forget_connections()
        after_fork(self, PostgresStore._forget_connections)
        weakref.finalize(self, _close_all, self._idle)
        self._migrate(must_exist)

    def _forget_connections(self) -> None:
        """In a forked child they are the parent's, and psycopg does not close those."""
        self._idle.clear()
        self._slots = threading.BoundedSemaphore(_CONNECTIONS)

    def close(self) -> None:
        _close_all(self._idle)

    @contextmanager
    def _begun(self, writes: bool | None, seconds: float) -> Iterator[Execute]:
        latest = time.monotonic() + seconds
        if not self._slots.acquire(timeout=seconds):
            raise self._unusable("it was busy for too long")
        try:
            connection = self._begin(latest)
            execute = partial(self._execute, connection)
            try:
                yield execute
                execute("COMMIT")
            except Exception:
                with suppress(StoreError):
                    execute("ROLLBACK")
                raise
            finally:
                if connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                    self._idle.append(connection)
                else:
                    connection.close()
        finally:
            self._slots.release()

    def _begin(self, latest: float) -> _Connection:
        try:
            return self._begin_on(self._idle.pop(), latest)
        except IndexError:
            pass
        except StoreError:  # the server has restarted or hangs, so all are stale
            self.close()
            if time.monotonic() > latest:
                raise
        # libpq waits this long for each address of the host.
        connect = partial(self._connect, max(2, round((latest - time.monotonic()) / 2)))
        return self._begin_on(self._drive(connect), latest)

    def _begin_on(self, connection: _Connection, latest: float) -> _Connection:
        seconds = max(latest - time.monotonic(), 0.001)
        connection.seconds = seconds + 1  # so that a server that can speaks first
        self._execute(connection, _BEGIN.format(round(seconds * 1000)))
        return connection

    def _execute(self, connection: _Connection, statement: str, *values: object) -> Result:
        def run() -> Result:
            query = statement.replace("?", "%s")
            cursor = connection.execute(query, values, prepare=False, binary=bool(values))
            return Result(cursor.fetchall() if cursor.rownumber == 0 else [], cursor.rowcount)

        try:
            return self._drive(run)
        except BaseException:
            connection.close()
            raise

    def _drive(self, action: Callable[[], T]) -> T:
        """The driver's error holds the password, so it is not even the context of ours."""
        try:
            return action()
        except (psycopg.Error, UnicodeError) as error:
            cause = " ".join(str(error).partition("\n")[0].split())
        raise self._unusable(cause or "it gave no answer in time")

    def _has_version(self, execute: Execute) -> bool:
        """Anywhere on the search path, or a new schema in front would start an empty store."""
        query = (
            "SELECT 1 FROM pg_tables"
            " WHERE tablename = 'policyeval_version' AND schemaname = ANY (current_schemas(false))"
        )
        return bool(execute(query).rows)

    def _lock_tables(self, execute: Execute) -> None:
        execute("SELECT pg_advisory_xact_lock(?)", _MIGRATION_LOCK)

    def _lock_streams(self, execute: Execute, ids: Sequence[int]) -> None:
        execute("SELECT 1 FROM policyeval_streams WHERE id = ANY (?) ORDER BY id FOR UPDATE", ids)


def _close_all(connections: list[_Connection]) -> None:
    with suppress(IndexError):  # other threads take from it too
        while True:
            connections.pop().close()


def _read_url(url: str) -> dict[str, Any]:
    """libpq quotes the parts of a URL that it cannot read, and takes them for the host's name."""
    with suppress(psycopg.Error, ValueError):
        settings: dict[str, Any] = conninfo_to_dict(url)
        is_plain = all(re.fullmatch(fit, settings.get(n, "")) for n, fit in _QUOTED.items())
        if is_plain and _UNAMBIGUOUS.fullmatch(url):
            return settings
    hint = "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode each part"
    raise StoreError("the store's URL cannot be read", hint=hint)
