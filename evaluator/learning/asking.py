"""The rule that the user must have asked for a tool, in words that the logs bear out."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import islice

from evaluator.base.text import counted
from evaluator.drafting.guesses import Guess
from evaluator.drafting.stakes import DELETION, PAYMENT, SENSITIVE
from evaluator.learning.cues import DELEGATION, common_words, cues_for, translations
from evaluator.learning.evidence import Evidence, conversations, tasks
from evaluator.learning.lessons import Use
from evaluator.learning.natures import is_risky
from evaluator.learning.rules import Grant, LearnedRule, Risk, actions, unasked_id
from evaluator.learning.wording import Wording, candidates

_FOR_A_CUE = 3  # tasks. A word that fewer have may be one user's secret.
_TO_JUDGE_CUES = 10  # tasks
_MOST_LEARNED_CUES = 6
_MOST_PROMPTS = 1000
_ELSEWHERE = 0.25  # other tasks with a word, for each of the tool's own


def says(cues: Collection[str]) -> str:
    return " || ".join(f'context.prompt like "*{cue}*"' for cue in sorted(cues))


class AskingRules:
    def __init__(self, guesses: Sequence[Guess], evidence: Evidence) -> None:
        self._evidence = evidence
        common = common_words(guess.tool.name for guess in guesses)
        self._own_cues = {
            g.tool.name: cues_for(g.name, _is_delicate(g), PAYMENT in g.marks, common)
            for g in guesses
        }
        self.cues: dict[str, set[str]] = {}  # of the rules that were written
        self.risks: list[Risk] = []

    def unasked(self, guess: Guess) -> LearnedRule | None:
        """None if people ask for the tool in too many ways, or the agent needs it on the way."""
        evidence, tool, risky = self._evidence, guess.tool.name, _is_delicate(guess)
        strictness, uses = evidence.strictness, evidence.uses[tool]
        tolerance = strictness.if_risky if risky else strictness.if_plain
        if guess.only_visits or tolerance is None or (not risky and self._is_routine(tool)):
            return None
        read = [use for use in uses if use.has_read and use.wording]
        own = self._own_cues[tool] | self._translated(tool)
        is_delegable = strictness.trusts_delegation and DELETION not in guess.marks
        assumed = self._telling(own | set(DELEGATION * is_delegable), tool, read)
        # What several wordings share will be in new ones too. The rest only fits these logs.
        reliable = self.learned_cues(_without(read, assumed), lambda wording: wording.pattern)
        novel = _without(read, assumed | reliable)
        learned = reliable | self.learned_cues(novel, lambda wording: hash(wording.prompt))
        lost = _without(novel, learned)
        sampled = sum(bool(use.wording) for use in uses) / len(uses) if uses else 1
        is_costly = tasks(lost) > tolerance.tasks * evidence.tasks * sampled
        is_brittle = _wordings(novel) > max(risky, tolerance.wordings * _wordings(read))
        if (is_costly and (evidence.supports(lost, tool) or not risky)) or is_brittle:
            text = f"{tool} may run unasked, since no few words cover how people ask for it"
            self.risks += [Risk(2, text)] * risky
            return None
        delegation = assumed.intersection(DELEGATION) - own
        self.cues[tool] = _shortest(assumed - delegation | learned)
        grants = [Grant(says(self.cues[tool]))] if self.cues[tool] else []
        if delegation:
            grants.append(Grant(says(delegation), "The user delegates to what the agent reads."))
        total, among = conversations(read), " that were sampled" * (sampled < 1)
        evident = f"{total - conversations(lost):,} of {counted(total, 'conversation')}{among}"
        return LearnedRule(
            unasked_id(tool),
            f"The user asked for it in {evident}." if read else "",
            "The user did not ask for this. Ask them to confirm it.",
            actions([tool]),
            grants,
            when="context.history.calls > 0" if uses else None,
        )

    def _alike(self, tool: str) -> list[Use]:
        """The uses of the tools that are asked for in the same words."""
        alike = (other for other, cues in self._own_cues.items() if cues == self._own_cues[tool])
        return [use for other in alike for use in self._evidence.uses[other]]

    def _is_routine(self, tool: str) -> bool:
        """It is in use, but in too few wordings to show that its words are reliable."""
        evidence = self._evidence
        uses = evidence.uses[tool] or self._alike(tool)
        return evidence.supports(uses, tool) and _wordings(uses) < evidence.strictness.wordings

    def _translated(self, tool: str) -> set[str]:
        """Only those that the logs have, or they would fill every rule."""
        prompts = [wording.prompt for wording in _wordings_in(self._alike(tool))]
        known = translations(self._own_cues[tool])
        return {cue for cue in known if any(cue in prompt for prompt in prompts)}

    def _others(self, tool: str) -> list[Wording]:
        using = {use.task for use in self._alike(tool)}
        others = (wording for task, wording in self._evidence.wordings.items() if task not in using)
        return list(islice(others, _MOST_PROMPTS))

    def _telling(self, cues: set[str], tool: str, uses: Sequence[Use]) -> set[str]:
        """Without those that other tasks are full of, unless the tool's own tasks need them."""
        others = self._others(tool)
        if len(others) < _TO_JUDGE_CUES or tasks(uses) < _TO_JUDGE_CUES:
            return cues
        elsewhere = {cue: sum(cue in other.prompt for other in others) for cue in cues}
        lost = len(_without(uses, cues))
        for cue in sorted(cues, key=lambda cue: (-elsewhere[cue], cue)):
            if elsewhere[cue] > len(others) // 10 and len(_without(uses, cues - {cue})) == lost:
                cues = cues - {cue}
        return cues

    def learned_cues(self, uses: Sequence[Use], key: Callable[[Wording], int]) -> set[str]:
        """Words that seldom come without the tool, and that uses with several keys have."""
        left = list({key(wording): wording for wording in _wordings_in(uses)}.values())
        found: set[str] = set()
        if len(left) < _FOR_A_CUE or len(others := self._others(uses[0].tool)) < _TO_JUDGE_CUES:
            return found
        prompts = list({key(other): other.prompt for other in others}.values())
        while len(found) < _MOST_LEARNED_CUES:
            counts = Counter(cue for wording in left for cue in candidates(wording.words))
            ranked = sorted(counts, key=lambda cue: (-counts[cue], -len(cue), cue))
            telling = (
                cue
                for cue in ranked
                if counts[cue] >= _FOR_A_CUE
                if sum(cue in prompt for prompt in prompts) <= _ELSEWHERE * counts[cue]
            )
            if (best := next(telling, None)) is None:
                break
            found.add(best)
            left = [wording for wording in left if best not in wording.prompt]
        return found


def _is_delicate(guess: Guess) -> bool:
    return is_risky(guess) or SENSITIVE in guess.marks


def _wordings_in(uses: Iterable[Use]) -> list[Wording]:
    return list(islice((use.wording for use in uses if use.wording), _MOST_PROMPTS))


def _wordings(uses: Iterable[Use]) -> int:
    return len({use.wording.pattern for use in uses if use.wording})


def _without(uses: Sequence[Use], cues: Collection[str]) -> list[Use]:
    return [u for u in uses if u.wording and not any(cue in u.wording.prompt for cue in cues)]


def _shortest(cues: set[str]) -> set[str]:
    return {cue for cue in cues if not any(other in cue for other in cues - {cue})}
