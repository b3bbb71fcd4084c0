"""The audit log: one JSON line for each event, in a file that only its owner can read."""

import os
import stat
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluator.base.errors import InputError, Place
from evaluator.base.system import after_fork, close_locked, lock
from evaluator.facts.scores import highest
from evaluator.store.audit import audit_line
from evaluator.store.base import Address
from evaluator.trace.events import Event, Output, Ruling, Start
from evaluator.trace.values import argument_text

if TYPE_CHECKING:
    from evaluator.guard.record.projection import Projection
    from evaluator.guard.settings import Settings

_PRIVATE = 0o600


class AuditLog:
    """Opened for each write, so that it survives log rotation and forks."""

    def __init__(self, path: str | Path, record_content: bool = False) -> None:
        self.path = os.path.abspath(path)
        self.record_content = record_content
        self._new_lock()
        after_fork(self, AuditLog._new_lock)
        try:
            os.close(self._open())
        except OSError as error:
            raise InputError(
                f"cannot open the audit log: {error.strerror}", Place(str(path))
            ) from error

    def _new_lock(self) -> None:
        self._lock = threading.Lock()

    def append(self, line: bytes) -> None:
        with self._lock:
            descriptor = self._open()
            try:
                lock(descriptor)
                # A writer that was killed in mid-line must not take the next line with it.
                rest = memoryview(b"\n" + line if _ends_in_mid_line(descriptor) else line)
                while rest:
                    rest = rest[os.write(descriptor, rest) :]
            finally:
                close_locked(descriptor)

    def _open(self) -> int:
        flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
        descriptor = os.open(self.path, flags, _PRIVATE)
        try:
            mode = os.fstat(descriptor).st_mode
            if stat.S_ISREG(mode) and mode & 0o077:
                os.chmod(self.path, _PRIVATE)
        except OSError:
            os.close(descriptor)
            raise
        return descriptor


def _ends_in_mid_line(descriptor: int) -> bool:
    status = os.fstat(descriptor)
    if not (stat.S_ISREG(status.st_mode) and status.st_size):
        return False
    os.lseek(descriptor, -1, os.SEEK_END)
    return os.read(descriptor, 1) != b"\n"


class AuditWriter:
    """One conversation's lines. One that cannot be written waits, so the log has no gaps."""

    def __init__(
        self, log: AuditLog, settings: "Settings", address: Address, projection: "Projection"
    ) -> None:
        self.waiting: list[bytes] = []
        self._log = log
        self._settings = settings
        self._address = address
        self._projection = projection

    def write(self, places: range) -> None:
        """The events at these places of the record."""
        for at in places:
            if line := self._line(at):
                self.waiting.append(line)
        with suppress(OSError):
            self.flush()

    def flush(self) -> None:
        """Raises OSError."""
        while self.waiting:
            self._log.append(self.waiting[0])
            del self.waiting[0]

    def _line(self, at: int) -> bytes:
        first, event = self._projection.events[0], self._projection.events[at]
        key = first.key if isinstance(first, Start) else ""
        if isinstance(event, Start) and not event.policy:
            event = event._replace(policy=self._settings.defense.digest)
        content = self._log.record_content
        return audit_line(event, self._address, key, at + 1, content, self._scores(event))

    def _scores(self, event: Event) -> dict[str, Any]:
        """Those that were needed, and so computed."""
        projection = self._projection
        if isinstance(event, Output):
            known = ((name, each.known.get(event.text)) for name, each in projection.scores.items())
            return {name: score for name, score in known if score is not None}
        if not isinstance(event, Ruling) or event.call.fault or projection.lost:
            return {}
        trace, read = projection.loops[0].trace, self._settings.context_detectors
        return {
            name: {
                "context": highest(trace, name).score if name in read else None,
                "args": scores.known.get(argument_text(event.call.args)),
            }
            for name, scores in projection.scores.items()
        }
