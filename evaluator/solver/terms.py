"""Logical formulas, simplified as they are built.

Equal formulas are one object. So whatever two policies share cancels out before the solver is
asked, and most questions never reach it.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from evaluator.cedar import runtime

# "Bool", "Int", "String", ("Set", element) or ("Tuple", *fields).
Sort: TypeAlias = str | tuple[Any, ...]
STRINGS: Sort = ("Set", "String")


class UndecidedError(Exception):
    """The question has no answer that can be relied on. The message says why."""


class Term:
    __slots__ = ("__weakref__", "args", "data", "op", "sort")

    op: str
    sort: Sort
    args: tuple["Term", ...]
    data: Any  # a constant's value, a variable's name, a pattern's pieces or what `some` reaches

    def __invert__(self) -> "Term":
        if self.op == "const":
            return FALSE if self is TRUE else TRUE
        return self.args[0] if self.op == "not" else _term("not", "Bool", (self,))

    def __and__(self, other: "Term") -> "Term":
        return other if self is TRUE else all_of((self, other))

    def __or__(self, other: "Term") -> "Term":
        return any_of((self, other))

    def implies(self, other: "Term") -> "Term":
        return ~(self & ~other)


_known: WeakValueDictionary[tuple[Any, ...], Term] = WeakValueDictionary()


@lru_cache(maxsize=8192)  # or most would be freed, and made again for the next tool
def _term(op: str, sort: Sort, args: tuple[Term, ...] = (), data: Any = None) -> Term:
    key = op, sort, args, data
    term = _known.get(key)
    if term is None:
        term = _known[key] = Term()
        term.op, term.sort, term.args, term.data = key
    return term


def constant(value: Any, sort: Sort | None = None) -> Term:
    return _term("const", sort or {bool: "Bool", int: "Int", str: "String"}[type(value)], (), value)


def variable(sort: Sort, *name: Any) -> Term:
    return _term("var", sort, (), name)


def function(sort: Sort, args: tuple[Term, ...], *name: Any) -> Term:
    """One more variable for each `args`. That equal arguments give equal values takes a law."""
    return _term("var", sort, args, name)


TRUE, FALSE = constant(True), constant(False)
# Inside `some`: the slot that holds each of the call's values in turn.
BOUND = variable("Bool", "bound")


def some(test: Term, reach: frozenset[str]) -> Term:
    """It holds of one of the call's values, which can lie only in these arguments."""
    return FALSE if test is FALSE else _term("some", "Bool", (BOUND & test,), reach)


def slot_of(statement: Term) -> Term:
    """The slot for a witness to a `some`. As a test, it says that the slot holds a value."""
    return variable("Bool", "slot", statement)


def is_slot(term: Term) -> bool:
    return term.op == "var" and term.data[0] == "slot"


@lru_cache(maxsize=4096)
def instance(statement: Term, slot: Term) -> Term:
    return substitute(statement.args[0], {BOUND: slot})


def default(sort: Sort) -> Any:
    if isinstance(sort, str):
        return {"Bool": False, "Int": 0, "String": ""}[sort]
    return frozenset() if sort[0] == "Set" else tuple(map(default, sort[1:]))


def conjuncts(term: Term) -> tuple[Term, ...]:
    return term.args if term.op == "and" else () if term is TRUE else (term,)


def all_of(terms: Iterable[Term]) -> Term:
    parts: dict[Term, None] = {}
    for term in terms:
        if term.op == "and":
            parts |= dict.fromkeys(term.args)
        elif term is not TRUE:
            parts[term] = None
    if FALSE in parts:
        return FALSE
    if len(parts) < 2:
        return next(iter(parts), TRUE)
    shortened = {}
    for part in parts:
        if part.op != "not":
            continue
        negated = part.args[0]
        if negated in parts:
            return FALSE
        if negated.op == "and" and not parts.keys().isdisjoint(negated.args):
            shortened[part] = ~all_of(inner for inner in negated.args if inner not in parts)
    if shortened:
        return all_of([shortened.get(part, part) for part in parts])
    return _term("and", "Bool", tuple(parts))


def none_of(terms: Iterable[Term]) -> Term:
    return all_of(map(operator.invert, terms))


def any_of(terms: Iterable[Term]) -> Term:
    return ~none_of(terms)


def choose(test: Term, then: Term, otherwise: Term) -> Term:
    if test.op == "const" or then is otherwise:
        return otherwise if test is FALSE else then
    if then.sort == "Bool":
        return (test & then) | (~test & otherwise)
    return _term("if", then.sort, (test, then, otherwise))


def equal(left: Term, right: Term) -> Term:
    if left is right:
        return TRUE
    if left.op == right.op == "const" and left.sort == right.sort:
        return FALSE
    if left.sort == "Bool":
        return choose(left, right, ~right)
    left, right = (right, left) if left.op == "const" else (left, right)
    if left.op == "if" and left.sort == "String" and left.args[1].op == right.op == "const":
        return choose(left.args[0], equal(left.args[1], right), equal(left.args[2], right))
    return apply("=", "Bool", left, right)


