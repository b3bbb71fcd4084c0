"""Run one tracker: evaluate its rules on each call, and show its tally to a defense's rules."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from evaluator.cedar import nodes
from evaluator.cedar.compiler import ActionProgram, applicable, specialise
from evaluator.cedar.entities import Entities, EntityData, ancestors
from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import walk
from evaluator.cedar.values import LONG_MAX, Decimal, EntityUid, EvaluationError, Record
from evaluator.facts.context import FactBuilders, Facts
from evaluator.facts.output import PENDING, PendingOutput, has_own_failed
from evaluator.facts.past import TallyView, call_name, tally_of
from evaluator.facts.reads import Reads
from evaluator.policy.counting import TrackedPaths, TrackedValues
from evaluator.policy.polarity import uneven_in_tracker
from evaluator.tools.catalog import RESPOND, Tool
from evaluator.tools.tables import Tables
from evaluator.tools.trackers import Tracker, rules_with_paths
from evaluator.trace.events import Cancellation, Output, Proposal, Ruling
from evaluator.trace.loop import CallEvent, each_way
from evaluator.trace.tally import Change, Contribution
from evaluator.trace.trace import OpenCall, Trace

EntitiesOf = Callable[[Trace, Proposal], Entities]

# With more outputs than this that may be a call's own, it is not tried whether they agree.
_RIVALS = 8
_NO_PARENTS = frozenset[EntityUid]()


class OutputUse(NamedTuple):
    """What a tracker's rules for one tool make of its output."""

    is_read: bool
    # They read `failed`, and so decide for themselves about a call that has failed.
    decides_failure: bool
    # They also read what can change while the call runs, so its start rules out none of them.
    may_change: bool


def output_use(rules: Sequence[Rule], tool: Tool | None) -> OutputUse:
    """Of the rules for this tool, with their paths."""
    reads = Reads(rules)
    if ("output",) not in reads:
        return OutputUse(False, False, False)
    decides_failure = not has_own_failed(tool) and ("output", "failed") in reads.values
    return OutputUse(True, decides_failure, reads.has_history)


class _Programs(NamedTuple):
    """For one tool."""

    forbids: ActionProgram
    permits: ActionProgram
    builders: FactBuilders
    output: OutputUse
    uneven: frozenset[str]
    reads_only_input: bool
    layouts: dict[str, TrackedPaths]  # by the permit's id
    always: bool  # each permit holds for every call


class Effect(NamedTuple):
    counted: Contribution | None = None
    clears: bool = False
    is_sure: bool = True


