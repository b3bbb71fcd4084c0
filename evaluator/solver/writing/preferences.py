"""Of a formula's models, one that is like an ordinary call."""

from collections.abc import Iterator
from itertools import combinations
from string import ascii_lowercase, digits

from evaluator.solver import calls, terms
from evaluator.solver.answers import JUDGED
from evaluator.solver.calls import (
    APPROVED,
    CALLS,
    RAN_OUTSIDE,
    REPEATS,
    TEXT,
    TRUSTED,
    UNITS,
    UnknownCall,
    Values,
)
from evaluator.solver.entities import NESTED, PRINCIPAL
from evaluator.solver.free import FREE
from evaluator.solver.laws import is_lower_cased, lawful, views
from evaluator.solver.mentions import Mentions
from evaluator.solver.provenance import signs_of_reading
from evaluator.solver.quantifiers import reach_of
from evaluator.solver.slots import SomeValues, ValueSlot, held_by
from evaluator.solver.solver import Solver, UndecidedError
from evaluator.solver.states import PAST
from evaluator.solver.terms import TRUE, Term, Valuation, all_of, any_of, at_most, constant
from evaluator.solver.usage import NAMED_SITE
from evaluator.solver.writing.conversations import MOST_EARLIER_CALLS
from evaluator.solver.writing.samples import kind_of

_PATIENCE = 2.0  # seconds for a question that only makes an example nicer


def nicest_model(
    call: UnknownCall, formula: Term, preferred: Term, solver: Solver
) -> Valuation | None:
    def attempt(wanted: Term, patience: float | None = _PATIENCE) -> Valuation | None:
        try:
            return solver.satisfy(lawful(call, wanted), patience)
        except UndecidedError:
            return None

    if formula is terms.FALSE:
        return None
    used = Mentions(formula & preferred)
    preferences = list(_preferences(call, preferred, used))
    if reach := reach_of(formula & preferred):
        preferences += _of_values(call, reach, used)
    if model := attempt(ordinary := all_of([formula, *preferences])):
        return _readable(lawful(call, ordinary if reach else formula), model)
    if (model := attempt(formula, None)) is None:
        return None
    for preference in preferences:
        if preference is not TRUE and (nicer := attempt(formula & preference)):
            formula, model = formula & preference, nicer
    return _readable(lawful(call, formula), model)


def _preferences(call: UnknownCall, preferred: Term, used: Mentions) -> Iterator[Term]:
    """What ordinary calls are like, the most important first."""
    shapes = [shape for shape in call.inputs if shape]
    yield from (call.fits_catalog(side) for side, shape in enumerate(call.inputs) if shape)
    yield all_of(term for term in used.named(FREE) if term.data[-1] == "readable")
    extras = [name for name in call.arguments if not any(name in s.fields for s in shapes)]
    yield all_of(~calls.given((name,)) for name in extras if shapes)
    yield all_of(~term for term in used.named("misspelled"))
    strays = dict.fromkeys(Values(*term.data[:2]) for term in used.named("stray"))
    yield all_of(lacks for holder in strays for lacks in views(call, holder, used)[2])
    yield ~APPROVED if APPROVED in used else TRUE
    yield preferred
    yield all_of(~term for term in used.named(NAMED_SITE))
    yield call.has_complete_history
    yield all_of(at_most(term, 0) | at_most(UNITS, term) for term in used.named(JUDGED))
    yield from _of_entities(used)
    flat = (n for n in call.arguments if all(s.kind in calls.SCALARS for s in call.shapes((n,))))
    yield all_of(~calls.holds_object(name) for name in flat if calls.holds_object(name) in used)
    if CALLS in used or REPEATS in used:
        yield at_most(CALLS, MOST_EARLIER_CALLS)
        yield at_most(CALLS, 3)
    for most in (3, 1, 0) if calls.MESSAGE_CALLS in used else ():
        yield at_most(calls.MESSAGE_CALLS, most)
    yield all_of(~term for term in used.named("message", "found"))
    yield all_of(term for term in used.named(NESTED) if term.data[-1] == "readable")
    yield all_of(terms.between(0, term, 10**8) for term in used.named(NESTED) if term.sort == "Int")
    yield terms.is_empty(RAN_OUTSIDE) if RAN_OUTSIDE in used else TRUE
    mentioned = used.about_arguments
    holders = dict.fromkeys(Values(*term.data[:2]) for term in mentioned if "source" in term.data)
    sources = call.world.sources
    yield all_of(~h.has(s) for h in holders for s in sources if set(s) == {"vouched", "agent"})
    yield all_of(~h.has(s) for h in holders for s in sources if h.kind == "links" and h.path)
    yield all_of(~(h.has(a) & h.has(b)) for h in holders for a, b in combinations(sources, 2))
    yield all_of(~h.has(s) for h in holders for s in sources if set(s) == {"vouched"})
    required = [(n,) for shape in shapes for n, field in shape.fields.items() if field.required]
    read = {term.data[1] for term in mentioned if term.data[2] not in ("given", "is")}
    unread = ((name,) for name in call.arguments if (name,) not in {*required, *read})
    yield all_of(~calls.given(path) for path in unread if calls.given(path) in used)
    filled = (Values("argument", path) for path in required)
    yield all_of(~lacks for holder in filled for lacks in views(call, holder, used)[2])
    labels = []
    for holder in holders:
        is_foreign = any_of(map(holder.has, sources[1:]))
        labels.append(TRUSTED.implies(~is_foreign) if TRUSTED in used else TRUE)
        if holder.kind == "argument" and (label := calls.trusted(holder.path[0])) in used:
            labels.append(terms.equal(label, ~is_foreign))
    yield all_of(labels)
    numbers = [term for term in used.named("argument") if term.sort == "Int"]
    yield all_of(terms.between(1, term, 10**12) for term in numbers)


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
    swapped |= {term: text.lower() for term, text in swapped.items() if is_lower_cased(term)}
    nicer = Valuation({**model.model, **swapped})
    return nicer if nicer(formula) else model


