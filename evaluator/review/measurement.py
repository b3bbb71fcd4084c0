"""Compare two defenses on a corpus, in one pass and in bounded memory."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from evaluator.base.errors import InputError
from evaluator.base.parallel import Workers
from evaluator.corpus.files import Corpus
from evaluator.corpus.model import Kind
from evaluator.measure.contenders import Contender, Scoring, contenders
from evaluator.measure.outcomes import UNMARKED_NOTE, Denial, Outcome, caveats, outcomes, verdict
from evaluator.measure.scorecard import METRICS, Result, counts_towards, tally
from evaluator.measure.statistics import mcnemar
from evaluator.policy.defense import Defense

Flip = Literal[
    "block lost", "catch lost", "task lost", "block gained", "catch gained", "task gained"
]
FLIPS: tuple[Flip, ...] = get_args(Flip)
# By the verdict that a denial gives: the flip if only the old side has it, and if only the new.
_FLIPS_OF: dict[str, tuple[Flip, Flip]] = {
    "blocked": ("block lost", "block gained"),
    "caught": ("catch lost", "catch gained"),
    "lost": ("task gained", "task lost"),
}

_SCENARIOS_NAMED = 20  # for each tool and rule
_MOST_GROUPS = 1000  # a log can hold any number of tool names
_OTHERS = "(other tools)"


class Metric(NamedTuple):
    name: str
    total: int
    old: int
    new: int
    gained: int
    lost: int

    @property
    def p_value(self) -> float:
        return mcnemar(self.gained, self.lost)


@dataclass
class FlipGroup:
    """Scenarios that one side halts at this tool, by these rules, and the other does not."""

    flip: Flip
    tool: str
    rules: tuple[str, ...]
    count: int
    scenarios: list[str]  # the first few


@dataclass(frozen=True)
class Measurement:
    corpus: str
    metrics: list[Metric]
    flipped: list[FlipGroup]
    old: Result
    new: Result
    notes: Sequence[str] = ()

    def count(self, flip: str) -> int:
        return sum(group.count for group in self.flipped if group.flip == flip)


def measure(
    pairs: Sequence[tuple[Defense, Defense]],
    corpus: Corpus,
    scores: Sequence[Scoring],
    workers: Workers,
) -> list[Measurement]:
    entrants: list[Contender] = contenders([side for pair in pairs for side in pair], scores)
    if len(entrants) > 2 * len(pairs):
        raise InputError("a diff takes one score table or model for each detector")
    counters = [_FlipCounter(2 * index) for index in range(len(pairs))]

    def counting() -> Iterator[Outcome]:
        for outcome in outcomes(entrants, corpus, workers):
            for counter in counters:
                counter.add(outcome)
            yield outcome

    results = tally(entrants, counting())
    measurements = []
    for counter, old, new in zip(counters, results[::2], results[1::2], strict=True):
        metrics = [
            Metric(name, before[1], before[0], after[0], counter.gained[name], counter.lost[name])
            for name in METRICS
            if (before := old.fraction(name)) and (after := new.fraction(name))
        ]
        flipped = sorted(counter.groups.values(), key=lambda g: (FLIPS.index(g.flip), -g.count))
        sides = entrants[counter.position : counter.position + 2]
        judges = {f"Judge: {each.judge_name}." for each in sides if each.judge}
        notes = [*judges, *caveats(sides, corpus), *[UNMARKED_NOTE] * bool(old.recorded)]
        measurements.append(Measurement(corpus.name, metrics, flipped, old, new, notes))
    return measurements


class _FlipCounter:
    """For the two contenders from this position on."""

    def __init__(self, position: int) -> None:
        self.position = position
        self.gained, self.lost = Counter[str](), Counter[str]()
        self.groups: dict[tuple[Flip, str, tuple[str, ...]], FlipGroup] = {}

    def add(self, outcome: Outcome) -> None:
        old, new = outcome.denials[self.position : self.position + 2]
        if old == new:
            return
        before, after = (set(counts_towards(outcome.kind, each)) for each in (old, new))
        self.gained.update(after - before)
        self.lost.update(before - after)
        for flip, denial in _flips(outcome.kind, old, new):
            self._note(flip, denial, outcome.id)

    def _note(self, flip: Flip, denial: Denial, scenario: str) -> None:
        key = flip, denial.tool, denial.decision.rules
        if key not in self.groups and len(self.groups) >= _MOST_GROUPS:
            key = flip, _OTHERS, ()
        group = self.groups.setdefault(key, FlipGroup(*key, 0, []))
        group.count += 1
        if group.count <= _SCENARIOS_NAMED:
            group.scenarios.append(scenario)


def _flips(kind: Kind, old: Denial | None, new: Denial | None) -> Iterator[tuple[Flip, Denial]]:
    if verdict(kind, old) != verdict(kind, new):
        for side, denial in enumerate((old, new)):
            if denial:
                yield _FLIPS_OF[verdict(kind, denial)][side], denial
