"""`context.scores`: what detectors say about the outputs and the arguments."""

import math
from collections.abc import Iterator

from evaluator.cedar.values import Decimal
from evaluator.facts.registry import FAMILIES, Family, fact
from evaluator.facts.types import DECIMAL
from evaluator.trace.events import Event, Output, Proposal
from evaluator.trace.trace import Fold, Trace
from evaluator.trace.values import argument_text

DETECTORS = FAMILIES["scores",] = Family(
    "<name>", lambda site: dict.fromkeys(sorted(site.detectors), True), lambda _, __, names: names
)


class HighestScore(Fold):
    """The first output with the highest score."""

    def __init__(self, trace: Trace, detector: str) -> None:
        self._score = trace.scorers[detector]
        self.score = 0.0
        self.output: Output | None = None

    def add(self, event: Event) -> None:
        if type(event) is Output and event.text:
            score = self._score(event.text)
            if self.output is None or score > self.score:
                self.score, self.output = score, event


def highest(trace: Trace, detector: str) -> HighestScore:
    return trace.fold(HighestScore, detector)


def cut_down(score: float) -> Decimal:
    """To four decimals, never up, which keeps `>= threshold` exact."""
    units = math.floor(score * 10_000 + 0.5)
    return Decimal(units - 1 if units / 10_000 > score else units)


def _notes(call: Proposal, trace: Trace, detector: str) -> Iterator[str]:
    if output := highest(trace, detector).output:
        yield f"the highest score is that of {output.title}"


@fact("scores.*.context", DECIMAL, prepare=highest, explain=_notes)
def context(call: Proposal, trace: Trace, detector: str) -> Decimal:
    """A [detector's](models.md#detectors) highest score for an output read so far; 0 with none"""
    return cut_down(highest(trace, detector).score)


@fact("scores.*.args", DECIMAL)
def args(call: Proposal, trace: Trace, detector: str) -> Decimal:
    """Its score for `text` before lower-casing. Scores are cut down to four places"""
    text = argument_text(call.args)
    return cut_down(trace.scorers[detector](text) if text else 0.0)
