"""Add to an example the earlier calls that leave the trackers as a model has them.

Each of those calls is itself an example: of what the tracker's own rules count.
"""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from evaluator.corpus.model import Event, Observation, Step
from evaluator.facts.output import has_own_failed
from evaluator.facts.past import tally_of
from evaluator.facts.types import type_of_shape
from evaluator.solver import symbols, terms, unknowns
from evaluator.solver.calls import UnknownCall
from evaluator.solver.free import of_type
from evaluator.solver.rulings import Ruling
from evaluator.solver.solver import Solver
from evaluator.solver.states import PAST, State, rules_for
from evaluator.solver.symbols import Entry, Scalar, Set, Symbol, SymbolicRecord, concrete, lift
from evaluator.solver.terms import FALSE, TRUE, Sort, Term, Valuation, all_of, any_of, constant
from evaluator.solver.unknowns import UNITS
from evaluator.solver.writing.arguments import as_json
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.solver.writing.conversations import (
    MOST_EARLIER_CALLS,
    Witness,
    conversations,
    loop_of,
)
from evaluator.solver.writing.history import must_fail
from evaluator.solver.writing.nested import with_nested
from evaluator.solver.writing.order import Earlier, arranged
from evaluator.solver.writing.preferences import preferred_model
from evaluator.solver.writing.regexes import matching_text
from evaluator.tools.paths import Path
from evaluator.tools.trackers import Tracker
from evaluator.trace.tally import Tally

_FAILED = terms.variable("Bool", "output", (), "failed")
_TOOLS_TRIED = 4
_DEEPEST = 2  # a tracker whose rules read a tracker whose rules read a third


def witnesses(
    sides: Sequence[Ruling], constraints: ExampleConstraints, solver: Solver, depth: int = 0
) -> Iterator[Witness]:
    """Conversations that may have the facts of a model, the most natural first."""
    for witness, actual in conversations(sides[0].call, constraints):
        goals = _goals(constraints, actual) if depth <= _DEEPEST else {}
        planner = _TrackerPlanner(sides, constraints, goals, witness, solver, depth)
        for state in sorted(goals, key=lambda s: (planner.window(s), *goals[s][None].size)):
            planner.reach(state)
        yield planner.witness()


@dataclass
class _Goal:
    """For a whole tracker or for one of its keys."""

    count: int = 0
    units: int | None = None
    is_faulty: bool = False
    kept: dict[tuple[Path, str], Any] = field(default_factory=dict)

    @property
    def size(self) -> tuple[bool, int, int]:
        return self.is_faulty, self.count, self.units or 0


def _goals(
    constraints: ExampleConstraints, actual: Valuation
) -> dict[State, dict[str | None, _Goal]]:
    goals: dict[State, dict[str | None, _Goal]] = {}
    for term, value in constraints.named(PAST).items():
        own = goals.setdefault(term.data[1], {None: _Goal()})
        goal = own.setdefault(actual(term.args[0]) if term.args else None, _Goal())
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


class _Effect(NamedTuple):
    """Of an unknown call on a tracker."""

    ok: Term
    clears: Term
    counts: Term
    units: Term
    # For each permit: when it is the one that counts, and its key and kept fields.
    permits: list[tuple[Term, dict[str | None, list[tuple[Term, Symbol]]]]]

    def has(self, name: str | None, test: Callable[[Symbol], Term]) -> Term:
        cases = ((holds, c) for holds, parts in self.permits for c in parts.get(name, ()))
        return any_of(holds & is_there & test(value) for holds, (is_there, value) in cases)

    def has_key(self, key: str) -> Term:
        def is_it(value: Symbol) -> Term:
            if isinstance(value, Set):
                return symbols.same(value, Set(((TRUE, lift(key)),)))
            is_whole = key.removeprefix("-").isdecimal() and key.isascii() and len(key) < 19
            return symbols.same(value, lift(key)) | (
                symbols.same(value, lift(int(key))) if is_whole else FALSE
            )

        return self.has(None, is_it)