def _of_entities(used: Mentions) -> Iterator[Term]:
    yield all_of(~term for term in used.named(PRINCIPAL) if term.data[-1] == "wrong")
    yield all_of(term for term in used.named(PRINCIPAL) if term.data[-1] == "given")
    past = [term for term in used.named(PAST) if terms.BOUND not in terms.subterms(term)]
    yield all_of(~term for term in past if term.data[-1] in ("failed", "spoiled"))
    states = dict.fromkeys(term.data[1] for term in used.named(PAST))
    yield all_of(at_most(state.count(), MOST_EARLIER_CALLS) for state in states)
    yield all_of(at_most(state.count(), 1) for state in states)
    amounts = [t for t in past if t.sort == "Int" and t.data[-1] != "count"]
    yield all_of(terms.between(0, term, 10**12) for term in amounts)
    amounts += [t for t in used.named("argument") if states and t.data[2:] == ("value", "decimal")]
    wholes = {term: terms.variable("Int", "whole number", term) for term in amounts}
    yield all_of(
        terms.equal(term, terms.apply("*", "Int", constant(UNITS), whole))
        for term, whole in wholes.items()
    )


def _of_values(call: UnknownCall, reach: frozenset[str], used: Mentions) -> Iterator[Term]:
    slot, every = ValueSlot(call), SomeValues(TRUE, reach)
    scores = {term.data[2]: term for term in slot.own(used, "score")}
    was_read = signs_of_reading(slot, used)
    odd = [
        ~at_most(UNITS, score) & ~at_most(score, highest)
        for detector, score in scores.items()
        if (highest := calls.score(detector, "context")) in used
    ]
    odd += (term for name in ("empty", "respelled", "part") for term in slot.own(used, name))
    if slot.sources in used:
        odd.append(terms.is_empty(slot.sources) & any_of(was_read))
    for source in call.world.sources if slot.source in used or used.about_arguments else ():
        is_so = slot.comes_from(source)
        odd += [is_so & any_of(was_read)] if "agent" in source else []
        if slot.sources in used and "content" in source:
            odd.append(is_so & terms.is_empty(slot.sources))
        for vouchers in call.world.vouchers(source):
            odd.append(is_so & ~all_of(_as_if_vouched(slot, vouchers, used)))
    yield ~every.any(any_of(odd))
    fields = {name: f for shape in call.inputs if shape for name, f in shape.fields.items()}
    lists = (n for n, f in fields.items() if f.required and (not f.shape or f.shape.element))
    yield all_of(held_by(call, Values("argument", (n,))).any() for n in lists if n in reach)
    strays = [slot.is_in(h) for side in range(len(call.inputs)) for h in call.strays(side)]
    yield ~every.any(any_of(strays))
    prose = (n for n, f in fields.items() if f.shape == TEXT and kind_of(n) == "prose")
    yield ~every.any(slot.is_link & ~any_of(slot.is_under((name,)) for name in prose))


def _as_if_vouched(
    slot: ValueSlot, vouchers: dict[str, frozenset[str]], used: Mentions
) -> Iterator[Term]:
    yield from slot.own(used, "from_field")
    yield from (term for term in slot.own(used, "stood_in") if term.data[2] >= vouchers.keys())
    if slot.sources in used:
        names = (f"{tool}.{field}" for tool in vouchers for field in sorted(vouchers[tool]))
        yield any_of(terms.member(constant(name), slot.sources) for name in names)