def at_most(left: Term | int, right: Term | int) -> Term:
    sides = (side if isinstance(side, Term) else constant(side) for side in (left, right))
    return apply("<=", "Bool", *sides)


def between(low: int, term: Term, high: int) -> Term:
    return at_most(low, term) & at_most(term, high)


def like(text: Term, pieces: tuple[str, ...]) -> Term:
    if len(pieces) == 1:
        return equal(text, constant(pieces[0]))
    if not any(pieces):
        return TRUE
    pieces = (pieces[0], *filter(None, pieces[1:-1]), pieces[-1])
    if text.op == "const":
        return constant(_matches(text.data, pieces))
    return _term("like", "Bool", (text,), pieces)


def member(element: Term, members: Term) -> Term:
    return apply("member", "Bool", element, members)


def subset(inner: Term, outer: Term) -> Term:
    return TRUE if inner is outer else apply("subset", "Bool", inner, outer)


def empty(sort: Sort) -> Term:
    return constant(frozenset(), sort)


def is_empty(members: Term) -> Term:
    return equal(members, empty(members.sort))


def singleton(element: Term) -> Term:
    return apply("singleton", ("Set", element.sort), element)


def union(sort: Sort, sets: Iterable[Term]) -> Term:
    parts = list(dict.fromkeys(sets))
    if len(parts) == 1:
        return parts[0]
    fixed = frozenset().union(*(part.data for part in parts if part.op == "const"))
    parts = [part for part in parts if part.op != "const"]
    if fixed or not parts:
        parts.append(constant(fixed, sort))
    return parts[0] if len(parts) == 1 else _term("union", sort, tuple(parts))


def apply(op: str, sort: Sort, *args: Term) -> Term:
    if all(arg.op == "const" for arg in args):
        return constant(_MEANINGS[op](*(arg.data for arg in args)), sort)
    return _term(op, sort, args)


def _matches(text: str, pieces: tuple[str, ...]) -> bool:
    return runtime.like(text, pieces[0], pieces[1:-1], pieces[-1])


_MEANINGS: dict[str, Callable[..., Any]] = {
    "not": operator.not_,
    "and": lambda *parts: all(parts),
    "if": lambda test, then, otherwise: then if test else otherwise,
    "=": operator.eq,
    "<=": operator.le,
    "+": lambda *parts: sum(parts),
    "-": operator.sub,
    "*": operator.mul,
    "member": lambda element, members: element in members,
    "subset": operator.le,
    "singleton": lambda element: frozenset([element]),
    "union": frozenset().union,
    "intersection": operator.and_,
    "tuple": lambda *fields: fields,
}


def subterms(term: Term, done: Iterable[Term] | Mapping[Term, Any] = ()) -> Iterator[Term]:
    """Each one once, after its parts. What is in `done` is not entered."""
    seen: set[Term] = set()
    pending = [(term, False)]
    while pending:
        current, is_ready = pending.pop()
        if is_ready:
            yield current
        elif current not in seen and current not in done:
            seen.add(current)
            pending.append((current, True))
            pending += [(arg, False) for arg in reversed(current.args)]


def substitute(formula: Term, replacements: Mapping[Term, Term]) -> Term:
    made = dict(replacements)
    for term in subterms(formula, replacements):
        made[term] = _term(term.op, term.sort, tuple(made[arg] for arg in term.args), term.data)
    return made[formula]


class Valuation:
    """The value of any term in one model. A variable that is left out is false, zero or empty."""

    def __init__(self, model: Mapping[Term, Any]) -> None:
        self.model = model
        self._values: dict[Term, Any] = {}

    @cached_property
    def slots(self) -> list[Term]:
        """Those that hold a value."""
        return [term for term, holds in self.model.items() if is_slot(term) and holds]

    def __call__(self, term: Term) -> Any:
        values = self._values
        for part in () if term in values else subterms(term, values):
            if part.op == "const":
                values[part] = part.data
            elif part.op == "var":
                values[part] = self.model[part] if part in self.model else default(part.sort)
            elif part.op == "some":
                values[part] = any(self(instance(part, slot)) for slot in self.slots)
            elif part.op == "like":
                values[part] = _matches(values[part.args[0]], part.data)
            else:
                values[part] = _MEANINGS[part.op](*[values[arg] for arg in part.args])
        return values[term]

    def reasons(self, formula: Term) -> list[Term]:
        """Enough of the formula's tests to give it its value, whatever the others come to."""
        found = []
        seen = set()
        pending = [formula]
        while pending:
            term = pending.pop()
            if term in seen:
                continue
            seen.add(term)
            if term.op == "and" and not self(term):
                false = [arg for arg in term.args if not self(arg)]
                pending.append(next((arg for arg in false if arg in seen), false[0]))
            elif term.op in ("and", "not"):
                pending += reversed(term.args)
            elif term.op == "some" and self(term):
                slots = sorted(self.slots, key=lambda slot: slot not in seen)
                pending.append(next(i for slot in slots if self(i := instance(term, slot))))
            elif term.op == "some":
                pending += (instance(term, slot) for slot in self.slots)
            else:
                found.append(term)
        return found
