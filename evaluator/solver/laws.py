"""How facts hang together: what holds of every call that could really be made.

A law that is left out can only let in an example that no call matches. A law that is wrong would
prove what is false, so the tests check each against the facts of generated conversations.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations, pairwise
from typing import NamedTuple

from evaluator.cedar.values import LONG_MAX, LONG_MIN
from evaluator.facts.matching.addresses import host
from evaluator.facts.reads import Reads
from evaluator.facts.registry import find
from evaluator.solver import terms, unknowns
from evaluator.solver.calls import UnknownCall
from evaluator.solver.context import UnknownFacts
from evaluator.solver.expressions import Request
from evaluator.solver.free import FREE, parsed_law
from evaluator.solver.mentions import Mentions
from evaluator.solver.quantifiers import grounded, reach_of
from evaluator.solver.states import PAST, State
from evaluator.solver.symbols import Scalar
from evaluator.solver.terms import STRINGS, Term, all_of, any_of, at_most, constant, equal
from evaluator.solver.unknowns import CALLS, REPEATS, TEXT, TRUSTED, Values, given, has_type, ran
from evaluator.solver.value_laws import value_laws
from evaluator.tools.catalog import Shape
from evaluator.tools.paths import Path

_MOST_COUNTED_TOOLS = 8
_MOST_HOSTS = 32
_LONG, _DECIMAL = Shape("Long"), Shape("decimal")


@lru_cache(maxsize=16)  # the search for an example comes back to its formulas
def with_laws(call: UnknownCall, formula: Term) -> Term:
    """The formula, with the laws of the unknowns that it mentions."""
    if formula.op == "const":
        return formula
    if reach_of(formula):
        ground = grounded(call, formula)
        formula = all_of([ground.formula, *value_laws(call, ground)])
    used = Mentions(formula)
    if declared := [*_declared(call, used), *_tracked(call, used)]:
        formula = all_of([formula, *declared])
        used = Mentions(formula)
    laws = [formula, *_ranges(used), *_trust(call, used), *_history(call, used), *_spelling(used)]
    laws += [*_missing_fields(call, used), *_message(used)]
    for holder in unknowns.holders(used.about_arguments):
        if holder.kind == "argument":
            laws += _types(call, holder.path, used)
        if holder.kind != "whole":
            laws += _values(call, holder, used)
        if holder.kind == "argument" and len(holder.path) == 1:
            laws += [*_texts(holder.path[0], used), *_objects(call, holder.path[0], used)]
    return all_of(laws)


def _tracked(call: UnknownCall, used: Mentions) -> Iterator[Term]:
    if not used.named(PAST):
        return
    states = call.world.states
    yield from states.laws(used)
    for state in dict.fromkeys(term.data[1] for term in used.named(PAST)):
        if used.named("history") and not states.tracker(state).per:
            yield _counted_in_history(call, state)


def _counted_in_history(call: UnknownCall, state: State) -> Term:
    states = call.world.states
    tools = states.counted_tools(state)
    counts_outside = constant(unknowns.OUTSIDE in tools)
    has_run = any_of([at_most(state.count(), 0), *map(ran, tools), counts_outside])
    law = states.has_failed(state) | (has_run & at_most(state.count(), CALLS))
    if call.world.is_real and not states.decides_failure(state):
        return law
    return call.has_complete_history.implies(law)


def _missing_fields(call: UnknownCall, used: Mentions) -> Iterator[Term]:
    for term in used.named("lacking"):
        top = term.data[1][:1]
        yield term.implies(given(top))
        for shape in call.shapes(top):
            if has_type(top, shape) in used and unknowns.lacks_field(term.data[1], shape) is term:
                yield ~(term & call.fits(top, shape, roughly=True))


def _objects(call: UnknownCall, name: str, used: Mentions) -> Iterator[Term]:
    path, is_nested = (name,), unknowns.holds_object(name)
    if is_nested not in used:
        return
    yield is_nested.implies(given(path))
    if sources := views(call, Values("whole", path), used).sources:
        yield is_nested.implies(any_of(sources))
    for shape in (shape for shape in call.shapes(path) if has_type(path, shape) in used):
        inner = shape
        while inner.element:
            inner = inner.element
        if shape.kind == "Record":
            single = (~(one & other) for one, other in combinations(sources, 2))
            yield has_type(path, shape).implies(all_of([is_nested, *single]))
        elif inner.kind != "Record":
            yield call.fits(path, shape, roughly=True).implies(~is_nested)


def _declared(call: UnknownCall, used: Mentions) -> Iterator[Term]:
    """The laws that came with the declarations of free facts."""
    for _, side, path, _ in (term.data for term in used.named(FREE)):
        if (found := find(path)) and (law := found[0].law):
            context = UnknownFacts(call, side, (), lambda: Reads(())).context()
            unnamed = Scalar("String", constant(""))  # a law is about `context` alone
            request = Request(unnamed, unnamed, unnamed, context, call.world.sides[side].entities)
            is_readable = terms.variable("Bool", FREE, side, path, "readable")
            yield is_readable.implies(~request.truth(parsed_law(law)).false)


def _ranges(used: Mentions) -> Iterator[Term]:
    for term in used.variables:
        if term.data[0] in ("score", unknowns.JUDGED):
            yield terms.between(0, term, unknowns.UNITS)
        elif term.sort == "Int" and term.data[-1] != "sum":  # which can outgrow a decimal
            least = 0 if term.data[0] in ("history", "message") else LONG_MIN
            yield terms.between(least, term, LONG_MAX)


def _trust(call: UnknownCall, used: Mentions) -> Iterator[Term]:
    if TRUSTED not in used:
        return
    labels = [unknowns.trusted(name) for name in call.arguments]
    yield from (TRUSTED.implies(label) for label in labels if label in used)
    if given((unknowns.UNNAMED,)) in used:
        # A caller's own tracker can call even a call without arguments untrusted.
        there = [given((name,)) for name in call.arguments]
        doubted = any_of(is_given & ~label for is_given, label in zip(there, labels, strict=True))
        yield TRUSTED | doubted | ~any_of(there) | given((unknowns.UNNAMED,))


def _types(call: UnknownCall, path: Path, used: Mentions) -> Iterator[Term]:
    shapes = call.shapes(path)
    if len(path) == 1 and unknowns.is_quoted_list(path[0]) in used:
        opening = terms.like(unknowns.value(path, TEXT), ("", "[", ""))
        yield unknowns.is_quoted_list(path[0]).implies(given(path) & has_type(path, TEXT) & opening)
        shapes.append(TEXT)
    elif not any(has_type(path, shape) in used for shape in shapes):
        return
    for shape in shapes:
        yield has_type(path, shape).implies(given(path))
        if (is_rough := unknowns.is_rough(path, shape)) in used:
            others = (s for s in shapes if s.kind != shape.kind and s != _LONG)
            yield is_rough.implies(
                given(path) & ~any_of(has_type(path, s) for s in (shape, *others))
            )
    for one, other in combinations(shapes, 2):
        if one.kind != other.kind and {one.kind, other.kind} != {"Long", "decimal"}:
            yield ~(has_type(path, one) & has_type(path, other))
    if _LONG in shapes and _DECIMAL in shapes:
        units = terms.apply("*", "Int", constant(unknowns.UNITS), unknowns.value(path, _LONG))
        is_whole, is_decimal = has_type(path, _LONG), has_type(path, _DECIMAL)
        yield (is_whole & is_decimal).implies(equal(unknowns.value(path, _DECIMAL), units))
        yield (is_whole & terms.between(LONG_MIN, units, LONG_MAX)).implies(is_decimal)


class Views(NamedTuple):
    """Those of a holder's unknowns that a formula mentions."""

    sets: list[Term]
    sources: list[Term]
    emptiness: list[Term]  # each way in which they say that it has no value


