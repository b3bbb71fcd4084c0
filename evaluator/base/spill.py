"""A mapping and a list in a temporary database, so that streams run in bounded memory."""

import pickle
from collections.abc import Iterator
from typing import TYPE_CHECKING, Generic, Self, TypeVar, cast

if TYPE_CHECKING:
    import sqlite3

V = TypeVar("V")

_IN_MEMORY = 10_000


class SpillMap(Generic[V]):
    """Keys are text. Values are pickled, into a file that no other process can open."""

    def __init__(self) -> None:
        self._recent: dict[str, V] = {}
        self._database: sqlite3.Connection | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._database is not None:
            self._database.close()

    def __setitem__(self, key: str, value: V) -> None:
        self._recent[key] = value
        if len(self._recent) >= _IN_MEMORY:
            self._spill()

    def get(self, key: str) -> V | None:
        if key in self._recent or self._database is None:
            return self._recent.get(key)
        row = self._database.execute("SELECT v FROM t WHERE k = ?", (_blob(key),)).fetchone()
        return None if row is None else cast(V, pickle.loads(row[0]))

    def recent_keys(self) -> list[str]:
        """The keys that are still in memory, which is all of them in a small map."""
        return list(self._recent)

    def values(self) -> Iterator[V]:
        if self._database is None:
            return iter(self._recent.values())
        rows = self._spill().execute("SELECT v FROM t")
        return (pickle.loads(value) for (value,) in rows)

    def _spill(self) -> "sqlite3.Connection":
        if self._database is None:
            self._database = scratch_database()
            self._database.execute("CREATE TABLE t (k BLOB PRIMARY KEY, v BLOB)")
        rows = ((_blob(k), pickle.dumps(v)) for k, v in self._recent.items())
        self._database.executemany("INSERT OR REPLACE INTO t VALUES (?, ?)", rows)
        self._recent.clear()
        return self._database


class Spool(Generic[V]):
    """Values come back by their rank, and then in the order in which they came."""

    def __init__(self) -> None:
        self._database: sqlite3.Connection | None = None  # many stay empty

    def close(self) -> None:
        if self._database is not None:
            self._database.close()

    def add(self, value: V, rank: tuple[float, int] = (0, 0)) -> None:
        if self._database is None:
            self._database = scratch_database()
            self._database.execute("CREATE TABLE t (major, minor, v)")
            self._database.execute("CREATE INDEX by_rank ON t (major, minor)")
        self._database.execute("INSERT INTO t VALUES (?, ?, ?)", (*rank, pickle.dumps(value)))

    def __iter__(self) -> Iterator[V]:
        if self._database is None:
            return iter(())
        rows = self._database.execute("SELECT v FROM t ORDER BY major, minor, rowid")
        return (pickle.loads(value) for (value,) in rows)


def scratch_database() -> "sqlite3.Connection":
    """A database in a private temporary file, which is gone once it is closed."""
    import sqlite3

    return sqlite3.connect("", check_same_thread=False)


def _blob(key: str) -> bytes:
    return key.encode("utf-8", "surrogatepass")
