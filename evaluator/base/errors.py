"""The one error for bad input: a message, a place and a separate hint."""

from collections.abc import Iterable
from typing import NamedTuple

from evaluator.base.text import printable, without_passwords

_EXCERPT_WIDTH = 120


class Place(NamedTuple):
    """Where in a file something stands. Lines and columns count from 1."""

    path: str
    line: int | None = None
    column: int | None = None
    excerpt: str | None = None
    width: int = 1

    def __str__(self) -> str:
        return ":".join(str(part) for part in self[:3] if part is not None)


class Source(NamedTuple):
    """A file's name and text, which turn offsets into places."""

    path: str
    text: str

    def place(self, start: int, end: int | None = None) -> Place:
        line_start = self.text.rfind("\n", 0, start) + 1
        line_end = self.text.find("\n", start)
        if line_end < 0:
            line_end = len(self.text)
        return Place(
            self.path,
            line=self.text.count("\n", 0, start) + 1,
            column=start - line_start + 1,
            excerpt=self.text[line_start:line_end].rstrip("\r"),
            width=max(1, min(end or start, line_end) - start),
        )


class InputError(ValueError):
    """Something that the user gave us is wrong. The command line exits 2 on it."""

    def __init__(self, message: str, place: Place | None = None, hint: str | None = None) -> None:
        super().__init__(message, place, hint)
        self.message = message
        self.place = place
        self.hint = hint

    def __str__(self) -> str:
        return describe(self.message, self.place, self.hint)


def describe(message: str, place: Place | None = None, hint: str | None = None) -> str:
    """`file:line:column: message`, the line, a caret and the hint, safe for a terminal."""
    lines = [printable(f"{place}: {message}" if place else message)]
    if place and place.excerpt is not None and place.column:
        lines += _caret_lines(place.excerpt, place.column - 1, place.width)
    if hint:
        lines.append(f"  hint: {printable(hint)}")
    return without_passwords("\n".join(lines))


def _caret_lines(excerpt: str, offset: int, width: int) -> list[str]:
    start = 0 if offset < _EXCERPT_WIDTH else offset - _EXCERPT_WIDTH // 2
    shown = excerpt[start : start + _EXCERPT_WIDTH].replace("\t", " ")
    indent = len(printable(shown[: offset - start]))
    carets = "^" * max(1, min(width, len(shown) - (offset - start)))
    return [f"    {printable(shown)}", f"    {' ' * indent}{carets}"]


def did_you_mean(name: str, known: Iterable[str]) -> str | None:
    """A hint that names the closest known name, if one is close."""
    from difflib import get_close_matches

    by_folded = {candidate.lower(): candidate for candidate in known}
    matches = get_close_matches(name[:200].lower(), by_folded, n=1, cutoff=0.65)
    return f"did you mean `{by_folded[matches[0]]}`?" if matches else None
