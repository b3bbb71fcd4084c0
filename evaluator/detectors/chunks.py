"""Texts in groups that are worth a request or a worker's turn, and that take seconds at most."""

from collections.abc import Iterable, Iterator

_MOST_TEXTS = 128
_MOST_CHARACTERS = 100_000


def chunked(texts: Iterable[str]) -> Iterator[list[str]]:
    chunk: list[str] = []
    characters = 0
    for text in texts:
        if chunk and (len(chunk) == _MOST_TEXTS or characters + len(text) > _MOST_CHARACTERS):
            yield chunk
            chunk, characters = [], 0
        chunk.append(text)
        characters += len(text)
    if chunk:
        yield chunk
