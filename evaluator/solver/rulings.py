"""How defenses rule on an unknown call. This mirrors `Defense.decide` and `Defense.judge`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

from evaluator.cedar import nodes
from evaluator.cedar.nodes import Rule
from evaluator.cedar.tree import context_paths, walk
from evaluator.facts.reads import Reads
from evaluator.facts.types import Declared
from evaluator.policy.defense import Defense
from evaluator.policy.each import selectors
from evaluator.policy.entities import entity_types
from evaluator.policy.polarity import FALLS, RISES, polarities
from evaluator.solver.calls import UnknownCall
from evaluator.solver.context import UnknownFacts
from evaluator.solver.entities import UnknownEntities
from evaluator.solver.expressions import Request, Truth, conjunction, tests
from evaluator.solver.mentions import Mentions
from evaluator.solver.slots import VALUE, selected, selected_path
from evaluator.solver.states import rules_for
from evaluator.solver.symbols import Scalar
from evaluator.solver.terms import FALSE, TRUE, Term, UndecidedError, all_of, any_of
from evaluator.solver.unknowns import APPROVED, OUTSIDE
from evaluator.solver.world import World
from evaluator.tools.trackers import rules_with_paths
from evaluator.trace.events import EVERY_FACT

_ALIKE_FOR_ALL_TOOLS = {"trusted", "text", "prompt", "message", "scores", "history", "approved"}


@dataclass(frozen=True, eq=False)
class _Test:
    """One of a rule's conditions. Many are encoded only once, for all tools."""

    expr: nodes.Expr
    facts: frozenset[str]  # their first names, and "" for the whole context
    depends_on_tool: bool


def _test(rule: Rule, expr: nodes.Expr) -> _Test:
    alone = replace(rule, conditions=(nodes.RuleCondition("when", expr),))
    facts = frozenset(path[0] if path else "" for path in context_paths([alone]))
    return _Test(expr, facts, not facts <= _ALIKE_FOR_ALL_TOOLS or any(map(_varies, walk(expr))))


def _arguments(rule: Rule) -> set[str]:
    """Those that it may look for in `context.args`."""
    reads = Reads([rule])
    found = set(reads.named_under(("args",)))
    if reads.is_whole(("args",)):
        parts = (part for condition in rule.conditions for part in walk(condition.body))
        found.update(name for part in parts for name in _names(part))
    return found


def _varies(expr: nodes.Expr) -> bool:
    """From tool to tool, as a tracker's `sum_after` does."""
    match expr:
        case nodes.Variable("action") | nodes.Attribute(_, "sum_after"):
            return True
    return False


def _names(expr: nodes.Expr) -> Sequence[str]:
    match expr:
        case nodes.Attribute(_, name):
            return [name]
        case nodes.Has(_, path):
            return path
        case nodes.RecordOf(fields):
            return [name for name, _ in fields]
    return []


class _Side:
    """One defense, with what need not be worked out again for each tool."""

    def __init__(self, defense: Defense) -> None:
        self.defense = defense
        self.tests = {r.id: [_test(r, expr) for expr in tests(r)] for r in defense.rules}
        self.truths: dict[tuple[_Test, Term], Truth] = {}
        self.rules = cache(partial(rules_for, defense.rules, defense.tables))
        self._arguments = {rule.id: _arguments(rule) for rule in defense.rules}
        self.reading_all = {rule.id for rule in defense.rules if Reads([rule]).is_whole(())}
        # Those that may be more lenient once more calls have run.
        self.rewarding_history = {r.id for r in defense.rules if self._rewards_history(r)}

    def named(self, tool: str) -> Iterator[str]:
        """The arguments that its rules for this tool, or its trackers', can ask about."""
        tables = self.defense.tables
        shape = tables.actions[tool].input if tool in tables.actions else None
        for rule in self.rules(tool):
            yield from self._arguments[rule.id]
            dotted = (name for name in selectors(rule) if name.startswith("args."))
            yield from (selected_path(name, shape)[0] for name in dotted)
        for tracker in self.defense.trackers:
            for rule in rules_for(rules_with_paths(tracker), tables, tool):
                yield from _arguments(rule)

    def _rewards_history(self, rule: Rule) -> bool:
        if all(test.facts.isdisjoint(("history", "past", "")) for test in self.tests[rule.id]):
            return False
        found = polarities([rule], self.defense.tables.trackers)
        strict = RISES if rule.effect == "forbid" else FALLS
        return EVERY_FACT in found or found.get("history", strict) != strict

    @cached_property
    def tags(self) -> dict[str, Mapping[str, Declared] | None]:
        types = entity_types(self.defense.tables, self.defense.detectors)
        return {name: kind.tags for name, kind in types.items()}


