"""Which text from the logs may be written at all. In doubt, none."""

import re
from collections.abc import Iterable
from functools import lru_cache

from evaluator.drafting.arguments import is_secret
from evaluator.drafting.words import all_words, singular, words
from evaluator.tools.catalog import Tool
from evaluator.tools.paths import dotted_names
from evaluator.tools.patterns import BUILT_IN, matching

_SECRET_WORD = re.compile(
    r"pass(?:word|wort|phrase|code|wd)|secret|kennwort|geheim|contraseña|senha|mot.de.passe|пароль"
    r"|パスワード|暗証|合言葉|密码|密碼|口令|비밀번호|(?<![a-z])(?:pwd?|key|token|code|pin|otp)(?![a-z])"
)
# A long run of letters and digits, one that keeps changing between them, or one with no vowel.
_RANDOM = re.compile(
    r"[^\W_]{24}|(?=[^\W_]{0,11}\d)[^\W_]{12}|\d[a-z]{1,8}\d{1,8}[a-z]|[a-z]\d{1,8}[a-z]{1,8}\d"
    r"|\d{6}|[b-df-hj-np-tv-xz]{7}",
    re.I,
)
_CODE = re.compile(r"\d{4}")
_DOMAIN = re.compile(r"[^.]+\.((co|com|org|net|ac|edu|gov)\.[a-z]{2}|[^.]+)$")
_OBJECTS_OF_A_RECORD = 20


@lru_cache(maxsize=1000)
def may_hold_secret(name: str) -> bool:
    """Of an argument or an output's field."""
    return is_secret(name) or any(map(_SECRET_WORD.search, (name.lower(), " ".join(words(name)))))


def may_be_written(text: str, is_address: bool = False) -> bool:
    """Of a name, a host or a mail address, where what follows a `+` may be a token."""
    is_random = _RANDOM.search(text) or ("+" in text if is_address else _CODE.search(text))
    return text.isprintable() and not is_random and not matching(BUILT_IN, [text])


class Vocabulary:
    """The words that say nothing about a person: the built-in ones, and those of these names.

    The keys of an object and the labels of a host may be data, such as a patient's name.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._words = _word_set(" ".join([*all_words(), *names]))

    @classmethod
    def of(cls, tools: Iterable[Tool]) -> "Vocabulary":
        names = (
            (tool.name, *dotted_names(tool.input), *(tool.output_fields or ())) for tool in tools
        )
        return cls(name for own in names for name in own)

    def knows(self, name: str) -> bool:
        return _word_set(name) <= self._words and may_be_written(name)

    def knows_host(self, host: str) -> bool:
        """Only by its subdomain, since a domain's name is in a public register."""
        return self.knows(_DOMAIN.sub("", host))

    def is_field(self, key: str, count: int, objects: int) -> bool:
        """Whether a key that `count` of these objects have is a record's, and so no data."""
        is_usual = count >= max(_OBJECTS_OF_A_RECORD, objects / 2)
        return self.knows(key) or (is_usual and may_be_written(key))


def _word_set(name: str) -> set[str]:
    """In any script, where `words` finds only English ones. A lone letter, as in `x`, is none."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    found = re.findall(r"[^\W\d_]+", spaced)
    return {singular(word) for word in found if len(word) > 1 or not word.isascii()}
