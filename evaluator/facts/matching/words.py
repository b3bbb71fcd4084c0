"""Words, and the index of what the user wrote.

A mistake here lends trust, so a value must stand whole.
"""

from collections.abc import Iterator
from itertools import filterfalse
from typing import Any

from evaluator.base.memo import memoized
from evaluator.facts.matching.addresses import canonical, is_url
from evaluator.facts.matching.characters import (
    HANGUL,
    IDEOGRAPH,
    KATAKANA,
    LATIN,
    MARK,
    SPACED,
    UNSPACED,
    compiled,
    plain_shape,
    shape,
)
from evaluator.facts.matching.wholes import JOINED, wholes

_ONLY_WORDS = bytes(c if chr(c).isascii() and chr(c).isalnum() else ord(" ") for c in range(256))
_ALONE = f"[{HANGUL}{KATAKANA}{IDEOGRAPH}{UNSPACED}]"
_WORD = f"[A-Za-z0-9{LATIN}]++|{SPACED}[{SPACED}{MARK}]*+|{_ALONE}"
_PAIR = f"[A-Za-z0-9{LATIN}]{{2}}|[{SPACED}{MARK}]{SPACED}|.{MARK}"
# What follows `name=` is a value too, and so is an address before a suffix, as Turkish, Hungarian
# and Bengali write it: no ending of a host holds `'` or a single `-`.
_VALUE_INSIDE = r"(?:[\w-]++=|mailto:)?([^@]++@(?>[\w-]++\.)++\w++(?=['’?]|-[^-.]++$)|.+)"
# As an editor points at a file: `@src/a.py`, `src/a.py:12`.
_FILE_INSIDE = r"@?([^@:]+\.[A-Za-z]\w*+)(?::[0-9]++){0,2}"
# `101 102` may be two numbers. A group that starts with 0, or a typesetter's space, shows one.
_THOUSANDS = r"(?=.*(?: 0|[^\S ]))[1-9][0-9]{0,2}(?>[^\S\0-\x1f][0-9]{3})++"


def words(text: str) -> list[str]:
    """For outputs, in which each letter of Chinese, Japanese, Korean or Thai may start a word."""
    if text.isascii():
        return text.encode().translate(_ONLY_WORDS).decode().split()
    return [word for word, _ in word_offsets(text)]


def distinct_words(text: str) -> set[str]:
    """As `words`. Most of a text is often ASCII, and no word spans a space."""
    if text.isascii():
        return set(words(text))
    runs = set(text.split())
    others = set(filterfalse(str.isascii, runs))
    return {*words(" ".join(runs - others)), *words(" ".join(others))}


def word_offsets(text: str) -> Iterator[tuple[str, int]]:
    for word in compiled(_WORD).finditer(text if text.isascii() else plain_shape(text)):
        yield text[word.start() : word.end()], word.start()


def splits_word(text: str, offset: int) -> bool:
    if not 0 < offset < len(text):
        return False
    pair = text[offset - 1 : offset + 1]
    return pair.isalnum() if pair.isascii() else bool(compiled(_PAIR).match(plain_shape(pair)))


def atoms(text: str) -> Iterator[str]:
    """Every value that a tool could pick out of the text."""
    for start, end in wholes(text):
        yield from _readings(text, start, end)
    kinds = shape(text)
    for reading in dict.fromkeys([kinds, kinds.replace(SPACED, " ")]):
        yield from (
            canonical(text[m.start() : m.end()]) for m in compiled(JOINED).finditer(reading)
        )


def _readings(text: str, start: int, end: int) -> Iterator[str]:
    whole = text[start:end]
    yield canonical(whole)
    if text.startswith("/", end):
        yield canonical(whole + "/")
    if whole[:1].isdigit() and not whole.isalnum() and compiled(_THOUSANDS).fullmatch(whole):
        yield "".join(whole.split())
    if whole.startswith("\N{MINUS SIGN}"):
        yield f"-{whole[1:]}"
    if "&amp;" in whole:
        yield canonical(whole.replace("&amp;", "&"))
    if ("=" in whole or "@" in whole) and (inside := compiled(_VALUE_INSIDE).match(whole)):
        yield canonical(inside[1])
    file = compiled(_FILE_INSIDE).fullmatch(whole) if whole[:1] == "@" or ":" in whole else None
    if file and not is_url(file[1]):
        yield file[1]


@memoized
def _values_in(text: str) -> tuple[set[str], bytearray]:
    """And the offsets at which a value cannot start or end."""
    values, inside = set[str](), bytearray(len(text) + 1)
    for start, end in wholes(text):
        if end > start:
            if (whole := text[start:end]).isalpha() and not text.startswith("/", end):
                values.add(whole)  # as most words, it has one reading
            elif any(map(str.isalnum, whole)):
                values.update(_readings(text, start, end))
            inside[start + 1 : end] = b"\1" * (end - start - 1)
    return values, inside


class UserWords:
    def __init__(self, known: dict[object, Any] | None = None) -> None:
        """Those that share `known` read each message only once."""
        self._known = {} if known is None else known
        self._values: set[str] = set()
        self._messages: list[tuple[str, bytearray]] = []

    def add_value(self, value: str) -> None:
        self._values.add(canonical(value))

    def add_message(self, text: str) -> None:
        if (key := (UserWords, text)) not in self._known:
            self._known[key] = _values_in(text)
        values, inside = self._known[key]
        self._values |= values
        self._messages.append((text, inside))

    def holds(self, value: str, key: str) -> bool:
        """`key` is the value's canonical form."""
        if key in self._values:
            return True
        for text, inside in self._messages:
            start = text.find(value)
            if start >= 0 and not any(character.isalnum() for character in value):
                return value in text.split()  # a full stop does not name the folder `.`
            while start >= 0:
                if not (inside[start] or inside[start + len(value)]):
                    return True
                start = text.find(value, start + len(value))
        return False
