"""Where a proxy's conversation is kept, how it is found again, and when it is forgotten."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from evaluator.base.errors import InputError, Place
from evaluator.base.system import user_folder
from evaluator.base.text import counted, printable, sha256
from evaluator.base.times import time_text
from evaluator.guard.guard import Guard
from evaluator.guard.handle import ConversationHandle, settings_of
from evaluator.proxy.config import Options
from evaluator.proxy.identity import name_by_servers, names_by_file
from evaluator.proxy.statefile import AFRESH, open_state
from evaluator.store import upkeep
from evaluator.store.base import CONVERSATION, INDEX, Address, Store, StoreError, Stream
from evaluator.store.sqlite import SqliteStore
from evaluator.store.urls import open_store
from evaluator.trace.events import Loss, Note

IDLE_SECONDS = 30 * 86_400.0

_IDLE = "proxy idle seconds"  # a conversation's note, by which any proxy can tell when it expires
_ENDED = "another proxy has ended this conversation, so restart this one"


class History:
    """Any method may raise InputError."""

    def __init__(self, options: Options, tell: Callable[[str], None]) -> None:
        self._options = options
        self._tell = tell
        self._is_prepared = False

    @cached_property
    def store(self) -> Store:
        if self._options.state:
            return open_state(self._options.state)
        if self._options.store is not None:
            return open_store(self._options.store)
        hint = "give the proxy a place for its conversation with --store"
        # Apart, since shared trackers go by their names alone.
        name = "proxy-shadow.db" if self._options.is_shadow else "proxy.db"
        try:
            return SqliteStore(user_folder("state") / name)
        except RuntimeError as error:
            raise InputError("this user has no home folder", hint=hint) from error
        except StoreError as error:
            raise InputError(error.message, error.place, error.hint or hint) from error

    def prepare(self, guard: Guard) -> None:
        """Forget what is due, and say what happens. It adds nothing to the conversation."""
        if not self._is_prepared:
            news = self._forget() if self._options.forget else self._resume(guard)
            self._tell(printable(f"the conversation `{self._name}` in {self.store.name} {news}"))
            if self._options.store is None and self._options.state is None:
                self._remove_expired(self._idle_seconds(guard))
            self._is_prepared = True

    def open(self, guard: Guard) -> ConversationHandle:
        deployment = self._options.deployment
        handle = ConversationHandle.find(guard, self._name)
        handle = handle or ConversationHandle.open(guard, self._name, deployment)
        handle.pin(deployment)
        handle.note(lambda: {_IDLE: self._idle_seconds(guard)})
        for index in self._indexes:  # each time, so that the entry is never older than our start
            self.store.add(self.store.open(index), [Note(CONVERSATION, [self._name], time.time())])
        return handle

    @cached_property
    def _indexes(self) -> list[Address]:
        names = () if self._options.is_named else names_by_file(self._options)
        return [Address(self._options.tenant, INDEX, f"proxy:{name}") for name in names]

    @cached_property
    def _name(self) -> str:
        if self._options.state:
            held = self.store.streams(self._options.tenant, CONVERSATION)
            return next((each.stream.address.name for each in held), "proxy")
        for entry in filter(None, map(self.store.find, self._indexes)):
            if known := self._noted(entry, CONVERSATION):
                return str(known[0])
        return self._options.conversation or name_by_servers(self._options)

    def _idle_seconds(self, guard: Guard) -> float | None:
        """None for ever. Never so short that a tracker's window would end early."""
        wanted = self._options.idle_seconds or (None if self._options.is_named else IDLE_SECONDS)
        trackers = (t for defense in settings_of(guard).defenses for t in defense.trackers)
        return wanted and max([wanted, *((t.milliseconds or 0) / 1000 for t in trackers)])

    def _latest(self) -> Stream | None:
        return self.store.find(Address(self._options.tenant, CONVERSATION, self._name))

    def _forget(self) -> str:
        if stream := self._latest():
            self._end(stream)
        return "begins anew, as --forget asks"

    def _resume(self, guard: Guard) -> str:
        stream, handle = self._latest(), ConversationHandle.find(guard, self._name)
        if not (stream and handle):
            return "is new"
        events, idle = handle.events, self._idle_seconds(guard)
        last = max(event.time or 0 for event in events) or time.time()
        if idle and time.time() - last > idle and self._end(stream, len(events)):
            return f"begins anew, since it has been idle since {time_text(last)}"
        if self._options.state and handle.deployment != self._options.deployment:
            message = "it began with other trusted values, allowed tools, agent or attributes"
            hint = f"give the same ones, or {AFRESH}"
            raise InputError(message, Place(self._options.state), hint)
        return f"goes on from {time_text(last)}: --forget would begin a new one"

    def _end(self, stream: Stream, records: int | None = None) -> bool:
        """Unless it has grown beyond `records`. A proxy that still holds it denies every call."""
        if self._options.store is None or self._options.state:
            return self.store.delete(stream, records) or records is None
        # Nothing is deleted from the user's own store.
        self.store.skip(stream)
        if records not in (None, stream.position):
            return False
        if stream.position:
            self.store.open(stream.address, sha256(stream.key)[:16])  # the same for all who race
            self.store.add(stream, [Loss(_ENDED, time.time())])
        return True

    def _remove_expired(self, own_seconds: float | None) -> None:
        """Each by the idle time that its own proxy chose."""
        soonest, removed = min(own_seconds or IDLE_SECONDS, IDLE_SECONDS), 0
        held = self.store.streams(self._options.tenant, CONVERSATION)
        for stream, records, updated in upkeep.idle(held, soonest):
            with suppress(StoreError):  # its own proxy will report that
                idle = self._noted(stream, _IDLE) if stream.address.name != self._name else None
                if isinstance(idle, float) and time.time() - updated > idle:
                    removed += self.store.delete(stream, records)
        upkeep.delete_stale_indexes(self.store, self._options.tenant, IDLE_SECONDS)
        if removed:
            self._tell(f"removed {counted(removed, 'other conversation')}, idle for too long")

    def _noted(self, stream: Stream, key: str) -> Any:
        notes = (each for each in reversed(self.store.read(stream)) if isinstance(each, Note))
        return next((note.value for note in notes if note.key == key), None)
