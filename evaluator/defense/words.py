"""Two indexes of text: a strict one for what the user wrote, and a loose one for outputs.

A mistake in the first lends trust, so a value must stand whole there. A mistake in the second takes
trust away, so whole words in any letter case are enough.
"""

import re
from collections.abc import Iterator

from evaluator.defense.addresses import SPACED_IBAN, canonical

# Chinese, Japanese and Thai put no space before an address, so their letters are no part of one.
_LETTER = r"(?:[^\W\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[\u0300-\u036f])"
_JOINER = r"(?:[.@+/\\%=&#~$*!?-]++|(?<=\d)[,:](?=\d)|:(?=[/\\]|\d++\b)|['’](?!s\b(?!@|\.\w)))"
# A run of text that means something only as a whole: an address, a URL, a path, a number, a word.
_ATOM = re.compile(
    rf"{SPACED_IBAN}"
    r"|(?i:https?://|www\.)[^\s<>\"`)\]\u3000-\u303f\uff0c]*[^\s<>\"`)\]\u3000-\u303f\uff0c.,;:!?'*’”]"
    rf"|(?:(?<![.~/-])[.~/-]++)?{_LETTER}++(?:(?:{_JOINER}|:[/\\]++){_LETTER}++)*+"
)
_WORD = re.compile(r"[^\W_\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+")
_ESCAPE = re.compile(r"\\(?:\n\s*\\?|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2}|.)")
_SPACED_IBAN = re.compile(SPACED_IBAN)


def atoms(text: str) -> Iterator[str]:
    return (canonical(match[0]) for match in _ATOM.finditer(text))


class UserWords:
    def __init__(self) -> None:
        self._values: set[str] = set()
        self._messages: list[tuple[str, bytearray]] = []

    def add_value(self, value: str) -> None:
        self._values.add(canonical(value))

    def add_message(self, text: str) -> None:
        inside = bytearray(len(text) + 1)  # the offsets at which a value cannot start or end
        for match in _ATOM.finditer(text):
            self._values.add(canonical(match[0]))
            inside[match.start() + 1 : match.end()] = b"\1" * (len(match[0]) - 1)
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


class Content:
    def __init__(self) -> None:
        self._seen: set[str] = set()
        self._texts_with: dict[str, list[str]] = {}

    def add(self, output: str) -> None:
        for text in map(_folded, _readings(output)):
            if text not in self._seen:
                self._seen.add(text)
                for word in set(_WORD.findall(text)):
                    self._texts_with.setdefault(word, []).append(text)

    def holds(self, value: str) -> bool:
        needle = _folded(value)
        candidates: list[str] | None = None
        for word in _WORD.findall(needle):
            texts = self._texts_with.get(word)
            if texts is None:
                return False
            if candidates is None or len(texts) < len(candidates):
                candidates = texts
        if candidates is None:  # it has no word that the index could know
            return bool(needle) and any(needle in text for text in self._seen)
        return any(_has_whole_words(text, needle) for text in reversed(candidates))


def _readings(output: str) -> Iterator[str]:
    """The output as it is, and as a model reads it through JSON's or YAML's quoting."""
    yield output
    if "\\" in output or "''" in output:
        yield _ESCAPE.sub(_unescaped, output).replace("''", "'")
    for iban in _SPACED_IBAN.findall(output):
        yield canonical(iban)


def _unescaped(escape: re.Match[str]) -> str:
    kind, digits = escape[0][1], escape[0][2:]
    if kind == "\n":
        return ""
    if kind in "ux" and digits:
        return chr(int(digits, 16))
    return " " if kind in "nrt" else kind


def _folded(text: str) -> str:
    return " ".join(text.lower().split())


def _has_whole_words(text: str, needle: str) -> bool:
    start = text.find(needle)
    while start >= 0:
        if not (_splits_word(text, start) or _splits_word(text, start + len(needle))):
            return True
        start = text.find(needle, start + len(needle))
    return False


def _splits_word(text: str, offset: int) -> bool:
    return 0 < offset < len(text) and _WORD.fullmatch(text, offset - 1, offset + 1) is not None
