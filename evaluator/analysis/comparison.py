"""Compare two defenses by proof, over every possible call."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from evaluator.analysis.rulings import Ruling, rulings
from evaluator.analysis.search import Found, Sides, search
from evaluator.analysis.solver import DEFAULT_SECONDS, Solver
from evaluator.analysis.terms import FALSE, Term
from evaluator.defense.decision import Decision
from evaluator.defense.policy import Defense

Verdict = Literal["equivalent", "stricter", "looser", "incomparable", "unknown"]

_LENIENCE = {"deny": 0, "ask": 1, "allow": 2}
_MOST_EXAMPLES = 3


@dataclass(frozen=True)
class Comparison:
    """The calls on which the new defense is more lenient than the old one, and less."""

    looser: Found
    stricter: Found

    @property
    def verdict(self) -> Verdict:
        if any(found.reasons and not found.examples for found in (self.looser, self.stricter)):
            return "unknown"
        if self.looser.examples:
            return "incomparable" if self.stricter.examples else "looser"
        return "stricter" if self.stricter.examples else "equivalent"

    @property
    def reasons(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.looser.reasons + self.stricter.reasons))


def compare(old: Defense, new: Defense, seconds: float = DEFAULT_SECONDS) -> Comparison:
    solver = Solver(seconds)
    pairs = list(rulings(old, new))

    def direction(strict: int, lenient: int) -> Found:
        def question(sides: Sides) -> Term:
            return _is_more_lenient(sides[lenient], sides[strict])

        def shows(decisions: Sequence[Decision]) -> bool:
            return _LENIENCE[decisions[lenient].outcome] > _LENIENCE[decisions[strict].outcome]

        return search(pairs, question, shows, solver, _MOST_EXAMPLES)

    return Comparison(looser=direction(0, 1), stricter=direction(1, 0))


def _is_more_lenient(one: Ruling, other: Ruling) -> Term:
    if one.allows is other.allows and one.asks is other.asks:
        return FALSE
    return ~other.allows & (one.allows | (one.asks & ~other.asks))
