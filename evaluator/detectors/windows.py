"""Overlapping windows of tokens: cutting them, batching them, and scoring each only once."""

from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from typing import Protocol, runtime_checkable

Window = tuple[int, ...]

_CACHED_WINDOWS = 1_000_000


@runtime_checkable
class Windowed(Protocol):
    """A detector whose costly half, `classify`, can run elsewhere."""

    def windows(self, text: str) -> list[Window]: ...

    def classify(self, found: Sequence[Window], threads: int | None = None) -> list[float]: ...


@dataclass(slots=True)
class _Slot:
    score: float = 1.0


def cut(tokens: Sequence[int], size: int, stride: int) -> Iterator[Window]:
    """Windows that start `stride` apart, up to the first that reaches the end."""
    for start in range(0, len(tokens), stride):
        yield tuple(tokens[start : start + size])
        if start + size >= len(tokens):
            return


def batches(found: Iterable[Window], most_tokens: int) -> Iterator[list[Window]]:
    """Sorted by length, so that little of a batch is padding."""
    batch: list[Window] = []
    for window in sorted(found, key=len):
        if batch and (len(batch) + 1) * len(window) > most_tokens:
            yield batch
            batch = []
        batch.append(window)
    if batch:
        yield batch


def score_chunks(
    chunks: Iterable[Sequence[str]],
    windows: Callable[[str], list[Window]],
    classify_each: Callable[[Iterable[list[Window]]], Iterable[list[float]]],
) -> Iterator[list[float]]:
    """Each chunk's scores: for each text, that of its worst window.

    `classify_each` gets only windows that it has not had before, and may read ahead. Which windows
    go together is settled here, so the scores are the same however the work is spread.
    """
    waiting: deque[tuple[list[_Slot], list[list[_Slot]]]] = deque()

    def new_windows() -> Iterator[list[Window]]:
        slots: dict[bytes, _Slot] = {}
        for texts in chunks:
            if len(slots) > _CACHED_WINDOWS:
                slots.clear()
            new: dict[Window, _Slot] = {}
            by_text: list[list[_Slot]] = []
            for text in texts:
                by_text.append([])
                for window in windows(text):
                    key = blake2b(array("I", window), digest_size=16).digest()
                    if key not in slots:
                        slots[key] = new[window] = _Slot()
                    by_text[-1].append(slots[key])
            waiting.append((list(new.values()), by_text))
            yield list(new)

    for scores in classify_each(new_windows()):
        unfilled, by_text = waiting.popleft()
        for slot, score in zip(unfilled, scores, strict=True):
            slot.score = score
        yield [max((slot.score for slot in found), default=0.0) for found in by_text]
