"""The state folder: what must work even when the store does not."""

import json
import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from evaluator.base.errors import InputError, Place
from evaluator.base.system import is_ours, lock, user_folder
from evaluator.base.text import sha256

RESTART = "start a new session with /clear"
# The last two are the journals and markers of earlier releases.
_OF_A_SESSION = re.compile(r"[0-9a-f]{32}\.(?:lock|failed|jsonl|lost)")


class StateFolder:
    """As one session uses it. Its files are named by a hash, since the id comes from outside."""

    def __init__(self, given: str | None, session: str) -> None:
        self.path = (
            Path(given).expanduser() if given else user_folder("state") / "hook"
        ).absolute()
        self.name = sha256(session)[:32]
        self._sessions = self.path / "sessions"
        self._lock: BinaryIO | None = None

    @property
    def default_store(self) -> Path:
        return self._sessions / "store.db"

    def make(self) -> None:
        self.path.mkdir(0o700, parents=True, exist_ok=True)
        self._sessions.mkdir(0o700, exist_ok=True)
        status = self._sessions.lstat()
        if not (stat.S_ISDIR(status.st_mode) and is_ours(status, forbidden=0o077)):
            hint = "it must be a folder of your own with mode 700, and not a link"
            raise InputError("the state folder is not private", Place(str(self._sessions)), hint)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Parallel events of a session wait here for each other. A killed one's lock goes too."""
        self.make()
        path = self._sessions / f"{self.name}.lock"
        with open(path, "a+b", buffering=0, opener=_open_private) as self._lock:
            lock(self._lock.fileno())
            os.utime(path)  # so that it is not removed as old while it is held
            yield

    @contextmanager
    def recording(self, call: str) -> Iterator[None]:
        """Unless the block ends well, the call's output stays owed, even after a kill."""
        assert self._lock
        size = self._lock.seek(0, os.SEEK_END)
        self._lock.write(f"{json.dumps(call)}\n".encode())
        yield
        self._lock.truncate(size)

    def owed(self) -> set[str]:
        """The ids of the calls whose outputs the hook began to record, and did not finish."""
        assert self._lock
        self._lock.seek(0)
        return set(map(json.loads, self._lock.read().splitlines()))

    def mark_lost(self) -> bool:
        """Note, if at all possible, that the model has read something which the store lacks."""
        with suppress(OSError, InputError):
            self.make()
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

    def files_before(self, time: float) -> Iterator[Path]:
        """Of the sessions that have none that is newer."""
        used: dict[str, float] = {}
        paths = [path for path in self._sessions.iterdir() if _OF_A_SESSION.fullmatch(path.name)]
        for path in paths:
            with suppress(FileNotFoundError):
                used[path.stem] = max(used.get(path.stem, 0), path.lstat().st_mtime)
        for path in paths:
            # A marker lasts as long as its session, and a journal no longer than it did before.
            is_journal = path.suffix == ".jsonl"
            if (path.lstat().st_mtime if is_journal else used.get(path.stem, time)) < time:
                yield path

    def _markers(self) -> list[Path]:
        """The second is for when the state folder is what failed."""
        own = self._sessions / f"{self.name}.failed"
        temporary = os.environ.get("TMPDIR") or os.environ.get("TEMP") or "/tmp"
        return [own, Path(temporary, f"policyeval-{sha256(str(own))[:32]}.failed")]


def _open_private(path: str | Path, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o600)
