"""Keep the conversation in a file, so that a proxy which is started again forgets nothing."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from evaluator.base.errors import InputError, Place
from evaluator.base.files import write_text
from evaluator.base.system import lock
from evaluator.guard.conversation import Conversation, ledger_of
from evaluator.guard.guard import Guard
from evaluator.trace.events import Deployment

# A host may start the next proxy while the last one is still stopping its servers.
HANDOVER_SECONDS = 10.0

_AFRESH = "delete the file to begin a new conversation, and begin a new chat too"


class StateFile:
    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self._place = Place(path)
        self._writing = threading.Lock()

    @contextmanager
    def held(self) -> Iterator[None]:
        """Two proxies would each overwrite what the other had read."""
        real = self._path.resolve()
        if real.exists() and not real.is_file():
            raise InputError("the state must be an ordinary file", self._place)
        try:
            real.parent.mkdir(0o700, parents=True, exist_ok=True)
            real.touch(0o600)
            # The file itself is replaced by every write, and its lock would go with it.
            marker = real.with_name(f"{real.name}.lock").open("ab")
        except OSError as error:
            raise InputError(f"cannot write: {error.strerror}", self._place) from error
        with marker:
            self._lock(marker.fileno())
            yield

    def restore(self, guard: Guard, deployment: Deployment) -> Conversation | None:
        """None if no conversation has begun. Raises InputError."""
        if not (saved := self._path.read_bytes()):
            return None
        try:
            conversation = guard.restore(saved)
        except InputError as error:
            raise InputError(error.message, self._place, _AFRESH) from error
        if ledger_of(conversation).deployment != deployment:
            message = "it began with other trusted values, allowed tools, agent or attributes"
            raise InputError(message, self._place, f"give the same ones, or {_AFRESH}")
        return conversation

    def write(self, conversation: Conversation) -> None:
        """Raises InputError or OSError."""
        with self._writing:  # or an older text could land last
            self._path.touch(0o600)
            write_text(self._path, conversation.save())

    def _lock(self, descriptor: int) -> None:
        latest = time.monotonic() + HANDOVER_SECONDS
        while True:
            try:
                return lock(descriptor, wait=False)
            except BlockingIOError:
                if time.monotonic() > latest:
                    hint = "give each proxy that runs at the same time a file of its own"
                    raise InputError("another proxy is using it", self._place, hint) from None
                time.sleep(0.05)
