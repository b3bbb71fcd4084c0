"""Of a formula's models, one that is like an ordinary call."""

from collections.abc import Iterator
from itertools import combinations
from string import ascii_lowercase, digits

from evaluator.solver import terms, unknowns
from evaluator.solver.calls import UnknownCall
from evaluator.solver.entities import NESTED, PRINCIPAL
from evaluator.solver.free import FREE
from evaluator.solver.laws import views, with_laws
from evaluator.solver.mentions import Mentions
from evaluator.solver.quantifiers import reach_of
from evaluator.solver.slots import SomeValues, ValueSlot, held_by
from evaluator.solver.solver import Solver
from evaluator.solver.states import PAST
from evaluator.solver.terms import TRUE, Term, Valuation, all_of, any_of, at_most, constant, none_of
from evaluator.solver.unknowns import CALLS, SCALARS, TEXT, TRUSTED, UNITS, Source, Values, given
from evaluator.solver.value_laws import signs_of_reading
from evaluator.solver.writing.conversations import MOST_EARLIER_CALLS
from evaluator.solver.writing.samples import kind_of
from evaluator.tools.catalog import Field

_PATIENCE = 2.0  # seconds for a question that only makes an example nicer
_LARGEST = 10**12


def preferred_model(
    call: UnknownCall, formula: Term, preferred: Term, solver: Solver
) -> Valuation | None:
    def attempt(wanted: Term, patience: float | None = _PATIENCE) -> Valuation | None:
        try:
            return solver.satisfy(with_laws(call, wanted), patience)
        except terms.UndecidedError:
            return None

    if formula is terms.FALSE:
        return None
    used = Mentions(formula & preferred)
    preferences = list(_preferences(call, preferred, used))
    if reach := reach_of(formula & preferred):
        preferences += _value_preferences(call, reach, used)
    if model := attempt(ordinary := all_of([formula, *preferences])):
        return _readable(with_laws(call, ordinary if reach else formula), model)
    if (model := attempt(formula, None)) is None:
        return None
    for preference in preferences:
        if preference is not TRUE and (nicer := attempt(formula & preference)):
            formula, model = formula & preference, nicer
    return _readable(with_laws(call, formula), model)


def _preferences(call: UnknownCall, preferred: Term, used: Mentions) -> Iterator[Term]:
    """What ordinary calls are like, the most important first."""
    holders = unknowns.holders(term for term in used.about_arguments if "source" in term.data)
    yield from _well_formed(call, used)
    yield ~unknowns.APPROVED if unknowns.APPROVED in used else TRUE
    yield preferred
    yield none_of(used.named(unknowns.NAMED_SITE))
    yield call.has_complete_history
    yield all_of(at_most(term, 0) | at_most(UNITS, term) for term in used.named(unknowns.JUDGED))
    yield from _valid_principal(used)
    yield from _small_trackers(used)
    yield _no_objects_for_scalars(call, used)
    yield from _short_history(used)
    yield from _plain_origins(call, holders)
    yield from _only_needed_arguments(call, used)
    yield all_of(_trust_follows_origins(call, holders, used))
    numbers = (term for term in used.named("argument") if term.sort == "Int")
    yield all_of(terms.between(1, term, _LARGEST) for term in numbers)


def _well_formed(call: UnknownCall, used: Mentions) -> Iterator[Term]:
    yield from (call.fits_catalog(side) for side, shape in enumerate(call.inputs) if shape)
    yield all_of(_of_role(used.named(FREE), "readable"))
    if any(call.inputs):
        declared = dict(_fields(call))
        yield none_of(given((name,)) for name in call.arguments if name not in declared)
    yield none_of(used.named("misspelled"))
    strays = unknowns.holders(used.named("stray"))
    yield all_of(test for holder in strays for test in views(call, holder, used).emptiness)


