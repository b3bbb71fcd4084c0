"""Gather each conversation's lines on disk, since conversations interleave in and among logs."""

import json
import logging
import marshal
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import accumulate
from tempfile import TemporaryFile

from evaluator.base import limits
from evaluator.base.documents import Node
from evaluator.base.errors import Place, describe
from evaluator.base.files import check_decoded
from evaluator.base.jsontext import parse_json_line
from evaluator.base.spill import scratch_database
from evaluator.corpus.blocks import Line

Log = tuple[str, Iterable[Line]]  # with its name
LogLine = tuple[str, int, str]  # the log's name, the line's number, and its text

# Of a line whose id needs no escape.
_START = re.compile(r'\s*\{"format": ?\d+, ?"event": ?"\w+", ?"conversation": ?"([ !#-\[\]-~]*+)"')
_CHUNK_CHARACTERS = limits.MEGABYTE


def by_conversation(logs: Iterable[Log]) -> Iterator[list[list[LogLine]]]:
    """The lines of each id, in the order in which the ids first stand, a megabyte at a time."""
    with closing(scratch_database()) as database, TemporaryFile(buffering=1 << 16) as stored:
        database.execute("CREATE TABLE parts (conversation, offset INTEGER PRIMARY KEY, size)")
        for stretch in (stretch for log in logs for stretch in _stretches(*log)):
            packed = list(map(marshal.dumps, stretch.values()))
            sizes = list(map(len, packed))
            rows = zip(stretch, accumulate(sizes, initial=stored.tell()), sizes, strict=False)
            stored.write(b"".join(packed))
            database.executemany("INSERT INTO parts VALUES (?, ?, ?)", rows)
        parts = database.execute(
            "SELECT min(offset) OVER (PARTITION BY conversation), offset, size"
            " FROM parts ORDER BY 1, 2"
        )
        chunk: list[list[LogLine]] = []
        chunk_size = 0
        for first, offset, size in parts:
            if offset == first:
                if chunk_size > _CHUNK_CHARACTERS:
                    yield chunk
                    chunk, chunk_size = [], 0
                chunk.append([])
            stored.seek(offset)
            chunk[-1] += marshal.loads(stored.read(size))
            chunk_size += size
        yield chunk


def _stretches(name: str, lines: Iterable[Line]) -> Iterator[dict[str, list[LogLine]]]:
    """A megabyte at a time, by conversation, so that most need only one row to be sorted."""
    stretch: defaultdict[str, list[LogLine]] = defaultdict(list)
    size = 0
    for number, line in lines:
        if not line.isascii():
            check_decoded(line, Place(name, number))
        if start := _START.match(line):
            stretch[start[1]].append((name, number, line))
        elif not skips_torn(line, Place(name, number)):
            node = Node(parse_json_line(line, name, number), Place(name, number))
            # One spelling for each id, which the database can hold.
            id = json.dumps(node.require("conversation", str))[1:-1]
            stretch[id].append((name, number, line))
        if (size := size + len(line)) > _CHUNK_CHARACTERS:
            yield stretch
            stretch, size = defaultdict(list), 0
    yield stretch


def skips_torn(line: str, place: Place) -> bool:
    """True, with a warning, for the start of an event whose writer was killed.

    It need not be the last line, since other writers go on.
    """
    text = line.strip()
    if not '{"format":'.startswith(text[:10]):
        return False
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        message = describe("this line was cut short, and is left out", place)
        logging.getLogger("policyeval").warning(message)
        return True
    return False
