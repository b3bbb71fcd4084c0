"""A lock that its holder gives up while a detector runs."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class OvertakenError(Exception):
    """Another thread came in meanwhile, so the work starts again, with the score at hand."""


class UnlockError(OvertakenError):
    """The work would take too long under the store's lock, so it starts again without that."""


class Latch:
    __slots__ = ("entries", "inner", "lock", "locks_store")

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.entries = 0
        self.inner: list[Latch] = []  # what its holder has taken since
        self.locks_store = False

    def run(self, work: Callable[..., T], *given: object) -> T:
        """`work` must be fit to start again at any point where it needs a score."""
        while True:
            with self.lock:
                self.entries += 1
                try:
                    return work(*given)
                except OvertakenError:
                    if self.locks_store:  # an outer `run` has to let go of the store first
                        raise

    def renew(self) -> bool:
        """For a forked child. True if a thread held it, which is now gone."""
        if self.lock.acquire(blocking=False):
            self.lock.release()
            return False
        self.lock, self.inner, self.locks_store = threading.RLock(), [], False
        return True

    def take(self, other: "Latch") -> None:
        other.lock.acquire()
        other.entries += 1
        self.inner.append(other)

    def release_inner(self) -> None:
        while self.inner:
            self.inner.pop().lock.release()

    @contextmanager
    def released(self) -> Iterator[None]:
        if self.locks_store:
            raise UnlockError
        inner, self.inner = self.inner, []
        held = [(latch, latch.entries) for latch in (self, *inner)]
        for latch, _ in reversed(held):
            latch.lock.release()
        try:
            yield
        finally:
            for latch, _ in held:
                latch.lock.acquire()
            self.inner = inner
        if any(latch.entries != entries for latch, entries in held):
            raise OvertakenError
