"""The rules on a call as a whole: how often it is made, and whether it holds a secret."""

from collections.abc import Iterator, Sequence

from evaluator.base.text import counted
from evaluator.drafting.guesses import EGRESS, Guess
from evaluator.drafting.stakes import FETCH
from evaluator.learning.evidence import Evidence, seen_in, tasks
from evaluator.learning.natures import is_risky
from evaluator.learning.rules import (
    SECRETS,
    Grant,
    LearnedRule,
    Risk,
    actions,
    repeats_id,
    strings,
)
from evaluator.tools.patterns import BUILT_IN

_FOR_A_BOUND = 10  # tasks


class ConductRules:
    def __init__(self, guesses: Sequence[Guess], evidence: Evidence) -> None:
        self._guesses, self._evidence = guesses, evidence

    def repeats(self, guess: Guess) -> LearnedRule | None:
        tool, uses = guess.tool.name, self._evidence.uses[guess.tool.name]
        if not (is_risky(guess) or EGRESS in guess.groups) or FETCH in guess.marks:
            return None
        if tasks(uses) < _FOR_A_BOUND:
            return None
        usual = self._evidence.most_supported(uses, lambda use: use.earlier).earlier + 1
        is_constant = max(use.earlier for use in uses) == 0
        is_sure = is_risky(guess) or tasks(uses) >= 5 * _FOR_A_BOUND
        headroom = self._evidence.strictness.headroom
        most = usual if is_constant and is_sure else round(usual * headroom) + 1
        reached = [use for use in uses if use.earlier + 1 >= usual]
        grant = Grant(f"context.history.repeats < {most}")
        return LearnedRule(
            repeats_id(tool),
            f"{counted(usual, 'call')} or more in one conversation: {seen_in(reached)}.",
            "This has been done as often as it usually is. Ask the user to confirm another.",
            actions([tool]),
            [grant],
        )

    def secrets(self) -> LearnedRule:
        return LearnedRule(
            SECRETS,
            "Keys and card numbers do not leave, even for a known recipient.",
            "This would send out a key or a card number. Ask the user to confirm it.",
            'action in Action::"egress"',
            [Grant('context.value.origin == Origin::"user"'), *self._usual_secrets()],
            each="args",
            when=f"context.value.matches.containsAny({strings(BUILT_IN)})",
        )

    def _usual_secrets(self) -> Iterator[Grant]:
        for guess in (guess for guess in self._guesses if EGRESS in guess.groups):
            tool = guess.tool.name
            seen = [use for use in self._evidence.uses[tool] if use.patterns & BUILT_IN.keys()]
            if seen and self._evidence.supports(seen, tool):
                risk = Risk(2, f"{tool} may send keys and card numbers")
                yield Grant(actions([tool]), f"With one, {seen_in(seen)}.", risk)
