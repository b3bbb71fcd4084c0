"""`--state FILE`: a SQLite store with one conversation. A saved one there is imported first."""

import os
import time
from contextlib import closing, suppress
from pathlib import Path

from evaluator.base.errors import InputError, Place
from evaluator.base.system import lock
from evaluator.store.base import CONVERSATION, TENANT, Address, Store
from evaluator.store.saved import Saved, Speaker, read_saved
from evaluator.store.sqlite import SqliteStore
from evaluator.store.urls import is_sqlite_file
from evaluator.trace.events import Start

AFRESH = "delete the file to begin a new conversation, and begin a new chat too"
# A proxy of an earlier release may still be stopping its servers, and writing the file.
HANDOVER_SECONDS = 10.0


def open_state(given: str) -> Store:
    """Raises InputError."""
    path, place = Path(given).resolve(), Place(given)
    if path.exists() and not path.is_file():
        raise InputError("the state must be an ordinary file", place)
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        # An import replaces the file itself, and its lock would go with it.
        with open(f"{path}.lock", "ab") as marker:
            _lock(marker.fileno())
            if not is_sqlite_file(path):
                _remove_journal(path)
                if saved := path.exists() and path.read_bytes():
                    _import(read_saved(saved), path)
            return SqliteStore(path)
    except BlockingIOError:
        raise InputError("another proxy is using it", place, "stop that one first") from None
    except OSError as error:
        raise InputError(f"cannot write: {error.strerror}", place) from error
    except InputError as error:
        raise InputError(error.message, place, AFRESH) from error


def _lock(descriptor: int) -> None:
    latest = time.monotonic() + HANDOVER_SECONDS
    while time.monotonic() < latest:
        with suppress(BlockingIOError):
            return lock(descriptor, wait=False)
        time.sleep(0.05)
    raise BlockingIOError


def _remove_journal(path: Path) -> None:
    """That of a store which was deleted or overwritten. SQLite would take it for the new one's."""
    for suffix in ("-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _import(saved: Saved, path: Path) -> None:
    """The store takes the file's place only when it is whole."""
    start = saved.events[0] if saved.events else None
    if not isinstance(start, Start) or saved.speaker != Speaker():
        raise InputError("this saved conversation is not a proxy's")
    draft = path.with_name(f".{path.name}.part")
    draft.unlink(missing_ok=True)
    _remove_journal(draft)
    try:
        with closing(SqliteStore(draft)) as store:
            stream = store.open(Address(TENANT, CONVERSATION, saved.id), start.key)
            store.add(stream, saved.events)
        # Closing moves the journal into the file, and says nothing if the disk is too full for it.
        if os.path.exists(f"{draft}-wal"):
            raise OSError(0, "the imported conversation could not be completed")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
        _remove_journal(draft)
