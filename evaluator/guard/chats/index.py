"""From what a framework or a provider calls a chat to the guard's conversation."""

import json
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from evaluator.base.text import sha256
from evaluator.guard.handle import ConversationHandle
from evaluator.guard.settings import Settings
from evaluator.store.base import INDEX, Address, StoreError
from evaluator.trace.events import Note, key_of


class Entry(NamedTuple):
    id: str
    key: str
    position: int  # how many events the conversation had


class ConversationIndex:
    def __init__(self, settings: Settings) -> None:
        self._store, self._tenant = settings.store, settings.tenant

    def find(self, name: str) -> list[Entry]:
        """One for each conversation that has had the name, the latest last. Raises StoreError."""
        stream = self._store.find(self._address(name))
        found: dict[str, Entry] = {}
        for note in self._store.read(stream) if stream else ():
            if isinstance(note, Note):
                found.pop(note.key, None)
                found[note.key] = Entry(note.value[0], note.key, note.value[1])
        return list(found.values())

    def add(self, names: Iterable[str], handle: ConversationHandle) -> None:
        """If the store fails, a later run meets a history that it does not know."""
        with suppress(StoreError):
            self.put(names, handle)

    def put(self, names: Iterable[str], handle: ConversationHandle) -> None:
        """As `add`, but raises StoreError."""
        if key := key_of(handle.events):
            note = Note(key, [handle.conversation.id, len(handle.events)], time.time())
            for name in names:
                self._store.add(self._store.open(self._address(name)), [note])

    def _address(self, name: str) -> Address:
        return Address(self._tenant, INDEX, name)


def name_of(kind: str, *parts: object) -> str:
    return f"{kind}:{sha256(json.dumps(parts, default=str))[:32]}"
