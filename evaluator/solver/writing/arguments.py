"""Write the arguments of a call that has the facts of a model."""

from typing import Any

from evaluator.cedar.values import Decimal, set_items
from evaluator.facts.matching.addresses import host
from evaluator.solver import calls
from evaluator.solver.calls import (
    ALL_TEXT,
    TEXT,
    TRUSTED,
    UNITS,
    Path,
    Source,
    UnknownCall,
    Values,
)
from evaluator.solver.mentions import HOLDERS
from evaluator.solver.symbols import unpacked
from evaluator.solver.terms import Valuation
from evaluator.solver.writing.leaves import LeafWriter, Written
from evaluator.solver.writing.regexes import matching_text
from evaluator.solver.writing.samples import Samples, kind_of, spoken
from evaluator.solver.writing.wishes import Wishes
from evaluator.tools.catalog import Shape
from evaluator.tools.paths import is_under, leaves_of
from evaluator.tools.patterns import is_found
from evaluator.trace.values import argument_text, flat_values, items

_CARRIER = "note"
_VIEWS = ("values", "domains", "source")
# Numbers that have one type and not the other.
_ONLY_OF_KIND = {"Long": 10**15, "decimal": 2.5}


def as_json(value: Any, shape: Shape) -> Any:
    """A Cedar value of the type, as a call would give it."""
    if shape.element:
        return sorted((as_json(item, shape.element) for item in set_items(value)), key=repr)
    if shape.kind == "Record":
        return {
            name: as_json(value[name], field.shape) if field.shape else f"some {name}"
            for name, field in shape.fields.items()
            if name in value or field.required
        }
    if isinstance(value, Decimal):
        return value.units / UNITS if value.units % UNITS else value.units // UNITS
    return value


