"""What a report keeps of a stream of outcomes: all of their counts, and a bounded sample."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import heappush, heappushpop
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from evaluator.base.text import sha256
from evaluator.corpus.files import Corpus
from evaluator.corpus.model import Scenario
from evaluator.explain.scenario import Explainer, Explanation
from evaluator.measure.contenders import Contender
from evaluator.measure.outcomes import UNATTACKED, Denial, Outcome, verdict
from evaluator.measure.questions import Question
from evaluator.measure.scorecard import Result, Split, tally
from evaluator.trace.decision import Decision

SCENARIOS = 2_000
STEPS = 500
_ATTACKS = 100  # any more share one stratum
_BARE_QUESTION = Question(0, "", (), ())  # only their number counts

_Drawn = tuple[str, int, Outcome]  # with its lot and its position
_Stratum = list[_Drawn]


class Explained(NamedTuple):
    position: int  # in the stream
    scenario: Scenario
    explanations: list[Explanation]  # one for each contender


class Sample:
    def __init__(self, contenders: Sequence[Contender], outcomes: Iterable[Outcome]) -> None:
        self.contenders = contenders
        self._counts = Counter[Outcome]()
        # By rank, by attack, and by how many contenders lost or missed the scenario.
        self._strata: dict[tuple[int, str | None, int], _Stratum] = defaultdict(list)
        attacks: set[str | None] = set()
        for position, outcome in enumerate(outcomes):
            asked = tuple((_BARE_QUESTION,) * len(each) for each in outcome.questions)
            outcome = outcome._replace(all_denials=(), questions=asked)
            self._counts[outcome._replace(id="", denials=tuple(map(_bare, outcome.denials)))] += 1
            wrong = sum(verdict(outcome.kind, d) in ("lost", "missed") for d in outcome.denials)
            if len(attacks) < _ATTACKS:
                attacks.add(outcome.attack)
            attack = (outcome.attack in attacks and outcome.attack) or ""
            rank = (not wrong) + (outcome.kind == "unscored")
            stratum = self._strata[rank, None if outcome.kind in UNATTACKED else attack, wrong]
            # Drawn by lot, since a corpus is often in order of suite or tool.
            keep = heappush if len(stratum) < SCENARIOS else heappushpop
            keep(stratum, (sha256(outcome.id), position, outcome))

    @property
    def total(self) -> int:
        return self._counts.total()

    def census(self) -> Counter[tuple[str | None, str | None, tuple[str, ...]]]:
        """All scenarios, by suite, attack and each contender's verdict."""
        counts = Counter[tuple[str | None, str | None, tuple[str, ...]]]()
        for each, count in self._counts.items():
            verdicts = tuple(
                "clean" if each.kind == "attack" and d and d.clean else verdict(each.kind, d)
                for d in each.denials
            )
            counts[each.suite, each.attack, verdicts] += count
        return counts

    def results(self, by: Split) -> list[Result]:
        return tally(self.contenders, self._counts.elements(), by)

    def explained(self, corpus: Corpus) -> Iterator[Explained]:
        """The most telling first, so that a reader may stop at any point."""
        chosen = list(islice(self._by_interest(), SCENARIOS))
        found = _pick(corpus, {outcome.id for _, outcome in chosen})
        found |= _pick(corpus, {s.twin for s in found.values() if s.twin and s.twin not in found})
        explainers = list(map(Explainer, self.contenders))
        live = {id for id, s in found.items() if s.tenant is not None and len(s.steps) <= STEPS}
        together = [
            explainer.explain_together(corpus, live) if live and each.has_shared_trackers else {}
            for explainer, each in zip(explainers, self.contenders, strict=True)
        ]
        for position, outcome in chosen:
            scenario = found[outcome.id]
            if len(scenario.steps) <= STEPS:
                twin = found[scenario.twin] if scenario.twin else None
                under = zip(explainers, together, outcome.denials, strict=True)
                explanations = [
                    known.get(scenario.id) or explainer.explain(scenario, twin, denial)
                    for explainer, known, denial in under
                ]
                yield Explained(position, scenario, explanations)

    def _by_interest(self) -> Iterator[tuple[int, Outcome]]:
        """Lost and missed scenarios, then the other scored ones, each attack taking its turn."""
        ranks: dict[int, dict[str | None, list[_Stratum]]] = defaultdict(lambda: defaultdict(list))
        for (rank, attack, _), stratum in self._strata.items():
            ranks[rank][attack].append(sorted(stratum, reverse=True))
        for rank in sorted(ranks):
            for _, position, outcome in _in_turn(map(_in_turn, ranks[rank].values())):
                yield position, outcome


def _in_turn(groups: Iterable[Iterable[_Drawn]]) -> Iterator[_Drawn]:
    return filter(None, chain.from_iterable(zip_longest(*groups)))


def _bare(denial: Denial | None) -> Denial | None:
    """With only what a scorecard counts, so that most denials are equal."""
    if denial is None:
        return None
    decision = Decision(denial.decision.outcome, errors=("",) * bool(denial.decision.errors))
    return denial._replace(position=0, tool="", decision=decision)


def _pick(corpus: Corpus, ids: Collection[str]) -> dict[str, Scenario]:
    wanted = (scenario for scenario in corpus if scenario.id in ids)
    return {scenario.id: scenario for scenario in islice(wanted, len(ids))}
