"""Names, string literals and patterns as Cedar writes them."""

import re

from evaluator.cedar.nodes import Span

RESERVED = frozenset(["true", "false", "if", "then", "else", "in", "is", "like", "has", "__cedar"])

_PLAIN_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "0": "\0", "\\": "\\", "'": "'", '"': '"'}
_SPECIAL = r"(?s)\\x[0-7][0-9a-fA-F]|\\u\{(?:[0-9a-fA-F]_*+){1,6}\}|\\.|[*\r]"


class SyntaxFault(Exception):  # noqa: N818
    """A mistake at a span. The parser, which knows the source, makes an InputError of it."""

    def __init__(self, message: str, span: Span, hint: str | None = None) -> None:
        super().__init__(message, span, hint)
        self.message = message
        self.span = span
        self.hint = hint


def is_name(text: str) -> bool:
    """Whether the text can stand unquoted, as after a dot."""
    return text.isascii() and text.isidentifier() and text not in RESERVED


def is_type_name(text: str) -> bool:
    return all(map(is_name, text.split("::")))


def read_string(literal: str, start: int) -> str:
    """The value of a literal that stands, with its quotes, at offset `start`."""
    if "\\" not in literal and "\r" not in literal:
        return literal[1:-1]
    return _read(literal, start, pattern=False)[0]


def read_pattern(literal: str, start: int) -> tuple[str, ...]:
    """The text between the wildcards."""
    if "\\" not in literal and "\r" not in literal:
        return tuple(literal[1:-1].split("*"))
    return _read(literal, start, pattern=True)


def _read(literal: str, start: int, pattern: bool) -> tuple[str, ...]:
    pieces: list[list[str]] = [[]]
    done = 1
    for match in re.finditer(_SPECIAL, literal):
        pieces[-1].append(literal[done : match.start()])
        done = match.end()
        if pattern and match[0] == "\\*":
            pieces[-1].append("*")
            continue
        character = _character(match[0], Span(start + match.start(), start + done))
        # A star is a wildcard even when it is written as `\u{2a}`.
        if pattern and character == "*":
            pieces.append([])
        else:
            pieces[-1].append(character)
    pieces[-1].append(literal[done:-1])
    return tuple(map("".join, pieces))


def _character(written: str, span: Span) -> str:
    if written == "*":
        return written
    if written == "\r":
        raise SyntaxFault("a string cannot hold a carriage return", span, "write it as `\\r`")
    if written[1] in _PLAIN_ESCAPES:
        return _PLAIN_ESCAPES[written[1]]
    if len(written) > 2:
        code = int(written[2:].strip("{}").replace("_", ""), 16)
        if code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF:
            return chr(code)
    hint = {
        "*": "`\\*` is only for the pattern after `like`; elsewhere write `*`",
        "u": "write a Unicode character as `\\u{e9}`; surrogates are not characters",
        "x": "`\\x` takes two hex digits up to 7f; write other characters as `\\u{e9}`",
    }.get(written[1], "write a backslash as `\\\\`")
    raise SyntaxFault(f"`{written[:20]}` is not a valid escape", span, hint)
