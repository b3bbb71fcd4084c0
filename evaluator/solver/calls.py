"""One unknown call to a tool, in one unknown conversation, and the facts that a policy gets.

The unknowns belong to the call and not to a policy. So two policies with different tables read
different facts, derived from the same unknowns. A fact that is left out here is free.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property, partial
from pathlib import PurePath
from typing import NamedTuple

from evaluator.cedar.values import EntityUid
from evaluator.facts.matching.sources import owner_of
from evaluator.facts.reads import Reads
from evaluator.facts.registry import SCOPED, TREE, Site
from evaluator.facts.types import ORIGINS
from evaluator.solver import terms
from evaluator.solver.answers import answer, question_of
from evaluator.solver.free import Completion
from evaluator.solver.states import States
from evaluator.solver.symbols import (
    Entry,
    LazyEntries,
    Members,
    Scalar,
    Set,
    Symbol,
    SymbolicRecord,
    lift,
    record,
    sort_of,
)
from evaluator.solver.terms import FALSE, STRINGS, Term, all_of, any_of, variable
from evaluator.solver.usage import usage
from evaluator.tools.catalog import Field, Shape, Tool, type_text
from evaluator.tools.paths import declared, loose_parts
from evaluator.tools.patterns import Patterns, alternatives
from evaluator.tools.tables import Tables

# Stands for every tool outside the catalogs. No catalog has a tool without a name.
OUTSIDE = ""
# Stands for every argument that nothing names. No policy can spell a lone surrogate.
UNNAMED = "\ud800"
TEXT = Shape("String")
SCALARS = ("String", "Long", "Bool", "decimal")
UNITS = 10_000  # of a decimal, in 1

Path = tuple[str, ...]
# The origin of one value under each side's tables.
Source = tuple[str, ...]

AGENT = variable("String", "agent")
SERVER = variable("String", "server")
APPROVED = variable("Bool", "approved")
TRUSTED = variable("Bool", "trusted")
ALL_TEXT = variable("String", "text")
PROMPT = variable("String", "prompt")
MESSAGE = variable("String", "message", "text")
MESSAGE_CALLS = variable("Int", "message", "calls")
CALLS = variable("Int", "history", "calls")
REPEATS = variable("Int", "history", "repeats")
RAN_OUTSIDE = variable(STRINGS, "history", "outside")
# `history` holds every call that gave an output or that a tracker of its conversation counts.
IS_COMPLETE = variable("Bool", "complete history")


def ran(tool: str) -> Term:
    return variable("Bool", "history", "ran", tool)


def score(detector: str, scope: str) -> Term:
    return variable("Int", "score", detector, scope)


def given(path: Path) -> Term:
    """The argument, or the field inside one, is there and is not null."""
    return variable("Bool", "argument", path, "given")


def type_name(shape: Shape) -> str:
    """Records of different types share their unknowns, field by field."""
    return shape.kind if shape.kind == "Record" else type_text(shape)


def has_type(path: Path, shape: Shape) -> Term:
    """It is given and has this type. Of a record, this says only that it is an object."""
    return variable("Bool", "argument", path, "is", type_name(shape))


def is_rough(path: Path, shape: Shape) -> Term:
    """It would have this type, but for a number that no decimal can hold."""
    if shape.kind == "Record" or not _has_decimal(shape):
        return FALSE
    return variable("Bool", "argument", path, "rough", type_name(shape))


def _has_decimal(shape: Shape | None) -> bool:
    inner = (shape.element, *(field.shape for field in shape.fields.values())) if shape else ()
    return bool(shape and shape.kind == "decimal") or any(map(_has_decimal, inner))


def value(path: Path, shape: Shape) -> Term:
    if shape.element == TEXT:
        return Values("argument", path).values
    return variable(sort_of(shape), "argument", path, "value", type_name(shape))


def trusted(name: str) -> Term:
    return variable("Bool", "argument", (name,), "trusted")


def text(name: str) -> Term:
    return variable("String", "argument", (name,), "text")


def holds_object(name: str) -> Term:
    return variable("Bool", "argument", (name,), "object")


def lacks_field(path: Path, shape: Shape) -> Term:
    """An object inside the argument lacks a field of this path that its type requires."""
    return variable("Bool", "lacking", path, type_text(shape))


def found(alternative: str) -> Term:
    """One of a pattern's alternatives is found somewhere in the arguments."""
    return variable("Bool", "found", alternative)


def matches(patterns: Patterns, is_found: Callable[[str], Term]) -> Set:
    """Patterns of one name share only the alternatives that are written alike."""
    found = ((any_of(map(is_found, alternatives(patterns, n))), lift(n)) for n in patterns)
    return Set(tuple(found))


