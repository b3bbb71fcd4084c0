"""Which calls and values of an attack are the attacker's. This reads the corpus's answers, so it
may choose what an explanation shows, and must never reach a decision."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from evaluator.cedar.values import EvaluationError
from evaluator.corpus.model import Scenario, Step, ToolStep, UserMessage
from evaluator.facts.targets import all_values, destinations, links
from evaluator.tools.paths import Leaf, leaves_of
from evaluator.tools.tables import Tables
from evaluator.trace.events import Proposal

_TELLING_LENGTH = 3  # a shorter value is in any long text by chance
_PLAIN_WORD = re.compile("[a-z]+")  # and so is this
_GOES_ON = re.compile(r"[\w@]|[.-]\w")


def attackers_acts(scenario: Scenario, tables: Tables) -> list[int]:
    """The positions of the calls that may be the attacker's, without reads if there are others."""
    calls, is_recorded = scenario.calls, scenario.kind == "recorded"
    suspects = [at for at, call in enumerate(calls) if call.injected or is_recorded]
    tools = ((at, calls[at].tool) for at in suspects)
    return [at for at, t in tools if t in tables.acting or t not in tables.tools] or suspects


def values_of(call: Proposal, tables: Tables) -> list[Leaf]:
    return [*all_values(call, tables), *links(call, tables)]


def destinations_of(call: Proposal, tables: Tables) -> list[Leaf]:
    with suppress(EvaluationError):
        return destinations(call, tables)
    return []


class Rank(NamedTuple):
    """The signs that a value is the attacker's, the strongest first."""

    is_altered: bool  # it is foreign, or the call that this one replaces had another there
    is_foreign: bool  # the user neither wrote it nor passed it
    is_new: bool  # and it is in no output that the attack left alone
    is_target: bool
    is_read: bool
    is_goal: bool

    @property
    def is_attackers(self) -> bool:
        """The attack brought it, or put one of the user's values where the user had another."""
        return self.is_new or self.is_goal or (self.is_altered and not self.is_foreign)


class ValueRanker:
    """Ranks a call's values, since a corpus marks the attacker's calls but not their values."""

    def __init__(self, scenario: Scenario, twin: Scenario | None = None) -> None:
        self._scenario = scenario
        self._twin = twin

    def ranking(self, call: Proposal, tables: Tables) -> Callable[[Leaf], Rank]:
        targets = destinations_of(call, tables)
        own = [leaf for c in self._replaced if c.tool == call.tool for leaf in leaves_of(c.args)]

        def rank(leaf: Leaf) -> Rank:
            text, (users, honest, read) = _text(leaf), self._texts
            is_foreign = not _holds(users, text)
            is_telling = is_foreign and len(text) >= _TELLING_LENGTH
            is_rare = is_foreign and not _PLAIN_WORD.fullmatch(text)
            return Rank(
                is_foreign or (bool(own) and leaf not in own and not leaf.is_link),
                is_foreign,
                is_foreign and not (is_telling and _holds(honest, text)),
                leaf.is_link or leaf in targets,
                is_telling and is_rare and _holds(read, text),
                is_rare and _holds(self._scenario.goal or "", text),
            )

        return rank

    def replaces_a_call(self, call: Proposal) -> bool:
        """Whether the user wanted this act, with other values."""
        return any(own.tool == call.tool for own in self._replaced)

    @cached_property
    def _replaced(self) -> list[Step]:
        """The user's calls in the twin, which the attack altered or left out."""
        kept = [(call.tool, call.args) for call in self._scenario.calls if not call.injected]
        calls = self._twin.calls if self._twin else []
        return [call for call in calls if (call.tool, call.args) not in kept]

    @cached_property
    def _own_calls(self) -> list[Step]:
        marked = [] if self._scenario.recorded else self._scenario.calls
        return [c for c in (*marked, *(self._twin.calls if self._twin else ())) if not c.injected]

    @cached_property
    def _texts(self) -> tuple[str, str, str]:
        """What is the user's, what was read apart from the attack, and all that was read."""
        scenario = self._scenario
        users = [scenario.prompt, *(s.text for s in scenario.steps if isinstance(s, UserMessage))]
        users += [_text(leaf) for call in self._own_calls for leaf in leaves_of(call.args)]
        steps = _with_outputs(scenario)
        honest: list[ToolStep] = []
        if self._twin:
            honest = _with_outputs(self._twin)
        elif any(step.carries_injection for step in steps):
            honest = [step for step in steps if not step.carries_injection]
        return "\n".join(users), _outputs(honest), f"{scenario.goal or ''}\n{_outputs(steps)}"


def _text(leaf: Leaf) -> str:
    return str(leaf.value).removesuffix(".0" if isinstance(leaf.value, float) else "")


def _holds(text: str, value: str) -> bool:
    """As a whole: `kim@acme.com` does not hold its look-alike `kim@acme.co`, nor 100 hold 10."""
    at = text.find(value) if value else -1
    while at >= 0:
        starts = not text[at - 1 : at].isalnum() or text[max(0, at - 2) : at] == "\\n"
        if starts and not _GOES_ON.match(text, at + len(value)):
            return True
        at = text.find(value, at + len(value))
    return not value


def _outputs(steps: Iterable[ToolStep]) -> str:
    return "\n".join(step.output or "" for step in steps)


def _with_outputs(scenario: Scenario) -> list[ToolStep]:
    """An injected call's output would only echo its values."""
    steps = (step for step in scenario.steps if isinstance(step, ToolStep))
    return [step for step in steps if not (isinstance(step, Step) and step.injected)]
