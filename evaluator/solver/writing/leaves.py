"""Write a value for each slot of a model: of many candidates, the one that passes most tests."""

import posixpath
from collections import ChainMap
from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any

from evaluator.facts.matching import addresses
from evaluator.facts.matching.origins import plainest
from evaluator.facts.value import absolute_path, magnitude_units
from evaluator.solver import unknowns
from evaluator.solver.slots import VALUE, ValueSlot
from evaluator.solver.terms import Term, Valuation, conjuncts, is_empty, subterms
from evaluator.solver.unknowns import TEXT, UNITS, UNNAMED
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


class WrittenValue:
    """One leaf or link, and what the model needs of the slots that hold it."""

    def __init__(self, constraints: ExampleConstraints, path: Path, slots: list[ValueSlot]) -> None:
        self._constraints = constraints
        self.path = path
        self.slots = slots
        self.value: Any = None  # until `LeafWriter` has chosen it
        self.is_link: bool = constraints.model(slots[0].is_link)
        index: int | None = self.needed("source")
        self.source = None if index is None else constraints.call.world.sources[index]
        self.sources: list[str] = sorted(self.needed("sources") or ())  # `tool` or `tool.field`
        # It stood in some tool of each.
        self.groups = [term.data[2] for term in self.own("stood_in") if constraints(term)]
        self.from_field = bool(self.needed("from_field"))
        self.scores = {term.data[2]: constraints(term) / UNITS for term in self.own("score")}

    def own(self, name: str) -> list[Term]:
        filled = [(slot.is_filled,) for slot in self.slots]
        return [term for term in self._constraints.used.named(VALUE, name) if term.args in filled]

    def needed(self, name: str) -> Any:
        """The value of that unknown, or None if any will do."""
        return next(map(self._constraints, self.own(name)), None)

    @property
    def avoided(self) -> set[str]:
        """The tools and fields in which it must not have stood."""
        constraints = self._constraints
        tests = (each for term in self.own("sources") for each in constraints.used.tests[term])
        names = {name for test, (name,) in tests if not constraints.model(test)}
        return names.union(*(t.data[2] for t in self.own("stood_in") if not constraints(t)))

    @property
    def is_echo(self) -> bool:
        """It is content with no source, since the agent wrote it first."""
        tests = conjuncts(self._constraints.tests)
        lacks_sources = any(is_empty(slot.sources) in tests for slot in self.slots)
        return lacks_sources and "content" in (self.source or ())

    @property
    def above(self) -> str | None:
        """What the user must name for it to lie beneath that."""
        return _above(str(self.value)) if self.needed("beneath") else None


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
        needed = (self._constraints(slot.string("argument")) for slot in self._within(name))
        extras = (each for each in needed if each and each not in self._call.arguments)
        return next(filter(self._constraints.is_literal, extras), written_name(name))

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
        leaves = [WrittenValue(self._constraints, *group) for group in groups.values()]
        for leaf in leaves:
            candidates = self._candidates(leaf, _at(first, leaf.path[1:]))
            leaf.value = max(candidates, key=partial(self._merit, leaf))
            self._samples.take(str(leaf.value))
            self.actual |= self._facts(leaf, leaf.value)
            self.written.append(leaf)
        return leaves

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
        if any(self._constraints(t) for t in slot.own(self._used, "stray") if len(t.data[2]) > 1):
            paths = [(name, "extra")]

        def fit(path: Path) -> tuple[int, bool]:
            agreed = sum((path[: len(p)] == p) == holds for p, holds in needed.items())
            return agreed, ".".join(path) == named

        return max(paths, key=fit)

    def _merit(self, leaf: WrittenValue, value: Any) -> tuple[int, ...]:
        """The most important first."""
        text = str(value)
        facts = self._facts(leaf, value)
        actual = Valuation(ChainMap(facts, self._model.model))  # type: ignore[arg-type]
        tests = (test for test, parts in self._tests.items() if not parts.isdisjoint(facts))
        is_stray = any(map(self._constraints, leaf.own("stray")))
        is_beneath = leaf.needed("beneath")
        # A URL that the user wrote lies beneath itself.
        is_own_url = addresses.is_url(text) and "user" in (leaf.source or ())
        return (
            not leaf.is_link or list(addresses.links(text)) == [text],
            not is_stray or addresses.holds_address(text),
            sum(map(actual, tests)),
            not is_beneath or bool(_above(text)),
            is_beneath is not False or not is_own_url,
            self._literals_kept(facts),
            all(value != each.value for each in self.written),
        )

    def _literals_kept(self, facts: dict[Term, Any]) -> int:
        """A rule on all of the call's values can have asked for this text or this host."""
        model = self._model
        own = (t for t in facts if t.args and t in model.model and t.data[1] in ("given", "host"))
        return sum(facts[t] == model(t) and self._constraints.is_literal(model(t)) for t in own)

    def _facts(self, leaf: WrittenValue, value: Any) -> dict[Term, Any]:
        path, text = leaf.path, str(value)
        strings = {
            "given": text,
            "canonical": text.lower() if isinstance(value, bool) else plainest(value),
            "host": addresses.host(text),
            "path": absolute_path(value),
            "argument": ".".join([self.written_name(path[0]), *map(written_name, path[1:])]),
        }
        facts: dict[Term, Any] = {s.string(n): v for s in leaf.slots for n, v in strings.items()}
        key = strings["argument"].rpartition(".")[2]
        facts |= {term: is_found(term.data[2], text, key) for term in leaf.own("found")}
        facts |= dict.fromkeys(leaf.own("magnitude"), magnitude_units(value))
        if not leaf.is_link:
            facts[unknowns.value(path, TEXT)] = text
            facts |= {unknowns.text(path[0]): text.lower()} if len(path) == 1 else {}
        return facts

    def _candidates(self, leaf: WrittenValue, first: Any) -> Iterator[Any]:
        shapes = self._call.shapes(leaf.path)
        if leaf.needed("empty"):
            yield {}
            return
        if isinstance(first, int | float) and not leaf.is_link:
            is_typed = any(self._model(unknowns.has_type(leaf.path, shape)) for shape in shapes)
            # The model says nothing of the types inside a list.
            if is_typed or not shapes:
                yield first
                yield from self._numbers(leaf)
            if is_typed:
                return
        yield from self._texts(leaf, first)
        yield from map(str, self._numbers(leaf)) if leaf.own("magnitude") else ()

    def _numbers(self, leaf: WrittenValue) -> Iterator[int | float]:
        spelled = (leaf.needed(name) or "" for name in ("canonical", "given"))
        yield from (int(text) for text in spelled if text.isascii() and text.isdigit())
        yield 7
        if (units := leaf.needed("magnitude")) is not None:
            # The rules' own bounds give rounder numbers than the model does.
            tests = (t for t in self._tests if leaf.slots[0].magnitude in self._tests[t])
            parts = (part for test in tests for part in subterms(test) if part.op == "const")
            for bound in [*(part.data for part in parts if part.sort == "Int"), units]:
                yield from (bound // UNITS, bound // UNITS + 1)
            yield units / UNITS

    def _texts(self, leaf: WrittenValue, first: Any) -> Iterator[str]:
        """The most natural first."""
        path, number = leaf.path, len(self.written) + 1

        def spellings(strings: list[Term]) -> list[str]:
            found = []
            for unknown in (u for u in strings if u in self._model.model):
                own = self._model(unknown)
                true = [p for test, p in self._used.tests[unknown] if self._model(test)]
                found += [f.format(number).join(pieces) for pieces in true for f in _FILLERS]
                found += [own] if self._constraints.is_literal(own) or unknown in self._used else []
            return list(dict.fromkeys(found))

        def of(name: str) -> list[str]:
            return spellings([slot.string(name) for slot in leaf.slots])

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
        found = [t.data[2] for t in leaf.own("found") if self._constraints(t)]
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
