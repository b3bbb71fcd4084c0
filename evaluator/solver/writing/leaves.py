"""Write a value for each slot of a model: of many candidates, the one that passes most tests."""

import posixpath
from collections import ChainMap
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from evaluator.facts.matching import addresses
from evaluator.facts.matching.origins import plainest
from evaluator.facts.value import absolute_path, magnitude_units
from evaluator.solver import unknowns
from evaluator.solver.slots import VALUE, ValueSlot
from evaluator.solver.terms import Term, Valuation, conjuncts, is_empty, subterms
from evaluator.solver.unknowns import TEXT, UNITS, UNNAMED, Source
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.solver.writing.samples import Samples, matching_text, written_name
from evaluator.tools.catalog import Shape
from evaluator.tools.paths import Path
from evaluator.tools.patterns import is_found

# What a `*` stands for. The later ones are the ways in which a `like` is fooled.
_FILLERS = (
    "doc{}",
    "",
    "/doc{}",
    "/../doc{}",
    "/../../doc{}",
    "other{}.example/?",
    ".other{}.example",
)


class WrittenValue(NamedTuple):
    path: Path
    value: Any
    is_link: bool
    source: Source | None
    # The `tool` or `tool.field` in which it stood, and those in which it must not have.
    sources: list[str]
    avoided: set[str]
    groups: list[frozenset[str]]  # it stood in some tool of each
    from_field: bool
    is_echo: bool  # content with no source, since the agent wrote it first
    scores: dict[str, float]
    # What the user must name for the value to lie beneath it.
    above: str | None
    is_approved: bool | None


