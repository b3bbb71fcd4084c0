"""The laws of where a value stood: its origin, its sources and its passages' scores."""

from collections.abc import Iterator
from typing import NamedTuple

from evaluator.facts.matching import addresses
from evaluator.facts.matching.sources import owner_of
from evaluator.solver import terms, unknowns
from evaluator.solver.mentions import Mentions
from evaluator.solver.slots import ValueSlot
from evaluator.solver.terms import Term, any_of, at_most, constant, equal, member
from evaluator.solver.unknowns import CALLS, UNITS


class _Sought(NamedTuple):
    """A `tool` or `tool.field` that a rule looks for among the sources."""

    test: Term
    tool: str
    field: str


def provenance_laws(slot: ValueSlot, used: Mentions) -> Iterator[Term]:
    world, is_complete = slot.call.world, slot.call.has_complete_history
    sought = [
        _Sought(test, tool, name[len(tool) + 1 :])
        for test, (name,) in used.tests[slot.sources]
        if world.names_sources_alike and (tool := owner_of(name, world.tools))
    ]
    yield from _sources(slot, sought, used)
    yield from (terms.between(0, score, UNITS) for score in slot.own(used, "score"))
    was_read = any_of(signs_of_reading(slot, used))
    knows_history = bool(used.named("history") or used.named("score"))
    if knows_history:
        yield (is_complete & was_read).implies(at_most(1, CALLS))
    if slot.source not in used:
        return
    yield terms.between(0, slot.source, len(world.sources) - 1)
    for source in world.sources:
        is_so = slot.comes_from(source)
        if knows_history and not {"content", "vouched"}.isdisjoint(source):
            yield (is_complete & is_so).implies(at_most(1, CALLS))
        for vouchers in world.vouchers(source) if used.named("history") else ():
            yield (is_complete & is_so).implies(any_of(map(unknowns.ran, vouchers)))
        if "agent" in source and was_read is not terms.FALSE:
            # A URL that the agent wrote first stays its own, even where a field holds it later.
            is_url = slot.unknown("Bool", "url")
            yield (is_so & was_read).implies(is_url)
            yield is_url.implies(~equal(slot.string("host"), constant(addresses.UNCLEAR)))
        for test, tool, field in sought:
            sides = zip(world.sides, source, strict=True)
            if any(
                field in t.vouches.get(tool, ()) and o in ("content", "agent") for t, o in sides
            ):
                yield ~(is_so & test)


def signs_of_reading(slot: ValueSlot, used: Mentions) -> list[Term]:
    """Each says that the value stood in some output."""
    signs = [~at_most(UNITS, score) for score in slot.own(used, "score")]
    signs += [~terms.is_empty(slot.sources)] if slot.sources in used else []
    return [*signs, *slot.own(used, "from_field"), *slot.own(used, "stood_in")]


def _sources(slot: ValueSlot, sought: list[_Sought], used: Mentions) -> Iterator[Term]:
    groups = {term.data[2]: term for term in slot.own(used, "stood_in")}
    if slot.sources in used:
        has_any = ~terms.is_empty(slot.sources)
        yield any_of([*groups.values(), *slot.own(used, "from_field")]).implies(has_any)
    named = {frozenset([tool]): member(constant(tool), slot.sources) for _, tool, _ in sought}
    for test, tool, field in sought:
        if field:
            yield test.implies(named[frozenset([tool])])
        if field and slot.from_field in used:
            yield test.implies(slot.from_field)
    known = [*groups.items(), *named.items()]
    for tools, holds in groups.items():
        parts = [(own, term) for own, term in known if own <= tools and term is not holds]
        is_in_a_part = any_of(term for _, term in parts)
        yield is_in_a_part.implies(holds)
        if tools == frozenset().union(*(own for own, _ in parts)):
            yield holds.implies(is_in_a_part)
    for tools, holds in known if used.named("history") else ():
        has_run = any_of(map(unknowns.ran, sorted(tools)))
        yield (slot.call.has_complete_history & holds).implies(has_run)