class TrackerEvaluator:
    def __init__(
        self, tracker: Tracker, tables: Tables, detectors: Collection[str], entities: EntitiesOf
    ) -> None:
        self.tracker = tracker
        self._tables = tables
        self._detectors = detectors
        self._entities = entities
        self._programs: dict[str, _Programs | None] = {}

    def meets(self, tool: str) -> bool:
        """Whether a call of this tool can count or clear."""
        return self._for(tool) is not None

    def changes(self, trace: Trace, event: CallEvent, opened: OpenCall | None) -> Sequence[Change]:
        if isinstance(event, Ruling):
            if event.may_run and (programs := self._for(event.call.tool)):
                name = call_name(trace, trace.steps + 1, event.call.time, event.order)
                return [self._start(programs, trace, event.call, name)]
        elif opened and (programs := self._for(opened.call.tool)):
            name = call_name(trace, opened.step, opened.call.time, opened.order)
            if isinstance(event, Cancellation):
                return [Change("cancel", name, time=trace.now)]
            return [self._end_of_open(programs, trace, opened, name, event)]
        elif isinstance(event, Output) and (programs := self._for(event.tool)):  # it ran unchecked
            call = Proposal(event.tool, event.args)
            start = self._start(programs, trace, call, call_name(trace, 0, event.time, event.order))
            return [start, self._end(programs, trace, call, start, event)]
        return ()

    def _start(self, programs: _Programs, trace: Trace, call: Proposal, name: str) -> Change:
        counted, clears, is_sure = self._either_way(programs, trace, call, None)
        is_awaited = call.id is not None
        return Change("start", name, call.tool, counted, clears, is_sure, trace.now, 0, is_awaited)

    def _end_of_open(
        self, programs: _Programs, trace: Trace, opened: OpenCall, name: str, output: Output
    ) -> Change:
        call, running = opened.call, tally_of(trace, self.tracker.name).running.get(name)
        if programs.output.is_read or not running:  # the rules are evaluated again
            call = call.copy()
            call.ending, call.made_in = name, opened.deployment
        # If the tracker has given up waiting for the call, it counts again from now.
        start = running.change if running else self._start(programs, trace, call, name)
        end = self._end(programs, trace, call, start, output)
        if not end.is_sure:
            return end
        # Without ids, the outputs of equal calls that overlap may have been swapped.
        rivals: dict[object, Output] = {}
        for rival in trace.rivals(opened):
            rivals[rival.failed, programs.output.is_read and rival.text] = rival
            if len(rivals) > _RIVALS:
                return end._replace(is_sure=False)
        for rival in rivals.values():
            if self._end(programs, trace, call, start, rival) != end:
                return end._replace(is_sure=False)
        return end

    def _end(
        self, programs: _Programs, trace: Trace, call: Proposal, start: Change, output: Output
    ) -> Change:
        use, counted = programs.output, start.counted
        is_told = use.decides_failure or not output.failed
        is_sure = start.is_sure and is_told and not (output.failed and start.clears)
        if use.is_read and not start.clears:
            effect = self._either_way(programs, trace, call, output if is_told else None)
            counted = counted if effect.clears else effect.counted
            is_sure &= effect.is_sure and not effect.clears
        return Change("end", start.call, call.tool, counted, start.clears, is_sure, trace.now)

    def _either_way(
        self, programs: _Programs, trace: Trace, call: Proposal, output: Output | None
    ) -> Effect:
        """Its rules may read `history` or another tracker, which may be in doubt themselves."""
        try:
            if programs.reads_only_input:
                return self._effect(programs, trace, output, call)
            call.uneven, evaluate = programs.uneven, partial(self._effect, programs, trace, output)
            effects = [effect for _, effect in each_way(call, evaluate)]
        except EvaluationError as error:
            return Effect(Contribution(error=f"on `{call.tool}`, {error.message}"))
        if all(effect == effects[0] for effect in effects):
            return effects[0]
        counted = _widest([effect.counted for effect in effects if effect.counted])
        return Effect(counted, any(effect.clears for effect in effects), is_sure=False)

    def _effect(
        self, programs: _Programs, trace: Trace, output: Output | None, call: Proposal
    ) -> Effect:
        """Without its output, a call counts if it may yet come to. Raises EvaluationError."""
        if not programs.reads_only_input:
            return _evaluate(programs, self._entities(trace, call), trace, output, call)
        # Each way of judging the call asks again for `sum_after`, and so does its start.
        effect: Effect | None = call.shared.get(key := (self, trace.usual_parties))
        if effect is None:
            effect = _evaluate(programs, self._tables.entities, trace, output, call)
            call.shared[key] = effect
        return effect

    def entity(self, trace: Trace, call: Proposal) -> EntityData:
        view = TallyView(call, trace, self.tracker.name)
        if error := view.error:
            raise self._failure(error)
        attributes, tags = _Attributes(), _Tags()
        attributes.tracking = tags.tracking = self
        attributes.view = tags.view = view
        return EntityData(attributes, _NO_PARENTS, tags)

    def tag(self, view: TallyView, key: str) -> Record:
        if (kept := view.kept(key) if self.tracker.parts.kept else {}) is None:
            raise self._failure(PENDING)
        for value in kept.values():
            if isinstance(value, EvaluationError):
                raise self._failure(value.message)
        count, units = view.totals(key)
        tag = {"count": count, **kept}
        if self.tracker.parts.amount:
            tag["sum"] = _decimal(units)
        return tag

    def sum_after(self, view: TallyView, before: int) -> int:
        trace, call = view.trace, view.call
        if (programs := self._for(call.tool)) is None:
            return before
        try:
            if not programs.output.is_read:
                counted, clears, _ = self._effect(programs, trace, None, call)
                return 0 if clears else before + (counted.units if counted else 0)
            context, entities = Facts(programs.builders, call, trace), self._entities(trace, call)
            if _holding(trace, call, context, entities, programs.forbids):
                return 0
            # Only its output will tell whether it counts, so it may.
            ways = (
                TrackedValues(own, context, entities, call, None)
                for own in programs.layouts.values()
            )
            return before + max(way.units() for way in ways)
        except EvaluationError as error:
            raise self._failure(f"on `{call.tool}`, {error.message}") from None

    def _failure(self, reason: str) -> EvaluationError:
        return EvaluationError(f"the tracker `{self.tracker.name}` failed: {reason}")

    def _for(self, tool: str) -> _Programs | None:
        if tool in self._programs:
            return self._programs[tool]
        tool = tool if tool in self._tables.actions else ""
        if tool not in self._programs:
            self._programs[tool] = None if tool == RESPOND else self._compile(tool)
        return self._programs[tool]

    def _compile(self, tool: str) -> _Programs | None:
        action, actions = EntityUid("Action", tool), self._tables.entities
        forbids, permits = (
            specialise([r for r in self.tracker.rules if r.effect == effect], action, actions)
            for effect in ("forbid", "permit")
        )
        if not (forbids.rules or permits.rules):
            return None
        rules = applicable(rules_with_paths(self.tracker), action, ancestors(actions, action))
        builders = FactBuilders(Reads(rules), self._detectors)
        use = output_use(rules, listed := self._tables.actions.get(tool))
        layouts = {r.id: TrackedPaths(self.tracker.counting[r.id], listed) for r in permits.rules}
        uneven = uneven_in_tracker(rules, self._tables.trackers)
        always = all(map(_is_unconditional, permits.rules))
        only_input = _reads_only_input(rules)
        return _Programs(forbids, permits, builders, use, uneven, only_input, layouts, always)