def _valid_principal(used: Mentions) -> Iterator[Term]:
    yield none_of(_of_role(used.named(PRINCIPAL), "wrong"))
    yield all_of(_of_role(used.named(PRINCIPAL), "given"))


def _small_trackers(used: Mentions) -> Iterator[Term]:
    """They have not failed, and have counted few calls with whole amounts."""
    past = [term for term in used.named(PAST) if terms.BOUND not in terms.subterms(term)]
    yield none_of(_of_role(past, "failed", "spoiled"))
    states = dict.fromkeys(term.data[1] for term in used.named(PAST))
    for most in (MOST_EARLIER_CALLS, 1):
        yield all_of(at_most(state.count(), most) for state in states)
    amounts = [term for term in past if term.sort == "Int" and term.data[-1] != "count"]
    yield all_of(terms.between(0, term, _LARGEST) for term in amounts)
    if states:
        amounts += [t for t in used.named("argument") if t.data[2:] == ("value", "decimal")]
    yield all_of(map(_is_whole, dict.fromkeys(amounts)))


def _is_whole(amount: Term) -> Term:
    whole = terms.variable("Int", "whole number", amount)
    return terms.equal(amount, terms.apply("*", "Int", constant(UNITS), whole))


def _no_objects_for_scalars(call: UnknownCall, used: Mentions) -> Term:
    scalars = (n for n in call.arguments if all(s.kind in SCALARS for s in call.shapes((n,))))
    return none_of(term for term in map(unknowns.holds_object, scalars) if term in used)


def _short_history(used: Mentions) -> Iterator[Term]:
    if CALLS in used or unknowns.REPEATS in used:
        yield from (at_most(CALLS, most) for most in (MOST_EARLIER_CALLS, 3))
    if unknowns.MESSAGE_CALLS in used:
        yield from (at_most(unknowns.MESSAGE_CALLS, most) for most in (3, 1, 0))
    yield none_of(used.named("message", "found"))
    yield all_of(_of_role(used.named(NESTED), "readable"))
    yield all_of(terms.between(0, term, 10**8) for term in used.named(NESTED) if term.sort == "Int")
    if unknowns.RAN_OUTSIDE in used:
        yield terms.is_empty(unknowns.RAN_OUTSIDE)


def _plain_origins(call: UnknownCall, holders: list[Values]) -> Iterator[Term]:
    sources = call.world.sources

    def none_from(*origins: str) -> Term:
        return none_of(h.has(s) for h in holders for s in sources if set(s) == set(origins))

    yield none_from("vouched", "agent")
    inner_links = [holder for holder in holders if holder.kind == "links" and holder.path]
    yield none_of(holder.has(source) for holder in inner_links for source in sources)
    yield all_of(~(h.has(a) & h.has(b)) for h in holders for a, b in combinations(sources, 2))
    yield none_from("vouched")


def _only_needed_arguments(call: UnknownCall, used: Mentions) -> Iterator[Term]:
    """The required ones have values, and those that no rule reads are left out."""
    required = [(name,) for name, field in _fields(call) if field.required]
    read = {term.data[1] for term in used.about_arguments if term.data[2] not in ("given", "is")}
    unread = ((name,) for name in call.arguments if (name,) not in {*required, *read})
    yield none_of(given(path) for path in unread if given(path) in used)
    holders = (Values("argument", path) for path in required)
    yield none_of(test for holder in holders for test in views(call, holder, used).emptiness)


def _trust_follows_origins(
    call: UnknownCall, holders: list[Values], used: Mentions
) -> Iterator[Term]:
    for holder in holders:
        is_foreign = any_of(map(holder.has, call.world.sources[1:]))
        if TRUSTED in used:
            yield TRUSTED.implies(~is_foreign)
        if holder.kind == "argument" and (label := unknowns.trusted(holder.path[0])) in used:
            yield terms.equal(label, ~is_foreign)


