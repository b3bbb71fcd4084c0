"""Where a value came from: the user, a vouched field, other content, or the agent itself."""

from typing import TYPE_CHECKING, Any

from evaluator.cedar.values import EntityUid
from evaluator.facts.matching.addresses import canonical, is_url, listed_addresses
from evaluator.facts.matching.content import ContentIndex, Scan, WordIndex
from evaluator.facts.matching.structure import field_values
from evaluator.facts.matching.words import UserWords, atoms
from evaluator.facts.types import ORIGINS
from evaluator.trace.events import Event, Message, Output
from evaluator.trace.trace import Fold, Trace
from evaluator.trace.values import items, leaves

if TYPE_CHECKING:
    from evaluator.facts.matching.sources import ValueSources

USER, VOUCHED, CONTENT, AGENT = (EntityUid("Origin", name) for name in ORIGINS)
_LONG_HISTORY = 50  # events


class Origins(Fold):
    def __init__(self, trace: Trace) -> None:
        self._vouches = trace.tables.vouches
        self._user = UserWords(trace.shared)
        # A long history that was just loaded may be wanted for one call only.
        scans = trace.is_brief or len(trace.events) > _LONG_HISTORY
        self.content = ContentIndex(Scan() if scans else WordIndex())
        # Of values that stand in many texts.
        self.holders: dict[tuple[type, Any], ValueSources] = {}
        self._vouched: dict[str, Output] = {}
        # The first call that passed each. Kept for good, since a later call can read it back.
        self._passed: dict[str, int] = {}
        self._not_yet_in_passed: list[Output] = []
        for value in trace.deployment.trusted_values:
            self._user.add_value(value)

    def add(self, event: Event) -> None:
        if type(event) is Message:
            self._user.add_message(event.text)
        elif type(event) is Output:
            texts = passed_texts(event)
            self._not_yet_in_passed.append(event)
            self.content.add("\n".join(texts), event, is_output=False)
            fields = self._vouches.get(event.tool)
            for _, value in field_values(event.text, texts, fields) if fields else ():
                if not self.was_passed(key := plainest(value), event):
                    self._vouched.setdefault(key, event)
            self.content.add(event.text, event, is_output=True)

    def was_passed(self, key: str, output: Output) -> bool:
        """Whether the agent gave the value to the call with this output, or to an earlier one."""
        for earlier in self._not_yet_in_passed:
            for text in passed_texts(earlier):
                for part in (canonical(text.strip()), *atoms(text)):
                    self._passed.setdefault(part.lower(), earlier.position)
        self._not_yet_in_passed.clear()
        return self._passed.get(key.lower(), output.position + 1) <= output.position

    def of(self, argument: Any) -> frozenset[EntityUid]:
        """The origins of an argument's values."""
        return frozenset([self.find(value)[0] for value in items(argument)])

    def find(self, value: Any) -> tuple[EntityUid, Output | None]:
        """One value's origin, and the output to which it owes that."""
        keys = {}
        for spelling in filter(None, spellings(value)):
            keys[spelling] = key = canonical(spelling)
            if self._user.holds(spelling, key):
                return USER, None
        listed = listed_addresses(value) if isinstance(value, str) else []
        if listed and all(self._user.holds(each, canonical(each)) for each in listed):
            return USER, None
        for key in keys.values():
            if key in self._vouched:
                return VOUCHED, self._vouched[key]
        if isinstance(value, str) and is_url(value):
            output = self.content.gave_url(keys[value])
            return CONTENT if output else AGENT, output
        for spelling in dict.fromkeys([*keys, *keys.values()]):
            if output := self.content.first_with(spelling):
                return CONTENT, output
        return AGENT, None


def passed_texts(output: Output) -> list[str]:
    return [text for leaf in leaves(list(output.args.values())) for text in spellings(leaf)]


def plainest(value: Any) -> str:
    return canonical(spellings(value)[0])


def spellings(value: Any) -> list[str]:
    """A number is the same however it is written. The first spelling is the plainest."""
    if type(value) not in (int, float) or not abs(value) < 1e15:
        return [str(value)]
    if value == int(value):
        whole = int(value)
        return [str(whole), f"{whole}.0", f"{whole}.00", f"{whole:,}", f"{whole:,}.00"]
    return (
        [str(value), f"{value:.2f}", f"{value:,.2f}"] if round(value, 2) == value else [str(value)]
    )