def views(call: UnknownCall, holder: Values, used: Mentions) -> Views:
    sets = [members for members in (holder.values, holder.domains) if members in used]
    if not used.named(*holder, "source"):
        return Views(sets, [], list(map(terms.is_empty, sets)))
    sources = [holder.has(source) for source in call.world.sources]
    return Views(sets, sources, [*map(terms.is_empty, sets), ~any_of(sources)])


def _values(call: UnknownCall, holder: Values, used: Mentions) -> Iterator[Term]:
    """Each value has one domain and one origin."""
    own = views(call, holder, used)
    yield from (equal(one, other) for one, other in pairwise(own.emptiness))
    if len(own.sets) == 2:
        yield from _hosts(holder, used)
    if not (own.emptiness and holder.path):
        return
    is_empty = own.emptiness[0]
    yield given(holder.path[:1]) | is_empty
    yield from _inside_its_argument(call, holder, used)
    if holder.kind == "argument":
        yield from _single_value(call, holder, own, used)
    else:
        whole = views(call, Values("argument", holder.path[:1]), used)
        yield from (test.implies(is_empty) for test in whole.emptiness)


def _inside_its_argument(call: UnknownCall, holder: Values, used: Mentions) -> Iterator[Term]:
    depth = {"argument": len(holder.path) - 1, "stray": 1}.get(holder.kind, 0)
    for whole in (Values("argument", holder.path[:length]) for length in range(1, depth + 1)):
        sets = (holder.values, whole.values), (holder.domains, whole.domains)
        yield from (terms.subset(part, of) for part, of in sets if part in used and of in used)
        sources = ((holder.has(s), whole.has(s)) for s in call.world.sources)
        yield from (part.implies(of) for part, of in sources if of in used)


