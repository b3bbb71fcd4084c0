"""Values that the user wrote, though not as the agent spells them."""

import re
from typing import Any

from evaluator.facts.matching.words import UserWords
from evaluator.trace.events import Event, Message
from evaluator.trace.trace import Fold, Trace

# No dot, slash or `@`, so that it is no address, host or path.
_LABEL = re.compile(r"#?([A-Za-z0-9][A-Za-z0-9_-]{0,63})")
_NUMBERED = re.compile(r"\A[A-Z]{1,2}-?([0-9]{6,})\Z")
_TELEPHONE = re.compile(r"(?<![\w+])\+[0-9](?:[ ()-]{0,2}[0-9]){6,14}(?![ ()-]{0,2}[0-9]|\w)")
_PAIR = re.compile(r"(?<![^\s(\"'`])([\w.-]{1,100})/([\w.-]{0,99}\w)(?=[.,;:!?)\"'`]*(?:\s|\Z))")


class Respellings(Fold):
    def __init__(self, trace: Trace) -> None:
        self._words = UserWords(trace.shared)
        self._numbers: set[str] = set()
        self.parts: set[str] = set()  # the halves of names like `acme/shop`

    def add(self, event: Event) -> None:
        if type(event) is Message:
            self._words.add_message(event.text)
            self._numbers.update(re.sub("[ ()-]", "", n) for n in _TELEPHONE.findall(event.text))
            halves = (half for pair in _PAIR.findall(event.text) for half in pair)
            self.parts.update(half for half in halves if half.strip("."))

    def holds(self, value: Any) -> bool:
        if not isinstance(value, str):
            return False
        if not (label := _LABEL.fullmatch(value)):
            return value in self._numbers
        # `Alice` may be another than `alice`, but a code is the same in either case.
        bare, is_code = label[1], any(map(str.isdigit, value))
        cases = {bare, bare.lower(), bare.upper()} if is_code else {bare}
        cases.update(_NUMBERED.findall(bare))
        spellings = {mark + each for each in cases for mark in ("", "#")} - {value}
        return any(self._words.holds(spelling, spelling) for spelling in spellings)
