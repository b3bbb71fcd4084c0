"""The audit log: one JSON line for each event, in a file that only its owner can read."""

import os
import stat
import threading
from pathlib import Path

from evaluator.base.errors import InputError, Place
from evaluator.base.system import after_fork, close_locked, lock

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
