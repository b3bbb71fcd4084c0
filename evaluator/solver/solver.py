"""Find a model of a formula, or show that it has none. cvc5 is asked only as a last resort."""

import time
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

from evaluator.solver.long_lists import stand_ins
from evaluator.solver.terms import (
    FALSE,
    Term,
    UndecidedError,
    Valuation,
    all_of,
    conjuncts,
    subterms,
)

DEFAULT_SECONDS = 60.0

_AT_ONCE = 60  # conjuncts; of more, cvc5 gets only those that a candidate has broken
_ROUNDS = 8
_RECENT_MODELS = 3
_MANY_ALTERNATIVES = 20
_GUESSES = 3


def _narrowed(formula: Term, blank: Valuation) -> Iterator[Term]:
    """Where any of hundreds of rules would do, it is far quicker to try one."""
    parts = conjuncts(formula)
    for part in parts:
        if part.op == "not" and len(part.args[0].args) > _MANY_ALTERNATIVES and not blank(part):
            rest = [other for other in parts if other is not part]
            ways = (all_of([*rest, ~negated]) for negated in conjuncts(~part))
            yield from (way for way in ways if way is not FALSE)


class Solver:
    """`seconds` is for all of its questions together, and as much again for the optional ones."""

    def __init__(self, seconds: float = DEFAULT_SECONDS) -> None:
        self._seconds = seconds
        self._left = {True: seconds, False: seconds}  # by whether the question is optional
        self._answers: dict[tuple[Any, ...], list[Any] | None] = {}
        self._blank = Valuation({})
        self._recent = deque[Valuation](maxlen=_RECENT_MODELS)

    def satisfy(self, formula: Term, patience: float | None = None) -> Valuation | None:
        """A model, or None if there is none. With `patience`, in seconds, it is optional."""
        if formula is FALSE:
            return None
        for known in (self._blank, *self._recent):
            if all(map(known, conjuncts(formula))):
                return known
        for narrower in islice(_narrowed(formula, self._blank), _GUESSES):
            if model := self._refined(narrower, patience):
                return model
        return self._refined(formula, patience)

    def _refined(self, formula: Term, patience: float | None) -> Valuation | None:
        candidate, parts = self._blank, conjuncts(formula)
        asked: list[Term] = []
        for attempt in range(_ROUNDS + 1):
            is_whole = len(parts) <= _AT_ONCE or attempt == _ROUNDS
            asked += [part for part in parts if not candidate(part)]
            found = self._ask(formula if is_whole else all_of(asked), patience)
            if found is None:
                return None
            candidate = found
            if candidate(formula):
                if not candidate.slots:  # another formula would not know of them
                    self._recent.appendleft(candidate)
                return candidate
            if is_whole:
                break
        raise UndecidedError("the solver gave an answer that does not hold")

    def _ask(self, formula: Term, patience: float | None) -> Valuation | None:
        if shorter := stand_ins(formula):
            model = self._ask_once(shorter.sampled, patience)
            if model and model(formula):
                return model
            if self._ask_once(shorter.weakened, patience) is None:
                return None
        return self._ask_once(formula, patience)

    def _ask_once(self, formula: Term, patience: float | None) -> Valuation | None:
        """Tools differ mostly in their arguments' names, so answers are kept without names."""
        terms = list(subterms(formula))
        numbers = {term: number for number, term in enumerate(terms)}
        key = tuple(
            (t.op, t.sort, None if t.op == "var" else t.data, *[numbers[a] for a in t.args])
            for t in terms
        )
        if key not in self._answers:
            self._answers[key] = self._solve(terms, patience)
        values = self._answers[key]
        variables = [term for term in terms if term.op == "var"]
        return None if values is None else Valuation(dict(zip(variables, values, strict=True)))

    def _solve(self, terms: list[Term], patience: float | None) -> list[Any] | None:
        from evaluator.solver.smt import solve

        start, left = time.monotonic(), self._left[patience is not None]
        try:
            if left > 0:
                return solve(terms, min(left, patience or left))
            raise TimeoutError
        except TimeoutError:
            raise UndecidedError(f"the solver ran out of time ({self._seconds:g} s)") from None
        finally:
            self._left[patience is not None] -= time.monotonic() - start
