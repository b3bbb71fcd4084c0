"""The principal and the trackers, with unknowns for their data. This mirrors `Defense.entities`."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from typing import Any, NamedTuple

from evaluator.cedar import nodes
from evaluator.cedar.nodes import Rule
from evaluator.cedar.values import LONG_MAX
from evaluator.facts.reads import Reads
from evaluator.facts.types import Declared, SetType, type_of_shape
from evaluator.policy.defense import Defense
from evaluator.solver import terms, unknowns
from evaluator.solver.calls import UnknownCall
from evaluator.solver.context import UnknownFacts
from evaluator.solver.expressions import Request, SymbolicEntity, Truth
from evaluator.solver.free import of_type
from evaluator.solver.mentions import Mentions
from evaluator.solver.slots import LINKS
from evaluator.solver.states import PAST, State, rules_for
from evaluator.solver.symbols import Entry, Scalar, Symbol, SymbolicRecord, lazy_record
from evaluator.solver.terms import (
    FALSE,
    TRUE,
    Sort,
    Term,
    UndecidedError,
    all_of,
    any_of,
    at_most,
    constant,
)
from evaluator.solver.unknowns import UNITS
from evaluator.tools.catalog import RESPOND, Shape, Tool, type_text
from evaluator.tools.nesting import Nested, nested
from evaluator.tools.paths import Path
from evaluator.tools.trackers import Tracker, rules_with_paths

PRINCIPAL, NESTED = "principal", "nested"

_ZERO = constant(0)


def attribute(name: str, shape: Shape, sort: Sort, path: Path, role: str) -> Term:
    """Text can spell any type, so what an attribute is under one type says little of another."""
    return terms.variable(sort, PRINCIPAL, name, type_text(shape), path, role)


def principal_entity(shape: Shape, agent: Term) -> SymbolicEntity:
    entries, tests = {}, []
    for name, field in shape.fields.items():
        assert field.shape
        own = partial(attribute, name, field.shape)
        is_given = own("Bool", (), "given")
        tests += [is_given.implies(~own("Bool", (), "wrong")), is_given if field.required else TRUE]
        value = of_type(type_of_shape(field.shape), (), own)
        entries[name] = Entry(value, TRUE if field.required else is_given)
    exists = terms.equal(agent, unknowns.AGENT)
    return SymbolicEntity(exists, exists.implies(all_of(tests)), SymbolicRecord(entries))


class UnknownEntities:
    """For one side and one call."""

    def __init__(
        self,
        defense: Defense,
        side: int,
        call: UnknownCall,
        tags: Callable[[], Mapping[str, Mapping[str, Declared] | None]],
    ) -> None:
        """`tags` gives the type of each tracker's tags, by its entity type."""
        self._defense = defense
        self._side = side
        self._call = call
        self._tags = tags
        self._trackers = {tracker.entity_type: tracker for tracker in defense.trackers}
        self._found: dict[Scalar, SymbolicEntity | None] = {}
        self._summing: set[str] = set()

    def request(self, facts: UnknownFacts) -> Request:
        tables, tool = self._defense.tables, self._call.tool
        return Request(
            Scalar("Agent", unknowns.AGENT),
            Scalar("Action", constant(tool if tool in tables.actions else unknowns.OUTSIDE)),
            Scalar("Server", unknowns.SERVER),
            facts.context(),
            tables.entities,
            self.find,
        )

    def find(self, entity: Scalar) -> SymbolicEntity | None:
        if entity not in self._found:
            principal, tracker = self._defense.tables.principal, self._trackers.get(entity.kind)
            if principal and entity.kind == "Agent":
                self._found[entity] = principal_entity(principal, entity.term)
            else:
                self._found[entity] = self._tracker_entity(tracker) if tracker else None
        return self._found[entity]

    def state(self, tracker: Tracker) -> State:
        return self._call.world.states.shared[State(self._side, tracker.name)]

    def has_share(self, tracker: Tracker) -> Term:
        """This mirrors `share_of`."""
        if tracker.attribute is None:
            return TRUE
        principal = self.find(Scalar("Agent", unknowns.AGENT))
        assert principal
        value, is_present, _ = principal.attributes.entries[tracker.attribute]
        assert isinstance(value, Scalar)
        is_empty = terms.equal(value.term, constant("")) if value.kind == "String" else FALSE
        return all_of([principal.readable, is_present, ~is_empty])

    def are_in_order(self, used: Mentions, reads: Reads) -> Iterator[Term]:
        """The attributes fit their types, and the trackers meet no call that they cannot count."""
        if principal := self.find(Scalar("Agent", unknowns.AGENT)):
            yield principal.readable
        for tracker in self._trackers.values():
            state = self.state(tracker)
            yield ~self._call.world.states.has_failed(state)
            yield at_most(state.sum(), LONG_MAX)
            if tracker.parts.amount and (PAST, tracker.name, "sum_after") in reads:
                yield self._sum_after(tracker).readable
        every_value = frozenset([*self._call.arguments, LINKS])
        for term in (term for term in used.named(PAST) if term.data[-1] == "spoiled"):
            is_bound = terms.BOUND in terms.subterms(term)
            yield ~terms.some(term, every_value) if is_bound else ~term

    def _tracker_entity(self, tracker: Tracker) -> SymbolicEntity:
        state = self.state(tracker)
        attributes = {"count": lambda: Entry(Scalar("Long", state.count()))}
        if tracker.parts.amount:
            attributes["sum"] = lambda: _decimal(state.sum())
            attributes["sum_after"] = partial(self._sum_after, tracker)

        def tag(key: Term) -> Entry:
            def unknown(sort: Sort, path: Path, role: str) -> Term:
                return state.unknown(sort, key, "kept", path, role)

            kinds = self._tags()[tracker.entity_type] or {}
            entries = {
                n: Entry(of_type(kinds[n].type, (n,), unknown))
                for n in tracker.parts.kept
                if n in kinds
            }
            readable = ~state.is_spoiled(key) if tracker.parts.kept else TRUE
            entries["count"] = Entry(Scalar("Long", state.count(key)))
            if tracker.parts.amount:
                entries["sum"] = Entry(Scalar("decimal", state.sum(key)))
                readable &= at_most(state.sum(key), LONG_MAX)
            return Entry(SymbolicRecord(entries), at_most(1, state.count(key)), readable)

        is_sound = ~self._call.world.states.has_failed(state)
        record = lazy_record(attributes, lambda name: attributes[name]())
        return SymbolicEntity(TRUE, is_sound, record, tag if tracker.parts.key else None)

    def tracked(self, tracker: Tracker) -> "TrackedCall":
        tables, tool = self._defense.tables, self._call.tool
        is_tracked = tool != RESPOND
        reads = Reads(rules_for(rules_with_paths(tracker), tables, tool) if is_tracked else ())
        facts = UnknownFacts(self._call, self._side, self._defense.detectors, lambda: reads)
        met = rules_for(tracker.rules, tables, tool) if is_tracked else ()
        return TrackedCall(tracker, met, reads, tables.actions.get(tool), self.request(facts))

    def _sum_after(self, tracker: Tracker) -> Entry:
        """This mirrors `TrackerEvaluator.sum_after`."""
        if tracker.name in self._summing:
            raise UndecidedError(f"the tracker `{tracker.name}` reads its own `sum_after`")
        self._summing.add(tracker.name)
        try:
            call = self.tracked(tracker)
            clears = call.any_applies(call.rules_that("forbid"))
            ok, added = call.largest() if ("output",) in call.reads else call.counted()
        finally:
            self._summing.remove(tracker.name)
        after = terms.apply("+", "Int", self.state(tracker).sum(), added)
        total = _decimal(terms.choose(clears.value, _ZERO, after))
        return total._replace(readable=all_of([clears.ok, clears.value | ok, total.readable]))


