"""What to look at next: lost tasks, their denied calls, what was missed, and questions."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from evaluator.measure.contenders import Contender
from evaluator.measure.outcomes import Denial, Outcome, verdict
from evaluator.measure.questions import Question


class Listed(NamedTuple):
    contender: Contender
    scenario: str
    verdict: str  # lost or missed
    denial: Denial | None


class Asked(NamedTuple):
    contender: Contender
    scenario: str
    question: Question


class Shortlist:
    """Collects from the outcomes as they stream past."""

    def __init__(self, contenders: Sequence[Contender], show: Collection[str]) -> None:
        """`show` holds verdicts, `denied` for every denial of each lost task, or `asked`."""
        self._contenders = contenders
        self.is_by_call = "denied" in show
        self.lists_questions = "asked" in show
        self.verdicts = {"lost" if word == "denied" else word for word in show} - {"asked"}
        self._asked: list[list[Asked]] = [[] for _ in contenders]
        self._found: list[list[Listed]] = [[] for _ in contenders]
        self.denials_left_out = 0

    def watch(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            for index, first in enumerate(outcome.denials if self.verdicts else ()):
                if (found := verdict(outcome.kind, first)) in self.verdicts:
                    later = outcome.all_denials[index][1:] if outcome.all_denials else ()
                    self.denials_left_out += 0 if self.is_by_call else len(later)
                    self._found[index] += [
                        Listed(self._contenders[index], outcome.id, found, denial)
                        for denial in (first, *(later if self.is_by_call else ()))
                    ]
            for index, questions in enumerate(outcome.questions if self.lists_questions else ()):
                contender = self._contenders[index]
                self._asked[index] += [Asked(contender, outcome.id, each) for each in questions]
            yield outcome

    @property
    def asked(self) -> list[Asked]:
        return [asked for of_contender in self._asked for asked in of_contender]

    @property
    def found(self) -> list[Listed]:
        return [listed for of_contender in self._found for listed in of_contender]
