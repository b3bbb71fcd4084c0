"""Run one tracker: evaluate its rules on each call, and show its tally to a defense's rules."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any, NamedTuple

from evaluator.cedar import nodes
from evaluator.cedar.compiler import Specialised, applicable, specialise
from evaluator.cedar.entities import Entities, EntityData, ancestors
from evaluator.cedar.nodes import Rule
from evaluator.cedar.runtime import lookup
from evaluator.cedar.values import LONG_MAX, Decimal, EntityUid, EvaluationError, Record
from evaluator.facts.context import Builders, Facts
from evaluator.facts.output import PENDING, PendingOutput, has_own_failed
from evaluator.facts.past import call_name, counted_calls
from evaluator.facts.reads import Reads
from evaluator.tools.catalog import RESPOND
from evaluator.tools.tables import Tables
from evaluator.tools.trackers import Counting, Tracker
from evaluator.trace.events import Cancellation, Output, Proposal, Ruling
from evaluator.trace.loop import CallEvent, each_way
from evaluator.trace.tally import Bound, Change, Counted, Total
from evaluator.trace.trace import OpenCall, Trace

EntitiesOf = Callable[[Trace, Proposal], Entities]


def rules_with_paths(tracker: Tracker) -> list[Rule]:
    """Its rules, each with a condition more for what its annotations read. Not for evaluating."""

    def reading(rule: Rule) -> Rule:
        amount, key, kept = tracker.counting.get(rule.id, Counting(None, None, {}))
        start: nodes.Expr = nodes.Variable("context")
        paths = filter(None, [amount, key, *kept.values()])
        extra = (nodes.RuleCondition("when", reduce(nodes.Attribute, p, start)) for p in paths)
        return replace(rule, conditions=(*rule.conditions, *extra))

    return list(map(reading, tracker.rules))


class _Programs(NamedTuple):
    """For one tool."""

    forbids: Specialised
    permits: Specialised
    builders: Builders
    reads_output: bool
    reads_failed: bool


class Effect(NamedTuple):
    counted: Counted | None = None
    clears: bool = False
    is_sure: bool = True


class Tracking:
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

    def changes(self, trace: Trace, event: CallEvent, opened: OpenCall | None) -> Iterator[Change]:
        if isinstance(event, Ruling):
            if event.may_run and self.meets(event.call.tool):
                name = call_name(trace, trace.steps + 1, event.call.time)
                yield self._start(trace, event.call, name)
        elif opened and self.meets(opened.call.tool):
            name = call_name(trace, opened.step, opened.call.time)
            yield self._end(trace, replace(opened.call, is_ending=True), name, event)
        elif isinstance(event, Output) and self.meets(event.tool):  # it ran unchecked
            call, name = Proposal(event.tool, event.args), call_name(trace, 0, event.time)
            yield self._start(trace, call, name)
            yield self._end(trace, call, name, event)

    def _start(self, trace: Trace, call: Proposal, name: str) -> Change:
        return Change("start", name, call.tool, *self._either_way(trace, call, None), trace.now)

    def _end(self, trace: Trace, call: Proposal, name: str, end: Output | Cancellation) -> Change:
        programs = self._for(call.tool)
        assert programs
        if isinstance(end, Cancellation):
            return Change("cancel", name, time=trace.now)
        if end.failed and not programs.reads_failed:
            return Change("fail", name, time=trace.now)
        if not programs.reads_output:
            return Change("end", name, time=trace.now)
        counted, clears, is_sure = self._either_way(trace, call, end)
        clears &= not end.failed
        return Change("recount", name, call.tool, counted, clears, is_sure, trace.now)

    def _either_way(self, trace: Trace, call: Proposal, output: Output | None) -> Effect:
        """Its rules may read `history` or another tracker, which may be in doubt themselves."""
        effects = [effect for _, effect in each_way(call, partial(self._effect, trace, output))]
        if all(effect == effects[0] for effect in effects):
            return effects[0]
        counted = _widest([effect.counted for effect in effects if effect.counted])
        return Effect(counted, any(effect.clears for effect in effects), is_sure=False)

    def _effect(self, trace: Trace, output: Output | None, call: Proposal) -> Effect:
        """Without its output, a call counts if some output would make it count."""
        if (programs := self._for(call.tool)) is None:
            return Effect()
        context, entities = Facts(programs.builders, call, trace), self._entities(trace, call)
        holding = partial(_holding, trace, call, context, entities)
        try:
            if programs.reads_output:
                build = programs.builders["output"]
                context["output"] = build(call, trace, output) if output else PendingOutput()
            if holding(programs.forbids):
                return Effect(clears=True)
            rules = holding(programs.permits)
            rules = rules if programs.reads_output and not output else rules[:1]
            parts = [self.tracker.counting[rule] for rule in rules]
            return Effect(_widest([_counted(part, context, entities) for part in parts]))
        except EvaluationError as error:
            return Effect(Counted(error=f"on `{call.tool}`, {error.message}"))

    def entity(self, trace: Trace, call: Proposal) -> EntityData:
        bound = counted_calls(call, trace, self.tracker.name)
        if bound.errors:
            raise self._failure(next(reversed(bound.errors.values())))

        def attribute(name: str) -> Any:
            if name == "sum_after":
                return _decimal(self._sum_after(trace, call, bound.whole.units))
            return self._totals(bound.whole)[name]

        def has_tag(key: object) -> bool:
            return key in bound.by_key or bound.any_key.count > 0

        names = ("count", "sum", "sum_after") if self.tracker.parts.amount else ("count",)
        tags = _OnDemand(has_tag, partial(self._tag, bound))
        return EntityData(_OnDemand(names.__contains__, attribute), frozenset(), tags)

    def _totals(self, total: Total) -> Record:
        summed = {"sum": _decimal(total.units)} if self.tracker.parts.amount else {}
        return {"count": total.count, **summed}

    def _tag(self, bound: Bound, key: str) -> Record:
        own, unknown = bound.by_key.get(key, Total()), bound.any_key
        kept = next(reversed(own.kept.values()), {})
        if self.tracker.parts.kept and not kept:
            raise self._failure(PENDING)
        for value in kept.values():
            if isinstance(value, EvaluationError):
                raise self._failure(value.message)
        return self._totals(Total(own.count + unknown.count, own.units + unknown.units)) | kept

    def _sum_after(self, trace: Trace, call: Proposal, before: int) -> int:
        effect, programs = self._effect(trace, None, call), self._for(call.tool)
        if effect.clears:
            return 0
        if programs and programs.reads_output and programs.permits.rules:
            # Only its output will tell whether it counts, so it may.
            context, entities = Facts(programs.builders, call, trace), self._entities(trace, call)
            paths = (self.tracker.counting[rule.id].amount for rule in programs.permits.rules)
            return before + max(_units(path, context, entities) for path in paths)
        if effect.counted and effect.counted.error:
            raise self._failure(effect.counted.error)
        return before + (effect.counted.units if effect.counted else 0)

    def _failure(self, reason: str) -> EvaluationError:
        return EvaluationError(f"the tracker `{self.tracker.name}` failed: {reason}")

    def _for(self, tool: str) -> _Programs | None:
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
        reads = Reads(rules)
        is_ours = not has_own_failed(self._tables.actions.get(tool))
        reads_failed = is_ours and ("output", "failed") in reads.values
        builders = Builders(reads, self._detectors)
        return _Programs(forbids, permits, builders, ("output",) in reads, reads_failed)


def _holding(
    trace: Trace, call: Proposal, context: Record, entities: Entities, program: Specialised
) -> tuple[str, ...]:
    """The rules that hold, and those that wait for the output."""
    if not program.rules:
        return ()
    answer = program.decide_among(entities, *trace.parties(call), context)
    for error in answer.errors:
        if error.message != PENDING:
            raise EvaluationError(error.message)
    return (*answer.rules, *(error.rule for error in answer.errors))


def _counted(counting: Counting, context: Record, entities: Entities) -> Counted:
    def is_pending(path: tuple[str, ...]) -> bool:
        return path[0] == "output" and isinstance(context["output"], PendingOutput)

    keys: frozenset[str] | None = frozenset()
    if counting.key and is_pending(counting.key):
        keys = None
    elif counting.key:
        key = lookup(context, counting.key, entities)
        keys = key if isinstance(key, frozenset) else frozenset([str(key)])
    kept: Record = {}
    for name, path in () if any(map(is_pending, counting.kept.values())) else counting.kept.items():
        try:
            kept[name] = lookup(context, path, entities)
        except EvaluationError as error:
            kept[name] = error  # one failed look-up must not spoil the other keys
    return Counted(_units(counting.amount, context, entities), keys, kept or None)


def _widest(ways: Sequence[Counted]) -> Counted | None:
    """The most that a call may add, if it counts in one of these ways."""
    if len(ways) < 2:
        return ways[0] if ways else None
    keys = [way.keys for way in ways if way.keys is not None]
    return Counted(
        max(way.units for way in ways),
        frozenset[str]().union(*keys) if len(keys) == len(ways) else None,
        error=next(filter(None, (way.error for way in ways)), None),
    )


def _units(path: tuple[str, ...] | None, context: Record, entities: Entities) -> int:
    amount = lookup(context, path, entities) if path else 0
    units: int = amount.units if isinstance(amount, Decimal) else amount * 10_000
    if units < 0:
        raise EvaluationError(f"`{'.'.join(path or ())}` is negative")
    return units


def _decimal(units: int) -> Decimal:
    if units > LONG_MAX:
        raise EvaluationError("a tracker's sum is too large for a decimal")
    return Decimal(units)


class _OnDemand(dict[str, Any]):
    """An entity's attributes or tags, which Cedar only ever asks for by name."""

    def __init__(self, has: Callable[[Any], bool], compute: Callable[[str], Any]) -> None:
        self._has = has
        self._compute = compute

    def __contains__(self, name: object) -> bool:
        return self._has(name)

    def __missing__(self, name: str) -> Any:
        return self._compute(name)
