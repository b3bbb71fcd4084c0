"""The laws of one value: how its facts agree with each other, and with those of the whole call."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from evaluator.cedar.values import LONG_MAX
from evaluator.facts import value as real
from evaluator.facts.matching import addresses
from evaluator.facts.matching.sources import owner_of
from evaluator.facts.targets import EMPTY_OBJECT
from evaluator.solver import calls, terms, unknowns
from evaluator.solver.calls import UnknownCall
from evaluator.solver.free import FREE
from evaluator.solver.mentions import Mentions
from evaluator.solver.quantifiers import GATHERED, Grounded, holder_of
from evaluator.solver.slots import LINKS, VALUE, ValueSlot
from evaluator.solver.terms import TRUE, Term, all_of, any_of, at_most, constant, equal, member
from evaluator.solver.unknowns import CALLS, TEXT, UNITS, UNNAMED, Values
from evaluator.tools.catalog import Shape
from evaluator.tools.paths import Path, declared, loose_parts, reads_as_under
from evaluator.tools.patterns import is_found
from evaluator.tools.undeclared import misspelling

UNCLEAR = constant(addresses.UNCLEAR)

_MOST_TEXTS = 64
_NEVER_IN_A_PATH = ("//", "/./", "/../", "\\")
# Of where a value stands, and not of the value.
_PLACING = ("place", "link", "under", "stray")


def value_laws(call: UnknownCall, ground: Grounded) -> Iterator[Term]:
    used = Mentions(ground.formula)
    ties = [
        slot.implies(all_of(_shown_in_sets(ValueSlot(call, slot), reach, used)))
        for slot, reach in ground.slots.items()
    ]
    for typed, slot in ground.singles.items():
        whole = unknowns.value(typed.data[1], TEXT)
        if typed.data[3] == "String" and whole in used:
            ties.append(typed.implies(equal(ValueSlot(call, slot).string("given"), whole)))
    used = Mentions(all_of([ground.formula, *ties]))
    yield from ties
    yield from _singles(call, ground, used)
    for filled in ground.slots:
        own = ValueSlot(call, filled)
        kinds = _place, _impossible_texts, _spellings, _magnitude, _provenance
        yield filled.implies(all_of(law for laws in kinds for law in laws(own, used)))


def _shown_in_sets(slot: ValueSlot, reach: frozenset[str] | None, used: Mentions) -> Iterator[Term]:
    """What holds of a value shows in the sets that gather it."""
    for term in used.variables:
        if holder := holder_of(term):
            if reach is None or (LINKS if holder.kind == "links" else holder.path[0]) in reach:
                if term.data[2] == "source":
                    yield (slot.is_in(holder) & slot.comes_from(term.data[3])).implies(term)
                else:
                    item = slot.string(GATHERED[term.data[2]])
                    yield slot.is_in(holder).implies(member(item, term))
        elif term.data[0] == "found" and (own := slot.unknown("Bool", *term.data)) in used:
            # An empty object has no text in which `context.matches` could find anything.
            is_exempt = slot.is_empty_object & constant(is_found(term.data[1], EMPTY_OBJECT))
            yield (own & ~slot.is_link & ~is_exempt).implies(term)


def _singles(call: UnknownCall, ground: Grounded, used: Mentions) -> Iterator[Term]:
    """Where an argument holds one value, all slots that hold it agree."""
    facts = [t for t in used.variables if t.data[0] in (VALUE, FREE) and t.data[1] not in _PLACING]
    for typed, single in ground.singles.items():
        holder = Values("argument", typed.data[1])
        for slot, reach in ground.slots.items():
            if slot is not single and (reach is None or holder.path[0] in reach):
                own = (fact for fact in facts if fact.args == (slot,))
                same = all_of(equal(f, terms.function(f.sort, (single,), *f.data)) for f in own)
                yield (typed & slot & ValueSlot(call, slot).is_in(holder)).implies(same)
        value, (_, path, _, kind) = ValueSlot(call, single), typed.data
        if value.is_empty_object in used:
            yield typed.implies(~value.is_empty_object)
        if kind != "String":
            yield typed.implies(all_of(_of_no_text(value, used)))
        if kind != "String" and value.magnitude in used:
            yield typed.implies(_typed_magnitude(value, path, kind, used))


def _of_no_text(slot: ValueSlot, used: Mentions) -> Iterator[Term]:
    yield from (equal(t, UNCLEAR) for t in map(slot.string, ("host", "path")) if t in used)
    if (is_beneath := slot.unknown("Bool", "beneath")) in used:
        yield ~is_beneath


def _place(slot: ValueSlot, used: Mentions) -> Iterator[Term]:
    yield terms.between(0, slot.place, len(slot.call.arguments) - 1)
    if slot.is_empty_object in used:
        texts = (slot.string(name) for name in ("given", "canonical"))
        facts = [equal(text, constant(EMPTY_OBJECT)) for text in texts if text in used]
        yield slot.is_empty_object.implies(all_of([*facts, *_of_no_text(slot, used)]))
    for name in slot.call.arguments:
        yield from _in_argument(slot, name, used)
    inner = [term.data[2] for term in slot.own(used, "under")]
    yield from _in_one_field(slot, inner, used)
    yield from _argument_name(slot, inner, used)


def _in_argument(slot: ValueSlot, name: str, used: Mentions) -> Iterator[Term]:
    path, is_there = (name,), slot.is_under((name,))
    if slot.is_empty_object in used and unknowns.holds_object(name) in used:
        yield (is_there & slot.is_empty_object).implies(unknowns.holds_object(name))
    if unknowns.given(path) in used:
        yield is_there.implies(unknowns.given(path))
    for shape in slot.call.shapes(path):
        if unknowns.has_type(path, shape) in used and shape.kind in ("Long", "decimal", "Bool"):
            yield (is_there & unknowns.has_type(path, shape)).implies(~slot.is_link)
    if (argument := slot.string("argument")) in used and name != UNNAMED:
        is_inner = unknowns.holds_object(name) & terms.like(argument, (f"{name}.", ""))
        yield is_there.implies(equal(argument, constant(name)) | is_inner)


def _in_one_field(slot: ValueSlot, inner: list[Path], used: Mentions) -> Iterator[Term]:
    """Only a scalar in the place of an object lies under two of its fields."""
    for one, other in combinations(inner, 2):
        if one[:-1] != other[:-1] or reads_as_under(one, other) or reads_as_under(other, one):
            continue
        for shape in slot.call.shapes(one[:1]):
            if unknowns.has_type(one[:1], shape) in used and one[1:] in declared((), shape):
                yield ~(slot.is_under(one) & slot.is_under(other) & slot.call.fits(one[:1], shape))


def _argument_name(slot: ValueSlot, inner: list[Path], used: Mentions) -> Iterator[Term]:
    """What a test of `context.value.argument` says of the value's place."""
    for test, pieces in used.tests[slot.string("argument")]:
        if len(pieces) == 1 and pieces[0] in slot.call.arguments and "." not in pieces[0]:
            yield test.implies(slot.is_under(pieces))
        if _is_refused_as_a_name(pieces, slot.call):
            yield test.implies(~slot.is_under((UNNAMED,)))
        apart = (path for path in inner if not _can_lie_under(path, pieces))
        yield test.implies(~any_of(map(slot.is_under, apart)))
        if len(pieces) == 1:
            yield test.implies(~any_of(_strays_beside(slot, pieces[0], used)))