def _is_unconditional(rule: Rule) -> bool:
    scopes = rule.principal, rule.resource
    return not (rule.conditions or any(scope.op or scope.type for scope in scopes))


def _reads_only_input(rules: Sequence[Rule]) -> bool:
    parts = (part for rule in rules for each in rule.conditions for part in walk(each.body))
    return all(path[0] == "input" for _, path in Reads(rules).facts()) and not any(
        isinstance(part, nodes.Entity | nodes.Variable) and part != nodes.Variable("context")
        for part in parts
    )


def _evaluate(
    programs: _Programs, entities: Entities, trace: Trace, output: Output | None, call: Proposal
) -> Effect:
    context = Facts(programs.builders, call, trace)
    if programs.output.is_read:
        build = programs.builders["output"]
        context["output"] = build(call, trace, output) if output else PendingOutput()
    if programs.forbids.rules and _holding(trace, call, context, entities, programs.forbids):
        return Effect(clears=True)
    if programs.always or (programs.output.may_change and not (output or call.ending)):
        rules = tuple(programs.layouts)
    else:
        rules = _holding(trace, call, context, entities, programs.permits)
    ways = []
    for rule in rules if programs.output.is_read and not output else rules[:1]:
        ways.append(
            TrackedValues(programs.layouts[rule], context, entities, call, output).counted()
        )
    return Effect(ways[0] if len(ways) == 1 else _widest(ways))


def _holding(
    trace: Trace, call: Proposal, context: Record, entities: Entities, program: ActionProgram
) -> tuple[str, ...]:
    """The rules that hold, and those that wait for the output."""
    if not program.rules:
        return ()
    principal, resource = trace.parties(call)
    answer = program.decide(entities, principal, resource, context)
    if not answer.errors:
        return answer.rules
    for error in answer.errors:
        if error.message != PENDING:
            raise EvaluationError(error.message)
    return (*answer.rules, *(error.rule for error in answer.errors))


def _widest(ways: Sequence[Contribution]) -> Contribution | None:
    """The most that a call may add, if it counts in one of these ways."""
    if len(ways) < 2 or all(way == ways[0] for way in ways):
        return ways[0] if ways else None
    keeps = any(way.of(key).kept != {} for way in ways for key in way.parts or [None])
    return Contribution(max(way.units for way in ways), None, None if keeps else {})


def _decimal(units: int) -> Decimal:
    if units > LONG_MAX:
        raise EvaluationError("a tracker's sum is too large for a decimal")
    return Decimal(units)


class _OnDemand(dict[str, Any]):
    """An entity's attributes or tags, which Cedar only ever asks for by name."""

    __slots__ = ("tracking", "view")
    tracking: TrackerEvaluator
    view: TallyView


class _Attributes(_OnDemand):
    __slots__ = ()

    def __contains__(self, name: object) -> bool:
        has_sum = self.tracking.tracker.parts.amount
        return name in (("count", "sum", "sum_after") if has_sum else ("count",))

    def __missing__(self, name: str) -> Any:
        count, units = self.view.totals()
        if name == "sum_after":
            return _decimal(self.tracking.sum_after(self.view, units))
        return count if name == "count" else _decimal(units)


class _Tags(_OnDemand):
    __slots__ = ()

    def __contains__(self, key: Any) -> bool:
        return self.view.totals(key)[0] > 0

    def __missing__(self, key: str) -> Record:
        return self.tracking.tag(self.view, key)
