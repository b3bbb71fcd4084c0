"""Plausible values for an example, wherever a policy does not care what they are."""

import re
import warnings
from importlib import import_module
from itertools import count
from string import ascii_letters, digits, punctuation
from typing import Any

from evaluator.cedar.values import Decimal, set_items
from evaluator.solver.unknowns import UNITS, UNNAMED
from evaluator.tools.catalog import Shape
from evaluator.tools.patterns import ANY_CARD, ANY_SECRET

_PEOPLE = ("sam", "kim", "lee", "max", "ana", "joe")
_KINDS = {
    "id": r"(^|_)id_?$",
    "url": r"url|link",
    "address": r"email|^(recipients|to|cc|bcc|participants|attendees)$",
    "date": r"(^|_)(date|day|time|start|end)($|_)",
}
_MATCHES = {ANY_CARD: "4111 1111 1111 1111", ANY_SECRET: "AKIA" + "0" * 16}
_CHARACTERS = f"x{digits[1:]}0{ascii_letters} {punctuation}"
_CATEGORIES = {"DIGIT": r"\d", "WORD": r"\w", "SPACE": r"\s"}


def as_json(value: Any, shape: Shape) -> Any:
    """A Cedar value of the type, as a call would give it."""
    if shape.element:
        return sorted((as_json(item, shape.element) for item in set_items(value)), key=repr)
    if shape.kind == "Record":
        return {
            name: as_json(value[name], field.shape) if field.shape else f"some {name}"
            for name, field in shape.fields.items()
            if name in value or field.required
        }
    if isinstance(value, Decimal):
        return value.units / UNITS if value.units % UNITS else value.units // UNITS
    return value


def kind_of(name: str) -> str:
    """What an argument of this name is likely to hold."""
    return next((kind for kind, sign in _KINDS.items() if re.search(sign, name.lower())), "prose")


def written_name(name: str) -> str:
    """An argument that nothing names needs a name in an example."""
    return "extra" if name == UNNAMED else name


class Samples:
    """No two are the same, so each can have an origin of its own."""

    def __init__(self) -> None:
        self._numbers = count()
        self._people = count()
        self._used: set[str] = set()

    def number(self) -> int:
        return 120 + 10 * next(self._numbers)

    def domain(self) -> str:
        return self._unique("other", ".example")

    def link(self, domain: str | None) -> str:
        if domain == "?":
            return self._unique("javascript:run")
        return self._unique(f"https://{domain or 'other.example'}/page")

    def text(self, name: str, domain: str | None = None) -> str:
        """With a `domain`, an address or URL there, or for "?" something that has none."""
        kind = kind_of(name)
        if domain == "?" or (domain is None and kind == "prose"):
            return self._unique(f"some {written_name(name).replace('_', ' ')}")
        if kind == "url":
            return self.link(domain)
        if domain or kind == "address":
            person = _PEOPLE[next(self._people) % len(_PEOPLE)]
            return self._unique(person, f"@{domain or 'other.example'}")
        if kind == "date":
            return f"2024-05-{11 + next(self._numbers) % 20}"
        return str(self.number())

    def peek(self, name: str, domain: str | None) -> str:
        """What `text` could give next."""
        other = Samples()
        other._used = set(self._used)
        return other.text(name, domain)

    def take(self, text: str) -> None:
        self._used.add(text)

    def _unique(self, start: str, end: str = "") -> str:
        spellings = (f"{start}{number if number > 1 else ''}{end}" for number in count(1))
        found = next(text for text in spellings if text not in self._used)
        self._used.add(found)
        return found


def matching_text(alternative: str) -> str:
    """A text in which the pattern is likely to be found.

    Python's parser reads most of RE2's syntax. For the rest, this gives the empty text.
    """
    if alternative in _MATCHES:
        return _MATCHES[alternative]
    try:
        with warnings.catch_warnings(action="ignore"):
            return _text(import_module("re._parser").parse(alternative))
    except (re.error, RecursionError, OverflowError):
        return ""


def _text(parts: Any) -> str:
    return "".join(_part(str(kind), detail) for kind, detail in parts)


def _part(kind: str, detail: Any) -> str:
    match kind:
        case "LITERAL":
            return chr(detail)
        case "BRANCH":
            return _text(detail[1][0])
        case "SUBPATTERN":
            return _text(detail[3])
        case "MAX_REPEAT" | "MIN_REPEAT":
            least: int = detail[0]
            return _text(detail[2]) * least
        case "ANY" | "NOT_LITERAL":
            return "y" if detail == ord("x") else "x"
        case "IN":
            own = "".join(chr(d if str(k) == "LITERAL" else d[0]) for k, d in detail if _spells(k))
            is_negated = str(detail[0][0]) == "NEGATE"
            fitting = (c for c in _CHARACTERS + own if _is_listed(c, detail) != is_negated)
            return next(fitting, "")
    return ""


def _spells(kind: Any) -> bool:
    return str(kind) in ("LITERAL", "RANGE")


def _is_listed(character: str, members: Any) -> bool:
    def is_it(kind: str, detail: Any) -> bool:
        if kind == "CATEGORY":
            is_in = re.fullmatch(_CATEGORIES[str(detail).rpartition("_")[2]], character)
            return bool(is_in) != ("NOT" in str(detail))
        low, high = detail if kind == "RANGE" else (detail, detail)
        return kind != "NEGATE" and low <= ord(character) <= high

    return any(is_it(str(kind), detail) for kind, detail in members)