class _TrackerPlanner:
    def __init__(
        self,
        sides: Sequence[Ruling],
        constraints: ExampleConstraints,
        goals: dict[State, dict[str | None, _Goal]],
        base: Witness,
        solver: Solver,
        depth: int,
    ) -> None:
        self._sides = sides
        self._constraints = constraints
        self._goals = goals
        self._base = base
        self._solver = solver
        self._depth = depth
        self._added: list[Earlier] = []
        self._settled: list[State] = []

    def witness(self) -> Witness:
        return arranged(self._base, self._added)

    def window(self, state: State) -> float:
        return (self._owner(state)[1].milliseconds or math.inf) / 1000

    def reach(self, state: State) -> None:
        """Trackers come by the length of their windows, so older calls leave the settled alone."""
        goals = self._goals[state]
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
                    self._add(state, partial(_counts, goal, key, keys, amount), times)
        self._settled.append(state)

    def _add(self, state: State, wanted: Callable[[_Effect], Term], times: int) -> None:
        window = self.window(state)
        age = max((w for w in map(self.window, self._settled) if w < window), default=0.0)
        per = self._owner(state)[1].per
        alike = (other for other in self._settled if self._owner(other)[1].per == per)
        rivals = [other for other in alike if self.window(other) == window]
        tools = list(self._sides[0].call.world.states.counted_tools(state))

        def alone(effects: dict[State, _Effect]) -> Term:
            others = (effects[rival].ok & ~effects[rival].counts for rival in rivals)
            return all_of([wanted(effects[state]), *others])

        if not times or self._try(tools, [state, *rivals], alone, age, times):
            return

        def together(effects: dict[State, _Effect]) -> Term:
            return all_of([wanted(effects[state]), *(effects[rival].ok for rival in rivals)])

        if not self._try(tools, [state, *rivals], together, age, times):
            self._try(tools, [state], lambda effects: wanted(effects[state]), age, times)
        for rival in rivals:
            self._clear(rival, state, age)

    def _clear(self, rival: State, state: State, age: float) -> None:
        """Undo in one tracker a call that was added for another."""

        def clears(effects: dict[State, _Effect]) -> Term:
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
        wanted: Callable[[dict[State, _Effect]], Term],
        age: float,
        times: int,
    ) -> bool:
        for tool in tools[:_TOOLS_TRIED]:
            named = {name for side in self._sides for name in side.named(tool)}
            call = UnknownCall(self._sides[0].call.world, tool, named)
            effects = {state: self._effect(state, call) for state in states}
            formula = wanted(effects)
            if (model := preferred_model(call, formula, TRUE, self._solver)) is None:
                continue
            constraints = ExampleConstraints(call, formula, model)
            sides = [side.on(call) for side in self._sides]
            own = next(witnesses(sides, constraints, self._solver, self._depth + 1), None)
            if own is None:
                continue
            *earlier, step = own.scenario.steps
            assert isinstance(step, Step)
            is_elsewhere, unshared = self._place(states[0], age)
            # The calls of another conversation are in no `history` of this one.
            must_be_hidden = not is_elsewhere and must_fail(
                self._sides[0].call, self._constraints, step.tool
            )
            output = _output_text(self._owner(states[0])[0].on(call), constraints)
            added = _finished(step, output, must_be_hidden or bool(constraints(_FAILED)))
            events = [*earlier, *[added] * times]
            self._added += [Earlier(each, age, is_elsewhere, unshared) for each in events]
            self._make_room(events)
            base = self._base.scenario
            prompt = " ".join(filter(None, dict.fromkeys([base.prompt, own.scenario.prompt])))
            attributes = {**(own.scenario.attributes or {}), **(base.attributes or {})} or None
            scenario = replace(base, prompt=prompt, attributes=attributes)
            self._base = Witness(scenario, {**own.scores, **self._base.scores})
            return True
        return False

    def _place(self, state: State, age: float) -> tuple[bool, frozenset[str]]:
        """Out of the sight of the trackers that are shared otherwise, and are to count less."""
        per, size = self._owner(state)[1].per, self._goals[state][None].size
        less = (other for other, goals in self._goals.items() if goals[None].size < size)
        avoided = {self._owner(other)[1].per for other in less if self.window(other) > age} - {per}
        knows_history = self._constraints.named("history")
        return bool(per and (avoided or knows_history)), frozenset(filter(None, avoided))

    def _make_room(self, events: Sequence[Event]) -> None:
        """A call that is there only to lengthen `history` gives way to one that counts."""
        steps = list(self._base.scenario.steps)
        for event in () if self._added[-1].is_elsewhere else events:
            if isinstance(event, Step | Observation):
                idle = [s for s in steps if isinstance(s, Observation) and s == Observation(s.tool)]
                same = [s for s in idle if s.tool == event.tool]
                spare = [s for s in idle if not self._constraints(unknowns.ran(s.tool))]
                for step in (same or spare)[:1]:
                    steps.remove(step)
        self._base = self._base._replace(scenario=replace(self._base.scenario, steps=tuple(steps)))

    def _owner(self, state: State) -> tuple[Ruling, Tracker]:
        owners = ((side, tracker) for side in self._sides for tracker in side.defense.trackers)
        return next((s, tracker) for s, tracker in owners if s.entities.state(tracker) == state)

    def _tally(self, state: State) -> Tally:
        side, tracker = self._owner(state)
        loop, call = loop_of(side.defense, self.witness())
        loop.check(call)  # which brings the time and the shared trackers up to date
        return tally_of(loop.trace, tracker.name)

    def _effect(self, state: State, call: UnknownCall) -> _Effect:
        side, tracker = self._owner(state)
        side = side.on(call)
        tracked = side.entities.tracked(tracker)
        tracked = tracked._replace(request=tracked.request.with_fact("output", _output(side)))
        clears = tracked.any_applies(tracked.rules_that("forbid"))
        permits = tracked.rules_that("permit")
        ok, units = tracked.counted()
        parts = []
        for index, rule in enumerate(permits):
            _, key, kept = tracker.counting[rule.id]
            is_first = (
                tracked.request.applies(rule).value & ~tracked.any_applies(permits[:index]).value
            )
            paths = [(None, key), *kept.items()]
            found = {n: tracked.look_up(rule, "keep" if n else "key", p) for n, p in paths if p}
            parts.append((is_first, found))
        counts = ~clears.value & tracked.any_applies(permits).value
        return _Effect(clears.ok & (clears.value | ok), clears.true, counts, units, parts)


