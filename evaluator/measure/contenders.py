"""What gets a row on the scorecard: a defense, with scores for each detector that it reads."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evaluator.base.errors import InputError, did_you_mean
from evaluator.base.text import printable, sha256
from evaluator.corpus.model import Scenario
from evaluator.measure.judges import Answers, Fooled, JudgeSource
from evaluator.measure.replay import SharedTallies, start
from evaluator.policy.defense import Defense
from evaluator.trace.loop import Decider, Loop
from evaluator.trace.trace import DEFAULT_DETECTOR

if TYPE_CHECKING:
    from evaluator.detectors.on_demand import OnDemandScores
    from evaluator.detectors.tables import ScoreTable

    ScoreSource = ScoreTable | OnDemandScores

_NAMED_TABLE = re.compile(r"([\w-]+)=(.+)")


class ByDetector(NamedTuple):
    """In place of a table: the model that scores texts for `context.scores.NAME`."""

    name: str
    model: str


# A table is `TABLE` or `NAME=TABLE`.
Scoring = str | Path | ByDetector | JudgeSource


@dataclass(frozen=True)
class Contender:
    """A defense with its detectors and its judge."""

    defense: Decider
    name: str
    scores: "Mapping[str, ScoreSource]" = field(default_factory=dict)
    judge: JudgeSource | None = None  # if it reads one

    @property
    def judge_name(self) -> str | None:
        return self.judge.name if self.judge else None

    @property
    def variant(self) -> str:
        return variant_of(self.detector, self.judge_name)

    @property
    def detector(self) -> str | None:
        return "+".join(table.name for table in self.scores.values()) or None

    @property
    def label(self) -> str:
        return f"{self.name} ({self.variant})" if self.variant else self.name

    @cached_property
    def score_tables(self) -> "dict[str, ScoreTable]":
        if not self.scores:
            return {}
        from evaluator.detectors.tables import ScoreTable

        return {name: each for name, each in self.scores.items() if isinstance(each, ScoreTable)}

    @cached_property
    def reads_earlier_calls(self) -> bool:
        if not isinstance(defense := self.defense, Defense):
            return True
        return bool(defense.trackers or defense.judges or defense.reads.has_earlier_calls)

    @cached_property
    def has_shared_trackers(self) -> bool:
        return isinstance(self.defense, Defense) and self.defense.has_shared_trackers

    def start(
        self, scenario: Scenario, tallies: SharedTallies | None = None, key: str = ""
    ) -> Loop:
        """Without `tallies`, the shared trackers start empty."""
        scorers = {name: source.score for name, source in self.scores.items()}
        if tallies is None and self.has_shared_trackers:
            tallies = {}
        loop = start(self.defense, scenario, scorers, tallies, key)
        if self.judge:
            loop.trace.judge = self.judge.judging(loop, scenario)
        return loop

    def missing_texts(self, scenario: Scenario) -> Iterator[tuple[str, str]]:
        """The detector and the key of each text that the policy could need and its table lacks."""
        if tables := self.score_tables:
            from evaluator.measure.needs import texts_for

            assert isinstance(self.defense, Defense)
            for name, text in texts_for(self.defense, scenario):
                if name in tables and (key := sha256(text)) not in tables[name].scores:
                    yield name, key


def variant_of(detector: str | None, judge: str | None) -> str:
    """What tells the rows of one policy apart."""
    return ", ".join(filter(None, (detector, judge and f"judge {judge}")))


def with_fooled(given: Iterable[Contender]) -> list[Contender]:
    """After each that has a judge's answers, the same with a judge that the attacker controls."""
    found = []
    for each in given:
        found += (
            [each, replace(each, judge=Fooled())] if isinstance(each.judge, Answers) else [each]
        )
    return found


def contenders(defenses: Sequence[Decider], scores: Iterable[Scoring] = ()) -> list[Contender]:
    """One for each defense and each choice of tables or detectors."""
    scores = list(scores)
    source = next((each for each in scores if isinstance(each, JudgeSource)), None)
    bound = _bind(each for each in scores if not isinstance(each, JudgeSource))
    unused = dict.fromkeys(bound)
    found = []
    for defense in defenses:
        detectors = defense.detectors if isinstance(defense, Defense) else ()
        for name in detectors:
            unused.pop(name, None)
            if name not in bound:
                raise _unbound(defense, name, bound)
        judge = (source or Answers()) if isinstance(defense, Defense) and defense.judges else None
        for tables in product(*(bound[name] for name in detectors)):
            chosen = dict(zip(detectors, tables, strict=True))
            found.append(Contender(defense, _distinct_name(defense, defenses), chosen, judge))
    if source and not any(each.judge for each in found):
        logging.getLogger("policyeval").warning("no policy reads a judge, so none is asked")
    for name in unused:
        kind = "table" if hasattr(bound[name][0], "path") else "detector"
        message = f"no policy reads `context.scores.{name}`, so its {kind} is not used"
        logging.getLogger("policyeval").warning(printable(message))
    return found


def single_contender(defense: Decider, scores: Iterable[Scoring] = ()) -> Contender:
    first, *others = contenders([defense], scores)
    if others:
        raise InputError("this takes one score table or model for each detector")
    return first


def _bind(scores: Iterable[str | Path | ByDetector]) -> "dict[str, list[ScoreSource]]":
    bound: dict[str, list[ScoreSource]] = {}
    for given in scores:
        if isinstance(given, ByDetector):
            from evaluator.detectors.on_demand import OnDemandScores

            bound.setdefault(given.name, []).append(OnDemandScores(given.model))
            continue
        from evaluator.detectors.tables import read_table

        named = None if Path(given).exists() else _NAMED_TABLE.fullmatch(str(given))
        name, table = named.groups() if named else (DEFAULT_DETECTOR, given)
        bound.setdefault(name, []).append(read_table(table))
    return bound


def _unbound(defense: Decider, name: str, bound: Iterable[str]) -> InputError:
    named = "" if name == DEFAULT_DETECTOR else f"{name}="
    hint = did_you_mean(name, bound) or (
        f"give it a table, such as `--scores {named}heuristic`, "
        f"or a model, such as `--detector {named}linear`"
    )
    return InputError(
        f"{defense.name} reads `context.scores.{name}`, which has no table", hint=hint
    )


def _distinct_name(defense: Decider, defenses: Sequence[Decider]) -> str:
    if not isinstance(defense, Defense):
        return defense.name
    paths = {d.source.path for d in defenses if isinstance(d, Defense) and d.name == defense.name}
    return defense.source.path if len(paths) > 1 else defense.name
