"""The facts that one side's rules get of an unknown call. This mirrors `facts/`.

A fact that is left out here is free.
"""

from collections.abc import Callable, Sequence
from functools import partial

from evaluator.cedar.values import LONG_MAX, EntityUid
from evaluator.facts.reads import Reads
from evaluator.facts.registry import SCOPED, TREE, TypeScope
from evaluator.facts.usage import NO_USAGE
from evaluator.facts.value import UNCLEAR
from evaluator.solver import terms, unknowns
from evaluator.solver.calls import UnknownCall
from evaluator.solver.free import FreeFacts, origins
from evaluator.solver.slots import VALUE, ValueSlot
from evaluator.solver.symbols import (
    Entry,
    Scalar,
    Set,
    Symbol,
    SymbolicRecord,
    lazy_record,
    lift,
    record,
    record_of,
    set_of,
)
from evaluator.solver.terms import BOUND, TRUE, Term, any_of, at_most, constant, equal, like
from evaluator.solver.unknowns import TEXT, Values, matches
from evaluator.tools import grants
from evaluator.tools.catalog import Shape, Tool
from evaluator.tools.paths import Path
from evaluator.tools.tables import Tables
from evaluator.tools.usage import INSIDE, LINK, NO_KIND, UNLISTED, URL


class UnknownFacts:
    def __init__(
        self, call: UnknownCall, side: int, detectors: Sequence[str], reads: Callable[[], Reads]
    ) -> None:
        self._call = call
        self._side = side
        self._detectors = detectors
        self._tables = call.world.sides[side]
        self._shape = call.inputs[side] or Shape("Record")
        site = TypeScope(
            self._tables.actions.get(call.tool) or Tool(call.tool, self._shape),
            self._tables,
            detectors,
        )
        self._free = FreeFacts(call.world.first_alike[side], site, reads)

    def context(self) -> SymbolicRecord:
        names = [name for name in TREE if name not in SCOPED]
        return lazy_record(names, lambda name: self._free.entry((name,), self._fact(name)))

    def _fact(self, name: str) -> Entry | None:
        call, side, tables = self._call, self._side, self._tables
        if name == "input":
            return self._whole_input()
        if name == "destination":
            return Entry(self._targets(call.destination(side)), readable=call.has_destination(side))
        always_readable: dict[str, Callable[[], Symbol]] = {
            "args": lambda: lazy_record(call.arguments, self._argument),
            "trusted": lambda: Scalar("Bool", unknowns.TRUSTED),
            "text": lambda: Scalar("String", unknowns.ALL_TEXT),
            "prompt": lambda: Scalar("String", unknowns.PROMPT),
            "message": self._message,
            "links": lambda: self._targets(call.links(side)),
            "matches": lambda: matches(tables.patterns, unknowns.found),
            "past": lambda: record_of(tables.trackers, self._tracker),
            "scores": lambda: record_of(self._detectors, _scores),
            "judged": lambda: record_of(tables.judges, self._answer),
            "history": lambda: call.world.history(side),
            "usage": lambda: usage(tables, call.tool, call.has_complete_history),
            "approved": lambda: Scalar("Bool", unknowns.APPROVED),
        }
        return Entry(always_readable[name]()) if name in always_readable else None

    def value(self, filled: Term = BOUND) -> SymbolicRecord:
        """`context.value`, for the value in this slot."""
        slot, tables, world = ValueSlot(self._call, filled), self._tables, self._call.world
        origin = constant(world.sources[-1][self._side])
        for source in world.sources[-2::-1]:
            origin = terms.choose(slot.comes_from(source), constant(source[self._side]), origin)
        groups = tuple((slot.stood_in(tools), lift(name)) for name, tools in tables.groups.items())
        score = partial(slot.unknown, "Int", "score")
        facts: dict[str, Symbol] = {
            "text": Scalar("String", slot.string("canonical")),
            **{name: Scalar("String", slot.string(name)) for name in ("argument", "host", "path")},
            "origin": Scalar("Origin", origin),
            "sources": set_of(TEXT, slot.sources),
            "from_field": Scalar("Bool", slot.from_field),
            "source_groups": Set(groups),
            "magnitude": Scalar("decimal", slot.magnitude),
            "beneath_user": Scalar("Bool", slot.unknown("Bool", "beneath")),
            # Both sides read one record. `approvals.py` compares what they add to it.
            "approved": Scalar("Bool", slot.unknown("Bool", "approved")),
            "respelled": Scalar("Bool", slot.unknown("Bool", "respelled")),
            "kind": Scalar("String", _kind(slot, tables)),
            "granted": Scalar("Bool", _granted(slot, tables)),
            "scores": record_of(self._detectors, lambda name: Scalar("decimal", score(name))),
            "matches": matches(tables.patterns, partial(slot.unknown, "Bool", "found")),
        }
        if self._side and not world.names_sources_alike:
            del facts["sources"], facts["granted"]
        free = self._free._replace(given=(filled,))

        def entry(name: str) -> Entry:
            return free.entry((VALUE, name), Entry(facts[name]) if name in facts else None)

        names = TREE[VALUE]
        assert isinstance(names, dict)
        return lazy_record(names, entry)

    def _whole_input(self) -> Entry:
        call, shape = self._call, self._shape
        found = _input((), shape)
        assert isinstance(found, SymbolicRecord)
        if self._free.reads().is_whole(("input",)) or not call.inputs[self._side]:
            return Entry(found, readable=call.fits_catalog(self._side))
        entries = dict(found.entries)
        for name, field in shape.fields.items():
            if field.shape and unknowns.has_decimal(field.shape):
                entries[name] = entries[name]._replace(readable=call.fits((name,), field.shape))
        return Entry(SymbolicRecord(entries), readable=call.fields_fit((), shape, roughly=True))

    def _argument(self, name: str) -> Entry:
        def occurs(origin: str) -> Term:
            whole, by_leaves = (
                self._has(origin, [Values(k, (name,))]) for k in ("whole", "argument")
            )
            return terms.choose(unknowns.holds_object(name), whole, by_leaves)

        facts = record(
            trusted=Scalar("Bool", unknowns.trusted(name)),
            origins=origins(occurs),
            text=Scalar("String", unknowns.text(name)),
        )
        return Entry(facts, _present((), name, self._shape))

    def _targets(self, holders: Sequence[Values]) -> SymbolicRecord:
        return record(
            values=set_of(TEXT, *(holder.values for holder in holders)),
            domains=set_of(TEXT, *(holder.domains for holder in holders)),
            origins=origins(lambda origin: self._has(origin, holders)),
        )

    def _has(self, origin: str, holders: Sequence[Values]) -> Term:
        sources = [source for source in self._call.world.sources if source[self._side] == origin]
        return any_of(holder.has(source) for holder in holders for source in sources)

    def _message(self) -> SymbolicRecord:
        is_found = partial(terms.variable, "Bool", "message", "found")
        return record(
            text=Scalar("String", unknowns.MESSAGE),
            matches=matches(self._tables.patterns, is_found),
            calls=Scalar("Long", unknowns.MESSAGE_CALLS),
        )

    def _tracker(self, name: str) -> Symbol:
        return lift(EntityUid(self._tables.trackers[name].entity_type, name))

    def _answer(self, judge: str) -> Symbol:
        question = unknowns.question_of(self._tables, judge)
        return Scalar("decimal", unknowns.answer(question, self._call.attempt))


