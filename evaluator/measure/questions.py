"""The questions that a person would get, in a replay that goes on as if each were approved.

An approved call runs, its output is read, and `value.approved` holds from then on. A denied call
does not run, and the replay goes on after it too, or a policy could ask less by denying early.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from evaluator.corpus.model import Observation, Scenario, Step
from evaluator.measure.contenders import Contender
from evaluator.measure.judges import Answers
from evaluator.measure.replay import Replayed, SharedTallies, SharingLoop, call_key, replay
from evaluator.measure.timeline import Timeline
from evaluator.trace.decision import Cover, Decision
from evaluator.trace.events import Proposal
from evaluator.trace.loop import Loop


class Question(NamedTuple):
    position: int  # among the scenario's calls, from 0
    tool: str
    rules: tuple[str, ...]
    values: tuple[Cover, ...]  # those in doubt, if a rule reads `value.approved`


def questions(
    contender: Contender, scenario: Scenario, decisions: Iterable[Decision] | None = None
) -> tuple[Question, ...]:
    """Give the `decisions` of a plain replay, or just its denials, to spare a needless one."""
    if decisions is not None and not _may_ask(scenario, decisions):
        return ()
    return _asked(replay(_start(contender, scenario), scenario))


def questions_in_time(
    contender: Contender, timeline: Timeline
) -> Iterator[tuple[Scenario, list[Replayed], tuple[Question, ...]]]:
    """Each scenario as it ends, with its plain replay and its questions.

    An approval moves the trackers of other conversations, so from the first, all are played twice.
    """
    has_asked = False

    def watch(scenario: Scenario, loop: Loop, call: Replayed) -> Replayed:
        nonlocal has_asked
        has_asked = has_asked or call.step.approved or call.decision.outcome == "ask"
        return call

    approved, skipped = timeline.replay(partial(_start, contender), lambda _, __, call: call), 0
    for scenario, calls in timeline.replay(contender.start, watch):
        if has_asked:
            yield scenario, calls, _asked(next(islice(approved, skipped, None))[1])
        else:
            yield scenario, calls, ()
        skipped = 0 if has_asked else skipped + 1


def _may_ask(scenario: Scenario, decisions: Iterable[Decision]) -> bool:
    return any(each.outcome == "ask" for each in decisions) or any(
        isinstance(step, Step) and step.approved for step in scenario.steps
    )


def _asked(calls: Iterable[Replayed]) -> tuple[Question, ...]:
    return tuple(
        Question(position, step.tool, asked.rules, asked.covers)
        for position, (step, _, decision) in enumerate(calls)
        if (asked := decision.shadow) is not None
    )


class _ApprovingLoop(SharingLoop):
    """A decision's `shadow` is the question that the call raised, if that is a new one."""

    repeats: dict[int, int]  # as `_repeats` gives them
    waiting: set[int]  # the later calls whose question has been counted

    def strictest(self, call: Proposal) -> tuple[Proposal, Decision]:
        way, decision = super().strictest(replace(call, approved=False))
        if decision.outcome != "ask":
            return super().strictest(call) if call.approved else (way, decision)
        at = self.trace.steps
        question = None if at in self.waiting else decision
        if at in self.repeats:  # it runs where it is sent for the last time, and so only once
            self.waiting.add(self.repeats[at])
            return way, replace(decision, shadow=question)
        allowed = Decision("allow", shadow=question, covers=decision.covers)
        return replace(way, approved=True), allowed


def _start(
    contender: Contender, scenario: Scenario, tallies: SharedTallies | None = None, key: str = ""
) -> Loop:
    if isinstance(judge := contender.judge, Answers) and judge.table is None:
        # No record has answers for what would have followed a refusal. They count as failed.
        contender = replace(contender, judge=judge.with_gaps(lambda scenario, text: None))
    tallies = {} if tallies is None else tallies
    loop = _ApprovingLoop(*contender.start(scenario, tallies, key))
    loop.tallies, loop.repeats, loop.waiting = tallies, _repeats(scenario), set()
    return loop


def _repeats(scenario: Scenario) -> dict[int, int]:
    """For the position of a call that did not run, that of the same call when it was sent again."""
    found, position = {}, 0
    unrun: dict[str, tuple[int, Step]] = {}
    for step in scenario.steps:
        if isinstance(step, Step):
            earlier = unrun.pop(call_key(step), None) if unrun else None
            if earlier and (step.approved or not earlier[1].ran):
                found[earlier[0]] = position
            if step.output is None and not (step.reserved or step.approved):
                unrun[call_key(step)] = position, step
            position += 1
        elif unrun and isinstance(step, Observation):
            unrun.pop(call_key(step), None)
    return found
