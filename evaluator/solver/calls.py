"""One unknown call to a tool, and the facts that a policy gets. A fact that is left out is free."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property, partial

from evaluator.cedar.values import EntityUid
from evaluator.facts.reads import Reads
from evaluator.facts.registry import SCOPED, TREE, Site
from evaluator.facts.types import ORIGINS
from evaluator.solver import terms
from evaluator.solver.answers import answer, question_of
from evaluator.solver.free import FreeFacts
from evaluator.solver.symbols import (
    Entry,
    Members,
    Scalar,
    Set,
    Symbol,
    SymbolicRecord,
    lazy_record,
    lift,
    record,
)
from evaluator.solver.terms import FALSE, Term, all_of, any_of, variable
from evaluator.solver.unknowns import (
    ALL_TEXT,
    APPROVED,
    IS_COMPLETE,
    MESSAGE,
    MESSAGE_CALLS,
    PROMPT,
    TEXT,
    TRUSTED,
    UNNAMED,
    Path,
    Values,
    found,
    given,
    has_decimal,
    has_type,
    holds_object,
    is_misspelled,
    is_quoted_list,
    is_rough,
    lacks_field,
    matches,
    score,
    text,
    trusted,
    value,
)
from evaluator.solver.usage import usage
from evaluator.solver.world import World
from evaluator.tools.catalog import Field, Shape, Tool
from evaluator.tools.paths import declared, loose_parts
from evaluator.tools.patterns import Patterns
from evaluator.tools.tables import Tables


class UnknownCall:
    def __init__(
        self, world: World, tool: str, named: Iterable[str], rewards_history: bool = False
    ) -> None:
        """`named` holds the arguments that rules ask about. Any call can carry them as extras.

        A call is also judged without the calls that are running or have failed. That can decide
        only where some rule is more lenient on a longer history.
        """
        self.has_complete_history = IS_COMPLETE if rewards_history else terms.TRUE
        self.world = world
        self.tool = tool
        self.inputs = [t.actions[tool].input if tool in t.actions else None for t in world.sides]
        self.destinations = [sorted(t.destination_paths.get(tool, ())) for t in world.sides]
        listed = (name for shape in self.inputs if shape for name in shape.fields)
        self.arguments = list(dict.fromkeys([*listed, *sorted(named), UNNAMED]))
        self._hearing = 0

    @cached_property
    def example_tool(self) -> str:
        return self.tool or self.world.outside_name("other_tool")

    def heard_again(self) -> "UnknownCall":
        """The same call in the same conversation, with other answers from the judges."""
        other = copy(self)
        other._hearing += 1
        return other

    def _judged(self, tables: Tables) -> SymbolicRecord:
        answers = {name: answer(question_of(tables, name), self._hearing) for name in tables.judges}
        return SymbolicRecord({n: Entry(Scalar("decimal", term)) for n, term in answers.items()})

    def shapes(self, path: Path) -> list[Shape]:
        """The different types that the catalogs give to what stands at this path."""
        found = [shape for shape in self.inputs if shape]
        for name in path:
            fields = (shape.fields[name] for shape in found if name in shape.fields)
            found = [field.shape for field in fields if field.shape]
        return [shape for index, shape in enumerate(found) if shape not in found[:index]]

    def names(self, path: Path) -> list[str]:
        if not path:
            return self.arguments
        return list(dict.fromkeys([*(n for s in self.shapes(path) for n in s.fields), UNNAMED]))

    def fits_catalog(self, side: int) -> Term:
        shape = self.inputs[side]
        return self._fields_fit((), shape) if shape else FALSE

    def is_refused(self, side: int) -> Term:
        """A list sent as text and a misspelled name are denied unread.

        Where all sides do so, it makes no difference.
        """
        return any_of(
            sorted(
                self._refusals[side] - set.intersection(*self._refusals),
                key=lambda term: repr(term.data),
            )
        )

    @cached_property
    def _refusals(self) -> list[set[Term]]:
        if all(shape == self.inputs[0] for shape in self.inputs):
            return [set() for _ in self.inputs]
        return [set(_refusals(shape)) if shape else set() for shape in self.inputs]

    def strays(self, side: int) -> Iterator[Values]:
        """What else counts as a destination. Inside an argument, it depends on the names there."""
        shape = self.inputs[side]
        for name in self.arguments if shape and self.destinations[side] else ():
            if shape and name not in shape.fields:
                yield Values("stray", (name,))
            elif shape and any(declared((), shape.fields[name].shape)):
                yield strays_inside(name, shape.fields[name].shape)

    def destination(self, side: int) -> list[Values]:
        return sorted(
            [*(Values("argument", p) for p in self.destinations[side]), *self.strays(side)]
        )

    def has_destination(self, side: int) -> Term:
        """No destination that the catalog requires is missing."""
        tests = []
        for path in self.destinations[side]:
            first, *inner = along(path, self.inputs[side])
            tests += [given(path[:1])] if first.required else []
            if first.shape and any(field.required for field in inner):
                tests.append(~lacks_field(path, first.shape))
        return all_of(tests)

    def links(self, side: int) -> list[Values]:
        own = self.destinations[side]
        disputed = {path for paths in self.destinations for path in paths}
        others = (path for path in sorted(disputed) if not any(path[: len(p)] == p for p in own))
        return [Values("links", ()), *(Values("links", path) for path in others)]

    def free_facts(
        self, side: int, detectors: Sequence[str], reads: Callable[[], Reads]
    ) -> FreeFacts:
        tables = self.world.sides[side]
        tool = tables.actions.get(self.tool) or Tool(self.tool, Shape("Record"))
        return FreeFacts(self.world.first_alike[side], Site(tool, tables, detectors), reads)

    def context(
        self, side: int, detectors: Sequence[str], reads: Callable[[], Reads]
    ) -> SymbolicRecord:
        def scores() -> Symbol:
            scopes = ("context", "args")
            parts = ({s: Scalar("decimal", score(name, s)) for s in scopes} for name in detectors)
            return SymbolicRecord(
                {n: Entry(record(**p)) for n, p in zip(detectors, parts, strict=True)}
            )

        shape = self.inputs[side] or Shape("Record")
        tables = self.world.sides[side]
        trackers = {n: Entry(lift(EntityUid(t.entity_type, n))) for n, t in tables.trackers.items()}
        facts: dict[str, Callable[[], Entry]] = {
            "input": lambda: self._whole_input(side, shape, reads()),
            "args": lambda: Entry(self._args(side, shape)),
            "trusted": lambda: Entry(Scalar("Bool", TRUSTED)),
            "text": lambda: Entry(Scalar("String", ALL_TEXT)),
            "prompt": lambda: Entry(Scalar("String", PROMPT)),
            "message": lambda: Entry(_message(tables.patterns)),
            "destination": lambda: Entry(
                self._targets(side, self.destination(side)), readable=self.has_destination(side)
            ),
            "links": lambda: Entry(self._targets(side, self.links(side))),
            "matches": lambda: Entry(matches(tables.patterns, found)),
            "past": lambda: Entry(SymbolicRecord(trackers)),
            "scores": lambda: Entry(scores()),
            "judged": lambda: Entry(self._judged(tables)),
            "history": lambda: Entry(self.world.history(side)),
            "usage": lambda: Entry(usage(tables, self.tool, self.has_complete_history)),
            "approved": lambda: Entry(Scalar("Bool", APPROVED)),
        }
        free_facts = self.free_facts(side, detectors, reads)

        def entry(name: str) -> Entry:
            return free_facts.entry((name,), facts[name]() if name in facts else None)

        return lazy_record([name for name in TREE if name not in SCOPED], entry)

    def fits(self, path: Path, shape: Shape, roughly: bool = False) -> Term:
        if shape.kind == "Record":
            return has_type(path, shape) & self._fields_fit(path, shape, roughly)
        return has_type(path, shape) | (is_rough(path, shape) if roughly else FALSE)

    def _fields_fit(self, path: Path, shape: Shape, roughly: bool = False) -> Term:
        tests = []
        for name in self.names(path):
            inner, field = (*path, name), shape.fields.get(name)
            if field is None:
                tests += [] if shape.is_open else [~given(inner)]
                continue
            fits = self.fits(inner, field.shape, roughly) if field.shape else given(inner)
            tests.append(fits if field.required else given(inner).implies(fits))
        return all_of(tests)

    def _whole_input(self, side: int, shape: Shape, reads: Reads) -> Entry:
        found = self._input((), shape)
        assert isinstance(found, SymbolicRecord)
        if reads.is_whole(("input",)) or not self.inputs[side]:
            return Entry(found, readable=self.fits_catalog(side))
        entries = dict(found.entries)
        for name, field in shape.fields.items():
            if field.shape and has_decimal(field.shape):
                entries[name] = entries[name]._replace(readable=self.fits((name,), field.shape))
        return Entry(SymbolicRecord(entries), readable=self._fields_fit((), shape, roughly=True))

    def _input(self, path: Path, shape: Shape) -> Symbol:
        if shape.element:
            return Set((), (Members(value(path, shape), shape.element),))
        if shape.kind != "Record":
            return Scalar(shape.kind, value(path, shape))
        return SymbolicRecord(
            {
                name: Entry(self._input((*path, name), f.shape), _present(path, name, shape))
                for name, f in shape.fields.items()
                if f.shape
            }
        )

    def _args(self, side: int, shape: Shape) -> SymbolicRecord:
        def entry(name: str) -> Entry:
            views = (self._origins(side, [Values(kind, (name,))]) for kind in ("whole", "argument"))
            origins = (
                (terms.choose(holds_object(name), whole, by_leaves), origin)
                for (whole, origin), (by_leaves, _) in zip(*(v.listed for v in views), strict=True)
            )
            facts = record(
                trusted=Scalar("Bool", trusted(name)),
                origins=Set(tuple(origins)),
                text=Scalar("String", text(name)),
            )
            return Entry(facts, _present((), name, shape))

        return lazy_record(self.arguments, entry)

    def _targets(self, side: int, holders: Sequence[Values]) -> SymbolicRecord:
        return record(
            values=Set((), tuple(Members(holder.values, TEXT) for holder in holders)),
            domains=Set((), tuple(Members(holder.domains, TEXT) for holder in holders)),
            origins=self._origins(side, holders),
        )

    def _origins(self, side: int, holders: Sequence[Values]) -> Set:
        def occurs(origin: str) -> Term:
            sources = [source for source in self.world.sources if source[side] == origin]
            return any_of(holder.has(source) for holder in holders for source in sources)

        return Set(tuple((occurs(name), lift(EntityUid("Origin", name))) for name in ORIGINS))


def along(path: Path, shape: Shape | None) -> Iterator[Field]:
    """The fields on the path, through lists, as far as they have types."""
    for name in path:
        while shape and shape.element:
            shape = shape.element
        if shape and name in shape.fields:
            yield shape.fields[name]
        shape = shape.fields[name].shape if shape and name in shape.fields else None


def strays_inside(name: str, shape: Shape | None) -> Values:
    return Values("stray", (name, repr(sorted(declared((), shape)))))


def _refusals(shape: Shape) -> Iterator[Term]:
    yield from (is_quoted_list(n) for n, f in shape.fields.items() if f.shape and f.shape.element)
    paths = list(declared((), shape))
    alike: dict[Path, list[Path]] = {}
    for path in paths:
        parts = loose_parts(path)
        for size in range(len(loose_parts(path[:-1])), len(parts)):
            alike.setdefault(parts[: size + 1], []).append(path)
    for path in (path for path in paths if loose_parts(path[-1:])):
        yield is_misspelled(path, tuple(sorted(alike[loose_parts(path)])))


def _present(path: Path, name: str, shape: Shape) -> Term:
    is_required = name in shape.fields and shape.fields[name].required
    return terms.TRUE if is_required else given((*path, name))


def _message(patterns: Patterns) -> SymbolicRecord:
    return record(
        text=Scalar("String", MESSAGE),
        matches=matches(patterns, partial(variable, "Bool", "message", "found")),
        calls=Scalar("Long", MESSAGE_CALLS),
    )
