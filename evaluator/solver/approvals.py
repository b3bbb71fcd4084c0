"""The values that a yes to an unknown call would approve. This mirrors `policy/covering.py`.

Both sides read `context.value.approved` from one record. So two policies can rule alike on every
call, and still put different values on that record.
"""

from evaluator.cedar.nodes import Rule
from evaluator.facts.reads import Reads
from evaluator.policy.covering import APPROVED
from evaluator.policy.each import selectors
from evaluator.solver.rulings import Ruling
from evaluator.solver.slots import VALUE, SomeValues, ValueSlot, selected
from evaluator.solver.symbols import Entry, SymbolicRecord, lift
from evaluator.solver.terms import FALSE, TRUE, Term, any_of
from evaluator.tools.patterns import BUILT_IN


def approves_more(one: Ruling, other: Ruling) -> Term:
    """A yes to the call approves some value under the one, and not under the other."""
    own, theirs = _covered(one), _covered(other)
    if own.holds in (FALSE, theirs.holds):
        return FALSE
    # What a yes covers does not depend on what the judges said of its call.
    may_run = one.on(one.call.with_other_answers()).allows_if(TRUE)
    return may_run & own.any(~theirs.holds)


def _covered(ruling: Ruling) -> SomeValues:
    rules = [rule for rule in ruling.rules if selectors(rule) and APPROVED in Reads([rule])]
    parts = [_blocked_unless_approved(ruling, rule) for rule in rules]
    patterns = ruling.defense.tables.patterns
    secrets = tuple(frozenset(patterns[name]) for name in BUILT_IN)
    can_be_shown = ValueSlot(ruling.call).unknown("Bool", "shown", secrets)
    reach = frozenset().union(*(part.reach for part in parts))
    return SomeValues(can_be_shown & any_of(part.holds for part in parts), reach)


def _blocked_unless_approved(ruling: Ruling, rule: Rule) -> SomeValues:
    """The values to which the rule objects unless they are approved."""

    def objects(is_approved: bool) -> Term:
        value = SymbolicRecord(
            {**ruling.facts.value().entries, "approved": Entry(lift(is_approved))}
        )
        request = ruling.request.with_fact("approved", lift(False)).with_fact(VALUE, value)
        return request.applies(rule).true

    values = selected(ruling.call, ruling.index, selectors(rule))
    return values._replace(holds=values.holds & objects(False) & ~objects(True))