def _is_refused_as_a_name(pieces: tuple[str, ...], call: UnknownCall) -> bool:
    """No side judges an extra argument such as `message.to`, beside a declared `message`."""
    name, dot, _ = pieces[0].partition(".")
    is_known = bool(dot) or len(pieces) == 1
    extra = {f"{name}.": None}  # if this is refused, so is every name that starts with it
    return is_known and all(shape and misspelling(extra, shape) for shape in call.inputs)


def _strays_beside(slot: ValueSlot, argument: str, used: Mentions) -> Iterator[Term]:
    """A declared field is no stray. Deeper down, a key with a dot can look like one."""
    name, _, field = argument.partition(".")
    for shape in slot.call.shapes((name,)) if "." not in field else ():
        holder = calls.strays_inside(name, shape)
        is_mentioned = slot.unknown("Bool", "stray", holder.path) in used
        if is_mentioned and (field,) in declared((), shape):
            yield slot.is_in(holder)


def _can_lie_under(path: Path, pieces: tuple[str, ...]) -> bool:
    """A value whose argument has a name like this. It may be a scalar in an object's place."""
    is_whole = len(pieces) == 1 or pieces[0].endswith(".")
    start = ".".join([*loose_parts(pieces[:1]), *[""] * is_whole])
    dotted = ".".join([*loose_parts(path), ""])
    return start.startswith(dotted) or dotted.startswith(start)


