"""A fact that the solver was not told about is a free variable of its type, and may fail.

That is sound, and only less precise. So the registry, and not the solver, says which facts exist.
"""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from operator import getitem
from typing import Any, NamedTuple, cast

from evaluator.base.errors import Source
from evaluator.cedar.nodes import Expr
from evaluator.cedar.parser import parse_rules
from evaluator.cedar.values import EntityUid
from evaluator.facts.reads import Reads
from evaluator.facts.registry import ANY, FAMILIES, TREE, Branch, Fact, TypeScope, find
from evaluator.facts.types import ORIGIN, ORIGINS, SetType, Type
from evaluator.solver import symbols
from evaluator.solver.symbols import SORTS, Entry, Scalar, Set, Symbol, SymbolicRecord, lift
from evaluator.solver.terms import TRUE, Sort, Term, UndecidedError, all_of, function
from evaluator.tools.catalog import Field, Shape
from evaluator.tools.paths import Path

FREE = "free"


class FreeFacts(NamedTuple):
    """Adds the facts that an encoding lacks."""

    # Sides with the same tables share their unknowns. With other tables a fact can be any other.
    side: int
    site: TypeScope
    reads: Callable[[], Reads]
    given: tuple[Term, ...] = ()  # for the facts of a value: its slot

    def entry(self, at: Path, described: Entry | None) -> Entry:
        """`context.<at>`. A record is computed at once, so any part that is read can fail it."""
        added: list[Path] = []
        node: Any = reduce(getitem, at, cast(Any, TREE))
        symbol = self._symbol(node, at, described and described.value, added)
        readable = [self.unknown("Bool", path, "readable") for path in added]
        return Entry(symbol, TRUE, all_of([described.readable if described else TRUE, *readable]))

    def unknown(self, sort: Sort, path: Path, role: str) -> Term:
        return function(sort, self.given, FREE, self.side, path, role)

    def _symbol(
        self, node: Branch | Fact, path: Path, given: Symbol | None, added: list[Path]
    ) -> Symbol:
        if isinstance(node, Fact):
            if given is not None:
                return given
            added += [path] * (path in self.reads())
            names = (find(path) or (node, ()))[1]
            kind = node.type(self.site, *names) if callable(node.type) else node.type
            return of_type(kind, path, self.unknown)
        entries = dict(given.entries) if isinstance(given, SymbolicRecord) else {}
        present = dict.fromkeys(node, TRUE)
        if ANY in node and given is None:
            members = [*FAMILIES[path].declared(self.site), *self.reads().named_under(path)]
            present = {name: self.unknown("Bool", (*path, name), "present") for name in members}
        elif ANY in node:
            present = {name: entry.present for name, entry in entries.items()}
        for name, is_there in present.items():
            known = entries.get(name)
            child = node.get(ANY) or node[name]
            value = self._symbol(child, (*path, name), known and known.value, added)
            entries[name] = known._replace(value=value) if known else Entry(value, is_there)
        return SymbolicRecord(entries)


def of_type(kind: Type, path: Path, unknown: Callable[[Sort, Path, str], Term]) -> Symbol:
    """Any value of the type."""
    if isinstance(kind, Mapping):
        entries = {}
        for name, each in kind.items():
            present = TRUE if each.required else unknown("Bool", (*path, name), "present")
            entries[name] = Entry(of_type(each.type, (*path, name), unknown), present)
        return SymbolicRecord(entries)
    if kind == ORIGIN:
        return Scalar(ORIGIN, unknown("String", path, "value"))
    if kind == SetType(ORIGIN):
        return origins(lambda origin: unknown("Bool", path, origin))
    shape = shape_of(kind)
    term = unknown(symbols.sort_of(shape), path, "value")
    return symbols.set_of(shape.element, term) if shape.element else Scalar(shape.kind, term)


def origins(occurs: Callable[[str], Term]) -> Set:
    return Set(tuple((occurs(name), lift(EntityUid(ORIGIN, name))) for name in ORIGINS))


def shape_of(kind: Type) -> Shape:
    if isinstance(kind, SetType):
        return Shape("Set", shape_of(kind.element))
    if isinstance(kind, Mapping):
        fields = {name: Field(shape_of(each.type), each.required) for name, each in kind.items()}
        return Shape("Record", fields=fields)
    if kind not in SORTS:
        raise UndecidedError(f"it reads a fact of the type {kind}")
    return Shape(kind)  # type: ignore[arg-type]


@cache
def parsed_law(law: str) -> Expr:
    text = f"permit (principal, action, resource) when {{ {law} }};"
    return parse_rules(Source("a law", text))[0].conditions[0].body
