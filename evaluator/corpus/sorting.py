"""Gather each conversation's lines on disk, since conversations interleave in and among logs."""

import json
import marshal
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import accumulate
from tempfile import TemporaryFile

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.errors import InputError, Place
from evaluator.base.files import check_decoded
from evaluator.base.spill import scratch_database
from evaluator.corpus.blocks import Line, line_node, warn_of_torn_line

Log = tuple[str, Iterable[Line]]  # with its name
LogLine = tuple[str, int, str]  # the log's name, the line's number, and its text

# Of a line whose id needs no escape.
_START = re.compile(r'\{"format": ?1, ?"event": ?"[a-z]++", ?"conversation": ?"([ !#-\[\]-~]*+)"')
_CALL, _OUTPUT = (f'{{"format":1,"event":"{kind}","conversation":"' for kind in ("call", "output"))
_CHUNK_CHARACTERS = limits.MEGABYTE


def by_conversation(logs: Iterable[Log]) -> Iterator[dict[str, list[LogLine]]]:
    """The lines of each id, in the order in which the ids first stand, a megabyte at a time."""
    with closing(scratch_database()) as database, TemporaryFile(buffering=1 << 16) as stored:
        database.execute("CREATE TABLE parts (conversation, offset INTEGER PRIMARY KEY, size)")
        for stretch in (stretch for log in logs for stretch in _stretches(*log)):
            packed = list(map(marshal.dumps, stretch.values()))
            sizes = list(map(len, packed))
            rows = zip(stretch, accumulate(sizes, initial=stored.tell()), sizes, strict=False)
            stored.writelines(packed)
            database.executemany("INSERT INTO parts VALUES (?, ?, ?)", rows)
        parts = database.execute(
            "SELECT conversation, offset, size FROM parts"
            " ORDER BY min(offset) OVER (PARTITION BY conversation), offset"
        )
        chunk: dict[str, list[LogLine]] = {}
        chunk_size = 0
        for spelling, offset, size in parts:
            id = json.loads(f'"{spelling}"') if "\\" in spelling else spelling
            if chunk_size > _CHUNK_CHARACTERS and id not in chunk:
                yield chunk
                chunk, chunk_size = {}, 0
            stored.seek(offset)
            chunk.setdefault(id, []).extend(marshal.loads(stored.read(size)))
            chunk_size += size
        yield chunk


def _stretches(name: str, lines: Iterable[Line]) -> Iterator[dict[str, list[LogLine]]]:
    """A megabyte at a time, by conversation, so that most need only one row to be sorted."""
    stretch: defaultdict[str, list[LogLine]] = defaultdict(list)
    size = 0
    own: list[LogLine] = []
    usual: tuple[str, ...] = ()  # how the calls and outputs of the last line's conversation begin
    for number, line in lines:
        if not line.isascii():
            check_decoded(line, Place(name, number))
        if not line.startswith(usual):
            if (id := _spelled_id(name, number, line)) is None:
                continue
            own, usual = stretch[id], (f'{_CALL}{id}"', f'{_OUTPUT}{id}"')
        own.append((name, number, line))
        if (size := size + len(line)) > _CHUNK_CHARACTERS:
            yield stretch
            stretch, size, usual = defaultdict(list), 0, ()
    yield stretch


def _spelled_id(log: str, number: int, line: str) -> str | None:
    """As JSON spells it, since the database cannot hold every text."""
    if start := _START.match(line):
        return start[1]
    node = parse_line(log, number, line)
    return node and json.dumps(node.require("conversation", str))[1:-1]


def parse_line(log: str, number: int, line: str) -> Node | None:
    """None, with a warning, for the start of an event whose writer was killed.

    It need not be the last line, since other writers go on.
    """
    try:
        return line_node(log, number, line)
    except InputError:
        if not _is_torn(line.strip()):
            raise
    warn_of_torn_line(log, number)
    return None


def _is_torn(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return '{"format":'.startswith(text[:10])
    return False
