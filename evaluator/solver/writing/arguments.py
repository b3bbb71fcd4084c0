"""Write the arguments of a call that has the facts of a model."""

from typing import Any

from evaluator.facts.matching.addresses import host
from evaluator.solver import calls, unknowns
from evaluator.solver.mentions import HOLDERS
from evaluator.solver.symbols import unpacked
from evaluator.solver.terms import Term, Valuation
from evaluator.solver.unknowns import ALL_TEXT, TEXT, TRUSTED, Source, Values
from evaluator.solver.writing.constraints import ExampleConstraints
from evaluator.solver.writing.leaves import LeafWriter, WrittenValue
from evaluator.solver.writing.samples import Samples, as_json, kind_of, matching_text, written_name
from evaluator.tools.catalog import Shape
from evaluator.tools.paths import Path, holds_object, is_under, leaves_of
from evaluator.tools.patterns import is_found
from evaluator.trace.values import argument_text, flat_values

_CARRIER = "note"
_VIEWS = ("values", "domains", "source")
# Numbers that have one type and not the other.
_ONLY_OF_KIND = {"Long": 10**15, "decimal": 2.5}


class ArgumentWriter:
    """`args`, and where each of their values has to come from.

    With `verbatim`, the model's own texts are kept, however they read.
    """

    def __init__(self, constraints: ExampleConstraints, verbatim: bool) -> None:
        self._call = constraints.call
        self._sources = constraints.call.world.sources
        self._constraints = constraints if verbatim else constraints.relaxed()
        self.verbatim = verbatim
        self._samples = Samples()
        self._renamed: dict[str, str] = {}
        self.placed: list[tuple[str, Source]] = []
        # Trusted, though not from the user: part of a longer word in the prompt.
        self.embedded: list[str] = []
        self.leaves = LeafWriter(constraints, self._samples)
        self.args = self._fields((), [shape for shape in self._call.inputs if shape])
        self._add_links_and_text()
        for name, value in self.args.items():
            self._place_others(name, value)

    def _fields(self, path: Path, shapes: list[Shape]) -> dict[str, Any]:
        found = {}
        for name in self._call.names(path):
            if self._is_given((*path, name), shapes):
                value = self._value((*path, name)) if path else self._argument(name)
                if value is not None:
                    found[name] = value
        for term in self._constraints.holding("misspelled"):
            if term.data[1][:-1] == path:
                found[term.data[1][-1].swapcase()] = self._samples.text(term.data[1][-1])
        return found

    def _is_given(self, path: Path, parents: list[Shape]) -> bool:
        if (is_given := self._constraints(unknowns.given(path))) is not None:
            return bool(is_given)
        name = path[-1]
        is_required = any(s.fields[name].required for s in parents if name in s.fields)
        return is_required or self._is_wanted(path) or (len(path) == 1 and self.leaves.needs(name))

    def _argument(self, name: str) -> Any:
        value, shapes = self._with_slots(name), self._call.shapes((name,))
        for term in self._constraints.holding("lacking"):
            if term.data[1][0] == name and shapes:
                value = self._lacking(value, term.data[1][1:], shapes[0])
        if self._constraints(unknowns.holds_object(name)) and not holds_object([value]):
            return {"value": value}
        return value

    def _lacking(self, value: Any, path: Path, shape: Shape) -> Any:
        """Without the innermost field of the path that the catalog requires."""
        depths = [n for n, field in enumerate(calls.along(path, shape), 1) if field.required]
        return self._put(value, path[: max(depths, default=None)], shape, [None])

    def _is_wanted(self, path: Path) -> bool:
        return any(
            value or term.data[2] == "trusted"
            for term, value in self._constraints.values.items()
            if term.data[0] in HOLDERS and term.data[1][: len(path)] == path
        )

    def _value(self, path: Path) -> Any:
        shapes = self._call.shapes(path)
        needs = [self._constraints(unknowns.has_type(path, shape)) for shape in shapes]
        if len(path) == 1 and self._constraints(unknowns.is_quoted_list(path[0])):
            return f"[{self._samples.text(path[0])!r}]"
        for rough in (s for s in shapes if self._constraints(unknowns.is_rough(path, s))):
            return self._sample(path[-1], rough, 2.50001)
        if set(needs) == {False}:
            texts = self._texts(path, TEXT)
            return texts if TEXT in shapes else next(iter(texts), None)
        shape = shapes[needs.index(True if True in needs else None)] if shapes else TEXT
        if shape.kind == "Record":
            fields = self._with_text(path, shape, self._fields(path, [shape]))
            return {written_name(n): value for n, value in fields.items()}
        if TEXT in (shape, shape.element):
            texts = self._texts(path, shape)
            return texts[0] if shape == TEXT and len(texts) == 1 else texts
        needed = self._constraints(unknowns.value(path, shape))
        if needed is not None:
            return as_json(unpacked(needed, shape), shape)
        if shape.element and shape.element.kind == "Record":
            return self._records(path, shape)
        if False in needs and shape.kind in _ONLY_OF_KIND:
            return _ONLY_OF_KIND[shape.kind]
        return self._sample(path[-1], shape)

    def _with_text(self, path: Path, shape: Shape, fields: dict[str, Any]) -> dict[str, Any]:
        """The text of an argument that is a record goes into its last field for text."""
        text = self._constraints(unknowns.text(path[0])) if len(path) == 1 else None
        names = [name for name, field in shape.fields.items() if field.shape == TEXT]
        return fields | {names[-1]: text} if text and names else fields

    def _records(self, path: Path, shape: Shape) -> Any:
        """A list of them, with the values that rules look for in their fields."""
        value = self._sample(path[-1], shape)
        inside = [t for t in self._constraints.named("argument") if t.data[1][: len(path)] == path]
        if self._must_be_empty([term for term in inside if term.data[2] in _VIEWS]):
            return []
        fields = (t.data[1] for t in inside if self._constraints(t) and t.data[1] != path)
        for field in dict.fromkeys(fields):
            if texts := self._filled(Values("argument", field), field[-1], None):
                value = self._put(value, field[len(path) :], shape, texts)
        return value

    def _must_be_empty(self, views: list[Term]) -> bool:
        """One of its sets is empty, or every origin is ruled out."""
        has_set = any(term.sort != "Bool" for term in views)
        has_all = sum(term.data[2] == "source" for term in views) >= len(self._sources)
        return (has_set or has_all) and not any(map(self._constraints, views))

    def _sample(self, name: str, shape: Shape | None, decimal: float | None = None) -> Any:
        if shape is None or shape == TEXT:
            return self._samples.text(name)
        if shape.element:
            return [self._sample(name, shape.element, decimal)]
        if shape.kind == "Record":
            fields = ((n, f.shape) for n, f in shape.fields.items() if f.required or decimal)
            return {n: self._sample(n, inner, decimal) for n, inner in fields}
        if shape.kind == "decimal" and decimal:
            return decimal
        return True if shape.kind == "Bool" else self._samples.number()

    def _with_slots(self, name: str) -> Any:
        """The argument's value, with those that the model's slots hold."""
        marks = len(self.placed), len(self.embedded)
        value = self._value((name,))
        shapes = self._call.shapes((name,))
        needs = [self._constraints(unknowns.has_type((name,), shape)) for shape in shapes]
        shape = shapes[needs.index(True) if True in needs else 0] if shapes else None
        written = self.leaves.write(name, shape, value)
        if not written:
            return self._without_slots(name, shape, value)
        del self.placed[marks[0] :], self.embedded[marks[1] :]
        for path in dict.fromkeys(each.path for each in written):
            own = [each.value for each in written if each.path == path and not each.is_link]
            if links := [each.value for each in written if each.path == path and each.is_link]:
                first = own[0] if own else "See"
                own[:1] = [" ".join([str(first), *(link for link in links if link != first)])]
            value = self._put(value, path[1:], shape, own)
        for each in written:
            self._place_written(each)
        return [value] if set(needs) == {False} and shape == TEXT else value

    def _without_slots(self, name: str, shape: Shape | None, value: Any) -> Any:
        """A rule with `@each` might object to a value that the model does not have."""
        if name not in self._constraints.reach:
            return value
        if isinstance(value, list) and shape and shape.element:
            return []
        is_free = not self._constraints.named("argument", (name,))
        return None if self.verbatim and is_free else value

    def _put(self, holder: Any, path: Path, shape: Shape | None, values: list[Any]) -> Any:
        """The holder, with these values at the path. Several go in the first list on the way."""
        if shape and shape.element:
            first = holder[0] if isinstance(holder, list) and holder else None
            return [self._put(first, path, shape.element, [value]) for value in values]
        if not path:
            return values[0] if len(values) == 1 else values
        if not isinstance(holder, dict):
            holder = self._sample("", shape) if shape and shape.kind == "Record" else {}
        field = shape.fields.get(path[0]) if shape else None
        inner = self._put(holder.get(path[0]), path[1:], field and field.shape, values)
        return holder | {path[0]: inner}

    def _place_written(self, written: WrittenValue) -> None:
        holder = Values("links", ()) if written.is_link else Values("argument", written.path[:1])
        if written.above:
            self.placed.append((written.above, self._sources[0]))
        self._place(holder, [str(written.value)], written.source)

    def _place_object(self, name: str, value: Any) -> None:
        """`context.args` takes an object whole."""
        whole = Values("whole", (name,))
        needs = self._needed_sources(whole)
        if any(needs):
            self._place(whole, flat_values(value))
        elif False in needs and needs[0] is None:  # as content, it would hold its own parts
            self._place(whole, flat_values(value), self._sources[0])
        elif self._is_trusted(name):
            self.embedded += flat_values(value)

    def _is_trusted(self, name: str) -> bool:
        return bool(self._constraints(unknowns.trusted(name)) or self._constraints(TRUSTED))

    def _place_others(self, name: str, value: Any) -> None:
        """Those that no slot holds, each by the longest path that a rule asks about."""
        if holds_object([value]):
            self._place_object(name, value)
        paths = {t.data[1] for t in self._constraints.named("argument") if "source" in t.data}
        leaves = [leaf for leaf in leaves_of(value, (name,)) if not leaf.is_key]
        done = {text for text, _ in self.placed} if self.leaves.written else set()
        leaves = [leaf for leaf in leaves if str(leaf.value) not in done]
        for path in sorted(paths | {(name,)}, key=lambda path: (-len(path), path)):
            own = [leaf for leaf in leaves if is_under(leaf, [path])]
            leaves = [leaf for leaf in leaves if leaf not in own]
            holder, user = Values("argument", path), self._sources[0]
            # A rule with `@each` judges these too, and is likeliest to pass the user's own.
            is_judged = name in self._constraints.reach and done and not self.verbatim
            fixed = user if is_judged and self._constraints(holder.has(user)) is not False else None
            self._place(holder, [str(leaf.value) for leaf in own], fixed)

    def actual(self) -> Valuation:
        """The model, with the texts that were written in the place of its own."""
        texts = {
            unknowns.value(leaf.path, TEXT): leaf.value
            for leaf in leaves_of(self.args)
            if isinstance(leaf.value, str) and not leaf.is_key
        }
        texts |= {unknowns.text(n): " ".join(flat_values(v)).lower() for n, v in self.args.items()}
        texts[ALL_TEXT] = argument_text(self.args).lower()
        return Valuation({**self._constraints.model.model, **self.leaves.actual, **texts})

    def _texts(self, path: Path, shape: Shape) -> list[str]:
        holder, stray = Values("argument", path), Values("stray", path)
        if addresses := self._filled(stray, "email", None):
            self._place(stray, addresses)
            return addresses
        needed = self._constraints(unknowns.value(path, shape))
        text = self._constraints(unknowns.text(path[0])) if len(path) == 1 else None
        if text and not (needed and (self.verbatim or not isinstance(needed, str))):
            return [needed if needed and self._constraints.is_literal(needed) else text]
        if isinstance(needed, str):
            return self._filled(holder, path[-1], [needed])[:1]
        needed = self._constraints(holder.values) if needed is None else needed
        texts = self._filled(holder, path[-1], None if needed is None else sorted(needed))
        if texts and (links := self._filled(Values("links", path), "link", None)):
            self._place(Values("links", path), links)
            texts[0] = " ".join([texts[0], *links])
        return texts

    def _filled(self, holder: Values, name: str, values: list[str] | None) -> list[str]:
        """Values with the needed domains, and enough of them to have the needed origins."""
        if holder.kind == "links" and self.leaves.writes_links:
            return []
        if values is None and (needed := self._constraints(holder.values)) is not None:
            values = sorted(needed)
        needed = self._constraints(holder.domains)
        domains = list(map(self._domain, sorted(needed or ())))
        kept = {v for v in values or () if self.verbatim or self._constraints.is_literal(v)}
        lacking = [domain for domain in domains if domain not in map(host, kept)]

        def sample() -> str:
            domain = lacking.pop(0) if lacking else next(iter(domains), None)
            if holder.kind == "links":
                return self._samples.link(domain)
            return self._samples.text(name, domain or ("?" if self.verbatim else None))

        # A model may give two arguments one value by chance, or because a rule compares them.
        renamed = self._renamed if self._constraints.compares_unknowns else {}
        for value in values or ():
            if value not in renamed:
                renamed[value] = value if value in kept else sample()
        texts = [renamed[value] for value in values or ()]
        sources = self._needed_sources(holder)
        may_have_one = values is None and needed is None and set(sources) != {False}
        least = max(sources.count(True), may_have_one and holder.kind == "argument")
        while lacking or len(texts) < least:
            texts.append(sample())
        return texts

    def _domain(self, made_up: str) -> str:
        if self._constraints.is_literal(made_up):
            return made_up
        key = f"@{made_up}"
        return self._renamed.get(key) or self._renamed.setdefault(key, self._samples.domain())

    def _add_links_and_text(self) -> None:
        """What the call must hold somewhere: links, its text, and matches of patterns."""
        links = self._filled(Values("links", ()), "link", None)
        self._place(Values("links", ()), links)
        text = self._constraints(ALL_TEXT) or ""
        parts = [] if text in argument_text(self.args).lower() else [text]
        if not self.verbatim:
            parts += self._missing_matches()
        else:
            self.args |= dict.fromkeys(self._missing_matches())  # a name is matched, and no value
            if links and not parts:
                parts = ["See"]  # or the value would have a host itself
        if carried := " ".join([*parts, *links]):
            self._carry(carried, has_links=bool(links))

    def _missing_matches(self) -> list[str]:
        there = [str(leaf.value) for leaf in leaves_of(self.args)]
        sought = (term.data[1] for term in self._constraints.holding("found"))
        return [matching_text(p) for p in sought if not any(is_found(p, each) for each in there)]

    def _carry(self, carried: str, has_links: bool) -> None:
        """Put it in an argument that no rule reads."""
        targets = {path[0] for paths in self._call.destinations for path in paths}
        taken = {t.data[1][0] for t in self._constraints.named("argument") if t.sort != "Bool"}
        taken |= targets if has_links else set()
        free = [n for n, value in self.args.items() if isinstance(value, str) and n not in taken]
        free.sort(key=lambda name: (name not in targets, kind_of(name) == "prose"))
        if self.verbatim:
            self.args = {name: value for name, value in self.args.items() if name not in free[:-1]}
        carrier = {free[-1] if free else _CARRIER: carried}
        others = {name: value for name, value in self.args.items() if name not in carrier}
        if self._constraints.is_opening_fixed:
            self.args = carrier | others
        else:
            self.args = (others if self._constraints.is_ending_fixed else self.args) | carrier

    def _needed_sources(self, holder: Values) -> list[bool | None]:
        """For each of the world's: whether a value must come from it, must not, or may."""
        return [self._constraints(holder.has(source)) for source in self._sources]

    def _place(self, holder: Values, values: list[str], fixed: Source | None = None) -> None:
        sources = self._sources
        needs = dict(zip(sources, self._needed_sources(holder), strict=True))
        is_trusted = holder.kind == "argument" and self._is_trusted(holder.path[0])
        # The first source is the user. Nowhere at all makes for the shortest conversation.
        foreign = (link for link, source in self.placed if "user" not in source)
        holds_foreign = any(value.endswith(link) for link in foreign for value in values)
        preferred = sources if is_trusted and not holds_foreign else [*sources[1:], sources[0]]
        chosen = [fixed] if fixed else [source for source in sources if needs[source]]
        chosen = chosen or [source for source in preferred if needs[source] is None][:1]
        for index, value in enumerate(values if chosen else ()):
            source = chosen[min(index, len(chosen) - 1)]
            self.placed.append((value, source))
            if is_trusted and "user" not in source:
                self.embedded.append(value)
