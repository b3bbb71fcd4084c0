"""Regular expressions that compile, and yet cannot match what their author meant."""

import re
import unicodedata
from typing import NamedTuple

from evaluator.base.yamltext import Scalar

_QUOTE_IT = "put the bare pattern in straight single quotes"
# Escapes that mean one thing to YAML's double quotes, and another in a pattern.
_YAML_ESCAPES = frozenset("b_NLP")
_WRAPPED = re.compile(r"""[“”„‘’‚«`´].*[“”‘’»`´],?|[rRb]{1,2}(['"]).*\1,?|re\.compile\(.*\)""")
_CLASS = r"\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]"
_TOKEN = re.compile(
    rf"\\Q.*?(?:\\E|$)|\\[pPx]\{{.*?\}}|\\.|{_CLASS}|\(\?[\w-]*:|\(\?P?<\w+>|\{{[\d, ]+\}}|.", re.S
)
_SLASHED = re.compile(r"/(.+)/(g?i?[gm]{0,2})", re.S)
_VARIES = re.compile(r"[\[{*+^$].*|\\[bdwsDWS]", re.S)
_DOUBLED = re.compile(r"(?<!\\)\\\\[dws][{+*]|^(?:\(\?i\))?\\\\b.*(?:\d\}|\\\\b$)")
_MULTILINE = re.compile(r"\(\?[a-zU]*m")
_TAKES_NOTHING = re.compile(r"[()|^$?*+].*|\{.+|\\[bBAz]", re.S)
_MAY_BE_NONE = re.compile(r"[?*]|\{0")


class Mistake(NamedTuple):
    cause: str
    hint: str


def as_typed(pattern: str) -> str:
    """Pasted words may have no-break spaces between them, or accents apart from their letters."""
    accented = re.compile(r"(?<!\\)\w[\u0300-\u036f\u3099\u309a]+")
    composed = accented.sub(lambda match: unicodedata.normalize("NFC", match[0]), pattern)
    return re.sub(r"(?<=[^\W\d])\xa0(?=[^\W\d])", " ", composed)


def yaml_mistake(pattern: str, written: Scalar) -> Mistake | None:
    """Where YAML's spelling made another pattern of it."""
    style, text = written
    for letter in re.findall(r"\\(.)", text) if style == '"' else ():
        if letter in _YAML_ESCAPES:
            return Mistake(f"in double quotes, YAML turns `\\{letter}` into a character", _QUOTE_IT)
    if style not in ("'", '"') and _WRAPPED.fullmatch(pattern):
        return Mistake(
            "YAML does not know these quotes, so they are part of the pattern", _QUOTE_IT
        )
    if _is_broken(style, text):
        hint = "write it on one line, with `\\n` for a line break, or give a list of patterns"
        return Mistake("the line breaks and spaces are part of the pattern", hint)
    return None


def _is_broken(style: str, text: str) -> bool:
    """Editors fold a long phrase at its spaces, which does no harm."""
    if style not in ("|", ">"):
        return bool(re.search(r"\|[ \t]*\n|(?<!\\)\n\s*\|", text))
    body = text.partition("\n")[2].strip()
    return "\n" in (re.sub(r"(?<=[^\W_])\n *(?=[^\W_])", " ", body) if style == ">" else body)


def syntax_mistake(pattern: str) -> Mistake | None:
    """Where it is written as for another language."""
    if _has_delimiters(pattern):
        hint = "leave them out, with `(?i)` in front for `/i`; if they are meant, begin with `[/]`"
        return Mistake("the slashes round it are part of the pattern", hint)
    if _DOUBLED.search(pattern):
        return Mistake("`\\\\` matches a backslash", "outside double quotes, write `\\d` with one")
    tokens = _TOKEN.findall(pattern)
    for token in tokens:
        if re.fullmatch(r"\{(?:,\d+|[\d,]* [\d, ]*)\}", token) and re.search(r"\d", token):
            return Mistake(
                f"`{token}` is matched as text", "write a count as `{0,5}`, with no space"
            )
        if re.fullmatch(r"\[:[a-z]+:\]", token):
            return Mistake(f"`{token}` is a set of those letters", f"write `[{token}]`")
        if token[0] == "[" and (dashed := re.search(r"\d[–—−]\d|[aA][–—−][fzFZ]", token)):
            return Mistake(f"`{dashed[0]}` has a long dash, and so is no range", "write `-`")
    if not _MULTILINE.search(pattern) and (anchor := _misplaced_anchor(tokens)):
        hint = f"write `\\{anchor}` for the sign itself, or `(?m)` in front for the ends of lines"
        return Mistake(f"no text goes on beyond `{anchor}`, so this never matches", hint)
    return None


def _has_delimiters(pattern: str) -> bool:
    """As against a path, such as `/etc/` or `/home/\\w+/`."""
    if not (match := _SLASHED.fullmatch(pattern)):
        return False
    tokens = _TOKEN.findall(match[1])
    return "/" not in tokens and bool(match[2] or any(map(_VARIES.fullmatch, tokens)))


def _misplaced_anchor(tokens: list[str]) -> str | None:
    for first, second, third in zip(tokens, tokens[1:], [*tokens[2:], ""], strict=False):
        if _MAY_BE_NONE.match(third):
            continue
        if first == "$" and not _TAKES_NOTHING.fullmatch(second):
            return first
        if second == "^" and not _TAKES_NOTHING.fullmatch(first):
            return second
    return None