class TrackedCall(NamedTuple):
    """What one tracker makes of an unknown call."""

    tracker: Tracker
    rules: tuple[Rule, ...]  # those for the call's tool
    reads: Reads
    tool: Tool | None
    request: Request

    def rules_that(self, effect: str) -> list[Rule]:
        return [rule for rule in self.rules if rule.effect == effect]

    def any_applies(self, rules: list[Rule]) -> Truth:
        truths = list(map(self.request.applies, rules))
        return Truth(all_of(truth.ok for truth in truths), any_of(truth.value for truth in truths))

    def counted(self) -> tuple[Term, Term]:
        """Whether the call can be counted, and the amount of the first permit that holds."""
        ok, added, permits = TRUE, _ZERO, self.rules_that("permit")
        for rule in reversed(permits):
            holds, key = self.request.applies(rule).value, self.tracker.counting[rule.id].key
            has_amount, units = self._amount(rule)
            has_key = any_of(there for there, _ in self.look_up(rule, "key", key)) if key else TRUE
            ok = terms.choose(holds, has_key & has_amount, ok)
            added = terms.choose(holds, units, added)
        return self.any_applies(permits).ok & ok, added

    def largest(self) -> tuple[Term, Term]:
        """The same before the output is known, when any permit may come to hold."""
        amounts = list(map(self._amount, self.rules_that("permit")))
        largest = reduce(lambda a, b: terms.choose(at_most(a, b), b, a), (n for _, n in amounts))
        return all_of(ok for ok, _ in amounts), largest

    def look_up(self, permit: Rule, role: str, path: Path) -> list[tuple[Term, Any]]:
        """For its `sum`, its `key` or a `keep`."""
        if inner := nested(self.tool, path, self.tracker.counting[permit.id].key, role):
            return [_inside(inner, role)]
        start: nodes.Expr = nodes.Variable("context")
        return self.request.cases(reduce(nodes.Attribute, path, start))

    def _amount(self, permit: Rule) -> tuple[Term, Term]:
        if (path := self.tracker.counting[permit.id].amount) is None:
            return TRUE, _ZERO
        for holds, (kind, number) in self.look_up(permit, "sum", path):
            units = terms.apply("*", "Int", constant(UNITS), number) if kind == "Long" else number
            return holds & at_most(0, units), units
        return FALSE, _ZERO


def _inside(inner: Nested, role: str) -> tuple[Term, Symbol]:
    """What lies in a list or a map is free: the total of its amounts, or any one of its keys."""

    def unknown(sort: Sort, path: Path, part: str) -> Term:
        return terms.variable(sort, NESTED, inner.path, repr(inner.fields), role, path, part)

    assert inner.leaf
    kind, is_readable = type_of_shape(inner.leaf), unknown("Bool", (), "readable")
    if role == "sum":
        return is_readable, Scalar(inner.leaf.kind, unknown("Int", (), "sum"))
    is_set = inner.is_plural and role == "keep"
    return is_readable, of_type(SetType(kind) if is_set else kind, (), unknown)


def _decimal(units: Term) -> Entry:
    return Entry(Scalar("decimal", units), readable=at_most(units, LONG_MAX))