def _scores(detector: str) -> SymbolicRecord:
    return record_of(("context", "args"), lambda s: Scalar("decimal", unknowns.score(detector, s)))


def _input(path: Path, shape: Shape) -> Symbol:
    if shape.element:
        return set_of(shape.element, unknowns.value(path, shape))
    if shape.kind != "Record":
        return Scalar(shape.kind, unknowns.value(path, shape))
    typed = ((name, field.shape) for name, field in shape.fields.items() if field.shape)
    return SymbolicRecord(
        {n: Entry(_input((*path, n), s), _present(path, n, shape)) for n, s in typed}
    )


def _present(path: Path, name: str, shape: Shape) -> Term:
    is_required = name in shape.fields and shape.fields[name].required
    return TRUE if is_required else unknowns.given((*path, name))


def usage(tables: Tables, tool: str, has_complete_history: Term) -> SymbolicRecord:
    """`context.usage`"""
    own = tables.usage.get(tool, NO_USAGE)
    words = any_of(like(unknowns.PROMPT, ("", word, "")) for word in own.words or ())
    # A call that failed or is running makes a duplicate, and `history` may lack it.
    is_duplicate = unknowns.DUPLICATE & has_complete_history.implies(at_most(1, unknowns.REPEATS))
    return record(
        listed=lift(tool in tables.usage),
        mentioned=Scalar("Bool", TRUE if own.words is None else words),
        most_calls=lift(LONG_MAX if own.most_calls is None else own.most_calls),
        duplicate=Scalar("Bool", constant(own.no_duplicates) & is_duplicate),
        to_named_site=Scalar("Bool", _to_named_site(tables, tool)),
    )


