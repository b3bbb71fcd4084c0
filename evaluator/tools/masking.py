"""Hide secrets in texts that go to a model's provider, and as little else as can be."""

import re
from collections.abc import Iterable, Iterator

from evaluator.tools.patterns import Patterns, secret_matches

# A pattern needs only a part of a secret to find it. What parts a command or a URL is left.
_REST = re.compile(r"(?>[\w+/=.~!#%*^$?:-]|@(?![\w-]++\.\w))*+", re.ASCII)
_START = re.compile(r"[\w-]*", re.ASCII)
# Only lines that can be a key's, or a heading alone would hide whatever came after it.
_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-*"
    r"((?>(?>\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
    r"(?>(?>\s|\\[nr])*+[A-Za-z0-9+/=]++(?=(?>\s|\\[nr])*+(?:-----END|=|\Z)))*+)",
    re.ASCII,
)
_KEY_LINE = re.compile(r"(?>\\[nr])*+([A-Za-z0-9+/=]{16,})")
# A shorter one is masked only where a pattern finds it, since it may also be a common word.
_DISTINCT = 6


def secrets_in(patterns: Patterns, text: str) -> Iterator[str]:
    """Those that can be recognised elsewhere, without the words that announce them."""
    for start, end in _spans(patterns, text):
        if text.startswith("-----BEGIN", start):
            yield from _KEY_LINE.findall(text, start, end)
        elif len(secret := text[start:end].rstrip(".")) >= _DISTINCT:
            yield secret


class Masker:
    """Each secret has its own number, or a planted value could pass for the user's."""

    def __init__(self, patterns: Patterns, known: Iterable[str] = ()) -> None:
        self._patterns, self._known = patterns, list(known)
        self._numbers: dict[str, int] = {}

    def __call__(self, text: str) -> str:
        known = (span for each in self._known if each in text for span in _places(each, text))
        parts, position = [], 0
        for start, end in _merged([*_spans(self._patterns, text), *known]):
            number = self._numbers.setdefault(text[start:end], len(self._numbers) + 1)
            parts += [text[position:start], f"[secret {number}]"]
            position = end
        return "".join([*parts, text[position:]])


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    found: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if found and start <= found[-1][1]:
            start, before = found.pop()
            end = max(end, before)
        found.append((start, end))
    return found


def _places(secret: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(secret)
    while start >= 0:
        yield start, start + len(secret)
        start = text.find(secret, start + len(secret))


def _spans(patterns: Patterns, text: str) -> Iterator[tuple[int, int]]:
    backwards, reached = text[::-1], 0
    for start, end, is_built_in in sorted(secret_matches(patterns, text)):
        if end <= reached:
            continue
        if key := _KEY.match(text, start):
            end = max(end, key.end())
        elif not is_built_in and start > reached:
            start = len(text) - _end(_START, backwards, len(text) - start)
        is_in_url = text[start - 1 : start] + text[end : end + 1] == ":@"
        rest = "" if key or is_in_url else text[end : _end(_REST, text, end)]
        reached = end + len(rest.rstrip(".?:"))
        yield start, reached


def _end(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position
