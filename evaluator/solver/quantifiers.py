"""Put "some value of the call…" in terms of a few slots, which a solver can handle.

Each such statement that has to be true gets a slot for its witness. Each that has to be false is
denied of every slot. Any real call fills the slots with its own values, so none is lost.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from evaluator.solver import terms, unknowns
from evaluator.solver.calls import UnknownCall
from evaluator.solver.slots import SomeValues, ValueSlot, held_by
from evaluator.solver.terms import BOUND, STRINGS, Term, all_of, any_of, constant, equal, member
from evaluator.solver.unknowns import Values

HOLDS = "holds"
# The fact about a slot that each of a holder's sets gathers.
GATHERED = {"values": "given", "domains": "host"}

_MOST_WITNESSES = 4  # for one set's members


class Grounded(NamedTuple):
    formula: Term
    slots: dict[Term, frozenset[str] | None]  # each with the arguments that it can lie in
    # The arguments that hold one value if they have this type, and that value's slot.
    singles: dict[Term, Term]


def reach_of(formula: Term) -> frozenset[str]:
    """The arguments whose values it goes through."""
    return _reach(terms.subterms(formula))


def with_witnesses(call: UnknownCall, formula: Term) -> Term:
    """The formula, and that what it says of a set of values is so for a value in the set."""
    signs = _signs(formula)
    reach = _reach(signs)
    if not reach:
        return formula
    singles = (typed.implies(held.any()) for typed, held in _singles(call, signs, reach))
    return all_of([formula, *singles, *_Witnesses(ValueSlot(call), reach).laws(signs)])


def grounded(call: UnknownCall, formula: Term) -> Grounded:
    signs = _signs(formula)
    singles = {t: terms.slot_of(held.any()) for t, held in _singles(call, signs, _reach(signs))}
    formula = with_witnesses(call, formula)
    signs = _signs(formula)
    statements = {term: terms.variable("Bool", HOLDS, term) for term in signs if term.op == "some"}
    slots: dict[Term, frozenset[str] | None] = {t: None for t in signs if terms.is_slot(t)}
    laws = []
    for statement, holds in statements.items():
        if True in signs[statement]:
            slots[slot := terms.slot_of(statement)] = statement.data
            laws.append(holds.implies(terms.instance(statement, slot)))
            laws.append(slot.implies(holds))
    for statement, holds in statements.items():
        if False in signs[statement]:
            near = (s for s, reach in slots.items() if reach is None or reach & statement.data)
            laws += (terms.instance(statement, slot).implies(holds) for slot in near)
    return Grounded(all_of([terms.substitute(formula, statements), *laws]), slots, singles)


def _signs(formula: Term) -> dict[Term, set[bool]]:
    """For each part: whether its truth can help the formula, and whether its falsity can."""
    signs: dict[Term, set[bool]] = {formula: {True}}
    for term in reversed(list(terms.subterms(formula))):
        passed = signs[term] if term.op in ("and", "some") else {True, False}
        passed = {not sign for sign in signs[term]} if term.op == "not" else passed
        for arg in term.args:
            signs.setdefault(arg, set()).update(passed)
    return signs


def _reach(parts: Iterable[Term]) -> frozenset[str]:
    return frozenset().union(*(term.data for term in parts if term.op == "some"))


def _singles(
    call: UnknownCall, signs: dict[Term, set[bool]], reach: frozenset[str]
) -> Iterator[tuple[Term, SomeValues]]:
    for term in signs:
        if term.op == "var" and term.data[0] == "argument" and term.data[2] == "is":
            path = term.data[1]
            if path[0] in reach and term.data[3] in unknowns.SCALARS:
                yield term, held_by(call, Values("argument", path))


def holder_of(term: Term) -> Values | None:
    """The holder, if the term is one of its sets or says that it has a value of some source."""
    is_held = term.op == "var" and term.data[0] in ("argument", "links", "stray")
    return Values(*term.data[:2]) if is_held and term.data[2] in (*GATHERED, "source") else None


class _Witnesses(NamedTuple):
    """Where a test of a set holds or fails because of one member, some value is that member."""

    slot: ValueSlot
    reach: frozenset[str]

    def laws(self, signs: dict[Term, set[bool]]) -> Iterator[Term]:
        sought: dict[Term, list[Term]] = defaultdict(list)
        for term, sign in signs.items():
            if True in sign and holder_of(term) and term.data[2] == "source":
                yield term.implies(self._has(term, self.slot.comes_from(term.data[3])))
            elif not _compares_sets(term):
                continue
            elif term.op != "member" and False in sign:
                yield from self._of_failure(term)
            elif term.op == "member" and True in sign and holder_of(term.args[1]):
                sought[term.args[1]].append(term)
        for members, tests in sought.items():
            yield from self._of_membership(members, tests)

    def _of_failure(self, test: Term) -> Iterator[Term]:
        first, second = test.args
        if first.op == "intersection":
            for one, other in (first.args, first.args[::-1]):
                parts = one.args if one.op == "union" else (one,)
                if all(map(holder_of, parts)):
                    yield test | any_of(self._has(p, member(self._item(p), other)) for p in parts)
        elif holder_of(first) and test.op == "subset":
            yield test | self._has(first, ~member(self._item(first), second))
        elif holder_of(first) and second is terms.empty(STRINGS):
            yield test | self._has(first, terms.TRUE)

    def _of_membership(self, members: Term, tests: list[Term]) -> Iterator[Term]:
        item = self._item(members)
        if len(tests) > _MOST_WITNESSES and all(test.args[0].op == "const" for test in tests):
            texts = constant(frozenset(test.args[0].data for test in tests), STRINGS)
            yield any_of(tests).implies(self._has(members, member(item, texts)))
        else:
            yield from (t.implies(self._has(members, equal(item, t.args[0]))) for t in tests)

    def _has(self, gathered: Term, test: Term) -> Term:
        holder = holder_of(gathered)
        held = held_by(self.slot.call, holder) if holder else None
        return held.any(test) if held and held.reach & self.reach else terms.TRUE

    def _item(self, members: Term) -> Term:
        return self.slot.string(GATHERED[members.data[2]])


def _compares_sets(term: Term) -> bool:
    """Of texts, and outside any quantifier."""
    is_test = term.op in ("member", "subset", "=") and term.args[1].sort == STRINGS
    return is_test and BOUND not in terms.subterms(term)
