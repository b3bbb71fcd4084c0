"""Keys and card numbers stay out of the page, which is made to be passed on."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from evaluator.tools.patterns import secret_spans

MASK = "[masked]"
_PIECE = 8
# A pattern needs only the start of a secret to find it.
_REST = re.compile(r"""[^\s"'`&,;@<>)\]}\\]*""")
_KEY_HEADING = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-*")


class Masker:
    """Explanations quote values cut short or in lower case, in which no pattern finds a secret.

    So each piece of a secret in `originals` is masked too, wherever it stands.
    """

    def __init__(self, originals: Iterable[str] = ()) -> None:
        secrets = {_folded(text[start:end]) for text in originals for start, end in _spans(text)}
        self._pieces = {
            secret[start : start + _PIECE]
            for secret in secrets
            for start in range(len(secret) - _PIECE + 1)
        }

    def __call__(self, text: str) -> str:
        parts, position = [], -1
        for start, end in sorted([*_spans(text), *self._quoted(text)]):
            if start > position:
                parts += [text[max(position, 0) : start], MASK]
            position = max(position, end)
        return "".join([*parts, text[max(position, 0) :]])

    def _quoted(self, text: str) -> Iterator[tuple[int, int]]:
        folded = _folded(text) if self._pieces else ""
        for start in range(len(folded) - _PIECE + 1):
            if folded[start : start + _PIECE] in self._pieces:
                yield start, start + _PIECE


@lru_cache(maxsize=1024)  # attacks on one task share most of their texts
def _spans(text: str) -> tuple[tuple[int, int], ...]:
    return tuple(_whole_secrets(text))


def _whole_secrets(text: str) -> Iterator[tuple[int, int]]:
    reached = 0
    for start, end in secret_spans(text):
        if heading := _KEY_HEADING.match(text, start):
            if start >= reached:
                closing = text.find("-----END", heading.end())
                yield heading.end(), (reached := len(text) if closing < 0 else closing)
        else:
            rest = _REST.match(text, end, end + 4096)
            yield start, rest.end() if rest else end


def _folded(text: str) -> str:
    """In lower case, with one character for each."""
    return text.replace("İ", "i").lower()
