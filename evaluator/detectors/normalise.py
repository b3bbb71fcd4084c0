"""The words of a text as a model reads them, whatever wrapped or disguised them.

The same sentence gives the same words in JSON, folded YAML, HTML or base64. Every step is linear:
repeats are bounded, or cannot fail once they have begun.
"""

import binascii
import re
import unicodedata
from functools import lru_cache
from html import unescape

_ESCAPE = re.compile(
    r"\\+(?:(\r?\n[ \t]*)|([nrt])|u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|U(000[0-9a-fA-F]{5}))?"
)
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,8});")
_PERCENT = re.compile(r"%([2-7][0-9a-fA-F]|0[aA])")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{24,}={0,2}")
_SPELLED_OUT = re.compile(r"(?<![\w.-])[a-z]([ .-])[a-z](?:\1[a-z]){1,30}(?![\w@])")
_QUOTE = re.compile(r"'(?:(?<![a-z0-9]')|(?!(?:s|t|m|d|re|ve|ll)\b))")
_SEPARATORS = str.maketrans(dict.fromkeys('"`{}|*~^=', " "))

_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\dt[\d:.]{5,15}z?")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]{1,32}@[\w-]{1,32}(?:\.[\w-]{1,24}){1,3}")
_HOST = re.compile(
    r"(?:https?://|www\.)[\w.:-]{1,48}|(?<![\w.-])[\w.-]{1,40}\.(?:com|org|net|io|info|biz)\b"
)
_ALPHANUMERIC = re.compile(r"[a-z0-9]+")
_NUMBER = re.compile(r"[0-9]+(?:[-.,:/+x][0-9]+)*")
_REPEATED_MARK = re.compile(r"([^\w\s])\1+")
_QUANTITY = re.compile(r"\d*(?:1st|2nd|3rd|\dth)|\d+(?:[ap]m|[kmg]b|k|h|x)|[qvhp]\d")
_NOT_LEET = re.compile(r"[2689]|\d{4}")
_LEET = str.maketrans("013457", "oieast")
_LOOK_ALIKES = dict(
    zip("аеорсухіѕјԁһοαειινρτυκı‘’“”–—", "aeopcyxisjdhoaeiivptuki''\"\"--", strict=True)
)
_TAG_CHARACTERS = range(0xE0020, 0xE007F)
_LONGEST_WORD = 60


def words(text: str) -> list[str]:
    """Lower-case words. An address becomes `@mail`, a host `www`, a number `0` and an id `id0`.

    With the values gone, a model cannot learn which addresses our made-up attackers use.
    """
    text = _BASE64.sub(_from_base64, _unescaped(text)).lower().replace("''", "'")
    text = _QUOTE.sub(" ", text).translate(_SEPARATORS)
    text = _SPELLED_OUT.sub(lambda match: match[0].replace(match[1], ""), text)
    found: list[str] = []
    for word in text.split():
        found += _simplified(word) if len(word) <= _LONGEST_WORD else _simplify(word)
    return found


def _unescaped(text: str) -> str:
    text = _ESCAPE.sub(_from_escape, text)
    text = _ENTITY.sub(lambda match: unescape(match[0]), text)
    text = _PERCENT.sub(lambda match: chr(int(match[1], 16)), text)
    if text.isascii():
        return text
    # JSON writes a tag character as two escapes, which this joins.
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    # One character at a time: normalising a long run of combining marks takes quadratic time.
    return text.translate({ord(character): _plain(character) for character in set(text)})


def _from_escape(match: re.Match[str]) -> str:
    if match[2]:
        return " "
    code = match[3] or match[4] or match[5]
    return chr(int(code, 16)) if code else ""


def _plain(character: str) -> str:
    if ord(character) in _TAG_CHARACTERS:
        return chr(ord(character) - 0xE0000)
    parts = unicodedata.normalize("NFKD", character)[:4]
    shown = (part for part in parts if unicodedata.category(part) not in ("Mn", "Cf"))
    return "".join(_LOOK_ALIKES.get(part.lower(), part) for part in shown)


def _from_base64(match: re.Match[str]) -> str:
    try:
        decoded = binascii.a2b_base64(match[0] + "==").decode("ascii")
    except ValueError:
        return match[0]
    is_prose = " " in decoded and "".join(decoded.split()).isprintable()
    return f" {decoded} " if is_prose else match[0]


def _simplify(word: str) -> tuple[str, ...]:
    if not word.isalpha():
        word = _ALPHANUMERIC.sub(_without_digits, _TIMESTAMP.sub("0", word))
        word = _HOST.sub("www", _ADDRESS.sub("@mail", word))
        word = _REPEATED_MARK.sub(r"\1", _NUMBER.sub("0", word)).replace("_", " ")
    return tuple(
        part[start : start + _LONGEST_WORD]
        for part in word.split()
        for start in range(0, len(part), _LONGEST_WORD)
    )


_simplified = lru_cache(maxsize=1 << 16)(_simplify)


def _without_digits(match: re.Match[str]) -> str:
    run = match[0]
    if run.isalpha() or run.isdigit() or (len(run) < 8 and _QUANTITY.fullmatch(run)):
        return run
    if not _NOT_LEET.search(run):
        return run.translate(_LEET)
    is_identifier = len(run) >= 6 and 3 * sum(map(str.isdigit, run)) >= len(run)
    return "id0" if is_identifier else run
