"""The spaces, signs and changes of script that stand inside a value, and so do not end it."""

import re

from evaluator.facts.matching.addresses import SPACED_IBAN, is_url
from evaluator.facts.matching.characters import (
    APOSTROPHE,
    CLOSING,
    HANGUL,
    IDEOGRAPH,
    KATAKANA,
    LATIN,
    LATINS,
    LETTERS,
    MARK,
    OPENING,
    OTHERS,
    PAUSE,
    QUOTE,
    SPACED,
    UNSPACED,
    compiled,
    shape,
)
from evaluator.facts.matching.particles import JAPANESE_PARTICLES, is_prefix, is_suffix, stem

SIGNS = r".@+/\\%=&#~$*!?^"
BRACKETS = (
    rf"\([{LETTERS},+-]*+\)|\[\[?[{LETTERS}.,!^-]*+\]\]?(?!\([^)./]{{0,99}}+[./])"
    rf"|\{{[{LETTERS}.,/*-]*+\}}|{OPENING}[{LETTERS}-]*+{CLOSING}"
)
_ROOT = r"(?:[~.]{0,2}[/\\]|[A-Za-z]:[/\\])"
# Markdown's emphasis and HTML's escapes, which would otherwise pass for part of a value.
_MARKUP = (
    rf"(?<![{LATINS}{SIGNS}])(?!__\w+__)(\*{{1,3}}+|_{{1,2}}+|~~|~(?=[^\s/\\~]{{1,250}}+~))"
    r"(?!\s|\.[^./])[^\n]{1,250}?"
    rf"(?<![\s/.*])(\1)(?![*/(]|\.?[{LATINS}])|&(?:lt|gt|quot|nbsp|#39);"
)
_UNQUOTED = rf"[^\s\"'`{QUOTE}{CLOSING}]"
# A path goes on after a space if it stands in quotes, or as in `C:\Program Files\App`.
_PATH_WITH_SPACES = (
    rf"(?<=[\"'`{QUOTE}{OPENING}]){_ROOT}(?>(?!(?<=\w)\.\w++ ){_UNQUOTED})*+"
    rf"(?: {_UNQUOTED}++){{1,9}}(?=[\"'`{QUOTE}{CLOSING}])"
    rf"|(?<=[/\\])[{LETTERS}-]++(?: [A-Z(][{LETTERS}()-]*+){{1,3}}(?=[/\\])"
)
# So does the name of a copy, `report (1).pdf`, and one such as `/docs/一、概述/a.txt`.
_INSIDE_NAME = (
    rf"(?<=[{LETTERS}]) (?=\([{LETTERS}]{{1,20}}+\)\.[A-Za-z])"
    rf"|[/\\][{LETTERS}]{{1,20}}+(?<=[{OTHERS}]){PAUSE}(?=[{OTHERS}]{{1,3}}+(?:[/\\]|\.[A-Za-z]))"
    rf"|[/\\]{PAUSE}(?=[/\\])"
)
# A shell reads `~/"old files"` and `"$HOME"/old` as one path.
_QUOTED_PART = (
    rf"(?<=/)[\"'`<(\[{OPENING}][{LETTERS}$][^\n\"'`>)\]{CLOSING}]{{0,99}}+[\"'`>)\]{CLOSING}]"
    rf"|(?<=[{LATINS}])[\"'](?=/[{LETTERS}*])|(?<=/){QUOTE}[{LETTERS}]++{QUOTE}(?=/)"
)
# Thousands, a telephone number and a card's number.
_SPACED_NUMBER = (
    rf"(?<![{LATINS}])(?:(?<![0-9][.,:/+-])(?:[0-9]{{1,3}}+(?> [0-9]{{3}}(?![0-9]))++"
    r"|[0-9]{4}(?> [0-9]{4}(?![0-9])){2,}+)|\+[0-9]++(?> \(?[0-9]++\)?(?![.,:/][0-9]))++)"
)
_KOREAN_POWERS_OF_TEN = "십백천만억조"