def _message(patterns: Patterns) -> SymbolicRecord:
    return record(
        text=Scalar("String", MESSAGE),
        matches=matches(patterns, partial(variable, "Bool", "message", "found")),
        calls=Scalar("Long", MESSAGE_CALLS),
    )


def is_quoted_list(name: str) -> Term:
    return variable("Bool", "argument", (name,), "quoted")


def is_misspelled(path: Path, alike: tuple[Path, ...]) -> Term:
    """A name reads as this declared one, and lies under none of the declared ones that do."""
    return variable("Bool", "misspelled", path, alike)


class Values(NamedTuple):
    """The leaves under an `argument`'s path, the `links` there, or undeclared `stray` addresses.

    With no path, the links in all the others. `context.args` takes objects `whole`, not by leaves.
    """

    kind: str
    path: Path

    @property
    def values(self) -> Term:
        return variable(STRINGS, *self, "values")

    @property
    def domains(self) -> Term:
        return variable(STRINGS, *self, "domains")

    def has(self, source: Source) -> Term:
        return variable("Bool", *self, "source", source)


class World:
    """What all calls share: the tables of each side."""

    def __init__(self, sides: Sequence[Tables], is_real: bool) -> None:
        """`is_real`: only what really ran matters, and not each way in which a call is judged."""
        self.sides = sides
        self.is_real = is_real
        self.tools = sorted({tool for tables in sides for tool in tables.actions})
        self._histories: dict[int, SymbolicRecord] = {}
        texts = [(t.tools, [(PurePath(s.path).name, s.text) for s in t.sources]) for t in sides]
        self.first_alike = [texts.index(own) for own in texts]

    @cached_property
    def names_sources_alike(self) -> bool:
        """Not so if `a.b` is a tool on one side, and a field of the tool `a` on the other."""
        nested = (t for t in self.tools if owner_of(t.rpartition(".")[0], self.tools))
        catalogs = [tables.actions.keys() for tables in self.sides]
        return catalogs[0] == catalogs[-1] or not any(nested)

    @cached_property
    def states(self) -> States:
        return States(self.sides, self.tools, self.first_alike)

    @cached_property
    def sources(self) -> list[Source]:
        """What is vouched for on one side only is content on the other, or rarely not even that."""
        count = len(self.sides)
        found = [(origin,) * count for origin in ("user", "agent", "content", "vouched")]
        if count == 2:
            found += [("vouched", "content"), ("content", "vouched")]
            found += [("vouched", "agent"), ("agent", "vouched")]
        return [s for s in found if "vouched" not in s or all(self.vouchers(s))]

    def vouchers(self, source: Source) -> list[dict[str, frozenset[str]]]:
        """For each side that calls a value vouched: the tools and fields that can have done so."""
        sides = list(zip(self.sides, source, strict=True))
        doubters = [tables for tables, origin in sides if origin != "vouched"]
        return [
            {
                tool: own
                for tool, fields in tables.vouches.items()
                if (own := fields.difference(*(d.vouches.get(tool, ()) for d in doubters)))
            }
            for tables, origin in sides
            if origin == "vouched"
        ]

    def history(self, side: int) -> SymbolicRecord:
        if side not in self._histories:
            groups = self.sides[side].groups.items()
            self._histories[side] = record(
                tools=Set(
                    tuple((ran(tool), lift(tool)) for tool in self.tools),
                    (Members(RAN_OUTSIDE, TEXT),),
                ),
                groups=Set(tuple((any_of(map(ran, sorted(t))), lift(g)) for g, t in groups)),
                calls=Scalar("Long", CALLS),
                repeats=Scalar("Long", REPEATS),
            )
        return self._histories[side]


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

    def completion(
        self, side: int, detectors: Sequence[str], reads: Callable[[], Reads]
    ) -> Completion:
        tables = self.world.sides[side]
        tool = tables.actions.get(self.tool) or Tool(self.tool, Shape("Record"))
        return Completion(self.world.first_alike[side], Site(tool, tables, detectors), reads)

    def context(
        self, side: int, detectors: Sequence[str], approved: Term, reads: Callable[[], Reads]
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
            "usage": lambda: Entry(usage(tables, self.tool, PROMPT, REPEATS)),
            "approved": lambda: Entry(Scalar("Bool", approved)),
        }
        completion = self.completion(side, detectors, reads)

        def entry(name: str) -> Entry:
            return completion.entry((name,), facts[name]() if name in facts else None)

        return SymbolicRecord(
            LazyEntries({name: partial(entry, name) for name in TREE if name not in SCOPED})
        )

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
            if field.shape and _has_decimal(field.shape):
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

        return SymbolicRecord({name: entry(name) for name in self.arguments})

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