def _value_preferences(call: UnknownCall, reach: frozenset[str], used: Mentions) -> Iterator[Term]:
    """For the values that rules with `@each` go through."""
    slot, every = ValueSlot(call), SomeValues(TRUE, reach)
    yield ~every.any(any_of(_hard_to_write(slot, used)))
    fields = dict(_fields(call))
    lists = (n for n, f in fields.items() if f.required and (not f.shape or f.shape.element))
    yield all_of(_has_value(call, name) for name in lists if name in reach)
    spelled = (name for name in call.arguments if name in reach and unknowns.text(name) in used)
    yield all_of(
        terms.equal(unknowns.text(name), constant("")) | _has_value(call, name) for name in spelled
    )
    strays = [slot.is_in(h) for side in range(len(call.inputs)) for h in call.strays(side)]
    yield ~every.any(any_of(strays))
    prose = (n for n, f in fields.items() if f.shape == TEXT and kind_of(n) == "prose")
    yield ~every.any(slot.is_link & ~any_of(slot.is_under((name,)) for name in prose))


def _has_value(call: UnknownCall, name: str) -> Term:
    return held_by(call, Values("argument", (name,))).any()


def _hard_to_write(slot: ValueSlot, used: Mentions) -> Iterator[Term]:
    for score in slot.own(used, "score"):
        if (highest := unknowns.score(score.data[2], "context")) in used:
            yield ~at_most(UNITS, score) & ~at_most(score, highest)
    for name in ("empty", "respelled", "part"):
        yield from slot.own(used, name)
    was_read = any_of(signs_of_reading(slot, used))
    if slot.sources in used:
        yield terms.is_empty(slot.sources) & was_read
    if slot.source in used or used.about_arguments:
        for source in slot.call.world.sources:
            is_so = slot.comes_from(source)
            yield from (is_so & test for test in _unusual_for(slot, source, was_read, used))


def _unusual_for(slot: ValueSlot, source: Source, was_read: Term, used: Mentions) -> Iterator[Term]:
    if "agent" in source:
        yield was_read
    if "content" in source and slot.sources in used:
        yield terms.is_empty(slot.sources)
    for vouchers in slot.call.world.vouchers(source):
        yield ~all_of(_as_if_vouched(slot, vouchers, used))


def _as_if_vouched(
    slot: ValueSlot, vouchers: dict[str, frozenset[str]], used: Mentions
) -> Iterator[Term]:
    yield from slot.own(used, "from_field")
    yield from (term for term in slot.own(used, "stood_in") if term.data[2] >= vouchers.keys())
    if slot.sources in used:
        names = (f"{tool}.{field}" for tool in vouchers for field in sorted(vouchers[tool]))
        yield any_of(terms.member(constant(name), slot.sources) for name in names)


def _fields(call: UnknownCall) -> Iterator[tuple[str, Field]]:
    return (item for shape in call.inputs if shape for item in shape.fields.items())


def _of_role(variables: list[Term], *roles: str) -> list[Term]:
    return [term for term in variables if term.data[-1] in roles]


def _readable(formula: Term, model: Valuation) -> Valuation:
    """A character that no rule spells can be swapped for another such."""
    used = Mentions(formula)
    pieces = (piece for tests in used.tests.values() for _, found in tests for piece in found)
    spelled = set("".join([*used.texts, *pieces]))
    texts = {term: model(term) for term in used.variables if term.sort == "String"}
    held = set("".join(texts.values()))
    spare = [c for c in reversed(digits + ascii_lowercase) if c not in spelled | held]
    odd = sorted(c for c in held - spelled if c not in ascii_lowercase)
    swaps = str.maketrans(dict(zip(odd, spare, strict=False)))
    swapped = {term: text.translate(swaps) for term, text in texts.items()}
    swapped |= {t: text.lower() for t, text in swapped.items() if unknowns.is_lower_cased(t)}
    nicer = Valuation({**model.model, **swapped})
    return nicer if nicer(formula) else model
