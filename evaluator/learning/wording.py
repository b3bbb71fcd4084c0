"""How a user put a request: the words of their messages, without the data in them."""

import re
from collections.abc import Iterable
from hashlib import blake2b
from typing import NamedTuple

from evaluator.learning.secrecy import SECRET_WORD

# Han, Katakana and Hangul. Hiragana is left out, as it mostly spells grammar.
_UNSPACED = "\u30a1-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7a3"
_LETTER = rf"[^\W\d_\u3040-\u309f{_UNSPACED}]"
_WORD = re.compile(rf"(?<![\w@./-])({_LETTER}{{2,20}})(?![\w@]|[./-]\w)|(?=([{_UNSPACED}]{{2}}))")
_AFTER_SECRET = re.compile(rf"(?:{SECRET_WORD.pattern}).{{0,60}}")
_SHORTEST, _STEM = 4, 5  # letters
_MOST_READ = 4000  # characters


class Wording(NamedTuple):
    prompt: str  # as rules see it
    words: frozenset[str]  # that may stand in a policy
    pattern: int  # the same for requests that differ only in their data


def digest(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=7).digest())


def wording_of(prompt: str, passed: str) -> Wording:
    """`passed` is all that the conversation's calls were given, in lower case. A word in that is
    data, such as a name or a password."""
    found = map("".join, _WORD.findall(_AFTER_SECRET.sub(" ", prompt[:_MOST_READ])))
    words = frozenset(word for word in found if word.isalpha() and word not in passed)
    return Wording(prompt, words, digest(" ".join(sorted(words))))


def candidates(words: Iterable[str]) -> set[str]:
    """The words that are long enough to tell something, and their stems."""
    long = {word for word in words if len(word) >= _SHORTEST or word[0] > "\u3000"}
    return long | {word[:_STEM] for word in long}
