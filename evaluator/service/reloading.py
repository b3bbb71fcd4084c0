"""What is read from files, and read again when they change."""

import logging
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Generic, TypeVar

from evaluator.base.errors import InputError

T = TypeVar("T")

POLL_SECONDS = 0.75
_log = logging.getLogger("policyeval")


class Reloaded(Generic[T]):
    """A change is taken once two polls in a row have read the same.

    Half of a policy may be a valid one that forbids less, and so may half of a checkout.
    """

    def __init__(
        self,
        value: T,
        load: Callable[[], T],
        files: Callable[[T], Iterable[str | Path]],
        version: Callable[[T], object],
    ) -> None:
        self.value = value
        self.error: str | None = None  # why the files, as they are, are not in force
        self._load, self._files, self._version = load, files, version
        self._settled: object = None  # the files' state when they were last known to be `value`
        self._pending: object = None

    def poll(self) -> None:
        state = [(str(path), _state(path)) for path in self._files(self.value)]
        if state == self._settled:
            return
        self._settled, pending, self._pending = None, self._pending, None
        try:
            loaded = self._load()
        except Exception as error:
            self._fail(str(error) if isinstance(error, InputError) else repr(error))
            return
        if self._version(loaded) == self._version(self.value):
            self._settled, self.error = state, None
        elif self._version(loaded) == pending:
            self.value, self.error = loaded, None
        else:
            self._pending = self._version(loaded)

    def _fail(self, cause: str) -> None:
        if cause != self.error:
            _log.warning(f"a change is not in force: {cause}")
        self.error = cause


def _state(path: str | Path) -> tuple[int, ...] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
