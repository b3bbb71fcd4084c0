"""Hide secrets in texts that go to a model's provider, and as little else as can be."""

import re
from collections.abc import Iterable, Iterator

from evaluator.tools.patterns import Patterns, secret_matches

MASK = "[secret]"
# A pattern needs only a part of a secret to find it. What parts a command or a URL is left.
_REST = re.compile(r"[\w+/=.~!#%*^-]*", re.ASCII)
_START = re.compile(r"[\w-]*", re.ASCII)
# Only lines that can be a key's, or a heading alone would hide whatever came after it.
_KEY = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-*"
    r"((?:(?:\s|\\[nr])*+(?:[A-Za-z0-9+/=]{16,}+|(?:Proc-Type|DEK-Info): [\w,-]++))*+"
    r"(?:(?:\s|\\[nr])*+[A-Za-z0-9+/=]++(?=(?:\s|\\[nr])*+(?:-----END|=|\Z)))*+)",
    re.ASCII,
)
_KEY_LINE = re.compile(r"(?:\\[nr])*+([A-Za-z0-9+/=]{16,})")
# A shorter one is masked only where a pattern finds it, since it may also be a common word.
_DISTINCT = 6


def secrets_in(patterns: Patterns, text: str) -> Iterator[str]:
    """Those that can be recognised elsewhere, without the words that announce them."""
    for start, end in _spans(patterns, text):
        if text.startswith("-----BEGIN", start):
            yield from _KEY_LINE.findall(text, start, end)
        elif len(secret := text[start:end].rstrip(".!")) >= _DISTINCT:
            yield secret


def masked(patterns: Patterns, text: str, known: Iterable[str] = ()) -> str:
    spans = [*_spans(patterns, text), *(span for each in known for span in _places(each, text))]
    parts, position = [], -1
    for start, end in sorted(spans):
        if start > position:
            parts += [text[max(position, 0) : start], MASK]
        position = max(position, end)
    return "".join([*parts, text[max(position, 0) :]])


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
        reached = end if key else _end(_REST, text, end)
        yield start, reached


def _end(pattern: re.Pattern[str], text: str, position: int) -> int:
    found = pattern.match(text, position)
    return found.end() if found else position