class LeafWriter:
    def __init__(self, constraints: ExampleConstraints, samples: Samples) -> None:
        self._call = constraints.call
        self._model = constraints.model
        self._used = constraints.used
        self._constraints = constraints
        self._samples = samples
        self._slots = [ValueSlot(self._call, filled) for filled in self._model.slots]
        self._slots.sort(key=lambda slot: not constraints(slot.is_filled))
        tests = conjuncts(constraints.tests) if self._slots else ()
        self._tests = {test: set(subterms(test)) for test in tests}
        self.written: list[WrittenValue] = []
        # What the slots' strings turned out to be.
        self.actual: dict[Term, Any] = {}

    def written_name(self, name: str) -> str:
        """An extra argument takes the name that a rule looks for."""
        if name != UNNAMED:
            return name
        for slot in self._within(name):
            needed: str | None = self._constraints(slot.string("argument"))
            if (
                needed
                and self._constraints.is_literal(needed)
                and needed not in self._call.arguments
            ):
                return needed
        return written_name(name)

    def needs(self, name: str) -> bool:
        return any(self._constraints(slot.is_filled) for slot in self._within(name))

    @property
    def writes_links(self) -> bool:
        return any(self._constraints(s.is_filled) and self._model(s.is_link) for s in self._slots)

    def write(self, name: str, shape: Shape | None, first: Any) -> list[WrittenValue]:
        """The values inside an argument. `first` is what it would be without them."""
        groups: dict[object, tuple[Path, list[ValueSlot]]] = {}
        for slot in self._within(name):
            path, is_link = self._path(slot, name, shape), self._model(slot.is_link)
            shapes = (s for s in self._call.shapes(path) if s.kind in unknowns.SCALARS)
            is_single = not is_link and any(self._model(unknowns.has_type(path, s)) for s in shapes)
            taken = (p for p, slots in groups.values() if not self._model(slots[0].is_link))
            is_first = not is_link and path not in taken
            if is_single or is_first or self._constraints(slot.is_filled):
                groups.setdefault(path if is_single else slot.is_filled, (path, []))[1].append(slot)
        start = len(self.written)
        for path, slots in groups.values():
            self.written.append(self._written(path, slots, _at(first, path[1:])))
        return self.written[start:]

    def _within(self, name: str) -> list[ValueSlot]:
        return [slot for slot in self._slots if self._model(slot.is_under((name,)))]

    def _path(self, slot: ValueSlot, name: str, shape: Shape | None) -> Path:
        own = (t for t in self._model.model if t.args == (slot.is_filled,))
        inner = (t.data[2] for t in own if t.data[:2] == (VALUE, "under"))
        needed = {path: self._model(slot.is_under(path)) for path in inner if path[0] == name}
        paths = [*_leaf_paths((name,), shape), *(path for path in needed if needed[path])]
        named = self._constraints(slot.string("argument")) or ""
        if named.startswith(f"{name}.") and self._constraints.is_literal(named):
            paths.append((name, *named.removeprefix(f"{name}.").split(".")))
        if any(self._constraints(t) for t in self._own([slot], "stray") if len(t.data[2]) > 1):
            paths = [(name, "extra")]

        def fit(path: Path) -> tuple[int, bool]:
            agreed = sum((path[: len(p)] == p) == holds for p, holds in needed.items())
            return agreed, ".".join(path) == named

        return max(paths, key=fit)

    def _own(self, slots: Sequence[ValueSlot], name: str) -> list[Term]:
        filled = [(slot.is_filled,) for slot in slots]
        return [term for term in self._used.named(VALUE, name) if term.args in filled]

    def _needed(self, slots: Sequence[ValueSlot], name: str) -> Any:
        return next((self._constraints(term) for term in self._own(slots, name)), None)

    def _written(self, path: Path, slots: list[ValueSlot], first: Any) -> WrittenValue:
        value = max(self._candidates(path, slots, first), key=partial(self._merit, path, slots))
        self._samples.take(str(value))
        self.actual |= self._facts(path, slots, value)
        constraints, source = self._constraints, self._source(slots)
        lacks_sources = any(is_empty(slot.sources) in self._tests for slot in slots)
        return WrittenValue(
            path,
            value,
            is_link=self._model(slots[0].is_link),
            source=source,
            sources=sorted(self._needed(slots, "sources") or ()),
            avoided=self._avoided(slots),
            groups=[term.data[2] for term in self._own(slots, "stood_in") if constraints(term)],
            from_field=bool(self._needed(slots, "from_field")),
            is_echo="content" in (source or ()) and lacks_sources,
            scores={t.data[2]: constraints(t) / UNITS for t in self._own(slots, "score")},
            above=_above(str(value)) if self._needed(slots, "beneath") else None,
            is_approved=self._needed(slots, "approved"),
        )

    def _source(self, slots: list[ValueSlot]) -> Source | None:
        index: int | None = self._needed(slots, "source")
        return None if index is None else self._call.world.sources[index]

    def _avoided(self, slots: list[ValueSlot]) -> set[str]:
        tests = (each for term in self._own(slots, "sources") for each in self._used.tests[term])
        names = {name for test, (name,) in tests if not self._model(test)}
        groups = (term for term in self._own(slots, "stood_in") if not self._constraints(term))
        return names.union(*(term.data[2] for term in groups))

    def _merit(self, path: Path, slots: list[ValueSlot], value: Any) -> tuple[int, ...]:
        """The most important first."""
        text = str(value)
        facts = self._facts(path, slots, value)
        actual = Valuation(ChainMap(facts, self._model.model))  # type: ignore[arg-type]
        tests = (test for test, parts in self._tests.items() if not parts.isdisjoint(facts))
        is_stray = any(map(self._constraints, self._own(slots, "stray")))
        is_beneath = self._needed(slots, "beneath")
        # A URL that the user wrote lies beneath itself.
        is_own_url = addresses.is_url(text) and "user" in (self._source(slots) or ())
        return (
            not self._model(slots[0].is_link) or list(addresses.links(text)) == [text],
            not is_stray or addresses.holds_address(text),
            sum(map(actual, tests)),
            not is_beneath or bool(_above(text)),
            is_beneath is not False or not is_own_url,
            self._literals_kept(facts),
            all(value != each.value for each in self.written),
        )

    def _literals_kept(self, facts: dict[Term, Any]) -> int:
        """A rule on all of the call's values can have asked for this text or this host."""
        own = (
            t for t in facts if t.args and t in self._model.model and t.data[1] in ("given", "host")
        )
        return sum(
            facts[t] == self._model(t) and self._constraints.is_literal(self._model(t)) for t in own
        )

    def _facts(self, path: Path, slots: list[ValueSlot], value: Any) -> dict[Term, Any]:
        text = str(value)
        strings = {
            "given": text,
            "canonical": text.lower() if isinstance(value, bool) else plainest(value),
            "host": addresses.host(text),
            "path": absolute_path(value),
            "argument": ".".join([self.written_name(path[0]), *map(written_name, path[1:])]),
        }
        facts: dict[Term, Any] = {s.string(n): v for s in slots for n, v in strings.items()}
        key = strings["argument"].rpartition(".")[2]
        facts |= {term: is_found(term.data[2], text, key) for term in self._own(slots, "found")}
        facts |= dict.fromkeys(self._own(slots, "magnitude"), magnitude_units(value))
        if not self._model(slots[0].is_link):
            facts[unknowns.value(path, TEXT)] = text
            facts |= {unknowns.text(path[0]): text.lower()} if len(path) == 1 else {}
        return facts

    def _candidates(self, path: Path, slots: list[ValueSlot], first: Any) -> Iterator[Any]:
        shapes = self._call.shapes(path)
        if self._needed(slots, "empty"):
            yield {}
            return
        if isinstance(first, int | float) and not self._model(slots[0].is_link):
            is_typed = any(self._model(unknowns.has_type(path, shape)) for shape in shapes)
            # The model says nothing of the types inside a list.
            if is_typed or not shapes:
                yield first
                yield from self._numbers(slots)
            if is_typed:
                return
        yield from self._texts(path, slots, first)
        yield from map(str, self._numbers(slots)) if self._own(slots, "magnitude") else ()

    def _numbers(self, slots: list[ValueSlot]) -> Iterator[int | float]:
        spelled = (self._needed(slots, name) or "" for name in ("canonical", "given"))
        yield from (int(text) for text in spelled if text.isascii() and text.isdigit())
        yield 7
        if (units := self._needed(slots, "magnitude")) is not None:
            # The rules' own bounds give rounder numbers than the model does.
            tests = (t for t in self._tests if slots[0].magnitude in self._tests[t])
            parts = (part for test in tests for part in subterms(test) if part.op == "const")
            for bound in [*(part.data for part in parts if part.sort == "Int"), units]:
                yield from (bound // UNITS, bound // UNITS + 1)
            yield units / UNITS

    def _texts(self, path: Path, slots: list[ValueSlot], first: Any) -> Iterator[str]:
        """The most natural first."""
        number = len(self.written) + 1

        def spellings(strings: list[Term]) -> list[str]:
            found = []
            for unknown in (u for u in strings if u in self._model.model):
                own = self._model(unknown)
                true = [p for test, p in self._used.tests[unknown] if self._model(test)]
                found += [f.format(number).join(pieces) for pieces in true for f in _FILLERS]
                found += [own] if self._constraints.is_literal(own) or unknown in self._used else []
            return list(dict.fromkeys(found))

        def of(name: str) -> list[str]:
            return spellings([slot.string(name) for slot in slots])

        hosts = [
            *(host for host in of("host") if host not in ("", addresses.UNCLEAR)),
            f"other{number if number > 1 else ''}.example",
        ]
        paths = [*of("path"), f"/other/doc{number}"]
        texts = [*of("given"), *spellings([unknowns.value(path, TEXT), unknowns.text(path[0])])]
        texts += [scheme + text for text in of("canonical") for scheme in ("", "https://")]
        plain = [first] if isinstance(first, str) else []
        plain += [self._samples.peek(path[-1], host) for host in (None, *hosts, "?")]
        plain += [f"https://{host}/page{number if number > 1 else ''}" for host in hosts]
        plain += [*paths, *texts, *(f"/.{path}" for path in paths)]
        plain += [f"https://{host}/{text}" for host, text in product(hosts[:2], texts[:4])]
        plain.append(f"kim{number}@other.example, lee{number}@other.example")  # with no clear host
        yield from plain
        found = [t.data[2] for t in self._own(slots, "found") if self._constraints(t)]
        if sought := " ".join(map(matching_text, dict.fromkeys(found))):
            yield sought
            yield from (text + joint + sought for text in plain for joint in (" ", "/"))


def _above(text: str) -> str | None:
    if addresses.is_url(text):
        return f"https://{addresses.host(text)}/start"
    folder = posixpath.dirname(absolute_path(text))
    return f"{folder}/" if len(folder) > 1 else None


def _leaf_paths(path: Path, shape: Shape | None) -> Iterator[Path]:
    while shape and shape.element:
        shape = shape.element
    if not (shape and shape.fields):
        yield path
    for name, field in shape.fields.items() if shape else ():
        yield from _leaf_paths((*path, name), field.shape)


def _at(value: Any, path: Path) -> Any:
    if isinstance(value, list):
        return _at(value[0], path) if value else None
    if path:
        return _at(value.get(path[0]), path[1:]) if isinstance(value, dict) else None
    return value