def _to_named_site(tables: Tables, tool: str) -> Term:
    """Two sides share it only if they take the same values for URLs."""
    own = tables.usage.get(tool, NO_USAGE)
    if not own.of_kind(URL):
        return terms.FALSE
    inner = frozenset((name, kind) for name, kind in own.kinds.items() if "." in name)
    urls = frozenset((t, name) for t, each in tables.usage.items() for name in each.of_kind(URL))
    # An empty object is a value only in a destination.
    destinations = frozenset(tables.destination_paths.get(tool, ()))
    return terms.variable("Bool", unknowns.NAMED_SITE, inner, urls, destinations)


def _kind(slot: ValueSlot, tables: Tables) -> Term:
    own = tables.usage.get(slot.call.tool)
    found = constant(UNLISTED if own else NO_KIND)
    # The last to be wrapped decides: a whole name before a `.*`, and of those the longest.
    for name in sorted(own.kinds, key=lambda n: (not n.endswith(INSIDE), len(n))) if own else ():
        found = terms.choose(_is_in(slot, name), constant(own and own.kinds[name]), found)
    return terms.choose(slot.is_link, constant(LINK), found)


def _granted(slot: ValueSlot, tables: Tables) -> Term:
    of_links = any_of(_lets_pass(grant, slot) for grant in tables.grants_of.get(None, ()))
    of_arguments = any_of(
        any_of(_is_in(slot, name) for name in grant.arguments) & _lets_pass(grant, slot)
        for grant in tables.grants_of.get(slot.call.tool, ())
    )
    return (slot.is_link & of_links) | (~slot.is_link & of_arguments)


def _is_in(slot: ValueSlot, name: str) -> Term:
    argument = slot.string("argument")
    if name.endswith(INSIDE):
        return like(argument, (name[:-1], ""))
    return equal(argument, constant(name))


def _lets_pass(grant: grants.Grant, slot: ValueSlot) -> Term:
    text, host = slot.string("canonical"), slot.string("host")
    match grant.form:
        case grants.FIELDS | grants.ANYWHERE_IN:
            return any_of(terms.member(constant(name), slot.sources) for name in grant.items)
        case grants.VALUES:
            return any_of(equal(text, constant(value)) for value in grant.items)
        case grants.HOSTS:
            return any_of(like(host, tuple(each.split("*"))) for each in grant.items)
        case grants.FOLDERS:
            path = slot.string("path")
            inside = any_of(like(path, (f,)) | like(path, (f"{f}/", "")) for f in grant.items)
            return inside & ~like(path, ("", "/.", "")) & terms.is_empty(slot.sources)
        case grants.STARTS:
            starts = any_of(like(text, (s,)) | like(text, (f"{s} ", "")) for s in grant.items)
            is_chained = any_of(like(text, ("", sign, "")) for sign in grants.OPERATORS)
            return starts & ~is_chained & terms.is_empty(slot.sources)
        case grants.AT_MOST:
            return at_most(slot.magnitude, grant.bound)
        case grants.FIELD:
            return slot.from_field
        case grants.PART:
            return slot.unknown("Bool", "part")
        case grants.INVENTED:
            return equal(host, constant(UNCLEAR)) & terms.is_empty(slot.sources)
    return constant(grant.form == grants.VALUE)
