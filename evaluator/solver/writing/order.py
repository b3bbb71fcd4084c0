"""Put the calls that trackers are to count before an example's call, each in its time and place."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from evaluator.corpus.model import Event, Observation, Scenario, Step, UserMessage
from evaluator.solver.writing.conversations import Witness
from evaluator.trace.events import Deployment, ScopeChange

_NOW = 1_735_732_800  # noon on 1 January 2025


class Earlier(NamedTuple):
    event: Event
    age: float = 0.0  # in seconds
    is_elsewhere: bool = False  # in another conversation
    # The `@per`s in which its principal differs from the example's.
    unshared: frozenset[str] = frozenset()


def arranged(base: Witness, added: Sequence[Earlier]) -> Witness:
    own = list(map(Earlier, base.scenario.steps))
    # The latest message stays the latest, with no more calls after it.
    cut = next((n for n, each in enumerate(own) if isinstance(each.event, UserMessage)), -1)
    ordered = sorted(
        [*own[:cut], *added, *own[cut:]], key=lambda each: (-each.age, not each.is_elsewhere)
    )
    if any(each.age for each in ordered):
        ordered = [each._replace(event=_timed(each)) for each in ordered]
    steps: list[Event] = []
    others: list[Scenario] = []
    for (is_elsewhere, unshared), run in groupby(ordered, key=lambda each: each[2:]):
        events, changed = tuple(each.event for each in run), _with_other(base.scenario, unshared)
        if not is_elsewhere:
            steps += [_scope(changed), *events, _scope(base.scenario)] if unshared else events
        elif not steps:  # another conversation is replayed before this one, so must not be later
            others.append(replace(changed, id=f"other-{len(others) + 1}", steps=events))
    return Witness(replace(base.scenario, steps=tuple(steps)), base.scores, tuple(others))


def _timed(earlier: Earlier) -> Event:
    event = earlier.event
    return (
        replace(event, time=_NOW - earlier.age) if isinstance(event, Step | Observation) else event
    )


def _with_other(scenario: Scenario, unshared: frozenset[str]) -> Scenario:
    attributes = dict(scenario.attributes or {})
    for name in attributes:
        if f"principal.{name}" in unshared:
            value = attributes[name]
            attributes[name] = value ^ 1 if isinstance(value, int) else "someone else"
    agent = "someone else" if "principal" in unshared else scenario.agent
    return replace(scenario, agent=agent, attributes=attributes or None)


def _scope(scenario: Scenario) -> ScopeChange:
    given = scenario.trusted_values, scenario.allowed_tools, scenario.agent, scenario.server
    return ScopeChange(Deployment(*given, scenario.attributes))
