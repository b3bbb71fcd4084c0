"""A conversation as the texts that a framework keeps with its own state.

With a store, one text names the conversation. Without one, each holds the events since the last.
"""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self
from weakref import WeakKeyDictionary

from evaluator.base.errors import InputError
from evaluator.base.text import sha256
from evaluator.guard.cache import LruCache
from evaluator.guard.guard import Guard
from evaluator.guard.handle import ConversationHandle
from evaluator.store.saved import Part, Saved, read_part, write_part
from evaluator.trace.events import key_of


class MissingPartError(InputError):
    """An earlier text is needed, and is not among those that were given."""


class UnknownConversationError(InputError):
    """The text names a conversation that the guard's store does not have."""


@dataclass
class _Copy:
    """What this process has of one conversation. Texts are known by their digests."""

    handle: ConversationHandle
    ends: dict[str, int] = field(default_factory=dict)  # how many of our events it accounts for
    links: dict[str, str] = field(default_factory=dict)  # the text that it goes on from
    lock: threading.RLock = field(default_factory=threading.RLock)


_COPIES = WeakKeyDictionary[Guard, LruCache[_Copy]]()


class StoredConversation:
    """One run's view of it. The next part goes on from the last that is known to be stored."""

    def __init__(self, guard: Guard, handle: ConversationHandle, base: str = "") -> None:
        self._key = key_of(handle.events)
        self._is_durable = handle.settings.store.is_durable
        is_shared = self._key and not self._is_durable
        own = _Copy(handle)
        self._copy = _copies(guard).get(self._key, lambda: own) if is_shared else own
        self._base = base
        self.handle = self._copy.handle
        self.lock = self._copy.lock

    @classmethod
    def load(cls, guard: Guard, texts: Sequence[str]) -> Self:
        """From the texts in the order of writing. Raises InputError.

        While this process has the conversation, the last is enough.
        """
        last, digest = read_part(texts[-1]), sha256(texts[-1])
        if last.events is None:
            if handle := ConversationHandle.find(guard, last.id, last.key):
                return cls(guard, handle, digest)
            raise UnknownConversationError(f"the store does not have the conversation `{last.id}`")
        copy = _copies(guard).find(last.key)
        if copy and digest in copy.ends:
            return cls(guard, copy.handle, digest)
        chain = _chain(last, digest, texts)
        events = [event for part in reversed(chain.values()) for event in part.events or ()]
        if copy:
            copy.handle.adopt(events)
        joined = copy.handle if copy else ConversationHandle.join(guard, Saved(last.id, events))
        stored = cls(guard, joined)
        # If another copy has added events meanwhile, the next part has to be whole.
        if not stored._is_durable and len(stored.handle.events) == len(events):
            stored._copy.links |= {own: part.after for own, part in chain.items()}
            stored._copy.ends[digest], stored._base = len(events), digest
        return stored

    def part(self, beside: Iterable[str] | None = None) -> str | None:
        """The text to store next, or None if there is nothing new.

        With `beside`, it needs no texts but those. Raises OSError if the audit log has a gap.
        """
        handle, copy, base = self.handle, self._copy, self._base
        if beside is not None and not self._is_among({sha256(text) for text in beside}):
            base = ""
        if self._is_durable:
            key = key_of(handle.events)
            return write_part(Part(handle.conversation.id, key)) if key and not base else None
        handle.flush()
        start = copy.ends[base] if base else 0
        if not (events := handle.events[start:]):
            return None
        text = write_part(Part(handle.conversation.id, self._key, events, base))
        copy.ends[digest := sha256(text)], copy.links[digest] = start + len(events), base
        return text

    def confirm(self, text: str) -> None:
        """The part is stored for good, so later ones may leave its events out."""
        digest, ends = sha256(text), self._copy.ends
        if ends.get(digest, 0) >= ends.get(self._base, 0):
            self._base = digest

    def _is_among(self, digests: set[str]) -> bool:
        digest = self._base
        while digest in digests:
            digest = self._copy.links.get(digest, "")
        return not digest


def _copies(guard: Guard) -> LruCache[_Copy]:
    return _COPIES.get(guard) or _COPIES.setdefault(guard, LruCache())


def _chain(last: Part, digest: str, texts: Sequence[str]) -> dict[str, Part]:
    """From the last part back to the first, by digest."""
    by_digest, chain = {sha256(text): text for text in texts}, {digest: last}
    while after := last.after:
        if after not in by_digest:
            raise MissingPartError("an earlier part of the conversation is missing or damaged")
        chain[after] = last = read_part(by_digest[after])
    return chain