# The name of a file can hold any of these. Elsewhere they part two values.
_OPENERS, _CLOSERS, _QUOTES = f"([{{<{OPENING}", f")]}}>{CLOSING}", f"\"'`{QUOTE}{APOSTROPHE}"
_ODD = re.escape(f";|{_OPENERS}{_CLOSERS}{_QUOTES}")
_ODD_SIGNS = rf"(?P<known>{BRACKETS}|(?<=[{LETTERS}])['{APOSTROPHE}](?=[{LATINS}]))|[{_ODD}]"
_ODD_BEFORE_MORE = rf"[{_ODD}]\S"
_NAME_GOES_ON = (
    rf"[{_ODD}]{{0,3}}+(?:[._+-]*+[{LATINS}{SPACED}]|[/\\]"
    rf"|[{OTHERS}]{{1,3}}+(?:\.[A-Za-z]|[/\\](?![{LATINS}]++/)))"
)
_NEXT_VALUE = rf"(?i:https?:|www\.)|[{LATINS}.+-]{{1,64}}+@"
_FILE_END = r"[^/\\.]\.[A-Za-z][A-Za-z0-9]{0,7}"

_NO_SPACES = f"{HANGUL}{KATAKANA}{IDEOGRAPH}{UNSPACED}"
_SPACED_RUN = rf"{SPACED}[{SPACED}{MARK}]*+"
_AFTER_FILE = rf"{_FILE_END}([{_NO_SPACES}][{_NO_SPACES}{MARK}]*+)"
_FIRST_WORD = rf"\W*+[{LATINS}{SPACED}{MARK}]++[,:]?\s"
_SENTENCE = rf"(?<![/\\{LETTERS}])[{_NO_SPACES}][{_NO_SPACES}{MARK}]*+(?![/\\]|\.[A-Za-z])"


def joined_shape(text: str) -> str:
    """The shape, with `<` for markup, and `+` or a Latin letter for what is inside a value."""
    kinds = shape(text)
    if not kinds.isascii():
        kinds = compiled(rf"(?<=[{IDEOGRAPH}{UNSPACED}])[!?](?![.?])").sub(PAUSE, kinds)
        kinds = _with_numerals(text, _with_mixed_words(text, _with_mixed_files(text, kinds)))
    if "*" in kinds or "_" in kinds or kinds.count("~") > 1 or "&" in kinds:
        kinds = compiled(_MARKUP).sub(_as_quotes, kinds)
    if "/" in kinds or "\\" in kinds:
        kinds = kinds.replace("\\ ", "\\+") if "/" in kinds else kinds
        kinds = compiled(_QUOTED_PART).sub(lambda part: "+" * len(part[0]), kinds)
        kinds = compiled(_PATH_WITH_SPACES).sub(_joined, kinds)
        if compiled(_ODD_BEFORE_MORE).search(kinds):
            kinds = compiled(r"(?<!\S)[^\s/\\]*+[/\\]\S++").sub(_with_odd_signs, kinds)
    if ")." in kinds or PAUSE in kinds:
        kinds = compiled(_INSIDE_NAME).sub(lambda part: part[0][:-1] + "+", kinds)
    if compiled(r"[0-9] [0-9A-Z]{4}").search(kinds):
        kinds = compiled(SPACED_IBAN).sub(_joined, kinds)
    if compiled(r"[0-9] (?:[0-9]{3}|\([0-9])|\+[0-9]++ [0-9]").search(kinds):
        kinds = compiled(_SPACED_NUMBER).sub(lambda n: re.sub("[ ()]", "+", n[0]), kinds)
    return kinds


def _joined(value: re.Match[str]) -> str:
    return value[0].replace(" ", "+")


def _as_quotes(markup: re.Match[str]) -> str:
    if not markup[1]:
        return "<" * len(markup[0])
    marks = "<" * len(markup[1])
    return marks + markup[0][len(marks) : -len(marks)] + marks


def _with_odd_signs(word: re.Match[str]) -> str:
    """A path goes on past a sign if more of a name follows, unless the sign closes round it."""
    kinds, shown = word[0], list(word[0])
    start = seen = depth = 0  # the value's start, and how many brackets have opened inside it
    in_path = False
    for sign in compiled(_ODD_SIGNS).finditer(kinds):
        at = sign.start()
        in_path, seen = in_path or any(slash in kinds[seen:at] for slash in "/\\"), at
        if sign["known"]:
            continue
        if in_path and depth and sign[0] in _CLOSERS + _QUOTES:
            shown[at], depth = "+", depth - 1
        elif in_path and _is_inside_name(word.string, word.start() + start, word.start() + at):
            shown[at], depth = "+", depth + (sign[0] in _OPENERS + _QUOTES)
        else:
            start, depth, in_path = at + 1, 0, False
    return "".join(shown)


