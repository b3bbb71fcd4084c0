"""What a process keeps of a store, and may forget at any time."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from evaluator.base import limits
from evaluator.base.system import after_fork

V = TypeVar("V")


class LruCache(Generic[V]):
    """The values that were last used. A forked child starts with none."""

    def __init__(self) -> None:
        self._clear()
        after_fork(self, LruCache._clear)

    def _clear(self) -> None:
        self._lock = threading.Lock()
        self._values = OrderedDict[Hashable, V]()

    def get(self, key: Hashable, make: Callable[[], V]) -> V:
        with self._lock:
            if key not in self._values:
                self._values[key] = make()
            self._values.move_to_end(key)
            if len(self._values) > limits.CONVERSATIONS:
                self._values.popitem(last=False)
            return self._values[key]

    def find(self, key: Hashable) -> V | None:
        with self._lock:
            return self._values.get(key)

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._values.pop(key, None)