def _single_value(call: UnknownCall, holder: Values, own: Views, used: Mentions) -> Iterator[Term]:
    for shape in call.shapes(holder.path):
        if shape.kind not in unknowns.SCALARS or has_type(holder.path, shape) not in used:
            continue
        only = {members: terms.variable("String", "only", members.data) for members in own.sets}
        if shape == TEXT and holder.values in only:
            only[holder.values] = unknowns.value(holder.path, TEXT)
        single = [equal(members, terms.singleton(item)) for members, item in only.items()]
        single += [~(one & other) for one, other in combinations(own.sources, 2)]
        yield has_type(holder.path, shape).implies(all_of([~own.emptiness[0], *single]))
        if shape == TEXT and holder.domains in used:
            yield from _host_of_text(holder, only[holder.domains], used)


def _hosts(holder: Values, used: Mentions) -> Iterator[Term]:
    hosts = []
    tested = [text for _, (text,) in used.tests[holder.values]]
    texts = list(used.texts) if len(used.texts) <= _MOST_HOSTS else tested[:_MOST_HOSTS]
    for text in texts:
        holds, domain = terms.member(constant(text), holder.values), constant(host(text))
        yield holds.implies(terms.member(domain, holder.domains))
        hosts.append(terms.choose(holds, terms.singleton(domain), terms.empty(STRINGS)))
    are_known = terms.subset(holder.values, constant(frozenset(texts), STRINGS))
    yield are_known.implies(terms.subset(holder.domains, terms.union(STRINGS, hosts)))


def _host_of_text(holder: Values, domain: Term, used: Mentions) -> Iterator[Term]:
    for test, pieces in used.tests[unknowns.value(holder.path, TEXT)]:
        if len(pieces) == 1:
            is_it = has_type(holder.path, TEXT) & test
            yield is_it.implies(equal(domain, constant(host(pieces[0]))))