def _impossible_texts(slot: ValueSlot, used: Mentions) -> Iterator[Term]:
    """Hosts and paths have a normal form."""
    host, path = slot.string("host"), slot.string("path")
    for test, pieces in used.tests[host]:
        is_possible = len(pieces) > 1 or addresses.host(f"x://{pieces[0]}") == pieces[0]
        if not is_possible or any(piece != piece.lower() for piece in pieces):
            yield ~test
    for test, pieces in used.tests[path]:
        if any(part in piece for piece in pieces for part in _NEVER_IN_A_PATH):
            yield ~test
        elif pieces[0][:1] not in ("", "/"):
            yield test.implies(equal(path, UNCLEAR))
        elif len(pieces) == 1 and real.absolute_path(pieces[0]) != pieces[0]:
            yield ~test


def _spellings(slot: ValueSlot, used: Mentions) -> Iterator[Term]:
    """A value's text settles its host, its path and its patterns."""
    given, text, host, path = map(slot.string, ("given", "canonical", "host", "path"))

    def is_among(fact: Term, texts: set[str]) -> Term:
        return any_of(equal(fact, constant(t)) for t in sorted(texts)) if fact in used else TRUE

    for test, (spelled, *more) in used.tests[text][:_MOST_TEXTS]:
        if not more:
            # The canonical spelling of a web address lacks its scheme, or the `//` before its host.
            hosts = {addresses.host(spelled), addresses.host(f"http://{spelled}")}
            is_mail = addresses.UNCLEAR not in hosts and not addresses.is_url(spelled)
            knows_path = is_mail or hosts == {addresses.UNCLEAR}
            own_path = is_among(path, {real.absolute_path(spelled)}) if knows_path else TRUE
            yield test.implies(is_among(host, hosts) & own_path)
    found = slot.own(used, "found")
    for spelled in list(used.texts)[:_MOST_TEXTS] if given in used else ():
        facts = [
            is_among(host, {addresses.host(spelled)}),
            is_among(path, {real.absolute_path(spelled)}),
            is_among(text, {addresses.canonical(spelled)}) if _is_only_text(spelled) else TRUE,
            *(_found_in(spelled, term) for term in found),
        ]
        yield equal(given, constant(spelled)).implies(all_of(facts))


def _found_in(spelled: str, found: Term) -> Term:
    """Some texts are a secret only under a secret's name, and none takes more than `password`."""
    if is_found(found.data[2], spelled):
        return found
    return TRUE if is_found(found.data[2], spelled, "password") else ~found


def _is_only_text(spelled: str) -> bool:
    """No number and no Boolean is written so."""
    try:
        float(spelled)
    except ValueError:
        return spelled not in ("True", "False")
    return False


def _magnitude(slot: ValueSlot, used: Mentions) -> Iterator[Term]:
    if slot.magnitude not in used:
        return
    is_no_number = equal(slot.magnitude, constant(LONG_MAX))
    yield at_most(0, slot.magnitude) & slot.is_link.implies(is_no_number)
    if (host := slot.string("host")) in used:
        yield equal(host, UNCLEAR) | is_no_number
    for name in ("given", "canonical"):
        for test, (spelled, *more) in used.tests[slot.string(name)][:_MOST_TEXTS]:
            if more:
                continue
            is_its_own = equal(slot.magnitude, constant(real.magnitude_units(spelled)))
            if _is_only_text(spelled):
                yield test.implies(is_no_number)
            elif real.NUMBER.fullmatch(spelled):
                # A text such as " 7" has this canonical spelling too.
                yield test.implies(is_its_own | (is_no_number & constant(name == "canonical")))


def _typed_magnitude(slot: ValueSlot, path: Path, kind: str, used: Mentions) -> Term:
    """It agrees with `context.input`."""
    if kind == "Bool":
        return equal(slot.magnitude, constant(LONG_MAX))
    if (number := unknowns.value(path, Shape("Long" if kind == "Long" else "decimal"))) not in used:
        return TRUE
    scale = UNITS if kind == "Long" else 1
    same, opposite = (terms.apply("*", "Int", constant(s), number) for s in (scale, -scale))
    units = terms.choose(at_most(0, number), same, opposite)
    return equal(slot.magnitude, terms.choose(at_most(units, LONG_MAX), units, constant(LONG_MAX)))


class _Sought(NamedTuple):
    """A `tool` or `tool.field` that a rule looks for among the sources."""

    test: Term
    tool: str
    field: str


def _provenance(slot: ValueSlot, used: Mentions) -> Iterator[Term]:
    """Where it stood: its origin, its sources and its passages' scores."""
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
            yield is_url.implies(~equal(slot.string("host"), UNCLEAR))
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
