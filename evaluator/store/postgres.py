"""A store in PostgreSQL, which any number of machines can share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import psycopg
from psycopg.conninfo import conninfo_to_dict

from evaluator.base.system import after_fork
from evaluator.store import base
from evaluator.store.base import StoreError
from evaluator.store.sql import Execute, SqlStore

_CONNECTIONS = 10
_MIGRATION_LOCK = 0x706F_6C69_6379


class _Connection(psycopg.Connection[Any]):
    def wait(self, gen: Any, *more: Any, **named: Any) -> Any:
        """A server that hangs cannot enforce its own time-outs."""
        return super().wait(gen, *more, **{"timeout": base.WAIT_SECONDS + 2, **named})


class PostgresStore(SqlStore):
    types: ClassVar = {
        "serial": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "bytes": "BYTEA",
    }

    def __init__(self, url: str) -> None:
        self._settings = _read_url(url)
        host, port, database = (self._settings.get(n, "") for n in ("host", "port", "dbname"))
        self.name = f"postgresql://{host}{f':{port}' if port else ''}/{database}"
        self._forget_connections()
        after_fork(self, PostgresStore._forget_connections)
        self._migrate()

    def _forget_connections(self) -> None:
        """In a forked child they are the parent's, and psycopg does not close those."""
        self._idle: list[_Connection] = []
        self._slots = threading.BoundedSemaphore(_CONNECTIONS)

    def close(self) -> None:
        while connection := self._take_idle():
            connection.close()

    @contextmanager
    def _transaction(self, writes: bool = False) -> Iterator[Execute]:
        if not self._slots.acquire(timeout=base.WAIT_SECONDS):
            raise self._error("the store cannot be used: it was busy for too long")
        try:
            with self._begun() as connection:
                yield lambda statement, *values: connection.execute(
                    statement.replace("?", "%s"), values, prepare=False
                )
        except psycopg.Error as error:
            # Not chained: the driver's error holds the connection, and so the password.
            cause = " ".join(str(error).partition("\n")[0].split()) or "it gave no answer in time"
            raise self._error(f"the store cannot be used: {cause}") from None
        finally:
            self._slots.release()

    @contextmanager
    def _begun(self) -> Iterator[_Connection]:
        connection = self._begin()
        try:
            try:
                yield connection
            except psycopg.Error:
                connection.close()
                raise
            except Exception:
                connection.execute("ROLLBACK", prepare=False)
                raise
            connection.execute("COMMIT", prepare=False)
        finally:
            if connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                self._idle.append(connection)
            else:
                connection.close()

    def _begin(self) -> _Connection:
        """The settings last for one transaction, so that they also work behind a pooler."""
        wait = round(base.WAIT_SECONDS * 1000)
        begin = (
            f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = {wait};"
            f" SET LOCAL idle_in_transaction_session_timeout = {wait};"
            " SELECT set_config('synchronous_commit', 'on', true)"
            " WHERE current_setting('synchronous_commit') = 'off'"
        )
        if connection := self._take_idle():
            try:
                connection.execute(begin, prepare=False)
                return connection
            except psycopg.OperationalError:  # the server has restarted, so all are stale
                connection.close()
                self.close()
        connection = _Connection.connect(autocommit=True, **self._settings)
        try:
            connection.execute(begin, prepare=False)
        except BaseException:
            connection.close()
            raise
        return connection

    def _take_idle(self) -> _Connection | None:
        try:
            return self._idle.pop()
        except IndexError:
            return None

    def _has_version(self, execute: Execute) -> bool:
        query = (
            "SELECT 1 FROM pg_tables"
            " WHERE tablename = 'policyeval_version' AND schemaname = current_schema()"
        )
        return execute(query).fetchone() is not None

    def _lock_tables(self, execute: Execute) -> None:
        execute("SELECT pg_advisory_xact_lock(?)", _MIGRATION_LOCK)


def _read_url(url: str) -> dict[str, Any]:
    """libpq quotes the parts of a URL that it cannot read, and takes them for the host's name."""
    hint = "write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, and percent-encode the password"
    try:
        settings = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        settings = None
    if settings is None or any("@" in str(settings.get(n)) for n in ("host", "port", "dbname")):
        raise StoreError("the store's URL cannot be read", hint=hint)
    return {"connect_timeout": max(2, round(base.WAIT_SECONDS / 2)), **settings}