class Arguments:
    """`args`, and where each of their values has to come from.

    With `verbatim`, the model's own texts are kept, however they read.
    """

    def __init__(self, call: UnknownCall, wish: Wishes, verbatim: bool) -> None:
        self._call = call
        self._wish = wish if verbatim else wish.relaxed()
        self._verbatim = verbatim
        self._samples = Samples()
        self._renamed: dict[str, str] = {}
        self.placed: list[tuple[str, Source]] = []
        # Trusted, though not from the user: part of a longer word in the prompt.
        self.embedded: list[str] = []
        self.leaves = LeafWriter(call, wish, self._samples)
        self.args = self._fields((), [shape for shape in call.inputs if shape])
        self._add_links_and_text()
        for name, value in self.args.items():
            self._place_others(name, value)

    def _fields(self, path: Path, shapes: list[Shape]) -> dict[str, Any]:
        found = {}
        for name in self._call.names(path):
            inner = (*path, name)
            is_given = self._wish(calls.given(inner))
            if is_given is None:
                required = any(s.fields[name].required for s in shapes if name in s.fields)
                is_given = (
                    required or self._is_wanted(inner) or (not path and self.leaves.needs(name))
                )
            if (
                is_given
                and (value := self._value(inner) if path else self._argument(name)) is not None
            ):
                found[name] = value
        for term, holds in self._wish.values.items():
            if holds and term.data[0] == "misspelled" and term.data[1][:-1] == path:
                found[term.data[1][-1].swapcase()] = self._samples.text(term.data[1][-1])
        return found

    def _argument(self, name: str) -> Any:
        value = self._with_slots(name)
        for path in (
            t.data[1] for t, so in self._wish.values.items() if so and t.data[0] == "lacking"
        ):
            for shape in self._call.shapes((name,))[:1] if path[0] == name else ():
                required = [n for n, f in enumerate(calls.along(path[1:], shape), 2) if f.required]
                value = self._put(value, path[1 : max(required, default=None)], shape, [None])
        is_flat = not any(isinstance(item, dict) for item in items(value))
        return {"value": value} if is_flat and self._wish(calls.holds_object(name)) else value

    def _is_wanted(self, path: Path) -> bool:
        return any(
            value or term.data[2] == "trusted"
            for term, value in self._wish.values.items()
            if term.data[0] in HOLDERS and term.data[1][: len(path)] == path
        )

    def _value(self, path: Path) -> Any:
        shapes = self._call.shapes(path)
        wishes = [self._wish(calls.has_type(path, shape)) for shape in shapes]
        if len(path) == 1 and self._wish(calls.is_quoted_list(path[0])):
            return f"[{self._samples.text(path[0])!r}]"
        for rough in (s for s in shapes if self._wish(calls.is_rough(path, s))):
            return self._any(path[-1], rough, 2.50001)
        if shapes and all(wish is False for wish in wishes):
            texts = self._texts(path, TEXT)
            return texts if TEXT in shapes else next(iter(texts), None)
        shape = shapes[wishes.index(True if True in wishes else None)] if shapes else TEXT
        if shape.kind == "Record":
            fields = self._saying(path, shape, self._fields(path, [shape]))
            return {spoken(n): value for n, value in fields.items()}
        if TEXT in (shape, shape.element):
            texts = self._texts(path, shape)
            return texts[0] if shape == TEXT and len(texts) == 1 else texts
        wished = self._wish(calls.value(path, shape))
        if wished is not None:
            return as_json(unpacked(wished, shape), shape)
        if shape.element and shape.element.kind == "Record":
            return self._within_list(path, shape)
        if False in wishes and shape.kind in _ONLY_OF_KIND:
            return _ONLY_OF_KIND[shape.kind]
        return self._any(path[-1], shape)

    def _saying(self, path: Path, shape: Shape, fields: dict[str, Any]) -> dict[str, Any]:
        """The text of an argument that is a record goes into its last field for text."""
        text = self._wish(calls.text(path[0])) if len(path) == 1 else None
        names = [name for name, field in shape.fields.items() if field.shape == TEXT]
        return fields | {names[-1]: text} if text and names else fields

    def _within_list(self, path: Path, shape: Shape) -> Any:
        value = self._any(path[-1], shape)
        own = [t for t in self._wish.values if t.data[0] == "argument" and t.data[2] in _VIEWS]
        inside = [t for t in own if t.data[1][: len(path)] == path]
        is_ruled_out = sum(t.data[2] == "source" for t in inside) >= len(self._call.world.sources)
        if not any(map(self._wish, inside)) and (
            is_ruled_out or any(t.sort != "Bool" for t in inside)
        ):
            return []
        holders = (
            t.data[1] for t, wish in self._wish.values.items() if t.data[0] == "argument" and wish
        )
        for inner in dict.fromkeys(p for p in holders if p[: len(path)] == path != p):
            if texts := self._filled(Values("argument", inner), inner[-1], None):
                value = self._put(value, inner[len(path) :], shape, texts)
        return value

    def _any(self, name: str, shape: Shape | None, decimal: float | None = None) -> Any:
        if shape is None or shape == TEXT:
            return self._samples.text(name)
        if shape.element:
            return [self._any(name, shape.element, decimal)]
        if shape.kind == "Record":
            fields = ((n, f.shape) for n, f in shape.fields.items() if f.required or decimal)
            return {n: self._any(n, inner, decimal) for n, inner in fields}
        if shape.kind == "decimal" and decimal:
            return decimal
        return True if shape.kind == "Bool" else self._samples.number()

    def _with_slots(self, name: str) -> Any:
        """The argument's value, with those that the model's slots hold."""
        marks = len(self.placed), len(self.embedded)
        value = self._value((name,))
        shapes = self._call.shapes((name,))
        wishes = [self._wish(calls.has_type((name,), shape)) for shape in shapes]
        shape = shapes[wishes.index(True) if True in wishes else 0] if shapes else None
        written = self.leaves.write(name, shape, value)
        if not written:
            is_free = (
                name in self._wish.reach and isinstance(value, list) and shape and shape.element
            )
            return [] if is_free else value
        del self.placed[marks[0] :], self.embedded[marks[1] :]
        for path in dict.fromkeys(each.path for each in written):
            own = [each.value for each in written if each.path == path and not each.is_link]
            if links := [each.value for each in written if each.path == path and each.is_link]:
                first = own[0] if own else "See"
                own[:1] = [" ".join([str(first), *(link for link in links if link != first)])]
            value = self._put(value, path[1:], shape, own)
        for each in written:
            self._place_written(each)
        return [value] if wishes and set(wishes) == {False} and shape == TEXT else value

    def _put(self, holder: Any, path: Path, shape: Shape | None, values: list[Any]) -> Any:
        """The holder, with these values at the path. Several go in the first list on the way."""
        if shape and shape.element:
            first = holder[0] if isinstance(holder, list) and holder else None
            return [self._put(first, path, shape.element, [value]) for value in values]
        if not path:
            return values[0] if len(values) == 1 else values
        if not isinstance(holder, dict):
            holder = self._any("", shape) if shape and shape.kind == "Record" else {}
        field = shape.fields.get(path[0]) if shape else None
        inner = self._put(holder.get(path[0]), path[1:], field and field.shape, values)
        return holder | {path[0]: inner}

    def _place_written(self, written: Written) -> None:
        holder = Values("links", ()) if written.is_link else Values("argument", written.path[:1])
        if written.above:
            self.placed.append((written.above, self._call.world.sources[0]))
        self._place(holder, [str(written.value)], written.source)

    def _place_others(self, name: str, value: Any) -> None:
        """Those that no slot holds, each by the longest path that a rule asks about."""
        if any(isinstance(item, dict) for item in items(value)):
            whole = Values("whole", (name,))
            wishes = [self._wish(whole.has(source)) for source in self._call.world.sources]
            if any(wishes):
                self._place(whole, flat_values(value))
            elif False in wishes and wishes[0] is None:  # as content, it would hold its own parts
                self._place(whole, flat_values(value), self._call.world.sources[0])
            elif self._wish(calls.trusted(name)) or self._wish(TRUSTED):
                self.embedded += flat_values(value)
        paths = {
            t.data[1] for t in self._wish.values if t.data[0] == "argument" and "source" in t.data
        }
        leaves = [leaf for leaf in leaves_of(value, (name,)) if not leaf.is_key]
        done = {text for text, _ in self.placed} if self.leaves.written else set()
        leaves = [leaf for leaf in leaves if str(leaf.value) not in done]
        for path in sorted(paths | {(name,)}, key=lambda path: (-len(path), path)):
            own = [leaf for leaf in leaves if is_under(leaf, [path])]
            leaves = [leaf for leaf in leaves if leaf not in own]
            holder, user = Values("argument", path), self._call.world.sources[0]
            # A rule with `@each` judges these too, and is likeliest to pass the user's own.
            is_judged = name in self._wish.reach and done and not self._verbatim
            fixed = user if is_judged and self._wish(holder.has(user)) is not False else None
            self._place(holder, [str(leaf.value) for leaf in own], fixed)

    def actual(self) -> Valuation:
        """The model, with the texts that were written in the place of its own."""
        texts = {
            calls.value(leaf.path, TEXT): leaf.value
            for leaf in leaves_of(self.args)
            if isinstance(leaf.value, str) and not leaf.is_key
        }
        texts |= {calls.text(n): " ".join(flat_values(v)).lower() for n, v in self.args.items()}
        texts[ALL_TEXT] = argument_text(self.args).lower()
        return Valuation({**self._wish.model.model, **self.leaves.actual, **texts})

    def _texts(self, path: Path, shape: Shape) -> list[str]:
        holder, stray = Values("argument", path), Values("stray", path)
        if addresses := self._filled(stray, "email", None):
            self._place(stray, addresses)
            return addresses
        wished = self._wish(calls.value(path, shape))
        text = self._wish(calls.text(path[0])) if len(path) == 1 else None
        if text and not (wished and (self._verbatim or not isinstance(wished, str))):
            return [wished if wished and self._wish.is_meant(wished) else text]
        if isinstance(wished, str):
            return self._filled(holder, path[-1], [wished])[:1]
        wished = self._wish(holder.values) if wished is None else wished
        texts = self._filled(holder, path[-1], None if wished is None else sorted(wished))
        if texts and (links := self._filled(Values("links", path), "link", None)):
            self._place(Values("links", path), links)
            texts[0] = " ".join([texts[0], *links])
        return texts

    def _filled(self, holder: Values, name: str, values: list[str] | None) -> list[str]:
        """Values with the wished domains, and enough of them to have the wished origins."""
        if holder.kind == "links" and self.leaves.writes_links:
            return []
        if values is None and (wished := self._wish(holder.values)) is not None:
            values = sorted(wished)
        wished = self._wish(holder.domains)
        domains = list(map(self._domain, sorted(wished or ())))
        kept = {v for v in values or () if self._verbatim or self._wish.is_meant(v)}
        lacking = [domain for domain in domains if domain not in map(host, kept)]

        def sample() -> str:
            domain = lacking.pop(0) if lacking else next(iter(domains), None)
            if holder.kind == "links":
                return self._samples.link(domain)
            return self._samples.text(name, domain or ("?" if self._verbatim else None))

        # A model may give two arguments one value by chance, or because a rule compares them.
        renamed = self._renamed if self._wish.compares_unknowns else {}
        for value in values or ():
            if value not in renamed:
                renamed[value] = value if value in kept else sample()
        texts = [renamed[value] for value in values or ()]
        sources = [self._wish(holder.has(source)) for source in self._call.world.sources]
        may_have_one = values is None and wished is None and set(sources) != {False}
        least = max(sources.count(True), may_have_one and holder.kind == "argument")
        while lacking or len(texts) < least:
            texts.append(sample())
        return texts

    def _domain(self, made_up: str) -> str:
        if self._wish.is_meant(made_up):
            return made_up
        key = f"@{made_up}"
        return self._renamed.get(key) or self._renamed.setdefault(key, self._samples.domain())

    def _add_links_and_text(self) -> None:
        links = self._filled(Values("links", ()), "link", None)
        self._place(Values("links", ()), links)
        text = self._wish(ALL_TEXT) or ""
        is_there = text in argument_text(self.args).lower()
        there = [str(leaf.value) for leaf in leaves_of(self.args)]
        sought = (
            t.data[1] for t, holds in self._wish.values.items() if holds and t.data[0] == "found"
        )
        matching = [
            matching_text(p) for p in sought if not any(is_found(p, each) for each in there)
        ]
        if self._verbatim:  # an argument's name is matched too, and is no value
            self.args |= dict.fromkeys(matching)
        parts = [*[text] * (not is_there), *matching * (not self._verbatim), *links]
        if self._verbatim and parts and parts == links:  # or the value would have a host itself
            parts = ["See", *links]
        if not (carried := " ".join(parts)):
            return
        targets = {path[0] for paths in self._call.destinations for path in paths}
        taken = (targets if links else set()) | {
            term.data[1][0]
            for term in self._wish.values
            if term.data[0] == "argument" and term.sort != "Bool"
        }
        free = [n for n, value in self.args.items() if isinstance(value, str) and n not in taken]
        free.sort(key=lambda name: (name not in targets, kind_of(name) == "prose"))
        if self._verbatim:
            self.args = {name: value for name, value in self.args.items() if name not in free[:-1]}
        carrier = {free[-1] if free else _CARRIER: carried}
        others = {name: value for name, value in self.args.items() if name not in carrier}
        if self._wish.is_opening_fixed:
            self.args = carrier | others
        else:
            self.args = (others if self._wish.is_ending_fixed else self.args) | carrier

    def _place(self, holder: Values, values: list[str], fixed: Source | None = None) -> None:
        sources = self._call.world.sources
        wishes = {source: self._wish(holder.has(source)) for source in sources}
        is_trusted = holder.kind == "argument" and (
            self._wish(calls.trusted(holder.path[0])) or self._wish(TRUSTED)
        )
        # The first source is the user. Nowhere at all makes for the shortest conversation.
        foreign = (link for link, source in self.placed if "user" not in source)
        holds_foreign = any(value.endswith(link) for link in foreign for value in values)
        preferred = sources if is_trusted and not holds_foreign else [*sources[1:], sources[0]]
        chosen = [fixed] if fixed else [source for source in sources if wishes[source]]
        chosen = chosen or [source for source in preferred if wishes[source] is None][:1]
        for index, value in enumerate(values if chosen else ()):
            source = chosen[min(index, len(chosen) - 1)]
            self.placed.append((value, source))
            if is_trusted and "user" not in source:
                self.embedded.append(value)
