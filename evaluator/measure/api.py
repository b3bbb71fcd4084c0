"""Scoring as a library call."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evaluator.base.errors import InputError
from evaluator.corpus.files import as_corpus
from evaluator.corpus.model import Scenario
from evaluator.corpus.sources import Source
from evaluator.measure.contenders import ByDetector, Scoring, contenders, with_fooled
from evaluator.measure.judges import judge_source
from evaluator.measure.outcomes import outcomes
from evaluator.measure.scorecard import Result, Split, default_split, tally
from evaluator.policy.defense import load_defenses
from evaluator.policy.params import ParamValues
from evaluator.store.base import TENANT
from evaluator.tools.tables import load_tables, tables_folder
from evaluator.trace.loop import Decider
from evaluator.trace.trace import DEFAULT_DETECTOR

if TYPE_CHECKING:
    from evaluator.measure.outside import PythonDefense
    from evaluator.models.judge import JudgeSpec


def evaluate(
    defenses: "str | Path | PythonDefense | Sequence[str | Path | PythonDefense]",
    corpus: Source | Iterable[Source] | Iterable[Scenario | Mapping[str, Any]],
    *,
    scores: str | Path | Iterable[str | Path] = (),
    detectors: str | Path | Mapping[str, str | Path] | None = None,
    judge: "JudgeSpec | None" = None,
    answers: str | Path | None = None,
    params: ParamValues | None = None,
    tables: str | Path | None = None,
    by: Split | None = None,
    tenant: str = TENANT,
) -> list[Result]:
    """The rows that `policyeval run` prints.

    A defense is a policy's path or bare name, or any object with a `name` and `decide(call)`.
    """
    if by not in (None, "suite", "attack", "none"):
        raise InputError(f"`by` is suite, attack or none, not {by!r}")
    listed = list(defenses) if isinstance(defenses, list | tuple) else [defenses]
    bound: list[Scoring] = [scores] if isinstance(scores, str | Path) else [*scores]
    named = {DEFAULT_DETECTOR: detectors} if isinstance(detectors, str | Path) else detectors or {}
    bound += (ByDetector(name, str(model)) for name, model in named.items())
    if judge is not None or answers is not None:
        bound.append(judge_source(judge, answers))
    entrants = with_fooled(contenders(load_deciders(listed, tables, params), bound))
    if isinstance(corpus, Iterator) and any(each.judge for each in entrants):
        corpus = list(corpus)  # it is read once for the questions, and again for the figures
    opened = as_corpus(corpus, tenant)
    return tally(entrants, outcomes(entrants, opened), by or default_split(opened))


def load_deciders(
    defenses: Sequence[object], tables: str | Path | None, params: ParamValues | None
) -> list[Decider]:
    policies = iter(
        load_defenses([d for d in defenses if isinstance(d, str | Path)], tables, params)
    )
    return [next(policies) if isinstance(d, str | Path) else _outside(d, tables) for d in defenses]


def _outside(defense: object, tables: str | Path | None) -> Decider:
    from evaluator.measure.outside import OutsideDefense

    return OutsideDefense(defense, load_tables(tables_folder(given=tables)))
