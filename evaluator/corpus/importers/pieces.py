"""Hold the pieces of conversations on disk until all files are read, and then group them."""

import pickle
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Self

from evaluator.base.spill import SpillMap, scratch_database
from evaluator.corpus.importers.job import Piece

_TABLES = """
CREATE TABLE pieces (name, time, links, value);
CREATE TABLE marks (mark, name, link);
CREATE INDEX by_mark ON marks (mark);
CREATE INDEX by_name ON marks (mark, name);
CREATE INDEX by_link ON marks (link);
"""


class PieceStore:
    def __init__(self) -> None:
        self._database = scratch_database()
        self._database.executescript(_TABLES)
        # Each name that was joined to another. The name at the end of the chain is the group's.
        self._joined = SpillMap[str]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._database.close()
        self._joined.__exit__()

    def add(self, piece: Piece) -> None:
        name, *others = map(ascii, piece.names)
        for other in others:
            self._join(name, other)
        links = (
            pickle.dumps((piece.follows, piece.leaves)) if piece.follows or piece.leaves else None
        )
        row = (name, piece.time, links, pickle.dumps(piece.value))
        self._database.execute("INSERT INTO pieces VALUES (?, ?, ?, ?)", row)

    def groups(self) -> Iterator[list[Any]]:
        """The values of each group, by time and then in the order in which they came."""
        self._follow_marks()
        self._database.create_function("group_of", 1, self._group_of)
        rows = self._database.execute(
            "SELECT group_of(name), value FROM pieces ORDER BY 1, time, rowid"
        )
        for _, group in groupby(rows, key=lambda row: row[0]):
            yield [pickle.loads(row[1]) for row in group]

    def _follow_marks(self) -> None:
        """Each piece is followed once at most, so that runs of the same task stay apart."""
        run = self._database.execute
        query = "SELECT rowid, name, links FROM pieces WHERE links NOT NULL ORDER BY time, rowid"
        for link, name, links in run(query):
            follows, leaves = pickle.loads(links)
            if earlier := self._left(name, follows):
                run("DELETE FROM marks WHERE link = ?", (earlier[1],))
                self._join(name, earlier[0])
            for mark in leaves:
                run("INSERT INTO marks VALUES (?, ?, ?)", (ascii(mark), name, link))

    def _left(self, name: str, marks: tuple[str, ...]) -> tuple[str, int] | None:
        """The latest piece that left one of these marks, if possible under this same name."""
        for condition, more in (("AND name = ?", (name,)), ("", ())):
            query = f"SELECT name, link FROM marks WHERE mark = ? {condition} ORDER BY rowid DESC"
            for mark in marks:
                if row := self._database.execute(
                    f"{query} LIMIT 1", (ascii(mark), *more)
                ).fetchone():
                    return row[0], row[1]
        return None

    def _join(self, name: str, other: str) -> None:
        name, other = self._group_of(name), self._group_of(other)
        if name != other:
            self._joined[name] = other

    def _group_of(self, name: str) -> str:
        passed = []
        while (parent := self._joined.get(name)) is not None:
            passed.append(name)
            name = parent
        for earlier in passed[:-1]:
            self._joined[earlier] = name
        return name
