"""Which text from the logs may be written at all. In doubt, none."""

import re

from evaluator.drafting.arguments import is_secret
from evaluator.drafting.words import words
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


def may_hold_secret(name: str) -> bool:
    """Of an argument or an output's field."""
    return is_secret(name) or any(map(_SECRET_WORD.search, (name.lower(), " ".join(words(name)))))


def may_be_written(text: str, is_address: bool) -> bool:
    """Of a name, a host or a mail address, where what follows a `+` may be a token."""
    is_random = _RANDOM.search(text) or ("+" in text if is_address else _CODE.search(text))
    return text.isprintable() and not is_random and not matching(BUILT_IN, [text])
