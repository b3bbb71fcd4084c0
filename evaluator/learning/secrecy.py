"""Which text from the logs may stand in a policy. In doubt, none."""

import re

from evaluator.drafting.arguments import is_secret
from evaluator.drafting.words import words
from evaluator.tools.patterns import BUILT_IN, matching

SECRET_WORD = re.compile(
    r"pass(?:word|wort|phrase|code|wd)|secret|kennwort|geheim|contraseña|senha|mot.de.passe|пароль"
    r"|パスワード|暗証|合言葉|密码|密碼|口令|비밀번호|(?<![a-z])(?:pwd?|key|token|code|pin|otp)(?![a-z])"
)
_RANDOM = re.compile(r"(?=[^\W_]*\d)[^\W_]{12}|\d{4}|[^\W_]{24}")


def may_hold_secret(name: str) -> bool:
    """Of an argument or an output's field."""
    return is_secret(name) or any(map(SECRET_WORD.search, (name.lower(), " ".join(words(name)))))


def may_be_written(text: str, is_address: bool) -> bool:
    is_plain = text.isprintable() and (is_address or not _RANDOM.search(text))
    return is_plain and not matching(BUILT_IN, [text])