def _is_inside_name(kinds: str, start: int, at: int) -> bool:
    sign, opener = kinds[at], kinds[start - 1] if start else " "
    if not compiled(_NAME_GOES_ON).match(kinds, at + 1) or kinds.startswith("](", at):
        return False
    if compiled(_NEXT_VALUE).match(kinds, at + 1):
        return False
    if sign in "<>":  # a tag, or markup
        return not compiled("<[^>]*+>|<.*<").search(kinds, max(0, at - 250), at + 250)
    if sign in _CLOSERS + _QUOTES:
        closes = opener in (_OPENERS if sign in _CLOSERS else _QUOTES + OPENING)
        return not closes and kinds[at + 1] not in ";|"
    if sign == "|" and opener in "<|":  # Slack's link, or a row of a table
        return False
    if sign in ";|" and compiled(_ROOT).match(kinds, at + 1):
        return False
    follows_file = compiled(f"{_FILE_END}$").search(kinds, max(start, at - 10), at)
    is_next_file = compiled(rf"[{LETTERS}-]*+(?:[/\\]|\.[A-Za-z])").match(kinds, at + 1)
    return not (sign in ";|" and follows_file and is_next_file)


def _with_mixed_words(text: str, kinds: str) -> str:
    """Where words have spaces between them, a change of script starts none: `ИванBob` is one."""

    def before_latin(run: re.Match[str]) -> str:
        is_inside = compiled(rf"(?!_|(?i:https?:|www\.))[{LATINS}]").match(kinds, run.end())
        return _as_latin(run, bool(is_inside) and not is_prefix(text[run.start() : run.end()]))

    def after_latin(word: re.Match[str]) -> str:
        return _as_latin(word, not is_suffix(text[word.start(1) : word.end()]))

    if SPACED not in kinds:
        return kinds
    # A host's ending or a file's extension does show where a value ends, and so does a unit.
    plain_word = rf"(?<![{LETTERS}{SIGNS}:-])[0-9]*+[{LATINS}]++({_SPACED_RUN})"
    return compiled(plain_word).sub(after_latin, compiled(_SPACED_RUN).sub(before_latin, kinds))


def _with_mixed_files(text: str, kinds: str) -> str:
    """`a.txt备份` is one name if it fills its quotes, or if the sentence is in a spaced script."""

    def extended(file: re.Match[str]) -> str:
        start, end = file.span(1)
        value = compiled(rf"[^\s{_ODD}]*+").match(kinds[max(0, start - 250) : start][::-1])
        first = start - len(value[0] if value else "")
        is_quoted = first > 0 and kinds[first - 1] in _QUOTES and kinds[end : end + 1] in _QUOTES
        is_name = is_spaced or (is_quoted and end < len(kinds) and value and value[0].isascii())
        is_particle = (
            text.startswith(JAPANESE_PARTICLES, start) or stem(text, start, end, 0) == start
        )
        before = text[first:start]
        is_host = "@" in before or (is_url(before) and "/" not in before.rpartition("//")[2])
        return _as_latin(file, bool(is_name) and not (is_particle or is_host))

    is_spaced = bool(compiled(_FIRST_WORD).match(kinds)) and not compiled(_SENTENCE).search(kinds)
    return compiled(_AFTER_FILE).sub(extended, kinds)


def _as_latin(found: re.Match[str], is_inside: bool) -> str:
    return compiled(f"[{OTHERS}]").sub(LATIN, found[0]) if is_inside else found[0]


def _with_numerals(text: str, kinds: str) -> str:
    """`1万`, `1½` and `−1` are not 1."""
    import unicodedata

    shown = None
    for sign in compiled(r"(?<=\d)[^\0-~\d]|\N{MINUS SIGN}(?=\d)").finditer(text):
        is_power = unicodedata.numeric(sign[0], 0) >= 10 or sign[0] in _KOREAN_POWERS_OF_TEN
        if is_power or unicodedata.category(sign[0]) == "No" or sign[0] == "\N{MINUS SIGN}":
            shown = shown or list(kinds)
            shown[sign.start()] = "-" if sign[0] == "\N{MINUS SIGN}" else LATIN
    return "".join(shown) if shown else kinds
