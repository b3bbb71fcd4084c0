"""A session's state between hook calls: a private file of JSON lines that only grows."""

import json
import os
import re
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from evaluator.base.errors import InputError, Place
from evaluator.base.system import is_ours, lock
from evaluator.base.text import printable, sha256

JournalLine = dict[str, Any]

KEPT_DAYS = 30
RESTART = "start a new session with /clear"
_FIELDS: dict[str, dict[str, type]] = {
    "session": {"format": int, "conversation": str, "project": str},
    "inherited": {},
    "surveyed": {},
    "user": {"text": str},
    "call": {"id": str, "tool": str, "args": dict, "offset": int},
    "output": {"id": str, "tool": str, "args": dict, "text": str},
    "asked": {"id": str, "call": str, "given": str},
    "scheduled": {"text": str},
    "lost": {"id": str},
    "settled": {"scores": dict},
}
_OUR_FILE = re.compile(r"[0-9a-f]{32}\.(?:jsonl|lost)")
_TORN_OUTPUT = re.compile(rb'\{"event":"output","id":"([\w-]+)"')
_TORN_NOTE = re.compile(rb'\{"event":"(?:asked|call|settled|surveyed)"')


class Journal:
    """One session's records, while its lock is held."""

    def __init__(self, path: Path, stream: BinaryIO) -> None:
        self._path = path
        self._stream = stream
        data = stream.read()
        whole = data.rfind(b"\n") + 1
        self._lines = data[:whole].splitlines()
        if torn := data[whole:]:
            self._mend(whole, torn)

    @cached_property
    def records(self) -> list[JournalLine]:
        return [self._record(number, line) for number, line in enumerate(self._lines, 1)]

    @property
    def is_empty(self) -> bool:
        return not self._lines

    def of(self, event: str) -> list[JournalLine]:
        return [record for record in self.records if record["event"] == event]

    def append(self, event: str, **fields: Any) -> None:
        line = _line(event, **fields)
        self._stream.seek(0, os.SEEK_END)
        self._write(line + b"\n")
        self._lines.append(line)
        if "records" in vars(self):
            self.records.append(json.loads(line))

    def _mend(self, whole: int, torn: bytes) -> None:
        """A writer was killed. Unless its line was only a note, the loss goes on record."""
        self._stream.seek(whole)
        if not _TORN_NOTE.match(torn):
            output = _TORN_OUTPUT.match(torn)
            self._lines.append(_line("lost", id=output[1].decode() if output else ""))
            # Written over the torn line, so that a second kill cannot hide the first.
            self._write(self._lines[-1] + b"\n")
        self._stream.truncate()

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._stream.write(rest) :]

    def _record(self, number: int, line: bytes) -> JournalLine:
        place = Place(str(self._path), number)
        try:
            record: JournalLine = json.loads(line)
            if number == 1 and record["format"] != 1:
                message = "the session's state has a format that this release cannot read"
                raise InputError(message, place, f"upgrade agent-policyeval, or {RESTART}")
            fields = _FIELDS[record["event"]].items()
            tables = record["scores"].values() if record["event"] == "settled" else ()
            if all(type(record[name]) is kind for name, kind in fields) and all(
                type(score) in (int, float) and 0 <= score <= 1
                for table in tables
                for score in table.values()
            ):
                return record
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            pass
        raise InputError("the session's state is damaged", place, RESTART)


def _line(event: str, **fields: Any) -> bytes:
    return json.dumps({"event": event, **fields}, separators=(",", ":")).encode()


class Store:
    """One session's files. They are named by a hash, since the id comes from outside."""

    def __init__(self, folder: Path, session: str) -> None:
        self._session = session
        self._folder = folder.absolute() / "sessions"
        self._path = self._folder / f"{sha256(session)[:32]}.jsonl"

    @contextmanager
    def journal(self, project: str) -> Iterator[Journal]:
        """Parallel calls wait here for each other. A killed one's lock goes with it."""
        self._make_folder()
        with open(self._path, "r+b", buffering=0, opener=_open_private) as stream:
            lock(stream.fileno())
            journal = Journal(self._path, stream)
            if journal.is_empty:
                # A suffix, so that a session whose state has expired is new to the audit log.
                conversation = f"{printable(self._session[:64])}/{os.urandom(4).hex()}"
                journal.append("session", format=1, conversation=conversation, project=project)
                self._prune()
            yield journal

    def mark_lost(self) -> bool:
        """Note, if at all possible, that the model has read something which the journal lacks."""
        with suppress(OSError, InputError):
            self._make_folder()
        for marker in self._markers():
            with suppress(OSError):
                os.close(_open_private(marker, os.O_WRONLY))
                return True
        return False

    def is_lost(self) -> bool:
        for marker in self._markers():
            with suppress(FileNotFoundError, NotADirectoryError):
                if is_ours(marker.lstat()):
                    return True
        return False

    def _markers(self) -> list[Path]:
        """The second is for when the state folder is what failed."""
        temporary = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
        name = f"policyeval-{sha256(str(self._path))[:32]}.lost"
        return [self._path.with_suffix(".lost"), Path(temporary, name)]

    def _make_folder(self) -> None:
        self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._folder.mkdir(0o700, exist_ok=True)
        status = self._folder.lstat()
        if not (stat.S_ISDIR(status.st_mode) and is_ours(status, forbidden=0o077)):
            hint = "it must be a folder of your own with mode 700, and not a link"
            raise InputError("the state folder is not private", Place(str(self._folder)), hint)

    def _prune(self) -> None:
        oldest = time.time() - KEPT_DAYS * 86_400
        for path in self._folder.iterdir():
            with suppress(OSError):
                # A marker lasts as long as its journal.
                journal = path.with_suffix(".jsonl")
                used = (journal if journal.exists() else path).lstat().st_mtime
                if _OUR_FILE.fullmatch(path.name) and used < oldest:
                    path.unlink()


def _open_private(path: str | Path, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o600)
