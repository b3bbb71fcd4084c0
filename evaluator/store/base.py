"""What every back end provides."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from evaluator.base.errors import InputError
from evaluator.trace.events import Event, Ruling

if TYPE_CHECKING:
    from evaluator.trace.tally import Change

# A conversation's stream holds events, and a shared tracker's holds changes.
Record: TypeAlias = "Event | Change"

TENANT = "default"
CONVERSATION, TRACKER = "conversation", "tracker"
# It leads to conversations: the value of each of its notes is a list that begins with an id.
INDEX = "index"
# What a ruling can be found by, across conversations.
WAITING, DENIED = "waiting", "denied"
# How long one operation may wait for a lock or a connection.
WAIT_SECONDS = 10.0


class StoreError(InputError):
    """The store is down, full, locked for too long or damaged. It never holds a password."""


class DeletedError(StoreError):
    """A stream was deleted while this process was using it."""


class UnansweredError(StoreError):
    """An append was sent, and may have been stored. No earlier one at that position was."""


class Address(NamedTuple):
    tenant: str
    kind: str
    name: str


@dataclass(slots=True, eq=False)
class Stream:
    """One reader's place in one log."""

    address: Address
    key: str  # a name can be used again, for another log
    handle: Any  # the back end's own
    position: int = 0  # how many records lie behind
    checksum: int = 0  # of those


class Summary(NamedTuple):
    stream: Stream  # at its beginning
    records: int
    updated: float  # in seconds since 1970


class FlaggedRuling(NamedTuple):
    stream: Stream  # at its beginning
    position: int  # how many records come before it
    ruling: Ruling


Batch = tuple[Stream, Sequence[Record]]
Read = Callable[[Stream], list[Record]]


class Store(ABC):
    """Safe across threads and forks. Any method may raise StoreError."""

    name: str  # for messages
    is_durable = True
    failures = 0  # of this process's transactions
    files: Sequence[str] = ()  # where it keeps its data on this machine

    @abstractmethod
    def find(self, address: Address, key: str | None = None) -> Stream | None:
        """The stream with this key, or else the latest at this address."""

    @abstractmethod
    def open(self, address: Address, key: str | None = None) -> Stream:
        """As `find`, but a missing stream is made. Processes that race for it get the same."""

    @abstractmethod
    def read(self, stream: Stream) -> list[Record]:
        """The records after the stream's position, which moves to the end."""

    @abstractmethod
    def append(self, batches: Sequence[Batch]) -> bool:
        """All, if each stream still ends at its position, or else nothing, even if it is killed."""

    @abstractmethod
    def append_locked(
        self, streams: Sequence[Stream], build: Callable[[Read], Sequence[Batch]]
    ) -> bool:
        """As `append`, and no other writer can come first.

        Others wait while `build` runs, so it must be quick. It may use the store only through
        the `read` that it is given.
        """

    @abstractmethod
    def skip(self, stream: Stream, until: float | None = None) -> None:
        """Move to the end, or past all but the last of the records up to that time."""

    @abstractmethod
    def streams(self, tenant: str, kind: str | None = None) -> Iterator[Summary]:
        """Those that hold any record, oldest first."""

    @abstractmethod
    def delete(self, stream: Stream, records: int | None = None) -> bool:
        """With `records`, only if it has not grown beyond that many."""

    @abstractmethod
    def flagged(self, tenant: str, flag: str, after: float, limit: int) -> list[FlaggedRuling]:
        """Open questions that expire after that time, soonest first, or denials, latest first."""

    @abstractmethod
    def count_waiting(self, tenant: str, after: float) -> int:
        """How many open questions expire after that time."""

    @abstractmethod
    def find_question(self, tenant: str, id: str) -> Stream | None:
        """The conversation in which this question was asked, also if it is open no longer."""

    def close(self) -> None:  # noqa: B027 (a back end may hold nothing)
        """Let go of connections. The next use makes new ones."""

    def leave(self) -> None:
        """As `close`, for one of many short processes. Tidying up may be left to a later one."""
        self.close()

    def add(self, stream: Stream, records: Sequence[Record]) -> None:
        """Append records that do not depend on what the stream holds."""

        def build(read: Read) -> list[Batch]:
            read(stream)
            return [(stream, records)]

        self.skip(stream)
        self.append_locked([stream], build)


def new_key() -> str:
    return os.urandom(8).hex()


def to_bytes(text: str) -> bytes:
    """Any text, so that no two ids or tenants are taken for one."""
    return text.encode("utf-8", "surrogatepass")


def digest(*texts: str) -> bytes:
    return sha256(b"\xff".join(map(to_bytes, texts))).digest()  # UTF-8 never has that byte
