"""Plausible values for an example, wherever a policy does not care what they are."""

import re
from itertools import count

from evaluator.solver.unknowns import UNNAMED

_PEOPLE = ("sam", "kim", "lee", "max", "ana", "joe")
_KINDS = {
    "id": r"(^|_)id_?$",
    "url": r"url|link",
    "address": r"email|^(recipients|to|cc|bcc|participants|attendees)$",
    "date": r"(^|_)(date|day|time|start|end)($|_)",
}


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
