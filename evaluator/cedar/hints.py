"""Say what is wrong where the parser stopped, and what the author probably meant."""

import re
import unicodedata
from collections.abc import Set

from lark import Token

from evaluator.base.errors import did_you_mean
from evaluator.base.text import shorten
from evaluator.cedar.builder import extent
from evaluator.cedar.grammar import load_parser
from evaluator.cedar.nodes import Span
from evaluator.cedar.strings import RESERVED, SyntaxFault

_STRAIGHT = 'use straight double quotes: `"`'
_COMMENT = "a comment starts with `//`"
_CHARACTERS = {
    **dict.fromkeys("“”„‘’«»`", _STRAIGHT),
    **dict.fromkeys("–—−", "use a plain `-`"),
    "'": "a string stands in double quotes",
    "=": "compare with `==`",
    "&": "write `&&`",
    "|": "write `||`",
    "#": _COMMENT,
    "/": f"Cedar has no division, and {_COMMENT}",
    "%": "Cedar has no remainder",
    "?": "write `if a then b else c`",
    "\ufeff": "remove this byte order mark",
}
_WORDS = {
    "and": "write `and` as `&&`",
    "or": "write `or` as `||`",
    "not": "write `!(a in b)`",
    "contains": 'write `set.contains(item)`, or `text like "*word*"`',
    "allow": "did you mean `permit`?",
    "deny": "did you mean `forbid`?",
    "where": "did you mean `when`?",
}
_KINDS = {"NAME": "a name", "STRING": "a string", "$END": "the end of the file"}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "has", "like", "is")
_CLOSING = {"(": ")", "[": "]", "{": "}"}


def unexpected_character(text: str, start: int) -> SyntaxFault:
    character = text[start]
    if character == '"':
        ending = 'end it with `"`; a quote inside it is `\\"`, and a backslash `\\\\`'
        return SyntaxFault("this string is never closed", Span(start, start + 1), ending)
    hint = _CHARACTERS.get(character)
    if hint is None and not character.isascii():
        hint = f"this is {unicodedata.name(character, 'not a letter')}; only strings can hold it"
    return SyntaxFault(f"unexpected character `{character}`", Span(start, start + 1), hint)


def unexpected_token(
    text: str, token: Token, previous: Token | None, opened: list[Token], accepted: Set[str]
) -> SyntaxFault:
    """`opened` are the brackets that are still open, and `accepted` the tokens that would fit."""
    at_end = token.type == "$END"
    expected = _spelled(accepted)
    if previous is not None:
        end = extent(previous).end
        if ";" in expected and (at_end or token.value in ("permit", "forbid", "@")):
            hint = "end each rule with `;`"
            return SyntaxFault("missing `;` after the rule", Span(end, end + 1), hint)
        if fault := _number(text, token, previous):
            return fault
        if at_end and opened:
            hint = f"close it with `{_CLOSING[opened[-1].value]}`"
            return SyntaxFault(f"this `{opened[-1]}` is never closed", extent(opened[-1]), hint)
        if at_end:
            return SyntaxFault("the file ends in the middle of a rule", Span(end, end + 1))
    hint = (
        _expression_hint(token.value, previous.value if previous else "", expected)
        or _structure_hint(token.value, previous.value if previous else "", opened, expected)
        or _keyword_hint(token, expected)
        or f"expected {_listed(expected)}"
    )
    return SyntaxFault(f"unexpected `{shorten(token.value, 60)}`", extent(token), hint)


def _number(text: str, token: Token, previous: Token) -> SyntaxFault | None:
    """`0.5` is read as far as `0.`, since an attribute could follow."""
    if token.type != "INTEGER" or previous.value != ".":
        return None
    point, end = extent(previous, token)
    whole = re.findall(r"(?<![\w.])-?[0-9]+\Z", text[max(0, point - 30) : point])
    if not whole:
        return None
    number = shorten(whole[0] + text[point:end], 60)
    hint = f'write `decimal("{number}")`, and compare it with `.lessThan(…)` or `.greaterThan(…)`'
    return SyntaxFault("Cedar has no fractional numbers", Span(point - len(whole[0]), end), hint)


def _expression_hint(word: str, previous: str, expected: list[str]) -> str | None:
    if previous == "not":
        return "write `not` as `!`"
    if word == "." and "false" in expected:
        return 'write a fraction as `decimal("0.5")`'
    if word in RESERVED and "a name" in expected and "false" not in expected:
        return f'`{word}` is reserved; put it in quotes, as in `context["{word}"]`'
    if word == "if" and "false" in expected:
        return "put this `if` in parentheses"
    if word in ("!", "-") and previous in ("!", "-"):
        return "use parentheses: only up to four `!`, or up to four `-`, can stand in a row"
    if word in _COMPARISONS and "&&" in expected:
        return "comparisons cannot be chained; join them with `&&`, or use parentheses"
    return None


def _structure_hint(
    word: str, previous: str, opened: list[Token], expected: list[str]
) -> str | None:
    if previous == "{" and word == "}":
        return "a condition cannot be empty"
    if previous == ";" and word in ("when", "unless"):
        return "remove the `;` before it"
    if word == ";" and opened:
        return f"close the `{opened[-1]}` of line {opened[-1].line} first"
    if word == ":" and "::" in expected:
        return 'an entity is written `Type::"id"`'
    if word == ")" and len(opened) == 1 and "," in expected and ")" not in expected:
        return "a scope has three parts: `(principal, action, resource)`"
    return None


def _keyword_hint(token: Token, expected: list[str]) -> str | None:
    if token.type != "NAME":
        return None
    keywords = [each for each in expected if each.isalpha() and len(each) > 2]
    return _WORDS.get(token.value.lower()) or did_you_mean(token.value, keywords)


def _spelled(accepted: Set[str]) -> list[str]:
    parser = load_parser()
    kinds = accepted - {"INTEGER", "SLOT"}
    return sorted(_KINDS.get(kind) or parser.get_terminal(kind).pattern.value for kind in kinds)


def _listed(expected: list[str]) -> str:
    if "false" in expected and "[" in expected:
        return "an expression"
    if "a name" in expected:
        expected = [each for each in expected if not each.isalpha()]
    elif "&&" in expected:
        closing = (")", "]", "}", ",", "then", "else")
        expected = ["an operator", *(each for each in expected if each in closing)]
    *others, last = (each if " " in each else f"`{each}`" for each in expected)
    return f"{', '.join(others)} or {last}" if others else last
