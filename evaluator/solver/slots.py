"""The values that `@each` goes through. A slot holds any one of a call's values, or none."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from evaluator.solver import terms
from evaluator.solver.calls import UnknownCall
from evaluator.solver.mentions import Mentions
from evaluator.solver.terms import BOUND, STRINGS, Sort, Term, all_of, any_of, constant, equal
from evaluator.solver.unknowns import Source, Values
from evaluator.tools.catalog import Shape
from evaluator.tools.paths import Path, resolve

VALUE = "value"
# Stands for every link, among the names of the arguments that a quantifier can reach.
LINKS = "\ud801"


class ValueSlot(NamedTuple):
    call: UnknownCall
    is_filled: Term = BOUND

    def unknown(self, sort: Sort, *name: Any) -> Term:
        return terms.function(sort, (self.is_filled,), VALUE, *name)

    def string(self, name: str) -> Term:
        """`given` is the value as the call has it, and `canonical` is `context.value.text`."""
        return self.unknown("String", name)

    @property
    def place(self) -> Term:
        """Its argument's position among the call's."""
        return self.unknown("Int", "place")

    @property
    def source(self) -> Term:
        """Its position among the world's sources."""
        return self.unknown("Int", "source")

    @property
    def sources(self) -> Term:
        return self.unknown(STRINGS, "sources")

    @property
    def is_link(self) -> Term:
        """It is a link inside a leaf, and not the leaf itself."""
        return self.unknown("Bool", "link")

    @property
    def is_empty_object(self) -> Term:
        return self.unknown("Bool", "empty")

    @property
    def from_field(self) -> Term:
        return self.unknown("Bool", "from_field")

    @property
    def magnitude(self) -> Term:
        return self.unknown("Int", "magnitude")

    def stood_in(self, tools: Collection[str]) -> Term:
        """One of them is among its sources. As one unknown, a large group costs one test."""
        return self.unknown("Bool", "stood_in", frozenset(tools)) if tools else terms.FALSE

    def own(self, used: Mentions, name: str) -> list[Term]:
        """Its unknowns of this name that a formula mentions."""
        return [term for term in used.named(VALUE, name) if term.args == (self.is_filled,)]

    def is_seen_by(self, side: int) -> Term:
        """An empty object is a value only to a side that has it in a destination."""
        own = self.call.destinations[side]
        others = (path for paths in self.call.destinations for path in paths if path not in own)
        is_unseen = self.is_empty_object & any_of(map(self.is_under, others))
        return ~(is_unseen & ~any_of(map(self.is_under, own)))

    def comes_from(self, source: Source) -> Term:
        return equal(self.source, constant(self.call.world.sources.index(source)))

    def is_under(self, path: Path) -> Term:
        is_there = equal(self.place, constant(self.call.arguments.index(path[0])))
        inner = (self.unknown("Bool", "under", path[:n]) for n in range(2, len(path) + 1))
        return all_of([is_there, *inner])

    def is_in(self, holder: Values) -> Term:
        if holder.kind == "links":
            others = (p for own in self.call.destinations if holder.path not in own for p in own)
            is_there = self.is_under(holder.path) if holder.path else terms.TRUE
            return all_of([self.is_link, is_there, *(~self.is_under(p) for p in others)])
        if holder.kind == "stray":
            is_stray = self.unknown("Bool", "stray", holder.path)
            return ~self.is_link & self.is_under(holder.path[:1]) & is_stray
        return ~self.is_link & self.is_under(holder.path)


class SomeValues(NamedTuple):
    """Some of a call's values."""

    holds: Term  # of the bound slot
    reach: frozenset[str]

    def any(self, test: Term = terms.TRUE) -> Term:
        return terms.some(self.holds & test, self.reach)


def held_by(call: UnknownCall, holder: Values) -> SomeValues:
    reach = LINKS if holder.kind == "links" else holder.path[0]
    return SomeValues(ValueSlot(call).is_in(holder), frozenset([reach]))


def selected(call: UnknownCall, side: int, selectors: Sequence[str]) -> SomeValues:
    """This mirrors `each_value`."""
    parts = [part for selector in selectors for part in _parts(call, side, selector)]
    return SomeValues(any_of(p.holds for p in parts), frozenset().union(*(p.reach for p in parts)))


def _parts(call: UnknownCall, side: int, selector: str) -> Iterator[SomeValues]:
    slot = ValueSlot(call)
    if selector == "args":
        yield SomeValues(~slot.is_link & slot.is_seen_by(side), frozenset(call.arguments))
    elif selector in ("destination", "links"):
        holders = call.links(side) if selector == "links" else call.destination(side)
        yield from (held_by(call, holder) for holder in holders)
    else:
        path = selected_path(selector, call.inputs[side])
        held = held_by(call, Values("argument", path))
        yield held._replace(holds=held.holds & slot.is_seen_by(side))


def selected_path(selector: str, shape: Shape | None) -> Path:
    name = selector.removeprefix("args.")
    return resolve(name, shape) or tuple(name.split("."))
