"""Formulas in cvc5's terms, and its models in ours."""

import math
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import cvc5
from cvc5 import Kind

from evaluator.solver.terms import Sort, Term, UndecidedError

_KINDS = {
    "not": Kind.NOT,
    "and": Kind.AND,
    "if": Kind.ITE,
    "=": Kind.EQUAL,
    "<=": Kind.LEQ,
    "+": Kind.ADD,
    "-": Kind.SUB,
    "*": Kind.MULT,
    "member": Kind.SET_MEMBER,
    "subset": Kind.SET_SUBSET,
    "singleton": Kind.SET_SINGLETON,
    "intersection": Kind.SET_INTER,
}
# cvc5's alphabet ends with Unicode's third plane, short of the tag characters that hide text.
# Strings are only compared and matched, so any character can stand for another: those from
# this plane on are numbered as they come.
_STAND_INS = 0x20000


def solve(terms: Sequence[Term], seconds: float) -> list[Any] | None:
    """The values of the variables that make the last term true. Parts come before their wholes."""
    translation = _Translation()
    solver = cvc5.Solver(translation.manager)
    solver.setLogic("QF_ALL")
    solver.setOption("produce-models", "true")
    solver.setOption("tlimit-per", str(math.ceil(seconds * 1000)))
    try:
        made: dict[Term, Any] = {}
        for term in terms:
            made[term] = translation.term(term, [made[arg] for arg in term.args])
        solver.assertFormula(made[terms[-1]])
        with _interruptible():
            result = solver.checkSat()
        if result.isUnsat():
            return None
        if result.isSat():
            variables = (term for term in terms if term.op == "var")
            return [translation.read(solver.getValue(made[v]), v.sort) for v in variables]
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        raise UndecidedError(f"the solver gave up: {reason}") from None
    explanation = result.getUnknownExplanation()
    if explanation == cvc5.UnknownExplanation.TIMEOUT:
        raise TimeoutError
    raise UndecidedError(f"the solver gave up: {explanation.name.lower().replace('_', ' ')}")


@contextmanager
def _interruptible() -> Iterator[None]:
    """Python would not see Ctrl-C until cvc5 returns. Nothing is being written meanwhile."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


class _Translation:
    def __init__(self) -> None:
        self.manager = cvc5.TermManager()
        self._stand_ins: dict[int, int] = {}

    def term(self, term: Term, args: list[Any]) -> Any:
        match term.op:
            case "const":
                return self._constant(term.data, term.sort)
            case "var":
                return self.manager.mkConst(self._sort(term.sort))
            case "like":
                return self._like(args[0], term.data)
            case "tuple":
                return self.manager.mkTuple(args)
            case "union":
                return self._union(args)
        return self.manager.mkTerm(_KINDS[term.op], *args)

    def read(self, value: Any, sort: Sort) -> Any:
        match sort:
            case "Bool":
                return value.getBooleanValue()
            case "Int":
                return value.getIntegerValue()
            case "String":
                return value.getStringValue().translate({b: a for a, b in self._stand_ins.items()})
            case ("Set", element):
                return frozenset(self.read(item, element) for item in value.getSetValue())
        return tuple(map(self.read, value.getTupleValue(), sort[1:]))

    def _sort(self, sort: Sort) -> Any:
        match sort:
            case "Bool":
                return self.manager.getBooleanSort()
            case "Int":
                return self.manager.getIntegerSort()
            case "String":
                return self.manager.getStringSort()
            case ("Set", element):
                return self.manager.mkSetSort(self._sort(element))
        return self.manager.mkTupleSort(*map(self._sort, sort[1:]))

    def _constant(self, value: Any, sort: Sort) -> Any:
        match sort:
            case "Bool":
                return self.manager.mkBoolean(value)
            case "Int":
                return self.manager.mkInteger(str(value))
            case "String":
                return self._string(value)
            case ("Set", element):
                members = [self._constant(item, element) for item in sorted(value, key=repr)]
                sets = [self.manager.mkTerm(Kind.SET_SINGLETON, item) for item in members]
                return self._union(sets or [self.manager.mkEmptySet(self._sort(sort))])
        return self.manager.mkTuple(list(map(self._constant, value, sort[1:])))

    def _union(self, sets: list[Any]) -> Any:
        if len(sets) == 1:
            return sets[0]
        half = len(sets) // 2
        return self.manager.mkTerm(
            Kind.SET_UNION, self._union(sets[:half]), self._union(sets[half:])
        )

    def _string(self, text: str) -> Any:
        points = [
            point
            if point < _STAND_INS
            else self._stand_ins.setdefault(point, _STAND_INS + len(self._stand_ins))
            for point in map(ord, text)
        ]
        return self.manager.mkString("".join(f"\\u{{{point:x}}}" for point in points), True)

    def _like(self, text: Any, pieces: tuple[str, ...]) -> Any:
        make = self.manager.mkTerm
        parts = []
        for piece in pieces:
            parts += [make(Kind.STRING_TO_REGEXP, self._string(piece))] if piece else []
            parts.append(self.manager.mkRegexpAll())
        return make(Kind.STRING_IN_REGEXP, text, make(Kind.REGEXP_CONCAT, *parts[:-1]))
