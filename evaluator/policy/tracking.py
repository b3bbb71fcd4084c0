"""Run one tracker: evaluate its rules on each call, and show its tally to a defense's rules."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

from evaluator.cedar import nodes
from evaluator.cedar.compiler import Specialised, applicable, specialise
from evaluator.cedar.entities import Entities, EntityData, ancestors
from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import walk
from evaluator.cedar.values import LONG_MAX, Decimal, EntityUid, EvaluationError, Record
from evaluator.facts.context import Builders, Facts
from evaluator.facts.output import PENDING, PendingOutput, has_own_failed
from evaluator.facts.past import TallyView, call_name, tally_of
from evaluator.facts.reads import Reads
from evaluator.policy.counting import Layout, Taking
from evaluator.policy.polarity import uneven_in_tracker
from evaluator.tools.catalog import RESPOND, Tool
from evaluator.tools.tables import Tables
from evaluator.tools.trackers import Tracker, rules_with_paths
from evaluator.trace.events import Cancellation, Output, Proposal, Ruling
from evaluator.trace.loop import CallEvent, each_way
from evaluator.trace.tally import Change, Counted
from evaluator.trace.trace import OpenCall, Trace

EntitiesOf = Callable[[Trace, Proposal], Entities]

# With more outputs than this that may be a call's own, it is not tried whether they agree.
_RIVALS = 8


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

    forbids: Specialised
    permits: Specialised
    builders: Builders
    output: OutputUse
    uneven: frozenset[str]
    reads_only_input: bool
    layouts: dict[str, Layout]  # by the permit's id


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
                name = call_name(trace, trace.steps + 1, event.call.time, event.order)
                yield self._start(trace, event.call, name)
        elif opened and self.meets(opened.call.tool):
            name = call_name(trace, opened.step, opened.call.time, opened.order)
            if isinstance(event, Cancellation):
                yield Change("cancel", name, time=trace.now)
                return
            call = opened.call.copy()
            call.ending, call.made_in = name, opened.deployment
            running = tally_of(trace, self.tracker.name).running.get(name)
            # If the tracker has given up waiting for the call, it counts again from now.
            start = running.change if running else self._start(trace, call, name)
            end = self._end(trace, call, start, event)
            is_sure = end.is_sure and self._rivals_agree(trace, opened, call, start, end)
            yield end if is_sure else end._replace(is_sure=False)
        elif isinstance(event, Output) and self.meets(event.tool):  # it ran unchecked
            call, name = (
                Proposal(event.tool, event.args),
                call_name(trace, 0, event.time, event.order),
            )
            yield (start := self._start(trace, call, name))
            yield self._end(trace, call, start, event)

    def _start(self, trace: Trace, call: Proposal, name: str) -> Change:
        effect = self._either_way(trace, call, None)
        return Change("start", name, call.tool, *effect, trace.now, is_awaited=call.id is not None)

    def _end(self, trace: Trace, call: Proposal, start: Change, output: Output) -> Change:
        use, counted = self._of(call).output, start.counted
        is_told = use.decides_failure or not output.failed
        is_sure = start.is_sure and is_told and not (output.failed and start.clears)
        if use.is_read and not start.clears:
            effect = self._either_way(trace, call, output if is_told else None)
            counted = counted if effect.clears else effect.counted
            is_sure &= effect.is_sure and not effect.clears
        return Change("end", start.call, call.tool, counted, start.clears, is_sure, trace.now)

    def _rivals_agree(
        self, trace: Trace, opened: OpenCall, call: Proposal, start: Change, end: Change
    ) -> bool:
        """Without ids, the outputs of equal calls that overlap may have been swapped."""
        is_read = self._of(call).output.is_read
        rivals: dict[object, Output] = {}
        for rival in trace.rivals(opened):
            rivals[rival.failed, is_read and rival.text] = rival
            if len(rivals) > _RIVALS:
                return False
        return all(self._end(trace, call, start, rival) == end for rival in rivals.values())

    def _either_way(self, trace: Trace, call: Proposal, output: Output | None) -> Effect:
        """Its rules may read `history` or another tracker, which may be in doubt themselves."""
        programs = self._of(call)
        try:
            if programs.reads_only_input:
                return self._effect(trace, output, call)
            call.uneven, evaluate = programs.uneven, partial(self._effect, trace, output)
            effects = [effect for _, effect in each_way(call, evaluate)]
        except EvaluationError as error:
            return Effect(Counted(error=f"on `{call.tool}`, {error.message}"))
        if all(effect == effects[0] for effect in effects):
            return effects[0]
        counted = _widest([effect.counted for effect in effects if effect.counted])
        return Effect(counted, any(effect.clears for effect in effects), is_sure=False)

    def _effect(self, trace: Trace, output: Output | None, call: Proposal) -> Effect:
        """Without its output, a call counts if it may yet come to. Raises EvaluationError."""
        programs = self._of(call)
        if not programs.reads_only_input:
            return self._evaluate(programs, trace, output, call)
        # Each way of judging the call asks again for `sum_after`, and so does its start.
        if (key := (self, trace.agent, trace.server)) not in call.shared:
            call.shared[key] = self._evaluate(programs, trace, output, call)
        effect: Effect = call.shared[key]
        return effect

    def _evaluate(
        self, programs: _Programs, trace: Trace, output: Output | None, call: Proposal
    ) -> Effect:
        context, entities = Facts(programs.builders, call, trace), self._entities(trace, call)
        holding = partial(_holding, trace, call, context, entities)
        if programs.output.is_read:
            build = programs.builders["output"]
            context["output"] = build(call, trace, output) if output else PendingOutput()
        if holding(programs.forbids):
            return Effect(clears=True)
        if output or not programs.output.is_read:
            rules = holding(programs.permits)[:1]
        elif programs.output.may_change and not call.ending:
            rules = tuple(rule.id for rule in programs.permits.rules)
        else:
            rules = holding(programs.permits)
        ways = (Taking(programs.layouts[rule], context, entities, call, output) for rule in rules)
        return Effect(_widest([way.counted() for way in ways]))

    def entity(self, trace: Trace, call: Proposal) -> EntityData:
        view = TallyView(call, trace, self.tracker.name)
        if error := view.error:
            raise self._failure(error)

        def attribute(name: str) -> Any:
            count, units = view.totals()
            if name == "sum_after":
                return _decimal(self._sum_after(trace, call, units))
            return count if name == "count" else _decimal(units)

        names = ("count", "sum", "sum_after") if self.tracker.parts.amount else ("count",)
        tags = _OnDemand(lambda key: view.totals(key)[0] > 0, partial(self._tag, view))
        return EntityData(_OnDemand(names.__contains__, attribute), frozenset(), tags)

    def _tag(self, view: TallyView, key: str) -> Record:
        if (kept := view.kept(key) if self.tracker.parts.kept else {}) is None:
            raise self._failure(PENDING)
        for value in kept.values():
            if isinstance(value, EvaluationError):
                raise self._failure(value.message)
        count, units = view.totals(key)
        return {"count": count, **kept} | (
            {"sum": _decimal(units)} if self.tracker.parts.amount else {}
        )

    def _sum_after(self, trace: Trace, call: Proposal, before: int) -> int:
        if (programs := self._for(call.tool)) is None:
            return before
        try:
            if not programs.output.is_read:
                counted, clears, _ = self._effect(trace, None, call)
                return 0 if clears else before + (counted.units if counted else 0)
            context, entities = Facts(programs.builders, call, trace), self._entities(trace, call)
            if _holding(trace, call, context, entities, programs.forbids):
                return 0
            # Only its output will tell whether it counts, so it may.
            ways = (Taking(own, context, entities, call, None) for own in programs.layouts.values())
            return before + max(way.units() for way in ways)
        except EvaluationError as error:
            raise self._failure(f"on `{call.tool}`, {error.message}") from None

    def _failure(self, reason: str) -> EvaluationError:
        return EvaluationError(f"the tracker `{self.tracker.name}` failed: {reason}")

    def _of(self, call: Proposal) -> _Programs:
        programs = self._for(call.tool)
        assert programs
        return programs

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
        builders = Builders(Reads(rules), self._detectors)
        use = output_use(rules, listed := self._tables.actions.get(tool))
        layouts = {r.id: Layout(self.tracker.counting[r.id], listed) for r in permits.rules}
        uneven = uneven_in_tracker(rules, self._tables.trackers)
        return _Programs(forbids, permits, builders, use, uneven, _reads_only_input(rules), layouts)


def _reads_only_input(rules: Sequence[Rule]) -> bool:
    parts = (part for rule in rules for each in rule.conditions for part in walk(each.body))
    return all(path[0] == "input" for _, path in Reads(rules).facts()) and not any(
        isinstance(part, nodes.Entity | nodes.Variable) and part != nodes.Variable("context")
        for part in parts
    )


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


def _widest(ways: Sequence[Counted]) -> Counted | None:
    """The most that a call may add, if it counts in one of these ways."""
    if len(ways) < 2 or all(way == ways[0] for way in ways):
        return ways[0] if ways else None
    keeps = any(way.of(key).kept != {} for way in ways for key in way.parts or [None])
    return Counted(max(way.units for way in ways), None, None if keeps else {})


def _decimal(units: int) -> Decimal:
    if units > LONG_MAX:
        raise EvaluationError("a tracker's sum is too large for a decimal")
    return Decimal(units)


class _OnDemand(dict[str, Any]):
    """An entity's attributes or tags, which Cedar only ever asks for by name."""

    __slots__ = ("_compute", "_has")

    def __init__(self, has: Callable[[Any], bool], compute: Callable[[str], Any]) -> None:
        self._has = has
        self._compute = compute

    def __contains__(self, name: object) -> bool:
        return self._has(name)

    def __missing__(self, name: str) -> Any:
        return self._compute(name)
