"""Compare two defenses by proof, over every possible call."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from evaluator.cedar.nodes import Rule
from evaluator.facts.reads import Reads
from evaluator.policy.defense import Defense
from evaluator.solver.approvals import approves_more
from evaluator.solver.examples import Example
from evaluator.solver.laws import with_laws
from evaluator.solver.rulings import rulings
from evaluator.solver.search import Found, Sides, examples_of, search
from evaluator.solver.solver import DEFAULT_SECONDS, Solver
from evaluator.solver.terms import FALSE, Term, UndecidedError
from evaluator.solver.unknowns import OUTSIDE
from evaluator.trace.decision import LENIENCE, Decision

Verdict = Literal["equivalent", "stricter", "looser", "incomparable", "unknown"]

_EXAMPLES = 3
_MOST_SUSPECTS = 8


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
    looser = _Direction(pairs, solver, strict=0, lenient=1)
    stricter = _Direction(pairs, solver, strict=1, lenient=0)
    loosened, tightened = looser.find(), stricter.find()
    changed = _affected(loosened) | _affected(tightened)
    return Comparison(
        looser.with_approvals(loosened, changed), stricter.with_approvals(tightened, changed)
    )


def _affected(found: Found) -> set[str]:
    return {*found.tools, *[OUTSIDE] * found.includes_outside}


@dataclass(frozen=True)
class _Direction:
    pairs: Sequence[Sides]
    solver: Solver
    strict: int
    lenient: int

    def find(self) -> Found:
        def is_allowed(sides: Sides) -> Term:
            return sides[self.lenient].allows

        found = search(
            self.pairs, self._is_more_lenient, self._shows, self.solver, _EXAMPLES, is_allowed
        )
        affected = _affected(found)
        pairs = [sides for sides in self.pairs if sides[0].call.tool in affected]
        examples = list(found.examples)
        # A change of a few rules may loosen in several ways, and a reviewer must see each.
        for side, rule in self._suspects() if pairs else ():
            if not any(rule.id in example.decisions[side].rules for example in examples):
                examples += filter(None, [self._example_of(side, rule, pairs)])
        return replace(found, examples=tuple(examples))

    def with_approvals(self, found: Found, changed: set[str]) -> Found:
        """Where a tool's rulings stay the same, a yes that approves more can change later ones."""
        unchanged = (sides for sides in self.pairs if sides[0].call.tool not in changed)
        if found.examples or found.reasons or not any(map(self._approves_more, unchanged)):
            return found
        policy = ("old", "new")[self.lenient]
        return replace(found, reasons=(f"a yes may approve more values under the {policy} policy",))

    def _approves_more(self, sides: Sides) -> bool:
        try:
            formula = approves_more(sides[self.lenient], sides[self.strict])
            return self.solver.satisfy(with_laws(sides[0].call, formula)) is not None
        except UndecidedError:
            return True

    def _is_more_lenient(self, sides: Sides) -> Term:
        one, other = sides[self.lenient], sides[self.strict]
        if one.allows is other.allows and one.asks is other.asks:
            return FALSE
        return ~other.allows & (one.allows | (one.asks & ~other.asks))

    def _shows(self, decisions: Sequence[Decision]) -> bool:
        strict, lenient = decisions[self.strict], decisions[self.lenient]
        return LENIENCE[lenient.outcome] > LENIENCE[strict.outcome]

    def _suspects(self) -> list[tuple[int, Rule]]:
        """The forbids that only the strict side has, and the permits that only the other has."""
        rules = [side.defense.rules for side in self.pairs[0]]
        shared = set(rules[0]).intersection(rules[1])
        suspects = [
            (side, rule)
            for side, effect in ((self.strict, "forbid"), (self.lenient, "permit"))
            for rule in rules[side]
            if rule.effect == effect and rule not in shared
        ]
        return suspects if len(suspects) <= _MOST_SUSPECTS else []

    def _example_of(self, side: int, rule: Rule, pairs: Sequence[Sides]) -> Example | None:
        def find(is_named: bool) -> Example | None:
            examples = examples_of(
                [sides for sides in pairs if any(each is rule for each in sides[side].rules)],
                lambda sides: self._is_more_lenient(sides) & sides[side].truth(rule).true,
                lambda made: self._shows(made) and (rule.id in made[side].rules or not is_named),
                self.solver,
            )
            return next(examples, None)

        found = find(is_named=True)
        # A guard names no rule whose judge it had no need to ask.
        is_unasked = found and not found.conversation and Reads([rule]).has_judges
        return find(is_named=False) if is_unasked else found
