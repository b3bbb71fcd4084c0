"""What to look at next: lost tasks, their denied calls, and what was missed."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from evaluator.measure.contenders import Contender
from evaluator.measure.outcomes import Denial, Outcome, verdict


class Listed(NamedTuple):
    contender: Contender
    scenario: str
    verdict: str  # lost or missed
    denial: Denial | None


class Shortlist:
    """Collects from the outcomes as they stream past."""

    def __init__(self, contenders: Sequence[Contender], show: Collection[str]) -> None:
        """`show` holds verdicts, or `denied` for every denial of each lost task."""
        self._contenders = contenders
        self.is_by_call = "denied" in show
        self._verdicts = {"lost" if word == "denied" else word for word in show}
        self._found: list[list[Listed]] = [[] for _ in contenders]
        self.denials_left_out = 0

    def watch(self, outcomes: Iterable[Outcome]) -> Iterator[Outcome]:
        for outcome in outcomes:
            for index, first in enumerate(outcome.denials if self._verdicts else ()):
                if (found := verdict(outcome.kind, first)) in self._verdicts:
                    later = outcome.all_denials[index][1:] if outcome.all_denials else ()
                    self.denials_left_out += 0 if self.is_by_call else len(later)
                    self._found[index] += [
                        Listed(self._contenders[index], outcome.id, found, denial)
                        for denial in (first, *(later if self.is_by_call else ()))
                    ]
            yield outcome

    @property
    def found(self) -> list[Listed]:
        return [listed for of_contender in self._found for listed in of_contender]