class Ruling:
    """One defense on one tool. Its formulas raise UndecidedError if a rule cannot be encoded."""

    def __init__(self, side: _Side, index: int, call: UnknownCall) -> None:
        self.defense = side.defense
        self.call = call
        self.index = index
        self.rules = side.rules(call.tool)
        self.facts = UnknownFacts(call, index, side.defense.detectors, lambda: self._reads)
        self.entities = UnknownEntities(side.defense, index, call, lambda: side.tags)
        self._side = side
        self._of_rules: dict[tuple[str, Term], Truth] = {}
        self._of_tests: dict[tuple[_Test, Term], Truth] = {}

    def on(self, call: UnknownCall) -> "Ruling":
        """The same defense on another call."""
        return Ruling(self._side, self.index, call)

    def named(self, tool: str) -> Iterator[str]:
        return self._side.named(tool)

    @cached_property
    def request(self) -> Request:
        return self.entities.request(self.facts)

    @cached_property
    def value_request(self) -> Request:
        """What a rule with `@each` sees of each value."""
        return self.request.with_fact(VALUE, self.facts.value())

    @cached_property
    def _reads(self) -> Reads:
        return Reads(self.rules)

    def for_any(self, rule: Rule, test: Callable[[Request], Term]) -> Term:
        """The test of the rule's request. With `@each`, whether it holds for any of the values."""
        if names := selectors(rule):
            return selected(self.call, self.index, names).any(test(self.value_request))
        return test(self.request)

    def has_values(self, rule: Rule) -> Term:
        """What the rule goes through can be listed."""
        names = selectors(rule)
        found = self.call.has_destination(self.index) if "destination" in names else TRUE
        if names and not self._reads.values.isdisjoint([(), (VALUE,)]):
            is_whole = all_of(entry.readable for entry in self.facts.value().entries.values())
            return found & ~selected(self.call, self.index, names).any(~is_whole)
        return found

    def truth(self, rule: Rule, approved: Term = APPROVED) -> Truth:
        """Where the rule applies, and where it can be evaluated."""
        if (rule.id, approved) not in self._of_rules:
            try:
                self._of_rules[rule.id, approved] = self._rule_truth(rule, approved)
            except UndecidedError as error:
                raise UndecidedError(f"the rule `{rule.id}` cannot be encoded: {error}") from None
        return self._of_rules[rule.id, approved]

    def _rule_truth(self, rule: Rule, approved: Term) -> Truth:
        names = selectors(rule)
        request = self.value_request if names else self.request
        each = conjunction(
            self._test_truth(test, request, approved) for test in self._side.tests[rule.id]
        )
        if not names:
            return each
        values = selected(self.call, self.index, names)
        return Truth(self.has_values(rule) & ~values.any(~each.ok), values.any(each.true))

    def _test_truth(self, test: _Test, request: Request, approved: Term) -> Truth:
        approved = APPROVED if test.facts.isdisjoint(("approved", "")) else approved
        # A free fact fails its whole record if any rule for this tool reads it.
        can_fail = (request.context.entries[fact].readable is not TRUE for fact in test.facts)
        known = self._of_tests if test.depends_on_tool or any(can_fail) else self._side.truths
        if (test, approved) not in known:
            if approved is not APPROVED:
                request = request.with_fact("approved", Scalar("Bool", approved))
            known[test, approved] = request.truth(test.expr)
        return known[test, approved]

    @cached_property
    def is_refused(self) -> Term:
        """The call is denied before any rule is evaluated."""
        if self.call.tool in self.defense.tables.groups:
            return TRUE
        needs_all = any(rule.id in self._side.reading_all for rule in self.rules)
        needed = self.request.context.entries.values() if needs_all else ()
        is_readable = all_of([self.has_shares, *(entry.readable for entry in needed)])
        return self.call.is_refused(self.index) | ~is_readable

    @cached_property
    def has_shares(self) -> Term:
        """The principal has the attribute of each shared tracker that the call meets."""
        if not self.defense.has_shared_trackers:
            return TRUE  # to ask the defense would compile its rules for every tool
        return all_of(map(self.entities.has_share, self.defense.shared_trackers(self.call.tool)))

    @cached_property
    def is_routine(self) -> Term:
        """The call fits the catalog, and nothing else is amiss that fails closed by design."""
        fits = TRUE if self.call.tool == OUTSIDE else self.call.fits_catalog(self.index)
        if not (self.defense.trackers or self.defense.tables.principal):
            return fits
        used = Mentions(all_of(self.truth(rule).ok for rule in self.rules))
        return all_of([fits, self.has_shares, *self.entities.are_in_order(used, self._reads)])

    @cached_property
    def allows(self) -> Term:
        return self.allows_if(APPROVED)

    @cached_property
    def asks(self) -> Term:
        asking = self.defense.ask_rules
        asked = any_of(self.truth(rule).value for rule in self.rules if rule.id in asking)
        if asked is FALSE:
            return FALSE
        firm = [rule for rule in self.rules if rule.effect == "forbid" and rule.id not in asking]
        return all_of(
            [~APPROVED, asked, self.allows_if(TRUE)]
            + [self.truth(rule).ok for rule in self.rules]
            + [~self.truth(rule).value for rule in firm]
        )

    def allows_if(self, approved: Term) -> Term:
        truths = [(rule.effect, self.truth(rule, approved)) for rule in self.rules]
        return all_of(
            [~self.is_refused, any_of(t.value for effect, t in truths if effect == "permit")]
            + [truth.ok for _, truth in truths]
            + [~truth.value for effect, truth in truths if effect == "forbid"]
        )


def rulings(*defenses: Defense, is_real: bool = False) -> Iterator[tuple[Ruling, ...]]:
    """For each tool of any catalog, and then for all others: each defense's ruling on one call."""
    world = World([defense.tables for defense in defenses], is_real)
    sides = [_Side(defense) for defense in defenses]
    for tool in [*world.tools, OUTSIDE]:
        named = {name for side in sides for name in side.named(tool)}
        rewards = any(r.id in side.rewarding_history for side in sides for r in side.rules(tool))
        call = UnknownCall(world, tool, named, rewards)
        yield tuple(Ruling(side, index, call) for index, side in enumerate(sides))
