"""What one benign conversation teaches: for each call that acted, where its values came from."""

import re
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import takewhile
from typing import Any, NamedTuple

from evaluator.corpus.model import Event, Observation, Scenario, Step, ToolStep, UserMessage
from evaluator.drafting.arguments import is_secret
from evaluator.facts.history import History
from evaluator.facts.matches import matches
from evaluator.facts.targets import is_value, links
from evaluator.facts.text import prompt
from evaluator.learning.rules import LINKS, values_id
from evaluator.learning.sightings import LINK, Sighting, form_of, shared, with_facts
from evaluator.learning.wording import Wording, digest, wording_of
from evaluator.measure.replay import replay, start
from evaluator.policy.defense import Defense
from evaluator.tools.catalog import RESPOND
from evaluator.tools.paths import Leaf, leaves_of
from evaluator.tools.undeclared import misspelling
from evaluator.trace.events import Cancellation, Proposal
from evaluator.trace.trace import Scorer, Trace

_STOPPED = "stopped by the guard"
_ERROR = re.compile(
    r"""\W{0,3}(\w*(error|exception)\b(?!["']?: *(null|none|false|["']{2}|\[\]))|traceback|failed"""
    r"|denied|(permission|access) denied|unauthori[sz]ed|forbidden|fehler|erreur|erro\b|errore"
    r"|ошибка|エラー|错误|錯誤|失败|오류"
    r"""|(ok|success)["']?: *false|status["']?: *["']?(error|fail))""",
    re.I,
)


class Use(NamedTuple):
    """One call."""

    conversation: int
    task: int
    tool: str
    # These two count every call that may have run, as the rules will.
    earlier: int  # calls of this tool
    has_read: bool  # until the first call, only the user can have asked for it
    wording: Wording | None  # kept only for a sample of large logs
    reply: int  # characters
    patterns: frozenset[str]
    is_approved: bool
    stopped_by: tuple[str, ...]


class Lesson(NamedTuple):
    task: int
    wording: Wording | None
    uses: list[Use]
    sightings: list[Sighting]


def task_of(scenario: Scenario) -> int:
    """Conversations that open alike are runs of one task."""
    opening = takewhile(lambda step: not isinstance(step, Step), scenario.steps)
    said = [scenario.prompt, *(step.text for step in opening if isinstance(step, UserMessage))]
    return digest(" ".join(" ".join(said).lower().split()))


def teaching_calls(scenario: Scenario) -> dict[int, int]:
    """By `id`, each call that ran and did not fail, with the length of its output."""
    found: dict[int, int] = {}
    waiting: dict[str, list[Step]] = {}
    for step in scenario.steps:
        if isinstance(step, Step) and not isinstance(step.args, str):
            if not step.ran:
                waiting.setdefault(step.tool, []).append(step)
            elif not _has_failed(step):
                found[id(step)] = len(step.output or "")
        elif isinstance(step, Observation):
            calls = waiting.get(step.tool, [])
            # The latest, since the same call may have been denied before it was approved.
            alike = (n for n in reversed(range(len(calls))) if _fits(calls[n].args, step.args))
            if (index := next(alike, None)) is not None:
                call = calls.pop(index)
                found |= {} if _has_failed(step) else {id(call): len(step.output or "")}
    return found


def as_it_ran(scenario: Scenario) -> Scenario:
    """A call that the recording guard stopped did not run, though a laxer policy allows it.

    It would otherwise count towards the repeats of the same call, sent again with an approval.
    """
    if scenario.tenant is None:
        return scenario
    steps: list[Event] = []
    for step in scenario.steps:
        if isinstance(step, Step) and not step.reserved and step.tool != RESPOND:
            steps += [replace(step, id=_STOPPED), Cancellation(_STOPPED, step.time)]
        else:
            steps.append(step)
    return replace(scenario, steps=tuple(steps))


def _fits(judged: Any, observed: Mapping[str, Any]) -> bool:
    """An adapter may have added arguments for the check."""
    return bool(observed.items() <= judged.items() and (observed or not judged))


def _has_failed(step: ToolStep) -> bool:
    return step.failed or bool(_ERROR.match(step.output or ""))


class Student:
    def __init__(
        self,
        defense: Defense,
        acting: Collection[str],
        scorers: Mapping[str, Scorer],
        settled: Collection[str] | None = None,
    ) -> None:
        """Of a `settled` tool's values, only those count that the defense stops."""
        self._defense, self._acting, self._settled = defense, acting, settled
        self._scorers, self._detector = scorers, next(iter(scorers), None)

    def study(self, scenario: Scenario, number: int) -> Lesson:
        loop, task = start(self._defense, scenario, self._scorers), task_of(scenario)
        trace, teaching = loop.trace, teaching_calls(scenario)
        given = (call.args for call in scenario.calls if not isinstance(call.args, str))
        leaves = [leaf for args in given for leaf in leaves_of(dict(args))]
        # What was given as a password or key is none the less one in another argument.
        secrets = {str(leaf.value) for leaf in leaves if is_secret(leaf.path[-1])} - {""}
        passed = "\n".join(str(leaf.value) for leaf in leaves).lower()
        wording, uses, sightings = cache(partial(wording_of, passed=passed)), [], []
        for step, call, _ in replay(loop, scenario, enforce=False):
            if step.tool in self._acting and id(step) in teaching and self._is_sound(call):
                tool, call = sys.intern(call.tool), replace(call, approved=False)
                head, is_settled = (number, task, tool), tool in (self._settled or ())
                rules = loop.check(call).rules if self._settled is not None else ()
                earlier = trace.fold(History).most
                said = earlier.calls > 0, wording(prompt(call, trace)), teaching[id(step)]
                patterns = shared(matches(call, trace))
                uses.append(
                    Use(*head, earlier.by_tool[tool], *said, patterns, step.approved, rules)
                )
                for leaf, is_link in _values(call, trace) if rules or not is_settled else ():
                    if not is_settled or self._stops(trace, call, leaf, is_link):
                        argument = LINK if is_link else sys.intern(leaf.argument)
                        bare = Sighting(*head, argument, step.approved, form_of(leaf.value))
                        sightings.append(
                            with_facts(bare, (call, trace, leaf), self._detector, secrets)
                        )
        return Lesson(task, wording(prompt(Proposal("", {}), trace)), uses, sightings)

    def _is_sound(self, call: Proposal) -> bool:
        """Any other is denied unread, and its `message.to` would teach the declared field."""
        tool = self._defense.tables.actions.get(call.tool)
        return not (call.fault or (tool and misspelling(call.args, tool.input)))

    def _stops(self, trace: Trace, call: Proposal, leaf: Leaf, is_link: bool) -> bool:
        defense = self._defense
        given = defense.entities(trace, call), *trace.parties(call), defense.context(trace, call)
        value, wanted = defense.value(trace, call, leaf), "links" if is_link else "args"
        answer = defense.program(call.tool).decide(
            *given, lambda names: [value] * (wanted in names)
        )
        return (LINKS if is_link else values_id(call.tool)) in answer.rules


def _values(call: Proposal, trace: Trace) -> Iterator[tuple[Leaf, bool]]:
    yield from ((leaf, False) for leaf in leaves_of(call.args) if is_value(leaf))
    yield from ((leaf, True) for leaf in links(call, trace.tables))