def _texts(name: str, used: Mentions) -> Iterator[Term]:
    """An argument's text is its values in lower case, and is part of the call's text."""
    path, own = (name,), unknowns.text(name)
    found = list(used.tests[own])
    for test, pieces in used.tests[unknowns.value(path, TEXT)]:
        found.append((has_type(path, TEXT) & test, pieces))
    for test, pieces in used.tests[Values("argument", path).values]:
        # Inside an object, the text has a leaf as Python would quote it.
        is_plain = repr(f"{pieces[0]}'\"")[1:-4] == pieces[0]
        found.append((test if is_plain else test & ~unknowns.holds_object(name), ("", *pieces, "")))
    for test, pieces in found:
        # A capital sigma is the one letter whose lower case depends on its neighbours.
        if not any("Σ" in piece for piece in pieces):
            lowered = tuple(piece.lower() for piece in pieces)
            if own in used:
                yield test.implies(terms.like(own, lowered))
            if unknowns.ALL_TEXT in used:
                yield test.implies(terms.like(unknowns.ALL_TEXT, ("", *lowered, "")))
    if own in used:
        yield given(path) | equal(own, constant(""))


def _message(used: Mentions) -> Iterator[Term]:
    """The prompt ends with the latest message.

    No law ties `message.calls` to `history.calls`: each counts a running call or not, on its own.
    """
    for test, pieces in used.tests[unknowns.MESSAGE] if unknowns.PROMPT in used else ():
        yield test.implies(terms.like(unknowns.PROMPT, ("", *pieces)))


def _spelling(used: Mentions) -> Iterator[Term]:
    for unknown, tests in used.tests.items():
        if unknowns.is_lower_cased(unknown):
            yield from (~test for test, pieces in tests if any(p != p.lower() for p in pieces))
        elif unknown.op == "var" and unknown.data[-1] == "domains":
            yield from (~test for test, (name,) in tests if host(f"x://{name}") != name)
        elif unknown.op == "var" and unknown.data[0] == "links":
            yield from (~test for test, (link,) in tests if link.split() != [link])


def _history(call: UnknownCall, used: Mentions) -> Iterator[Term]:
    if not used.named("history"):
        return
    some = at_most(1, CALLS)
    tools = used.named("history", "ran")
    if unknowns.RAN_OUTSIDE in used:
        tools.append(~terms.is_empty(unknowns.RAN_OUTSIDE))
        yield some.implies(any_of([*map(ran, call.world.tools), tools[-1]]))
        known = used.tests[unknowns.RAN_OUTSIDE]
        yield from (~test for test, (name,) in known if name in call.world.tools)
    yield at_most(0, CALLS) & any_of(tools).implies(some)
    if REPEATS in used:
        yield at_most(REPEATS, CALLS)
    own = ran(call.tool) if call.tool else ~terms.is_empty(unknowns.RAN_OUTSIDE)
    if REPEATS in used and own in tools:
        yield at_most(1, REPEATS).implies(own)
        yield own.implies(at_most(1, REPEATS)) if call.tool else terms.TRUE
    if CALLS in used and 0 < len(tools) <= _MOST_COUNTED_TOOLS:
        counts = [terms.choose(t, constant(1), constant(0)) for t in tools if t is not own]
        own_count = terms.choose(own, constant(1), constant(0)) if own in tools else constant(0)
        least = [REPEATS if REPEATS in used else own_count, *counts, constant(0)]
        yield at_most(terms.apply("+", "Int", *least), CALLS)
    yield from map(call.has_complete_history.implies, _needing_outputs(call, used, bool(tools)))


def _needing_outputs(call: UnknownCall, used: Mentions, knows_tools: bool) -> Iterator[Term]:
    some = at_most(1, CALLS)
    for term in used.variables:
        if term.data[0] == "score" and term.data[2] == "context":
            yield at_most(1, term).implies(some)
    for holder in unknowns.holders(t for t in used.variables if t.data[2:3] == ("source",)):
        for source in call.world.sources:
            if "content" in source or "vouched" in source:
                yield holder.has(source).implies(some)
            for vouchers in call.world.vouchers(source) if knows_tools else ():
                yield holder.has(source).implies(any_of(map(ran, vouchers)))
