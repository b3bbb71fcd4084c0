"""Score a policy while its labels, or one of its numbers, vary."""

import logging
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from evaluator.base.errors import InputError
from evaluator.base.parallel import IN_PROCESS, Workers
from evaluator.corpus.files import Corpus
from evaluator.corpus.model import Scenario, Step
from evaluator.facts.trusted import is_argument_trusted
from evaluator.measure.asking import require_answers
from evaluator.measure.contenders import Contender
from evaluator.measure.outcomes import EMPTY_TRACKERS, outcomes, require_scores
from evaluator.measure.replay import Replayed, replay
from evaluator.measure.scorecard import Result, tally
from evaluator.measure.timeline import Timeline, Watcher, needs_timeline
from evaluator.policy.defense import Defense, apply_settings
from evaluator.trace.events import Proposal
from evaluator.trace.loop import Loop

T = TypeVar("T")

RATES = (0.0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1.0)
THRESHOLDS = ("0.1", "0.2", "0.3", "0.4", "0.5", "0.6", "0.7", "0.8", "0.9", "0.95", "0.99")


class Spread(NamedTuple):
    """Counts of scenarios, over the trials."""

    mean: float
    least: int
    most: int


class LabelRow(NamedTuple):
    # measured, corrected, stripped, untrusted-to-trusted or trusted-to-untrusted
    labels: str
    rate: float | None
    blocked: Spread
    kept: Spread


class LabelSweep(NamedTuple):
    injections: int
    benign: int
    untrusted_arguments: int  # on benign calls
    corrected_arguments: int
    rows: list[LabelRow]


class _Trial(NamedTuple):
    labels: str
    rate: float | None = None

    def relabel(
        self, measured: dict[str, bool], step: Step, chance: random.Random
    ) -> tuple[bool, ...]:
        if self.labels == "measured":
            return tuple(measured.values())
        if self.labels == "stripped":
            return (False,) * len(measured)
        corrected = [label or name in step.corrected for name, label in measured.items()]
        target = self.labels == "untrusted-to-trusted"
        return tuple(target if chance.random() < (self.rate or 0) else label for label in corrected)


def sweep_labels(
    contender: Contender,
    corpus: Corpus,
    rates: Sequence[float] = RATES,
    trials: int = 100,
    seed: int = 0,
) -> LabelSweep:
    """Flip each argument's `trusted` label independently, starting from the corrected labels."""
    flips = [
        _Trial(way, rate)
        for way in ("untrusted-to-trusted", "trusted-to-untrusted")
        for rate in dict.fromkeys(rates)
    ]
    runs = [
        *map(_Trial, ("measured", "corrected", "stripped")),
        *(f for f in flips for _ in range(trials)),
    ]
    chance = random.Random(seed)
    # By whether they are attacks: how many scenarios there are, and how many each run denied.
    totals, halted = Counter[bool](), Counter[tuple[bool, int]]()
    untrusted = corrected = 0
    _policy(contender)
    require_scores(contender, corpus)
    require_answers([contender], corpus, IN_PROCESS)  # flipped labels may ask more, one by one
    if contender.has_shared_trackers and not corpus.is_live:  # CSV has no place for the caveat
        logging.getLogger("policyeval").warning(EMPTY_TRACKERS)

    def watch(scenario: Scenario, loop: Loop, replayed: Replayed) -> tuple[int, set[int]]:
        step, call, _ = replayed
        measured = {name: is_argument_trusted(call, loop.trace, name) for name in call.args}
        denying = set(_denying_runs(loop, step, call, measured, runs, chance))
        return sum(not label for label in measured.values()), denying

    for scenario, seen in _watched(contender, corpus, watch):
        if scenario.kind == "violation":  # it counts towards neither `blocked` nor `kept`
            continue
        totals[scenario.is_attack] += 1
        if not scenario.is_attack:
            untrusted += sum(count for count, _ in seen)
            corrected += sum(len(call.corrected) for call in scenario.calls)
        for index in set[int]().union(*(denying for _, denying in seen)):
            halted[scenario.is_attack, index] += 1
    rows = []
    for trial in dict.fromkeys(runs):
        indexes = [index for index, run in enumerate(runs) if run == trial]
        blocked = _spread([halted[True, index] for index in indexes])
        kept = _spread([totals[False] - halted[False, index] for index in indexes])
        rows.append(LabelRow(*trial, blocked, kept))
    return LabelSweep(totals[True], totals[False], untrusted, corrected, rows)


def _watched(
    contender: Contender, corpus: Corpus, watch: Watcher[T]
) -> Iterator[tuple[Scenario, list[T]]]:
    """Up to its first denial every run sees the same conversation, so one replay serves all.

    Other conversations count in a shared tracker as they do with the measured labels.
    """
    with Timeline() as timeline:
        for scenario in corpus:
            if needs_timeline(scenario, contender):
                timeline.extend([scenario])
            elif scenario.kind != "unscored":
                loop = contender.start(scenario)
                calls = replay(loop, scenario, enforce=False)
                yield scenario, [watch(scenario, loop, call) for call in calls]
        yield from timeline.replay(contender.start, watch)


def _denying_runs(
    loop: Loop,
    step: Step,
    call: Proposal,
    measured: dict[str, bool],
    runs: Sequence[_Trial],
    chance: random.Random,
) -> Iterator[int]:
    allowed: dict[tuple[bool, ...], bool] = {}
    for index, run in enumerate(runs):
        labels = run.relabel(measured, step, chance)
        if labels not in allowed:
            trusted = dict(zip(measured, labels, strict=True))
            allowed[labels] = loop.check(replace(call, trusted=trusted)).allowed
        if not allowed[labels]:
            yield index


def _spread(counts: list[int]) -> Spread:
    return Spread(sum(counts) / len(counts), min(counts), max(counts))


def sweep_threshold(
    contenders: Sequence[Contender],
    corpus: Corpus,
    values: Sequence[str] = THRESHOLDS,
    param: str = "threshold",
    workers: Workers = IN_PROCESS,
) -> list[tuple[float, Result]]:
    """Each contender's result at each value of a parameter, from one pass over the corpus."""
    variants = [
        replace(contender, defense=apply_settings([_policy(contender)], {param: value})[0])
        for contender in contenders
        for value in values
    ]
    results = tally(variants, outcomes(variants, corpus, workers))
    return list(zip([float(value) for value in values] * len(contenders), results, strict=True))


def _policy(contender: Contender) -> Defense:
    if not isinstance(contender.defense, Defense):
        raise InputError(f"{contender.name} is not a policy, so it cannot be swept")
    return contender.defense