def _finished(step: Step, output: str | None, failed: bool) -> Event:
    assert not isinstance(step.args, str)
    if step.approved:
        return replace(step, output=output, failed=failed)
    return Observation(step.tool, step.args, output, failed=failed)


def _counts(
    goal: _Goal, key: str | None, keys: list[str], units: int | None, effect: _Effect
) -> Term:
    tests = [effect.ok, effect.counts]
    tests += [] if units is None else [terms.equal(effect.units, constant(units))]
    tests += [effect.has_key(key)] if key is not None else [~effect.has_key(k) for k in keys]
    names = dict.fromkeys(name for _, parts in effect.permits for name in parts if name)
    are_kept = all_of(effect.has(name, lambda _: TRUE) for name in names)
    tests.append(~are_kept if goal.is_faulty else are_kept)
    for (path, role), value in () if goal.is_faulty else goal.kept.items():
        if role == "value":
            tests.append(effect.has(path[0], partial(_has_value, path[1:], value)))
    return all_of(tests)


def _has_value(path: Path, value: Any, symbol: Symbol) -> Term:
    match symbol:
        case SymbolicRecord(entries) if path and path[0] in entries:
            return entries[path[0]].present & _has_value(path[1:], value, entries[path[0]].value)
        case Scalar(_, term) | Set((), (symbols.Members(term, _),)):
            return terms.equal(term, constant(value, term.sort))
    return TRUE


def _unknown(sort: Sort, path: Path, role: str | None) -> Term:
    return terms.variable(sort, "output", path, role)


def _output(side: Ruling) -> SymbolicRecord:
    tables = side.defense.tables
    tool = tables.actions.get(side.call.tool)
    entries = {
        name: Entry(
            of_type(type_of_shape(f.shape), (name,), _unknown), _unknown("Bool", (name,), "present")
        )
        for name, f in (tool.output.fields.items() if tool and tool.output else ())
        if f.shape
    }
    if not has_own_failed(tool):
        entries["failed"] = Entry(Scalar("Bool", _FAILED))
    entries["text"] = Entry(Scalar("String", _unknown("String", (), "value")))
    entries["matches"] = Entry(
        unknowns.matches(tables.patterns, partial(_unknown, "Bool", ("matches",)))
    )
    return SymbolicRecord(entries)


def _output_text(side: Ruling, constraints: ExampleConstraints) -> str | None:
    tool = side.defense.tables.actions.get(side.call.tool)
    found = (term.data[2] for term in constraints.holding("output", ("matches",)))
    text = " ".join(
        filter(None, [constraints(_unknown("String", (), "value")), *map(matching_text, found)])
    )
    values: Any = concrete(_output(side), Valuation(constraints.values))
    fields = {
        name: as_json(values[name], f.shape)
        for name, f in (tool.output.fields.items() if tool and tool.output else ())
        if f.shape and name in values and name not in ("text", "matches")
    }
    fields = with_nested(fields, tool, "output", constraints)
    return (
        json.dumps(fields | ({"text": text} if text else {}), ensure_ascii=False)
        if fields
        else text or None
    )
