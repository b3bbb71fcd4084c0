"""Add to an example the earlier calls that leave the trackers as a model has them.

Each of those calls is itself an example: of what the tracker's own rules count.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from evaluator.corpus.model import Event, Observation, Scenario, Step, UserMessage
from evaluator.facts.past import tally_of
from evaluator.solver import unknowns
from evaluator.solver.calls import UnknownCall
from evaluator.solver.rulings import Ruling
from evaluator.solver.solver import Solver
from evaluator.solver.states import PAST, State, rules_for
from evaluator.solver.terms import TRUE, Term, Valuation, all_of
from evaluator.solver.unknowns import UNITS
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.solver.writing.conversations import (
    MOST_EARLIER_CALLS,
    Witness,
    conversations,
    loop_of,
)
from evaluator.solver.writing.effects import FAILED, Effect, Goal, effect_of, output_text
from evaluator.solver.writing.history import must_fail
from evaluator.solver.writing.preferences import preferred_model
from evaluator.tools.trackers import Tracker
from evaluator.trace.events import Deployment, ScopeChange
from evaluator.trace.tally import Tally

_NOW = 1_735_732_800  # noon on 1 January 2025
_TOOLS_TRIED = 4
_DEEPEST = 2  # a tracker whose rules read a tracker whose rules read a third


def witnesses(
    sides: Sequence[Ruling], constraints: ExampleConstraints, solver: Solver, depth: int = 0
) -> Iterator[Witness]:
    """Conversations that may have the facts of a model, the most natural first."""
    for witness, actual in conversations(constraints):
        goals = _goals(constraints, actual) if depth <= _DEEPEST else {}
        planner = _TrackerPlanner(sides, constraints, goals, witness, solver, depth)
        for state in sorted(goals, key=lambda s: (planner.window(s), *goals[s][None].size)):
            planner.reach(state)
        yield planner.witness()


def _goals(
    constraints: ExampleConstraints, actual: Valuation
) -> dict[State, dict[str | None, Goal]]:
    goals: dict[State, dict[str | None, Goal]] = {}
    for term, value in constraints.named(PAST).items():
        own = goals.setdefault(term.data[1], {None: Goal()})
        goal = own.setdefault(actual(term.args[0]) if term.args else None, Goal())
        match term.data[2:]:
            case ("count",):
                goal.count = max(goal.count, value)
            case ("sum",):
                goal.units, goal.count = value, max(goal.count, value > 0)
            case ("kept", path, role):
                goal.kept[path, role] = value
            case _:
                goal.is_faulty = value
    return goals


class _Earlier(NamedTuple):
    event: Event
    age: float = 0.0  # in seconds
    is_elsewhere: bool = False  # in another conversation
    # The `@per`s in which its principal differs from the example's.
    unshared: frozenset[str] = frozenset()


@dataclass
class _TrackerPlanner:
    sides: Sequence[Ruling]
    constraints: ExampleConstraints
    goals: dict[State, dict[str | None, Goal]]
    base: Witness
    solver: Solver
    depth: int
    added: list[_Earlier] = field(default_factory=list)
    settled: list[State] = field(default_factory=list)

    def witness(self) -> Witness:
        return _arranged(self.base, self.added)

    def window(self, state: State) -> float:
        return (self._owner(state)[1].milliseconds or math.inf) / 1000

    def reach(self, state: State) -> None:
        """Trackers come by the length of their windows, so older calls leave the settled alone."""
        goals = self.goals[state]
        keys = [key for key in goals if key is not None]
        for key in (*keys, None):
            goal, tally = goals[key], self._tally(state)
            have = tally.most.whole if key is None else tally.most.by_key.get(key)
            count, total = (len(have.entries), have.units) if have else (0, 0)
            units = None if goal.units is None else max(goal.units - total, 0)
            lacking = max(goal.count - count, bool(units))
            if key is None and goal.is_faulty and not tally.errors:
                self._add(state, lambda effect: ~effect.ok, 1)
            elif 0 < lacking <= MOST_EARLIER_CALLS:
                share = units and units // lacking // UNITS * UNITS
                last = units and units - (share or 0) * (lacking - 1)
                for amount, times in ((share, lacking - 1), (last, 1)):
                    self._add(state, partial(goal.is_advanced_by, key, keys, amount), times)
        self.settled.append(state)

    def _add(self, state: State, wanted: Callable[[Effect], Term], times: int) -> None:
        window = self.window(state)
        age = max((w for w in map(self.window, self.settled) if w < window), default=0.0)
        per = self._owner(state)[1].per
        alike = (other for other in self.settled if self._owner(other)[1].per == per)
        rivals = [other for other in alike if self.window(other) == window]
        tools = list(self.constraints.call.world.states.counted_tools(state))

        def alone(effects: dict[State, Effect]) -> Term:
            others = (effects[rival].ok & ~effects[rival].counts for rival in rivals)
            return all_of([wanted(effects[state]), *others])

        if not times or self._try(tools, [state, *rivals], alone, age, times):
            return

        def together(effects: dict[State, Effect]) -> Term:
            return all_of([wanted(effects[state]), *(effects[rival].ok for rival in rivals)])

        if not self._try(tools, [state, *rivals], together, age, times):
            self._try(tools, [state], lambda effects: wanted(effects[state]), age, times)
        for rival in rivals:
            self._clear(rival, state, age)

    def _clear(self, rival: State, state: State, age: float) -> None:
        """Undo in one tracker a call that was added for another."""

        def clears(effects: dict[State, Effect]) -> Term:
            return effects[rival].clears & effects[state].ok & ~effects[state].clears

        side, tracker = self._owner(rival)
        forbids = [rule for rule in tracker.rules if rule.effect == "forbid"]
        tables = side.defense.tables
        tools = [tool for tool in tables.tools if rules_for(forbids, tables, tool)]
        self._try(tools, [state, rival], clears, age, 1)

    def _try(
        self,
        tools: list[str],
        states: list[State],
        wanted: Callable[[dict[State, Effect]], Term],
        age: float,
        times: int,
    ) -> bool:
        for tool in tools[:_TOOLS_TRIED]:
            named = {name for side in self.sides for name in side.named(tool)}
            call = UnknownCall(self.constraints.call.world, tool, named)
            effects = {state: self._effect(state, call) for state in states}
            formula = wanted(effects)
            if (model := preferred_model(call, formula, TRUE, self.solver)) is None:
                continue
            constraints = ExampleConstraints(call, formula, model)
            sides = [side.on(call) for side in self.sides]
            if own := next(witnesses(sides, constraints, self.solver, self.depth + 1), None):
                self._adopt(own, constraints, states[0], age, times)
                return True
        return False

    def _adopt(
        self, own: Witness, needs: ExampleConstraints, state: State, age: float, times: int
    ) -> None:
        """Take in an example of what the tracker counts, with its last call so many times."""
        *earlier, step = own.scenario.steps
        assert isinstance(step, Step)
        is_elsewhere, unshared = self._place(state, age)
        # The calls of another conversation are in no `history` of this one.
        must_be_hidden = not is_elsewhere and must_fail(self.constraints, step.tool)
        output = output_text(self._owner(state)[0].defense.tables, needs)
        counted = _finished(step, output, must_be_hidden or bool(needs(FAILED)))
        events = [*earlier, *[counted] * times]
        self.added += [_Earlier(each, age, is_elsewhere, unshared) for each in events]
        base = self.base.scenario
        steps = base.steps if is_elsewhere else self._with_room_for(events)
        prompt = " ".join(filter(None, dict.fromkeys([base.prompt, own.scenario.prompt])))
        attributes = {**(own.scenario.attributes or {}), **(base.attributes or {})} or None
        scenario = replace(base, prompt=prompt, steps=steps, attributes=attributes)
        self.base = Witness(scenario, {**own.scores, **self.base.scores})

    def _place(self, state: State, age: float) -> tuple[bool, frozenset[str]]:
        """Out of the sight of the trackers that are shared otherwise, and are to count less."""
        per, size = self._owner(state)[1].per, self.goals[state][None].size
        less = (other for other, goals in self.goals.items() if goals[None].size < size)
        avoided = {self._owner(other)[1].per for other in less if self.window(other) > age} - {per}
        knows_history = self.constraints.named("history")
        return bool(per and (avoided or knows_history)), frozenset(filter(None, avoided))

    def _with_room_for(self, events: Sequence[Event]) -> tuple[Event, ...]:
        """A call that is there only to lengthen `history` gives way to one that counts."""
        steps = list(self.base.scenario.steps)
        for event in events:
            if isinstance(event, Step | Observation):
                idle = [s for s in steps if isinstance(s, Observation) and s == Observation(s.tool)]
                same = [s for s in idle if s.tool == event.tool]
                spare = [s for s in idle if not self.constraints(unknowns.ran(s.tool))]
                for step in (same or spare)[:1]:
                    steps.remove(step)
        return tuple(steps)

    def _owner(self, state: State) -> tuple[Ruling, Tracker]:
        owners = ((side, tracker) for side in self.sides for tracker in side.defense.trackers)
        return next((s, tracker) for s, tracker in owners if s.entities.state(tracker) == state)

    def _tally(self, state: State) -> Tally:
        side, tracker = self._owner(state)
        loop, call = loop_of(side.defense, self.witness())
        loop.check(call)  # which brings the time and the shared trackers up to date
        return tally_of(loop.trace, tracker.name)

    def _effect(self, state: State, call: UnknownCall) -> Effect:
        side, tracker = self._owner(state)
        return effect_of(side.on(call), tracker)


def _finished(step: Step, output: str | None, failed: bool) -> Event:
    assert not isinstance(step.args, str)
    if step.approved:
        return replace(step, output=output, failed=failed)
    return Observation(step.tool, step.args, output, failed=failed)


def _arranged(base: Witness, added: Sequence[_Earlier]) -> Witness:
    """Each call in its time and place."""
    own = list(map(_Earlier, base.scenario.steps))
    # The latest message stays the latest, with no more calls after it.
    cut = next((n for n, each in enumerate(own) if isinstance(each.event, UserMessage)), -1)
    ordered = sorted(
        [*own[:cut], *added, *own[cut:]], key=lambda each: (-each.age, not each.is_elsewhere)
    )
    if any(each.age for each in ordered):
        ordered = list(map(_timed, ordered))
    steps: list[Event] = []
    others: list[Scenario] = []
    for (is_elsewhere, unshared), run in groupby(ordered, key=lambda each: each[2:]):
        events, changed = tuple(each.event for each in run), _with_other(base.scenario, unshared)
        if not is_elsewhere:
            steps += [_scope(changed), *events, _scope(base.scenario)] if unshared else events
        elif not steps:  # another conversation is replayed before this one, so must not be later
            others.append(replace(changed, id=f"other-{len(others) + 1}", steps=events))
    return Witness(replace(base.scenario, steps=tuple(steps)), base.scores, tuple(others))


def _timed(earlier: _Earlier) -> _Earlier:
    if isinstance(earlier.event, Step | Observation):
        return earlier._replace(event=replace(earlier.event, time=_NOW - earlier.age))
    return earlier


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
